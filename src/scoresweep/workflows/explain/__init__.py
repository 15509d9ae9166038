"""`explain`: the slices of a log that account for a metric's errors."""
