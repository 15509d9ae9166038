"""A bounded subset of a curve's exact points, chosen so that every chart keeps its shape."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.core.scalars import are_probabilities
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import concatenated
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Span, Tally, running_sums
from scoresweep.engine.sweep import Sweep
from scoresweep.stats.curves.sums import flagged_entries

_MOST_BINS = 40
_OUTLIER_GAP = 0.6
"""Scores are outliers if the gap that parts them from the rest is this share of the range."""
_FEWEST_USUAL_SCORES = 8
_LEAST_USUAL_SHARE = 0.8
"""So many scores, and this share of all, must remain once the outliers are gone."""
_PLAIN_SCALE = ScoreScale()


class CurveSubset(NamedTuple):
    """Some distinct scores, highest first and ending with the lowest, and the tally at each."""

    thresholds: Array
    tally: Tally
    edges: Array
    """The edges of equal bins across the scores, leaving outliers aside.

    The lowest score at or above each edge is among the thresholds, so each bin's count is exact.
    """

    def histogram(self, scale: ScoreScale = _PLAIN_SCALE) -> tuple[Array, Array]:
        """Return the positives and negatives between the edges; outliers join the outer bins."""
        reached = np.searchsorted(-self.thresholds, -self.edges[1:-1], "right")
        first, stop, _ = scale.real(self.thresholds).indices(len(self.thresholds))
        ends = np.clip(np.concatenate([[stop], reached, [first]]), first, stop)
        positives = -np.diff(np.append(0, self.tally.tp)[ends])
        negatives = -np.diff(np.append(0, self.tally.fp)[ends])
        return positives, negatives


class _Levels(NamedTuple):
    """A point is kept where the curve first reaches one of these."""

    tp: Array
    fp: Array
    unknown: Array
    scores: Array


def downsample(sweep: Sweep, points: int, scale: ScoreScale = _PLAIN_SCALE) -> CurveSubset:
    """Return every point of a curve that has at most so many, and otherwise about so many."""
    subset = _subset(sweep, points, _finite_range(sweep, scale))
    usual_range = _range_without_outliers(subset.thresholds, scale)
    return subset if usual_range is None else _subset(sweep, points, usual_range)


def _range_without_outliers(thresholds: Array, scale: ScoreScale) -> tuple[float, float] | None:
    """Return the range of the other scores, if a few lie so far off that they flatten a chart."""
    scores = thresholds[np.isfinite(thresholds)][::-1]
    if len(scores) < _FEWEST_USUAL_SCORES:
        return None
    lowest, highest = sorted(scale.turned(scores[[0, -1]]))
    if are_probabilities(lowest, highest):
        return None
    fewest_kept = max(_FEWEST_USUAL_SCORES, _LEAST_USUAL_SHARE * len(scores))
    halves = scores / 2  # The scores are halved so that no gap overflows.
    while True:
        gaps = np.diff(halves)
        if gaps.max() <= _OUTLIER_GAP * (halves[-1] - halves[0]):
            break
        larger_side = max(np.split(halves, [gaps.argmax() + 1]), key=len)
        if len(larger_side) < fewest_kept:
            break
        halves = larger_side
    if len(halves) == len(scores):
        return None
    return 2 * float(halves[0]), 2 * float(halves[-1])


def _subset(sweep: Sweep, points: int, score_range: tuple[float, float]) -> CurveSubset:
    low, high = score_range
    edges = _equal_steps(low, high, min(_MOST_BINS, max(2, points // 4)))
    if sweep.summary.distinct_scores <= points:
        thresholds, tally = _joined(sweep.map(Span.steps))
        return CurveSubset(thresholds, tally, edges)
    fifth = max(2, points // 5)
    total = sweep.total
    levels = _Levels(
        tp=_count_levels(total.tp, sweep.positives, even=fifth, by_ratio=fifth // 2),
        # Fraud teams work below 1% of the negatives, so most levels are spaced by ratio.
        fp=_count_levels(total.fp, sweep.negatives, even=fifth // 2, by_ratio=2 * fifth),
        unknown=_count_levels(total.unknown, sweep.unknown, even=fifth // 2, by_ratio=fifth),
        scores=np.union1d(edges, _equal_steps(low, high, fifth)),
    )
    thresholds, tally = _joined(sweep.map(partial(_candidates, levels)))
    # Each span also gave its ends, not knowing where its neighbours lie. Keep only those needed.
    last = len(thresholds) - 1
    needed = [
        np.array([0, last]),
        np.searchsorted(tally.tp, levels.tp),
        np.searchsorted(tally.fp, levels.fp),
        np.searchsorted(-thresholds, -levels.scores, "right") - 1,
    ]
    if tally.unknown is not None:
        needed.append(np.searchsorted(tally.unknown, levels.unknown))
    keep = np.unique(np.clip(np.concatenate(needed), 0, last))
    return CurveSubset(thresholds[keep], tally.pick(keep), edges)


def _joined(parts: Iterable[tuple[Array, Tally]]) -> tuple[Array, Tally]:
    scores, tallies = zip(*parts, strict=True)
    return np.concatenate(scores), concatenated(tallies)


def _candidates(levels: _Levels, span: Span) -> tuple[Array, Tally]:
    """Return the points of a span that may be the first to reach a level, by binary searches."""
    scores = []
    for run, counts, above in zip(span.runs, levels, span.above.classes, strict=False):
        if len(run):
            ends = run.scores[[0, -1]]
            cuts = levels.scores[(levels.scores <= ends[0]) & (levels.scores > ends[1])]
            places = np.append(flagged_entries(run, cuts) - 1, _reaching(run, above, counts))
            scores += [ends, run.scores[places]]
    thresholds = np.unique(np.concatenate(scores))[::-1].astype(np.float64)
    return thresholds, span.tally(*(flagged_entries(run, thresholds) for run in span.runs))


def _reaching(run: Run, above: float, counts: Array) -> Array:
    """Return the entry of a run with which its class first reaches each count, if one does."""
    counts = counts[counts > above]
    weights = run.measure("weight")
    if weights is None:
        places = np.ceil(counts).astype(np.int64) - int(above) - 1
    else:
        places = np.searchsorted(above + running_sums(weights)[1:], counts)
    inside: Array = places[places < len(run)]
    return inside


def _count_levels(total: float, rows: int, even: int, by_ratio: int) -> Array:
    """Return levels up to a class's total: so many evenly spaced, and so many by ratio."""
    if not rows:
        return np.empty(0)
    return total * np.union1d(np.linspace(0, 1, even + 1), np.geomspace(1 / rows, 1, by_ratio))


def _equal_steps(low: float, high: float, count: int) -> Array:
    shares = np.arange(count + 1) / count
    # The usual form, low + share * (high - low), can overflow.
    return np.sort(np.clip(low * (1 - shares) + high * shares, low, high))


def _finite_range(sweep: Sweep, scale: ScoreScale) -> tuple[float, float]:
    """Return the range of the finite scores; or all of [0, 1], for well-spread probabilities."""
    ends = np.concatenate([sweep.highest, sweep.lowest])
    open_ended = np.flatnonzero(np.isinf(sweep.highest) | np.isinf(sweep.lowest)).tolist()
    finite = np.concatenate([ends[np.isfinite(ends)], *sweep.map(_finite_ends, open_ended)])
    if not len(finite):
        return 0.0, 1.0
    low, high = float(finite.min()), float(finite.max())
    least, most = sorted(map(scale.turned, (0.0, 1.0)))
    is_narrow = 0 < high - low <= 0.5
    if least <= low and high <= most and not is_narrow:
        return least, most
    return low, high


def _finite_ends(span: Span) -> Array:
    scores, _ = span.steps()
    finite: Array = scores[np.isfinite(scores)]
    return np.concatenate([finite[:1], finite[-1:]])
