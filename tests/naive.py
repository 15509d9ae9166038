"""Slow and obviously right: exact fractions, and every threshold counted from scratch."""

import math
from fractions import Fraction


def curve(scores, labels, weights=None):
    """Return (threshold, tp, fp) for each distinct score, highest first."""
    weights = [1] * len(scores) if weights is None else map(Fraction, weights)
    rows = [(float(s), y, w) for s, y, w in zip(scores, labels, weights, strict=True) if w]
    return [
        (
            threshold,
            sum(w for s, y, w in rows if s >= threshold and y),
            sum(w for s, y, w in rows if s >= threshold and not y),
        )
        for threshold in sorted({s for s, _, _ in rows}, reverse=True)
    ]


def roc_auc(scores, labels, weights=None):
    """Return the share of all pairs that the positive wins, with a tie as half."""
    weights = [1] * len(scores) if weights is None else map(Fraction, weights)
    rows = list(zip(map(float, scores), labels, weights, strict=True))
    pairs = [(s, t, v * w) for s, y, v in rows if y for t, z, w in rows if not z]
    total = sum(w for _, _, w in pairs)
    won = sum(w * (2 * (s > t) + (s == t)) for s, t, w in pairs)
    return float(Fraction(won) / (2 * total)) if total else math.nan


def average_precision(points):
    total, before = Fraction(0), 0
    for _, tp, fp in points:
        total += Fraction(tp - before) * tp / (tp + fp)
        before = tp
    return float(total / before) if before else math.nan


def ks(points):
    _, positives, negatives = points[-1]
    if not positives or not negatives:
        return math.nan
    return float(
        max(abs(Fraction(tp) / positives - Fraction(fp) / negatives) for _, tp, fp in points)
    )
