"""The defaults and limits of `explain`.

The command's help reads these, so this module imports neither Arrow nor NumPy.
"""

METRICS = ("recall", "precision", "fpr", "alert_rate")
LEVEL = 0.95

MOST_COLUMNS = 20
MOST_VALUES = 200_000
"""A column of text with more is refused. A column of numbers with more gives only ranges."""
MOST_SLICES = 10
LEAST_CASES = 10
"""A slice needs so many of the rows that its metric divides by, and so does its reference."""

WHY_NOT_TAKEN = {
    "by": "it finds the groups itself, among the columns of `over`",
    "per": "one key's rows may lie in several slices. To allow for related rows, give `cluster`",
    "costs": "it counts errors, and their money by `amount`",
}
"""The options of `evaluate` that `explain` refuses."""
