"""How well scores serve as probabilities: the calibration table."""

from functools import partial

import numpy as np
import pyarrow as pa

from scoresweep.core.quantities import ratio
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run
from scoresweep.io.arrow.convert import to_arrow, wrap
from scoresweep.stats.curves.sums import Sums, times


def calibration(result: Result, bins: int) -> pa.Table:
    """Return the mean score and the positive rate in bins of equal width from 0 to 1."""
    return calibration_between(result, np.arange(bins + 1) / bins)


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


def _sums_by_bin(result: Result, edges: Array) -> Array:
    """Return the sums of `_measures`, by class, measure and bin. A bin holds its lower edge."""
    scale = result.scale
    # An edge is rounded like a typed threshold, so that a float32 0.7 opens the bin from 0.7.
    inner_edges = edges[1:-1].astype(scale.score_type).astype(np.float64)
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
