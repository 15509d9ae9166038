"""Choose a threshold or a review band."""
