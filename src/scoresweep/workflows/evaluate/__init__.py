"""Evaluate one model, overall and by group."""
