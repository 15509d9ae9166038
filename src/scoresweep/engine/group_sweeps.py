"""The sweeps of many groups, whose figures are counted a batch of groups at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from scoresweep.core import progress
from scoresweep.engine import span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.areas import Summary, partial_areas, summarise
from scoresweep.engine.budget import Workspace
from scoresweep.engine.partition import batch_edges
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Ends, Tally, leading
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.threads import parallel_map

T = TypeVar("T")


class Figures(NamedTuple):
    """The figures of each group, in arrays."""

    positives: Array
    negatives: Array
    unknown: Array
    total: Tally
    summary: Summary


class GroupBatch(NamedTuple):
    """The loaded runs of some whole groups, which lie one after another."""

    runs: Runs
    ends: Ends
    """Where each group ends, in each run."""
    first: int
    """The number of the first group."""


class GroupSweeps(Protocol):
    """Groups by number; none is empty."""

    def map(self, of_batch: Callable[[GroupBatch], T], of_sweep: Callable[[Sweep, int], T]) -> T:
        """Return arrays, or named tuples of them, with one value for each group.

        Small groups go to `of_batch` together, and one that needs several spans to `of_sweep`
        with its number. Both run where the rows are, which may be a Dask worker.
        """
        ...

    def sweep(self, group: int) -> Sweep: ...

    def batch(self, first: int, stop: int) -> GroupBatch:
        """Bring these groups into memory here; or only the first ones, if they lie apart."""
        ...


def figures(groups: GroupSweeps) -> Figures:
    return groups.map(figures_of_batch, _figures_of_sweep)


def tallies(groups: GroupSweeps, threshold: float) -> Tally:
    """Return each group's tally at an exact threshold."""
    return groups.map(partial(_tally_of_batch, threshold), partial(_tally_of_sweep, threshold))


def figures_of_batch(batch: GroupBatch) -> Figures:
    runs, ends, _ = batch
    total = leading(runs, ends, ends)
    summary = summarise([partial_areas(runs, ends, Tally(0, 0), total)], total)
    positives, negatives, *unknown = (np.diff(each, prepend=0) for each in ends)
    return Figures(positives, negatives, unknown[0] if unknown else 0 * positives, total, summary)


def _figures_of_sweep(sweep: Sweep, _: int) -> Any:
    return Figures(*sweep.counts, sweep.total, sweep.summary)  # type: ignore[arg-type]


def _tally_of_batch(threshold: float, batch: GroupBatch) -> Tally:
    past = []
    for run, end in zip(batch.runs, batch.ends, strict=True):
        edges = np.concatenate([[0], end])
        flagged = np.flatnonzero(run.scores >= np.float64(threshold))
        past.append(edges[:-1] + np.diff(np.searchsorted(flagged, edges)))
    return leading(batch.runs, past, batch.ends)


def _tally_of_sweep(threshold: float, sweep: Sweep, _: int) -> Tally:
    return sweep.at(threshold)


class LocalGroups:
    """Groups that lie one after another in the runs of each class, in memory or spilled."""

    def __init__(self, runs: Runs, sizes: Ends, workspace: Workspace) -> None:
        self._runs, self._workspace = runs, workspace
        self._starts = [np.concatenate([[0], np.cumsum(each)]) for each in sizes]
        self._batches = list(pairwise(batch_edges(np.sum(sizes, axis=0), span_store.SPAN_ROWS)))

    def __sizeof__(self) -> int:
        return sum(run.__sizeof__() for run in self._runs)

    def runs(self, first: int, stop: int) -> Runs:
        """Return the entries of these groups."""
        pairs = zip(self._runs, self._starts, strict=True)
        return Runs(*(run[int(starts[first]) : int(starts[stop])] for run, starts in pairs))

    def sweep(self, group: int) -> Sweep:
        return Sweep.of(self.runs(group, group + 1), self._workspace)

    def batch(self, first: int, stop: int, offset: int = 0) -> GroupBatch:
        ends = tuple(starts[first + 1 : stop + 1] - starts[first] for starts in self._starts)
        return GroupBatch(self.runs(first, stop).load(), ends, offset + first)

    def map(
        self,
        of_batch: Callable[[GroupBatch], T],
        of_sweep: Callable[[Sweep, int], T],
        offset: int = 0,
    ) -> T:
        """See `GroupSweeps`. `offset` is the number, in the whole log, of the first group here."""

        def task(batch: tuple[int, int], workspace: Workspace) -> T:
            first, stop = batch
            runs = self.runs(first, stop)
            if runs.entries > span_store.SPAN_ROWS:
                return of_sweep(Sweep.of(runs, workspace), offset + first)
            return of_batch(self.batch(first, stop, offset))

        # A group with more than a thread's share would leave the others idle, so it gets them all.
        threads, one = self._workspace.threads, self._workspace.of_one_thread()
        starts = self._starts[0] + self._starts[1]
        most = max(span_store.SPAN_ROWS, starts[-1] // threads)
        large = [batch for batch in self._batches if starts[batch[1]] - starts[batch[0]] > most]
        with progress.silenced():
            done = {batch: task(batch, self._workspace) for batch in large}
        small = [batch for batch in self._batches if batch not in done]
        done.update(
            zip(small, parallel_map(partial(task, workspace=one), small, threads), strict=True)
        )
        return concatenated(done[batch] for batch in self._batches)


def concatenated(parts: Iterable[T]) -> T:
    """Join named tuples, nested or not, field by field."""
    first, *_ = values = list[Any](parts)
    if isinstance(first, tuple):
        return type(first)(*map(concatenated, zip(*values, strict=True)))  # type: ignore[return-value]
    return None if first is None else np.hstack(values)  # type: ignore[return-value]
