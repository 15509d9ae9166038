"""Charts, as Vega-Lite specifications and the rows that they draw. The views choose among them."""
