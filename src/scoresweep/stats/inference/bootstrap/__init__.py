"""The Poisson bootstrap."""
