"""Files, tables, labels, filters and windows, turned into validated batches."""
