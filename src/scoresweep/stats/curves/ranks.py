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
from scoresweep.engine.group_sweeps import GroupBatch, concatenated
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result, check_scale
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Span, Tally, leading, running_sums
from scoresweep.engine.sweep import Sweep
from scoresweep.io.arrow.convert import to_arrow


def top(result: Result, alerts: Array) -> tuple[Array, Tally]:
    """Return the score at which each of these rising cuts falls, and the tally down to it."""
    return _top_of_sweep(result.sweep, alerts)


def _top_of_sweep(sweep: Sweep, alerts: Array) -> tuple[Array, Tally]:
    check_scale(sweep)
    alerts_above = sweep.edges.alerts
    alerts = np.minimum(alerts, alerts_above[-1])
    span_of_cut = np.searchsorted(alerts_above[1:], alerts).tolist()
    # A task does not know its span's number, so it looks up its cuts by the alerts above the span.
    cuts: dict[float, list[float]] = {}
    for span, cut in zip(span_of_cut, alerts.tolist(), strict=True):
        cuts.setdefault(alerts_above[span].item(), []).append(cut)
    by_span = sweep.map(partial(_cut_span, cuts), sorted(set(span_of_cut)))
    scores, tallies = zip(*by_span, strict=True)
    return np.concatenate(scores), concatenated(tallies)


def _cut_span(cuts: dict[float, list[float]], span: Span) -> tuple[Array, Tally]:
    alerts = np.array(cuts[span.above.alerts])
    scores, steps = span.steps()
    index = np.searchsorted(steps.alerts[:-1], alerts)
    before = Tally._make(
        None if above is None else np.where(index > 0, inside[index - 1], above)
        for above, inside in zip(span.above, steps, strict=True)
    )
    return scores[index], between(before, steps.pick(index), alerts)


def top_of_groups(groups: GroupedResult, alerts: float) -> Tally:
    """Return the tally of each group's highest rows, down to a cut that is the same for all."""
    check_scale(groups.overall.sweep)
    assert groups.sweeps is not None
    return groups.sweeps.map(partial(_top_of_batch, alerts), partial(_top_of_large_group, alerts))


def _top_of_large_group(alerts: float, sweep: Sweep, _: int) -> Tally:
    return _top_of_sweep(sweep, np.array([alerts]))[1]


def _top_of_batch(alerts: float, batch: GroupBatch) -> Tally:
    cuts = _cut_scores(alerts, batch)
    above = []
    through = []
    for run, ends in zip(batch.runs, batch.ends, strict=True):
        edges = np.append(0, ends)
        entry_cuts = np.repeat(cuts, np.diff(edges))
        above.append(_end_of_marked(run.scores > entry_cuts, edges))
        through.append(_end_of_marked(run.scores >= entry_cuts, edges))
    before = leading(batch.runs, above, batch.ends)
    return between(before, leading(batch.runs, through, batch.ends), alerts)


def _end_of_marked(is_marked: Array, edges: Array) -> Array:
    """Return the index at which each group's marked entries end. They are its first ones."""
    ends: Array = edges[:-1] + np.diff(np.searchsorted(np.flatnonzero(is_marked), edges))
    return ends


def _cut_scores(alerts: float, batch: GroupBatch) -> Array:
    """Return the score at which each group's cut falls, or its lowest if it has too few rows."""
    of_runs = map(partial(_within_reach, alerts), batch.runs, batch.ends)
    groups, scores, volumes = map(np.concatenate, zip(*of_runs, strict=True))
    order = np.lexsort((-scores, groups))
    ends = np.cumsum(np.bincount(groups))
    reached = _volume_above(volumes[order], groups[order], ends) < alerts
    cuts: Array = scores[order[_end_of_marked(reached, np.append(0, ends)) - 1]]
    return cuts


def _within_reach(alerts: float, run: Run, ends: Array) -> tuple[Array, Array, Array]:
    """Return the group, score and volume of the entries that a cut of this run alone would flag."""
    sizes = np.diff(ends, prepend=0)
    volumes = run.columns.get("volume", run.measure("weight"))
    if volumes is None:
        counts = np.minimum(sizes, min(math.ceil(alerts), len(run)))
        groups = np.repeat(np.arange(len(ends)), counts)
        left_out = sizes - counts
        entries = np.arange(len(groups)) + (np.cumsum(left_out) - left_out)[groups]
        return groups, run.scores[entries], np.ones(len(entries))
    groups = np.repeat(np.arange(len(ends)), sizes)
    entries = np.flatnonzero(_volume_above(volumes, groups, ends) < alerts)
    return groups[entries], run.scores[entries], volumes[entries]


def _volume_above(volumes: Array, groups: Array, ends: Array) -> Array:
    """Return the sum of the volumes that come before each entry in its group."""
    # Each group's running sums begin with a zero, which moves the later groups up by one.
    above: Array = running_sums(volumes, ends)[np.arange(len(volumes)) + groups]
    return above


