"""Arrow arrays as NumPy views, and tables of keys."""
