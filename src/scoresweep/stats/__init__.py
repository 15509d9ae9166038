"""Metrics, intervals, tests, and the one judge of checks."""
