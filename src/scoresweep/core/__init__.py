"""What every layer shares: options, errors, the confusion matrix and provenance."""
