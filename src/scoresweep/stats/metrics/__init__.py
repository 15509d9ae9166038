"""Every metric, and the parser of their names."""
