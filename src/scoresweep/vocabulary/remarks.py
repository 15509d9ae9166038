"""Sentences that go with figures: why one is undefined, and when one should not be trusted."""

from scoresweep.vocabulary.confusion import Matrix

FEW_ROWS = 30
"""With fewer rows in a class, its rates are uncertain by more than about 18 points."""


def cautions(positives: int, negatives: int, roc_auc: float) -> list[str]:
    """Return the warnings for a log with so many rows in each class, and this area."""
    found = []
    for name, rows in (("positive", positives), ("negative", negatives)):
        if rows == 0:
            found.append(f"No row is {name}, so figures that need both classes are undefined.")
        elif rows < FEW_ROWS:
            counted = f"{rows} rows are" if rows > 1 else "1 row is"
            found.append(f"Only {counted} {name}: too few to conclude anything.")
    if roc_auc <= 0.5:
        found.append(
            f"roc_auc is {roc_auc:.4g}, no better than chance: is the score or the label reversed?"
        )
    elif roc_auc == 1:
        found.append(
            "roc_auc is exactly 1: is there leakage from the label, or are these training rows?"
        )
    return found


def missing_class(positives: float, negatives: float) -> str | None:
    """Return why a figure that needs both classes is undefined, if it is."""
    if not positives:
        return "no row is positive"
    return None if negatives else "no row is negative"


def why_undefined(name: str, point: Matrix[float]) -> str:
    """Return why a quantity that is NaN at a threshold has no value, as a clause."""
    one_class = missing_class(point.tp + point.fn, point.fp + point.tn)
    if name == "npv":
        return "every row is flagged"
    if name in ("precision", "amount_precision") and not point.alerts:
        return "nothing is flagged"
    if name == "amount_precision":
        return "the flagged rows have no amount"
    if name == "amount_recall" and point.tp + point.fn:
        return "the positives have no amount"
    if name in ("specificity", "fpr"):
        return "no row is negative"
    return one_class or ("every row is flagged" if point.alerts else "nothing is flagged")
