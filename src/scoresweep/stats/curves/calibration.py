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
    return calibration_between(result, np.arange(bins + 1) / bins)


def calibration_between(result: Result, edges: Array) -> pa.Table:
    bins = len(edges) - 1
    if result.probabilities:
        # An edge is rounded like a typed threshold, so that a float32 0.7 opens the bin from 0.7.
        scale, inner = result.scale, edges[1:-1].astype(result.scale.score_type).astype(np.float64)
        sums = Sums(result.sweep, partial(_bin_measures, scale))
        if scale.reversed:  # a bin holds its lower edge either way
            by_class = sums.blocks(np.nextafter(-inner, np.inf))
        else:
            by_class = sums.blocks(inner[::-1])[:, :, ::-1]
        rows, weight, score = by_class.sum(axis=0)
        counts = wrap(rows.astype(np.int64))
        means = [ratio(score, weight), ratio(by_class[0, 1], weight)]
    else:
        counts, means = pa.nulls(bins, pa.int64()), [np.full(bins, np.nan)] * 2
    return pa.Table.from_arrays(
        [wrap(edges[:-1]), wrap(edges[1:]), counts, *map(to_arrow, means)],
        names=["low", "high", "rows", "mean_score", "positive_rate"],
    )


def _bin_measures(scale: ScoreScale, run: Run, _: bool) -> list[Array | None]:
    scores = scale.turned(run.scores.astype(np.float64, copy=False))
    rows, weight = run.measure("rows"), run.measure("weight")
    if scale.missing is not None:
        scored = 1.0 * np.isfinite(scores)
        scores, rows, weight = (
            np.where(scored, scores, 0),
            times(scored, rows),
            times(scored, weight),
        )
    return [rows, weight, times(scores, weight)]
