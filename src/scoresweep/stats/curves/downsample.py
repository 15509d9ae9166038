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
_FEWEST_USUAL, _OUTLIER_GAP = 8, 0.6
_PLAIN = ScoreScale()


class CurveSubset(NamedTuple):
    """Some distinct scores, highest first and ending with the lowest, and the tally at each."""

    thresholds: Array
    tally: Tally
    edges: Array
    """Equal steps across the scores, but for outliers. The lowest at or above each is included."""

    def histogram(self, scale: ScoreScale = _PLAIN) -> tuple[Array, Array]:
        """Return the positives and negatives between the edges; outliers join the outer bins."""
        reached = np.searchsorted(-self.thresholds, -self.edges[1:-1], "right")
        first, stop, _ = scale.real(self.thresholds).indices(len(self.thresholds))
        ends = np.clip(np.concatenate([[stop], reached, [first]]), first, stop)
        positives, negatives = (-np.diff(np.append(0, each)[ends]) for each in self.tally[:2])
        return positives, negatives


class _Levels(NamedTuple):
    """A point is kept where the curve first reaches one of these."""

    tp: Array
    fp: Array
    unknown: Array
    scores: Array


def downsample(sweep: Sweep, points: int, scale: ScoreScale = _PLAIN) -> CurveSubset:
    """Return every point of a curve that has at most so many, and otherwise about so many."""
    subset = _subset(sweep, points, *_finite_range(sweep, scale))
    usual = _without_outliers(subset.thresholds, scale)
    return subset if usual is None else _subset(sweep, points, *usual)


def _without_outliers(thresholds: Array, scale: ScoreScale) -> tuple[float, float] | None:
    """Return the range of the other scores, if a few lie far enough off to flatten them."""
    whole = scores = thresholds[np.isfinite(thresholds)][::-1] / 2  # so that no gap overflows
    if len(whole) < _FEWEST_USUAL or are_probabilities(*sorted(scale.turned(2 * whole[[0, -1]]))):
        return None
    while (gaps := np.diff(scores)).max() > _OUTLIER_GAP * (scores[-1] - scores[0]):
        rest = max(np.split(scores, [gaps.argmax() + 1]), key=len)
        if len(rest) < max(_FEWEST_USUAL, 0.8 * len(whole)):
            break
        scores = rest
    return None if scores is whole else (2 * float(scores[0]), 2 * float(scores[-1]))


def _subset(sweep: Sweep, points: int, low: float, high: float) -> CurveSubset:
    edges = _steps(low, high, min(_MOST_BINS, max(2, points // 4)))
    if sweep.summary.distinct_scores <= points:
        return CurveSubset(*_joined(sweep.map(Span.steps)), edges)
    share = max(2, points // 5)
    levels = _Levels(
        _count_levels(sweep.total.tp, sweep.positives, share, share // 2),
        # Fraud teams work below 1% of the negatives, so most levels are spaced by ratio.
        _count_levels(sweep.total.fp, sweep.negatives, share // 2, 2 * share),
        _count_levels(sweep.total.unknown, sweep.unknown, share // 2, share),
        np.union1d(edges, _steps(low, high, share)),
    )
    thresholds, tally = _joined(sweep.map(partial(_candidates, levels)))
    # Each span also gave its ends, not knowing where its neighbours lie.
    found = [
        np.array([0, len(thresholds) - 1]),
        np.searchsorted(tally.tp, levels.tp),
        np.searchsorted(tally.fp, levels.fp),
        *([] if tally.unknown is None else [np.searchsorted(tally.unknown, levels.unknown)]),
        np.searchsorted(-thresholds, -levels.scores, "right") - 1,
    ]
    keep = np.unique(np.clip(np.concatenate(found), 0, len(thresholds) - 1))
    return CurveSubset(thresholds[keep], tally.pick(keep), edges)


def _joined(parts: Iterable[tuple[Array, Tally]]) -> tuple[Array, Tally]:
    scores, tallies = zip(*parts, strict=True)
    return np.concatenate(scores), concatenated(tallies)


def _candidates(levels: _Levels, span: Span) -> tuple[Array, Tally]:
    """Return the points of a span that may be the first to reach a level, by binary searches."""
    found = []
    for run, counts, above in zip(span.runs, levels, span.above.classes, strict=False):
        if len(run):
            ends = run.scores[[0, -1]]
            cuts = levels.scores[(levels.scores <= ends[0]) & (levels.scores > ends[1])]
            places = np.append(flagged_entries(run, cuts) - 1, _reaching(run, above, counts))
            found += [ends, run.scores[places]]
    thresholds = np.unique(np.concatenate(found))[::-1].astype(np.float64)
    return thresholds, span.tally(*(flagged_entries(run, thresholds) for run in span.runs))


def _reaching(run: Run, above: float, counts: Array) -> Array:
    """Return the entry of a run with which its class first reaches each count, if one does."""
    counts = counts[counts > above]
    if (weights := run.measure("weight")) is None:
        places = np.ceil(counts).astype(np.int64) - int(above) - 1
    else:
        places = np.searchsorted(above + running_sums(weights)[1:], counts)
    inside: Array = places[places < len(run)]
    return inside


def _count_levels(total: float, rows: int, even: int, by_ratio: int) -> Array:
    """Return levels from one row's share of a class's total up to all of it."""
    if not rows:
        return np.empty(0)
    return total * np.union1d(np.linspace(0, 1, even + 1), np.geomspace(1 / rows, 1, by_ratio))


def _steps(low: float, high: float, count: int) -> Array:
    shares = np.arange(count + 1) / count
    # Not low + share * (high - low), which can overflow.
    return np.sort(np.clip(low * (1 - shares) + high * shares, low, high))


def _finite_range(sweep: Sweep, scale: ScoreScale) -> tuple[float, float]:
    ends = np.concatenate([sweep.highest, sweep.lowest])
    open_ended = np.flatnonzero(np.isinf(sweep.highest) | np.isinf(sweep.lowest)).tolist()
    finite = np.concatenate([ends[np.isfinite(ends)], *sweep.map(_finite_ends, open_ended)])
    if not len(finite):
        return 0.0, 1.0
    low, high = float(finite.min()), float(finite.max())
    least, most = sorted(map(scale.turned, (0.0, 1.0)))
    probabilities = low >= least and high <= most and (high - low > 0.5 or low == high)
    return (least, most) if probabilities else (low, high)


def _finite_ends(span: Span) -> Array:
    scores, _ = span.steps()
    finite: Array = scores[np.isfinite(scores)]
    return np.concatenate([finite[:1], finite[-1:]])
