"""Read the log, and then add up a task's results over the kept rows: on threads, or on Dask."""

import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from scoresweep.core.errors import InputError
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.scan.scanner import Scanner
from scoresweep.workflows.explain.facets import Facet, Levels
from scoresweep.workflows.explain.kept_rows import Block, KeptRows, Rule, Summary

Task = Callable[[Levels, Block], Array]
"""It gives an array of one shape for every block. On Dask it is pickled."""


class Passes(Protocol):
    """The kept rows of a whole log, wherever they are."""

    summaries: list[Summary]
    """What each reader saw, in the order of the fragments."""
    facets: Sequence[Facet]
    """The search sets these, from the summaries, before its first pass."""

    def total(self, task: Task, *, all_rows: bool = False) -> Any:
        """Return the sum of a task's results over the cases, or over all rows; 0 if none."""


class LocalPasses:
    """Rows that this process holds."""

    def __init__(self, scan: Scanner, over: Sequence[str], rule: Rule, budget: Budget) -> None:
        budget = replace(budget, limit=budget.limit - scan.held_bytes)
        self._rows = KeptRows(scan, range(len(scan.fragments)), over, rule, budget)
        self._levels: Levels | None = None
        self.summaries = [self._rows.summary()]
        self.facets: Sequence[Facet] = ()

    def total(self, task: Task, *, all_rows: bool = False) -> Any:
        if self._levels is None:
            self._levels = Levels(self.facets, self._rows.coders)
        return _total(self._rows, self._levels, task, all_rows)


class DaskPasses:
    """Rows that stay on the workers that read them."""

    def __init__(self, scan: Scanner, over: Sequence[str], rule: Rule, scheduler: Any) -> None:
        from scoresweep.engine.dask import driver

        workers, count = driver.connect(scan, scheduler)
        pickled_scan = workers.submit(bytes, pickle.dumps(scan))
        self._workers = workers
        self._partitions = [
            workers.submit(_read_partition, pickled_scan, fragments, over, rule)
            for fragments in driver.share_out_fragments(scan, count)
        ]
        futures = [workers.submit(KeptRows.summary, partition) for partition in self._partitions]
        self.summaries: list[Summary] = list(workers.gather("reading", futures))
        self.facets: Sequence[Facet] = ()
        self._facets_on_workers: Any = None

    def total(self, task: Task, *, all_rows: bool = False) -> Any:
        workers = self._workers
        if self._facets_on_workers is None:
            self._facets_on_workers = workers.submit(pickle.loads, pickle.dumps(self.facets))
        on_worker = partial(_total_of_partition, task=task, all_rows=all_rows)
        futures = [
            workers.submit(on_worker, partition, self._facets_on_workers, summary.classes)
            for partition, summary in zip(self._partitions, self.summaries, strict=True)
        ]
        return _added(workers.gather("searching", futures))


def _read_partition(
    pickled_scan: bytes, fragments: range, over: Sequence[str], rule: Rule
) -> KeptRows:
    # Dask gives each task one thread, and moves results to disk itself.
    return KeptRows(pickle.loads(pickled_scan), fragments, over, rule, Budget(1, sys.maxsize))


def _total_of_partition(
    rows: KeptRows, facets: Sequence[Facet], classes: Array, *, task: Task, all_rows: bool
) -> Any:
    """`classes` are the counts of the first read. Dask reads again if a worker dies."""
    if (rows.classes != classes).any():
        raise InputError(
            "The input changed while it was being read. Run again once nothing is writing to it."
        )
    return _total(rows, Levels(facets, rows.coders), task, all_rows)


def _total(rows: KeptRows, levels: Levels, task: Task, all_rows: bool) -> Any:
    blocks = rows.cases + rows.others if all_rows else rows.cases
    return _added(rows.map(partial(task, levels), blocks))


def _added(arrays: Iterable[Any]) -> Any:
    total: Any = 0
    for array in arrays:
        total += array
    return total
