"""The sweeps of many groups, whose figures are counted a batch of groups at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from scoresweep.core import progress
from scoresweep.engine import span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.areas import Summary, partial_areas, summarise
from scoresweep.engine.budget import Workspace
from scoresweep.engine.partition import batch_edges, edges_of
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Ends, Tally, leading, starts_of
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.threads import parallel_map

T = TypeVar("T")

_SPANS_PER_FIGURES_TASK = 4
"""Fewer tasks spend less time in Python, which runs on one thread at a time."""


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
    """The sorted rows of groups, by number, wherever they are kept. No group is empty."""

    def map(
        self,
        of_batch: Callable[[GroupBatch], T],
        of_sweep: Callable[[Sweep, int], T],
        spans: int = 1,
    ) -> T:
        """Return arrays, or named tuples of them, with one value for each group.

        Small groups go to `of_batch` together, and one that needs several spans to `of_sweep`
        with its number. Both run where the rows are, which may be a Dask worker. A batch of rows
        that are in memory is as long as up to so many `spans`.
        """
        ...

    def sweep(self, group: int) -> Sweep:
        """Return the sweep of one group."""
        ...

    def batch(self, first: int, stop: int) -> GroupBatch:
        """Load these groups here, or only the first ones if they are not all kept together."""
        ...


def figures(groups: GroupSweeps) -> Figures:
    """Return each group's counts and areas."""
    return groups.map(figures_of_batch, _figures_of_sweep, _SPANS_PER_FIGURES_TASK)


def tallies(groups: GroupSweeps, threshold: float) -> Tally:
    """Return each group's tally at an exact threshold."""
    return groups.map(partial(_tally_of_batch, threshold), partial(_tally_of_sweep, threshold))


def figures_of_batch(batch: GroupBatch) -> Figures:
    """Return the counts and areas of each group of a batch."""
    runs, ends, _ = batch
    total = leading(runs, entries=ends, ends=ends)
    summary = summarise([partial_areas(runs, ends, Tally(0, 0), total)], total)
    rows = [class_ends - starts_of(class_ends) for class_ends in ends]
    unknown = rows[2] if len(rows) > 2 else np.zeros_like(rows[0])
    return Figures(rows[0], rows[1], unknown, total, summary)


def _figures_of_sweep(sweep: Sweep, _: int) -> Figures:
    positives, negatives, unknown = map(np.asarray, sweep.counts)
    return Figures(positives, negatives, unknown, sweep.total, sweep.summary)


def _tally_of_batch(threshold: float, batch: GroupBatch) -> Tally:
    flagged_ends = []
    for run, group_ends in zip(batch.runs, batch.ends, strict=True):
        edges = np.concatenate([[0], group_ends])
        flagged = np.flatnonzero(run.scores >= np.float64(threshold))
        flagged_in_group = np.diff(np.searchsorted(flagged, edges))
        flagged_ends.append(edges[:-1] + flagged_in_group)
    return leading(batch.runs, flagged_ends, batch.ends)


def _tally_of_sweep(threshold: float, sweep: Sweep, _: int) -> Tally:
    return sweep.at(threshold)


class LocalGroups:
    """Groups that lie one after another in the runs of each class, in memory or spilled."""

    def __init__(self, runs: Runs, sizes: Ends, workspace: Workspace) -> None:
        self._runs = runs
        self._workspace = workspace
        self._starts = [edges_of(class_sizes) for class_sizes in sizes]
        self._entries = np.sum(sizes, axis=0)

    def __sizeof__(self) -> int:
        """Let Dask see what the groups weigh."""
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
        spans: int = 1,
        offset: int = 0,
    ) -> T:
        """See `GroupSweeps`. `offset` is the number, in the whole log, of the first group here."""

        def visit(batch: tuple[int, int], workspace: Workspace) -> T:
            first, stop = batch
            if self._entries[first] > span_store.SPAN_ROWS:
                return of_sweep(Sweep.of(self.runs(first, stop), workspace), offset + first)
            return of_batch(self.batch(first, stop, offset))

        # A group with more than a thread's share would leave the others idle, so it gets them all.
        threads = self._workspace.threads
        share = max(span_store.SPAN_ROWS, self._entries.sum() // threads)
        batches = self._batches(spans)
        large = [(first, stop) for first, stop in batches if self._entries[first] > share]
        with progress.silenced():
            results = {batch: visit(batch, self._workspace) for batch in large}
        small = [batch for batch in batches if batch not in results]
        visit_on_one_thread = partial(visit, workspace=self._workspace.of_one_thread())
        results.update(zip(small, parallel_map(visit_on_one_thread, small, threads), strict=True))
        return concatenated(results[batch] for batch in batches)

    def _batches(self, spans: int) -> list[tuple[int, int]]:
        """Return the bounds of each batch. A group that needs several spans is one by itself."""
        in_memory = all(run.in_memory for run in self._runs)
        most = span_store.SPAN_ROWS * (spans if in_memory else 1)
        sizes = np.where(self._entries > span_store.SPAN_ROWS, most + 1, self._entries)
        return list(pairwise(batch_edges(sizes, most)))


def concatenated(parts: Iterable[T]) -> T:
    """Join arrays or numbers end to end, or named tuples of them, nested or not, field by field."""
    values: list[Any] = list(parts)
    first = values[0]
    joined: Any
    if first is None:
        joined = None
    elif isinstance(first, tuple):
        joined = type(first)(*map(concatenated, zip(*values, strict=True)))
    else:
        joined = np.hstack(values)
    return cast(T, joined)
