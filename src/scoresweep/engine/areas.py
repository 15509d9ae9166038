"""ROC AUC, average precision and KS, from the corners of the curve.

Between two corners only negatives are flagged, which adds no recall and so no area of its own.
The same code serves one span of a log and a batch of whole groups.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from scoresweep.engine.memory import Array
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.span import Tally, find_corners, running_sums


class Summary(NamedTuple):
    """The figures of a whole log. One with no value is NaN."""

    distinct_scores: int
    roc_auc: float
    average_precision: float
    ks: float


class Share(NamedTuple):
    """What some scores add to a `Summary`."""

    distinct_scores: int
    twice_lost: int | float
    """Twice the pairs in which the negative ranks higher, plus the ties; weighted, as a rate."""
    precision_sum: float
    ks: float


def shares(runs: Runs, ends: tuple[Array, Array], above: Tally, total: Tally) -> list[Share]:
    """Return the share of each group in loaded runs. `total` holds one value per group."""
    corners = find_corners(runs, *ends)
    counts = np.diff(corners.ends, prepend=0)
    firsts = (corners.ends - counts)[counts > 0]

    def spread(per_group: Any) -> Any:
        return per_group[0] if len(counts) == 1 else np.repeat(per_group, counts)

    def flagged(run: Run, ends: Array, start: Any, *indices: Array) -> list[Array]:
        values = run.measure("weight")
        if values is None:
            offset = spread(start - np.concatenate([[0], ends[:-1]]))
            return [index + offset for index in indices]
        if len(counts) == 1:
            sums = running_sums(values)
            return [sums[index] + start for index in indices]
        sums, group = running_sums(values, ends), spread(np.arange(len(counts)))
        return [sums[index + group] for index in indices]

    def reduce(operation: np.ufunc, values: Array) -> list[Any]:
        result = np.zeros(len(counts), values.dtype)
        result[counts > 0] = operation.reduceat(values, firsts)
        return result.tolist()  # type: ignore[no-any-return]

    (tp,) = flagged(runs.positives, ends[0], above.tp, corners.through)
    fp_before, fp = flagged(runs.negatives, ends[1], above.fp, corners.before, corners.level)
    tp_before = np.empty_like(tp)
    tp_before[1:] = tp[:-1]
    tp_before[firsts] = above.tp
    caught = tp - tp_before
    positives, negatives = spread(total.tp), spread(total.fp)
    with np.errstate(invalid="ignore", divide="ignore"):
        fpr_before, fpr = fp_before / negatives, fp / negatives
        # The gap peaks at a corner, and its opposite just before one.
        gap = np.maximum(tp / positives - fpr, fpr_before - tp_before / positives)
    if tp.dtype.kind == "f":
        lost = caught / positives * (fpr_before + fpr)
    elif 2 * int(total.tp.max()) * int(total.fp.max()) < 2**63:
        lost = caught * (fp_before + fp)
    else:
        lost = caught.astype(object) * (fp_before + fp).astype(object)
    columns = (
        corners.distinct.tolist(),
        reduce(np.add, lost),
        reduce(np.add, caught * (tp / (tp + fp))),
        reduce(np.maximum, gap),
    )
    return list(map(Share, *columns))


def summarise(parts: Iterable[Share], positives: int | float, negatives: int | float) -> Summary:
    """Add up the shares of one log, whose classes have these totals."""
    distinct, lost, precision, gaps = zip(*parts, strict=True)
    average_precision = min(1.0, math.fsum(precision) / positives) if positives else math.nan
    if not positives or not negatives:
        return Summary(sum(distinct), math.nan, average_precision, math.nan)
    if isinstance(positives, int):
        pairs = 2 * positives * negatives
        roc_auc = (pairs - sum(lost)) / pairs
    else:
        roc_auc = max(0.0, 1 - math.fsum(lost) / 2)
    return Summary(sum(distinct), roc_auc, average_precision, max(gaps))
