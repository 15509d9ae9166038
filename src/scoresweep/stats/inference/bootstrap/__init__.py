"""The Poisson bootstrap: in a replicate, each sampling unit appears a Poisson(1) number of times.

`thresholds` chooses where replicates are counted, `block_draws` and `unit_draws` count them,
`replicates` gives the metrics' values, and `ends` turns those into intervals and p-values.
"""
