"""Sums, searches and tables over the thresholds of a sweep."""
