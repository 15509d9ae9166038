"""Numba kernels: arrays in, arrays out. No Arrow, no I/O and no allocation."""
