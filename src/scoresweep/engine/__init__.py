"""Batches in, a Sweep out: on threads, through spill files or on Dask."""
