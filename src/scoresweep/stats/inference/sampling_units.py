"""Rows that vary together: those of one cluster, or one row as several models scored it.

What is summed over units adds up over any split of them, so it is found bucket by bucket.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.units.buckets import Bucket, records
from scoresweep.engine.units.ids import ids_of
from scoresweep.engine.units.row_store import RowStore
from scoresweep.kernels.resampling import sign_sums, value_totals

T = TypeVar("T")

Values = Callable[[Runs, Any], Sequence[Array]]
"""Takes a slice and an argument, and gives the values of its positives, and of any negatives."""

_PROBE_ROWS = 1 << 10
_remembered: WeakKeyDictionary[RowStore, dict[Hashable, Any]] = WeakKeyDictionary()


class UnitSums(NamedTuple):
    """Sums over units, of a value that was first summed within each."""

    units: float
    squares: float
    fourth_powers: float
    gains: float
    """Of the values above 0."""
    losses: float
    """Of those below 0, without the sign."""


def each_slice(result: Result, task: Callable[[Runs, Any], T], argument: Any = None) -> Iterator[T]:
    """Yield `task(slice, argument)` for the slices of the rows that have their units' ids."""
    store = result.row_store()
    return store.map(task, enumerate(repeat(argument, len(store))))


def unit_sums(values: Values, sources: Sequence[tuple[Result, Sequence[Any]]]) -> UnitSums:
    """Add up the values of all these results by unit. Each has an argument for each slice."""
    stores = [(result.row_store(), arguments) for result, arguments in sources]
    buckets = stores[0][0].shuffle(partial(_records, values), 2, stores)
    return UnitSums(*np.sum(list(buckets.map(_sums)), axis=0).tolist())


def fewest_units(result: Result, enough: int) -> int:
    """Return how many units have the class which is in fewer of them, up to `enough`."""
    seen: tuple[set[int], set[int]] = set(), set()
    for found in each_slice(result, _some_ids, enough):
        for known, more in zip(seen, found, strict=True):
            known.update(more if len(known) < enough else ())
        if min(map(len, seen)) >= enough:
            return enough
    return min(map(len, seen))


def smaller_class(result: Result, enough: int) -> float:
    """Return the independent observations of the class that has fewer, up to `enough`."""
    return (
        fewest_units(result, enough) if result.provenance.clustered else min(*result.sizes, enough)
    )


def remembered(result: Result, key: Hashable, find: Callable[[], T]) -> T:
    """Return a small figure that takes a shuffle to find, and that several metrics may ask for."""
    known = _remembered.setdefault(result.row_store(), {})
    if key not in known:
        known[key] = find()
    return known[key]  # type: ignore[no-any-return]


def weights(run: Run) -> Array | None:
    """Load the weight of each entry; None is 1 for all."""
    return np.asarray(run.columns["weight"]) if "weight" in run.columns else None


def scale(run: Run, counted: bool) -> Array | None:
    """Return how far each entry's weight varies; None is 1 for all.

    An entry that stands for w independent rows varies by the root of w, and any other by w.
    """
    weight = weights(run)
    return np.sqrt(weight) if weight is not None and counted else weight


def bessel(observations: float) -> float:
    """Return what makes a sum of squares about an estimated mean unbiased."""
    return observations / (observations - 1) if observations > 1 else np.nan


def _records(values: Values, runs: Runs, argument: Any) -> Array:
    return records(*zip(map(ids_of, runs[:2]), values(runs, argument), strict=False))


def _sums(bucket: Bucket) -> UnitSums:
    sums = np.zeros(len(bucket))
    for units, chunk in bucket:
        value_totals(units, chunk, sums)
    return UnitSums(len(sums), *sign_sums(sums))


def _some_ids(runs: Runs, enough: int) -> list[list[int]]:
    found = []
    for run in runs[:2]:
        ids = np.unique(ids_of(run, _PROBE_ROWS))
        found.append((ids if len(ids) >= enough else np.unique(ids_of(run)))[:enough].tolist())
    return found
