"""Find where the positive rate falls sharply among the top scores, as blocked rows make it do.

Rows that were blocked never get their label, and so look negative. The test sets the "top", all
rows above a cut, against a "band" from there down to a later cut. The cuts are taken at widening
steps from the corners of the first span and the edges of the others, so that the cost does not
grow with the log.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.alloc import Array
from scoresweep.engine.span import Span, running_sums
from scoresweep.engine.sweep import Sweep

_LEAST_RATE_RATIO = 2
"""The band's rate must be at least this many times the top's."""
_LEAST_LOG_RATIO = 14
"""One test of equal rates passes this with a chance near 1e-7, which allows for thousands."""
_FEWEST_ROWS = 10
"""A smaller top may be a few outliers."""
_WIDENING_STEPS = np.array(sorted({int(1.25**power) - 1 for power in range(100)}))
"""The indices 0, 1, 2, 3, 4, 6, 8, 10, 13..., each about a quarter beyond the last."""

# The sums above a cut are four numbers: positive and negative rows, and then their weights.
_ROWS = slice(0, 2)
_WEIGHTS = slice(2, 4)


class RateFall(NamedTuple):
    """A top of the log whose positive rate is far below that of the band under it."""

    score: float
    """The top is all that is riskier than this, on the sweep's scale."""
    rows: int
    rate: float
    band_rows: int
    band_rate: float


class _Cuts(NamedTuple):
    """Some scores, and the four sums above each."""

    scores: Array
    top_ends: Array
    """The sums where a top may end, which leave out the rows at the score."""
    band_ends: Array
    """The sums where a band may end. At a corner, they include the rows at the score."""


def rate_fall(sweep: Sweep, scale: ScoreScale, frequency: bool) -> RateFall | None:
    """Return the surest fall, if it is beyond chance. Rows with no score are left out.

    Weights give the rates. The test counts rows, unless the weights are `frequency` weights.
    """
    cuts, unscored = _all_cuts(sweep, scale)
    tops = cuts.top_ends - unscored
    bands = cuts.band_ends - cuts.top_ends[:, None]  # bands[i, j] starts where tops[i] ends.
    sample_sizes = _WEIGHTS if frequency else _ROWS
    scored_weight = float(sweep.total.tp + sweep.total.fp) - unscored[_WEIGHTS].sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        top_rates = _positive_rate(tops[:, _WEIGHTS])
        band_rates = _positive_rate(bands[..., _WEIGHTS])
        is_in_upper_half = 2 * tops[:, _WEIGHTS].sum(axis=1) <= scored_weight
        is_large_enough = tops[:, sample_sizes].sum(axis=1) >= _FEWEST_ROWS
        has_positives = bands[..., 0] > 0
        is_far_above_top = _LEAST_RATE_RATIO * top_rates[:, None] <= band_rates
        top_numbers, band_numbers = np.nonzero(
            (is_in_upper_half & is_large_enough)[:, None] & has_positives & is_far_above_top
        )
        if not len(top_numbers):
            return None
        log_ratios = _log_likelihood_ratio(
            tops[top_numbers, sample_sizes], bands[top_numbers, band_numbers, sample_sizes]
        )
    surest = int(log_ratios.argmax())
    if log_ratios[surest] < _LEAST_LOG_RATIO:
        return None
    top, band = top_numbers[surest], band_numbers[surest]
    return RateFall(
        score=cuts.scores[top].item(),
        rows=int(tops[top, _ROWS].sum()),
        rate=top_rates[top].item(),
        band_rows=int(bands[top, band, _ROWS].sum()),
        band_rate=band_rates[top, band].item(),
    )


def _all_cuts(sweep: Sweep, scale: ScoreScale) -> tuple[_Cuts, Array]:
    """Return the cuts of a sweep, and the sums of the rows that are always flagged."""
    rows_above = np.cumsum([[0, 0], *(rows[:2] for rows in sweep.span_rows)], axis=0)
    edges = _WIDENING_STEPS[len(sweep) > _WIDENING_STEPS] + 1
    edges = edges[sweep.lowest[edges - 1] >= scale.lowest]
    edge_sums = np.column_stack([rows_above, sweep.edges.tp, sweep.edges.fp])[edges]
    all_cuts = [_Cuts(np.append(sweep.highest, np.nan)[edges], edge_sums, edge_sums)]

    # A first span that is one frequent score has at most one corner, so the next is used too.
    first_is_one_score = sweep.highest[0] == sweep.lowest[0]
    first_spans = [0, 1] if first_is_one_score and len(sweep) > 1 else [0]
    by_span = list(sweep.map(partial(_corner_cuts, scale), first_spans))
    for span, (cuts, _) in enumerate(by_span):
        cuts.top_ends[:, _ROWS] += rows_above[span]
        cuts.band_ends[:, _ROWS] += rows_above[span]
        all_cuts.append(cuts)
    _, unscored = by_span[0]
    return _Cuts(*map(np.concatenate, zip(*all_cuts, strict=True))), unscored


def _corner_cuts(scale: ScoreScale, span: Span) -> tuple[_Cuts, Array]:
    """Return the cuts at some of a span's corners, and the sums of its always flagged rows.

    The counts of rows start from the top of the span, and the weights from the top of the log.
    """
    corners = span.corners()
    chosen = _WIDENING_STEPS[len(corners.through) > _WIDENING_STEPS]
    scores = span.positives.scores[corners.through[chosen] - 1].astype(np.float64)
    is_real = scale.real(scores)
    chosen, scores = chosen[is_real], scores[is_real]

    # The sums are looked up together: the always flagged rows, the tops and then the bands.
    labelled = span.positives, span.negatives
    always_flagged = [run.flagged(scale.highest) if scale.highest else 0 for run in labelled]
    positives_above = np.where(chosen > 0, corners.through[chosen - 1], 0)
    positives = np.concatenate([always_flagged[:1], positives_above, corners.through[chosen]])
    negatives = np.concatenate([always_flagged[1:], corners.before[chosen], corners.level[chosen]])
    rows = [
        running_sums(run.columns["rows"])[entries] if "rows" in run.columns else entries
        for run, entries in zip(labelled, (positives, negatives), strict=True)
    ]
    tally = span.tally(positives, negatives)
    sums = np.column_stack([*rows, tally.tp, tally.fp]).astype(np.float64)
    top_ends, band_ends = np.split(sums[1:], 2)
    return _Cuts(scores, top_ends, band_ends), sums[0]


def _positive_rate(classes: Array) -> Array:
    """Return the share of positives, given positives and negatives along the last axis."""
    rate: Array = classes[..., 0] / (classes[..., 0] + classes[..., 1])
    return rate


def _log_likelihood_ratio(top: Array, band: Array) -> Array:
    """Return half the G statistic for two rates against one, or 0 if the top's is not lower."""
    cells = np.stack([top, band], axis=1)
    margins = cells.sum(axis=1, keepdims=True) * cells.sum(axis=2, keepdims=True)
    expected = margins / cells.sum(axis=(1, 2), keepdims=True)
    ratio = np.nansum(cells * np.log(cells / expected), axis=(1, 2))
    return np.where(_positive_rate(top) < _positive_rate(band), ratio, 0)
