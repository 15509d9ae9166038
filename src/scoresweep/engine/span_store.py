"""Where the spans of a sweep are kept, and how sorted runs are cut into them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Run, Runs, joined
from scoresweep.engine.threads import stream

T = TypeVar("T")

SPAN_ROWS = 1 << 18
"""About the most entries in a span, so that its counts stay in the cache."""


class SpanStore(Protocol):
    """The runs of disjoint ranges of scores, highest first. No span is empty.

    What holds them is freed when the store is dropped.
    """

    def __len__(self) -> int: ...

    def map(self, task: Callable[[Runs, Any], T], jobs: Iterable[tuple[int, Any]]) -> Iterator[T]:
        """Yield `task(runs, argument)` for each (index, argument), run where the span is."""
        ...


class LocalSpans:
    """Spans in this process: in memory, or in files that it reads."""

    def __init__(self, spans: Sequence[Runs], threads: int) -> None:
        self._spans = spans
        self._threads = threads

    def __len__(self) -> int:
        return len(self._spans)

    def map(self, task: Callable[[Runs, Any], T], jobs: Iterable[tuple[int, Any]]) -> Iterator[T]:
        def visit(job: tuple[int, Any]) -> T:
            index, argument = job
            return task(self._spans[index], argument)

        return stream(visit, jobs, self._threads)


def cut_into_spans(runs: Runs) -> list[Runs]:
    """Return the spans of sorted runs."""
    return [fold_long_tie(Runs(*slices)) for slices in cut(runs, SPAN_ROWS)]


def fold_long_tie(runs: Runs) -> Runs:
    """Fold a score that has more entries than a span holds into one entry per class."""
    if runs.entries > SPAN_ROWS and single_score(runs):
        return Runs(*map(_fold_in_parts, runs))
    return runs


def _fold_in_parts(run: Run) -> Run:
    starts = range(0, max(1, len(run)), SPAN_ROWS)
    return joined([run[start : start + SPAN_ROWS].load().folded() for start in starts]).folded()


def end_scores(runs: Iterable[Run]) -> list[float]:
    """Return the first and last score of each run that has any."""
    return [float(run.scores[i]) for run in runs if len(run) for i in (0, len(run) - 1)]


def single_score(runs: Iterable[Run]) -> bool:
    """Whether all entries of these runs have one score."""
    return len(set(end_scores(runs))) == 1


def cut(runs: Sequence[Run], rows: int) -> list[list[Run]]:
    """Cut runs at the same scores into slices of about `rows` entries in all.

    A slice is only much longer where all its entries have one score.
    """
    if sum(map(len, runs)) <= rows:
        return [list(runs)]
    # Every `stride`-th score of each run places any score to within a quarter of a slice.
    stride = max(1, rows // (4 * len(runs)))
    samples = [np.asarray(run.scores[stride - 1 :: stride]) for run in runs]
    cut_scores = np.array(every_nth_score(samples, rows // stride), np.result_type(*samples))
    by_run = [
        _locate(cut_scores, run, run_samples, stride)
        for run, run_samples in zip(runs, samples, strict=True)
    ]
    edges = [[0] * len(runs)]
    for above, at_or_above in np.array(by_run).transpose(2, 1, 0).tolist():
        tied = sum(at_or_above) - sum(above)
        if tied > rows // 2:  # A frequent score gets a slice to itself.
            edges.append(above)
        edges.append(at_or_above)
    edges.append([len(run) for run in runs])
    return [
        [run[start:end] for run, start, end in zip(runs, starts, ends, strict=True)]
        for starts, ends in pairwise(edges)
        if starts != ends
    ]


def every_nth_score(samples: Sequence[Array], step: int) -> list[float]:
    """Return every `step`-th of all these scores, highest first, without repeats."""
    falling = np.sort(np.concatenate(samples))[::-1]
    return list(dict.fromkeys(falling[step - 1 :: step].tolist()))


def _locate(scores: Array, run: Run, samples: Array, stride: int) -> Array:
    """Return `_count_above` for a run that may be spilled, given its every `stride`-th score."""
    if run.in_memory and run.scores.dtype == scores.dtype:
        return _count_above(run.scores, scores)
    # The samples say which block to read from a spill file, or to convert to the scores' type.
    counts = _count_above(samples, scores) * stride
    for i, (tie_start, tie_end) in enumerate(counts.T.tolist()):
        block = np.asarray(run.scores[tie_start : tie_start + stride])
        counts[0, i] += _count_above(block, scores[i])[0]
        if tie_end != tie_start:
            block = np.asarray(run.scores[tie_end : tie_end + stride])
        counts[1, i] += _count_above(block, scores[i])[1]
    return counts


def _count_above(falling: Array, scores: Any) -> Array:
    """Return how many values are above each score, and in a second row, at or above it."""
    rising = falling[::-1]
    at_or_below = rising.searchsorted(scores, "right")
    below = rising.searchsorted(scores, "left")
    return np.subtract(len(falling), [at_or_below, below])
