"""Saved sweeps: their file format, and merging them."""
