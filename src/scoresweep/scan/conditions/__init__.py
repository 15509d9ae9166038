"""The conditions of `where` and the like: their values, and the rows that meet them."""
