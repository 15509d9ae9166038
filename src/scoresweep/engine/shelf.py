"""Where the spans of a sweep are kept, and how sorted runs are cut into them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from scoresweep.engine.runs import Run, Runs, joined
from scoresweep.engine.threads import stream

T = TypeVar("T")

SPAN_ROWS = 1 << 17
"""About the most entries in a span, so that its counts stay in the cache."""


class Shelf(Protocol):
    """Pairs of runs over disjoint ranges of scores, highest first. None is empty."""

    def __len__(self) -> int: ...

    def map(self, task: Callable[[Runs, Any], T], jobs: Iterable[tuple[int, Any]]) -> Iterator[T]:
        """Yield `task(runs, argument)` for each (index, argument), run where the span is."""
        ...

    def close(self) -> None: ...


class LocalShelf:
    """Spans in this process: in memory, or in files that it reads."""

    def __init__(
        self, spans: Sequence[Runs], threads: int, release: Callable[[], None] = lambda: None
    ) -> None:
        self._spans, self._threads, self.close = spans, threads, release

    def __len__(self) -> int:
        return len(self._spans)

    def map(self, task: Callable[[Runs, Any], T], jobs: Iterable[tuple[int, Any]]) -> Iterator[T]:
        return stream(lambda job: task(self._spans[job[0]], job[1]), jobs, self._threads)


def cut(runs: Sequence[Run], rows: int) -> list[list[Run]]:
    """Cut runs at the same scores into slices of about `rows` entries in all.

    A slice is only much longer where all its entries have one score.
    """
    if sum(map(len, runs)) <= rows:
        return [list(runs)]
    # Every `stride`-th score of each run places any score to within a quarter of a slice.
    stride = max(1, rows // (4 * len(runs)))
    fences = [np.asarray(run.scores[stride - 1 :: stride]) for run in runs]
    picks = np.sort(np.concatenate(fences))[::-1][rows // stride - 1 :: rows // stride].tolist()
    edges = [[0] * len(runs)]
    for score in dict.fromkeys(picks):
        above = [run.above(score) for run in runs]
        flagged = [run.flagged(score) for run in runs]
        edges += [above, flagged] if sum(flagged) - sum(above) > rows // 2 else [flagged]
    edges.append([len(run) for run in runs])
    return [
        [run[a:b] for run, a, b in zip(runs, starts, ends, strict=True)]
        for starts, ends in pairwise(edges)
        if starts != ends
    ]


def single_score(runs: Iterable[Run]) -> bool:
    """Whether all entries of these runs have one score."""
    return len({float(run.scores[i]) for run in runs if len(run) for i in (0, len(run) - 1)}) == 1


def spans(runs: Runs) -> list[Runs]:
    """Cut runs into spans. A score with more entries than a span holds is folded into one."""
    pairs = [Runs(*pair) for pair in cut(runs, SPAN_ROWS)]
    return [
        Runs(*map(_fold, pair)) if pair.entries > SPAN_ROWS and single_score(pair) else pair
        for pair in pairs
    ]


def _fold(run: Run) -> Run:
    starts = range(0, max(1, len(run)), SPAN_ROWS)
    return joined([run[i : i + SPAN_ROWS].load().folded() for i in starts]).folded()
