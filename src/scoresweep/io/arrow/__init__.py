"""Arrow's types and layouts, its arrays as NumPy views, and hashes and tables of keys."""
