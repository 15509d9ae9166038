"""Many classes: the result of each against the rest, and the metrics of all together."""