def between(before: Tally, after: Tally, alerts: Any) -> Tally:
    """Return the tally on the way from one threshold to the next at which so much is flagged."""
    alerts_before = before.alerts
    wanted = alerts - alerts_before
    tie_size = after.alerts - alerts_before

    def interpolated(start: Any, end: Any) -> Any:
        if start is None:
            return None
        return np.where(wanted < tie_size, start + (end - start) * wanted / tie_size, end)

    with np.errstate(invalid="ignore", divide="ignore"):
        return Tally._make(map(interpolated, before, after))


def gains(result: Result, bins: int) -> pa.Table:
    """Return what is caught when the top 1, 2, ... of so many equal shares are flagged."""
    steps = np.arange(1.0, bins + 1)
    alerts = np.append(steps[:-1] * result.volume / bins, result.volume)
    thresholds, flagged = top(result, alerts)
    scale = result.scale
    matrix = result.totals.matrix(flagged)
    columns = {
        "share": steps / bins,
        "threshold": np.where(thresholds == scale.missing, np.nan, scale.turned(thresholds)),
        "alerts": alerts,
        "tp": matrix.tp,
        "precision": matrix.precision,
        "recall": matrix.recall,
        "lift": matrix.lift,
    }
    return pa.Table.from_arrays(list(map(to_arrow, columns.values())), names=list(columns))


def partial_area(sweep: Sweep, max_fpr: float) -> float:
    """Return the raw area under the ROC curve, as far as a false-positive rate."""
    total = sweep.total
    if not total.tp or not total.fp:
        return math.nan
    check_scale(sweep)
    most_fp = max_fpr * total.fp
    spans = np.flatnonzero(sweep.edges.fp[:-1] < most_fp).tolist()
    area = math.fsum(sweep.map(partial(_span_area, most_fp), spans))
    return float(area / (float(total.tp) * total.fp))


def standardised(area: Any, max_fpr: float) -> Any:
    """Return a raw partial area in McClish's form, in which chance is 0.5 and a perfect model 1."""
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def partial_areas(flagged: Tally, total: Tally, max_fpr: float) -> Any:
    """Return the raw area of each curve. `flagged` has a row for each, and `total` one column."""
    area = _area_until(flagged.tp, flagged.fp, max_fpr * total.fp)
    pairs = total.tp[:, 0].astype(np.float64) * total.fp[:, 0]
    return ratio(area, pairs)


def equal_error_rate(sweep: Sweep) -> float:
    """Return the false-positive rate at which the ROC curve misses as great a share."""
    total = sweep.total
    if not total.tp or not total.fp:
        return math.nan
    has_crossed = sweep.edges.tp / total.tp + sweep.edges.fp / total.fp >= 1
    span = int(has_crossed.argmax()) - 1
    (rate,) = sweep.map(partial(_span_equal_error_rate, total), [span])
    return rate


def _span_equal_error_rate(total: Tally, span: Span) -> float:
    _, steps = span.steps()
    tp = np.append(span.above.tp, steps.tp)
    fp = np.append(span.above.fp, steps.fp)
    return float(equal_error_rates(tp[None] / total.tp, fp[None] / total.fp)[0])


def equal_error_rates(recall: Array, fpr: Array) -> Array:
    """Return where each curve, a row of points joined by straight lines, has fpr = 1 - recall."""
    gap = recall + fpr - 1
    curves = np.arange(len(gap))
    before = np.count_nonzero(gap[:, 1:-1] < 0, axis=1)
    gap_before, gap_after = gap[curves, before], gap[curves, before + 1]
    fpr_before, fpr_after = fpr[curves, before], fpr[curves, before + 1]
    share_of_step = ratio(gap_before, gap_before - gap_after)
    rates: Array = fpr_before + share_of_step * (fpr_after - fpr_before)
    return rates


def _span_area(most_fp: float, span: Span) -> float:
    # The curve bends only just before each corner, and at it.
    corners = span.corners()
    bends = np.column_stack([corners.before, corners.level]).ravel()
    negatives = np.concatenate([[0], bends, [len(span.negatives)]])
    positives = np.repeat(np.append(0, corners.through), 2)
    flagged = span.tally(positives, negatives)
    return float(_area_until(flagged.tp, flagged.fp, most_fp))


def _area_until(tp: Array, fp: Array, most_fp: Any) -> Any:
    """Return the area of the trapezoids under points (fp, tp), along the last axis."""
    width = np.diff(fp)
    width_inside = np.clip(most_fp - fp[..., :-1], 0, width)
    rise = np.diff(tp) * (width_inside / np.where(width > 0, width, 1))
    return np.sum(width_inside * (tp[..., :-1] + rise / 2), axis=-1)
