"""Cuts by rank: the top k, gains, and the start of the ROC curve.

Such a cut may split a tie, which then counts in proportion: it lies on the straight line between
two thresholds.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result, check_scale
from scoresweep.engine.span import Span, Tally
from scoresweep.engine.sweep import Sweep
from scoresweep.io.arrow.convert import to_arrow


def top(result: Result, alerts: Array) -> tuple[Array, Tally]:
    """Return the score at which each of these rising cuts falls, and the tally down to it."""
    check_scale(result.sweep)
    reach = result.sweep.edges.alerts
    alerts = np.minimum(alerts, reach[-1])
    indices = np.searchsorted(reach[1:], alerts).tolist()
    # A span finds its own cuts by what lies above it.
    cuts: dict[float, list[float]] = {}
    for index, cut in zip(indices, alerts.tolist(), strict=True):
        cuts.setdefault(reach[index].item(), []).append(cut)
    scores, tallies = zip(*result.sweep.map(partial(_cut, cuts), sorted(set(indices))), strict=True)
    joined = (None if e[0] is None else np.concatenate(e) for e in zip(*tallies, strict=True))
    return np.concatenate(scores), Tally(*joined)


def gains(result: Result, bins: int) -> pa.Table:
    total, scale = result.volume, result.scale
    steps = np.arange(1.0, bins + 1)
    alerts = np.append(steps[:-1] * total / bins, total)
    thresholds, flagged = top(result, alerts)
    matrix = result.totals.matrix(flagged)
    shown = np.where(thresholds == scale.missing, np.nan, scale.turned(thresholds))
    columns = {"share": steps / bins, "threshold": shown, "alerts": alerts}
    columns |= {name: getattr(matrix, name) for name in ("tp", "precision", "recall", "lift")}
    return pa.Table.from_arrays(list(map(to_arrow, columns.values())), names=list(columns))


def between(before: Tally, after: Tally, alerts: Any) -> Tally:
    """Return the tally on the way from one threshold to the next at which so much is flagged."""
    start = before.alerts
    wanted, room = alerts - start, after.alerts - start
    with np.errstate(invalid="ignore", divide="ignore"):
        return Tally(
            *(
                None if a is None else np.where(wanted < room, a + (b - a) * wanted / room, b)
                for a, b in zip(before, after, strict=True)
            )
        )


def partial_area(sweep: Sweep, max_fpr: float) -> float:
    """Return the raw area under the ROC curve, as far as a false-positive rate."""
    total = sweep.total
    if not total.tp or not total.fp:
        return math.nan
    check_scale(sweep)
    limit = max_fpr * total.fp
    indices = np.flatnonzero(sweep.edges.fp[:-1] < limit).tolist()
    area = math.fsum(sweep.map(partial(_span_area, limit), indices))
    return float(area / (1.0 * total.tp * total.fp))


def standardised(area: Any, max_fpr: float) -> Any:
    """Return a raw partial area in McClish's form, in which chance is 0.5 and a perfect model 1."""
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def partial_areas(flagged: Tally, total: Tally, max_fpr: float) -> Any:
    """Return the raw areas of curves, one to a line. `total` has one column."""
    area = area_until(flagged.tp, flagged.fp, max_fpr * total.fp)
    return ratio(area, 1.0 * total.tp[:, 0] * total.fp[:, 0])


def area_until(tp: Array, fp: Array, limit: Any) -> Any:
    """Return the area under points (fp, tp), along the last axis, as far as fp = `limit`."""
    width = np.diff(fp)
    inside = np.clip(limit - fp[..., :-1], 0, width)
    rise = np.diff(tp) * (inside / np.where(width > 0, width, 1))
    return np.sum(inside * (tp[..., :-1] + rise / 2), axis=-1)


def _cut(cuts: dict[float, list[float]], span: Span) -> tuple[Array, Tally]:
    alerts = np.array(cuts[span.above.alerts])
    scores, steps = span.steps()
    pairs = zip(span.above, steps, strict=True)
    flagged = Tally(*(None if above is None else np.append(above, at) for above, at in pairs))
    index = np.searchsorted(flagged.alerts[1:-1], alerts)
    return scores[index], between(flagged.pick(index), flagged.pick(index + 1), alerts)


def _span_area(limit: float, span: Span) -> float:
    # The curve bends only just before each corner, and at it.
    through, before, level, *_ = span.corners()
    negatives = np.concatenate(
        [[0], np.column_stack([before, level]).ravel(), [len(span.negatives)]]
    )
    flagged = span.tally(np.repeat(np.append(0, through), 2), negatives)
    return float(area_until(flagged.tp, flagged.fp, limit))
