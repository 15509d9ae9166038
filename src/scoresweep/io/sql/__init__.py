"""Queries as sources: the drivers that run them, and their rows."""
