"""Numba kernels: arrays in, arrays out. `jit` says how to add one."""
