"""Compare models on the same rows, and gate a release."""
