"""How well scores serve as probabilities: the calibration table, and its mean gap."""

from functools import partial

import numpy as np
import pyarrow as pa

from scoresweep.core.quantities import ratio
from scoresweep.core.scalars import are_probabilities
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run
from scoresweep.io.arrow.convert import to_arrow, wrap
from scoresweep.stats.curves.sums import Sums, block_sums, times

MOST_BINS = 100_000


def calibration(result: Result, bins: int) -> pa.Table:
    """Return the mean score and the positive rate in bins of equal width from 0 to 1."""
    return calibration_between(result, _equal_edges(bins))


def calibration_between(result: Result, edges: Array) -> pa.Table:
    """Return the table for rising edges. Its figures are null unless scores are probabilities."""
    if result.probabilities:
        positives, negatives = _sums_by_bin(result, edges)
        rows, weight, weighted_score = positives + negatives
        _, positive_weight, _ = positives
        row_counts = wrap(rows.astype(np.int64))
        mean_score = ratio(weighted_score, weight)
        positive_rate = ratio(positive_weight, weight)
    else:
        bins = len(edges) - 1
        row_counts = pa.nulls(bins, pa.int64())
        mean_score = positive_rate = np.full(bins, np.nan)
    columns = {
        "low": wrap(edges[:-1]),
        "high": wrap(edges[1:]),
        "rows": row_counts,
        "mean_score": to_arrow(mean_score),
        "positive_rate": to_arrow(positive_rate),
    }
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def calibration_error(result: Result, bins: int) -> float:
    """Return the mean gap between a bin's mean score and its positive rate, by the bins' weights.

    With `lower_is_positive`, a score is the probability of a negative.
    """
    positives, negatives = _sums_by_bin(result, _equal_edges(bins))
    _, weight, weighted_score = positives + negatives
    _, observed, _ = negatives if result.scale.reversed else positives
    return float(ratio(np.abs(weighted_score - observed).sum(), weight.sum()))


def calibration_errors(batch: GroupBatch, scale: ScoreScale, bins: int) -> Array:
    """Return `calibration_error` for each of some small groups."""
    count = len(batch.ends[0])
    inner_edges = _inner_edges(scale, _equal_edges(bins))
    group_weights = np.zeros(count)
    cells = []
    gaps = []
    for run, ends, positive in zip(batch.runs, batch.ends, (True, False), strict=False):
        with np.errstate(invalid="ignore", over="ignore"):
            _, weight, weighted_score = _measures(scale, run, positive)
        assert weighted_score is not None
        bounds = np.append(0, ends)
        group_weights += block_sums(weight, bounds)
        gap = weighted_score
        if positive != scale.reversed:
            gap = gap - (1 if weight is None else weight)
        scores = scale.turned(run.scores.astype(np.float64))
        defined = are_probabilities(scores, scores) | (run.scores == scale.missing)
        gaps.append(np.where(defined, gap, np.nan))
        groups = np.repeat(np.arange(count), np.diff(bounds))
        cells.append(groups * bins + np.searchsorted(inner_edges, scores, "right"))
    used_cells, places = np.unique(np.concatenate(cells), return_inverse=True)
    cell_gaps = np.abs(np.bincount(places, np.concatenate(gaps)))
    return np.asarray(ratio(np.bincount(used_cells // bins, cell_gaps, count), group_weights))


def _equal_edges(bins: int) -> Array:
    return np.arange(bins + 1) / bins


def _inner_edges(scale: ScoreScale, edges: Array) -> Array:
    """An edge is rounded like a typed threshold, so that a float32 0.7 opens the bin from 0.7."""
    return edges[1:-1].astype(scale.score_type).astype(np.float64)


def _sums_by_bin(result: Result, edges: Array) -> Array:
    """Return the sums of `_measures`, by class, measure and bin. A bin holds its lower edge."""
    scale = result.scale
    inner_edges = _inner_edges(scale, edges)
    sums = Sums(result.sweep, partial(_measures, scale))
    if scale.reversed:
        return sums.blocks(np.nextafter(-inner_edges, np.inf))
    return sums.blocks(inner_edges[::-1])[:, :, ::-1]


def _measures(scale: ScoreScale, run: Run, _: bool) -> list[Array | None]:
    """Return each entry's rows, weight and weighted score. They are 0 where it has no score."""
    scores = scale.turned(run.scores.astype(np.float64, copy=False))
    rows = run.measure("rows")
    weight = run.measure("weight")
    if scale.missing is not None:
        has_score = np.isfinite(scores).astype(np.float64)
        scores = np.where(has_score, scores, 0)
        rows = times(has_score, rows)
        weight = times(has_score, weight)
    return [rows, weight, times(scores, weight)]
