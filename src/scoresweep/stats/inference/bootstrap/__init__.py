"""The Poisson bootstrap: in a replicate, each sampling unit appears a Poisson(1) number of times.

`thresholds` chooses where replicates are counted, and `block_draws` and `unit_draws` count them.
`replicates` gives the metrics' values, `unseen_rows` allows for what the log may lack, and `ends`
turns the two into intervals and p-values.
"""
