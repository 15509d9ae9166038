"""The words of the product: the confusion matrix, costs, metric names and requirements."""
