"""Monitor the volume and scores of each day, without labels."""
