"""Sums over sampling units: the rows that vary together.

A unit is a cluster, or one row as several models scored it. The rows are shuffled into buckets by
their unit's id, so that a sum over units can be added up one bucket at a time.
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
from scoresweep.engine.span import Tally
from scoresweep.engine.units.buckets import Bucket, records
from scoresweep.engine.units.ids import ids_of
from scoresweep.engine.units.row_store import RowStore
from scoresweep.kernels.resampling import sign_sums, value_totals
from scoresweep.stats.curves.sums import Sums, stored

T = TypeVar("T")

RowValues = Callable[[Runs, Any], Sequence[Array]]
"""Takes a slice of the rows and an argument. It returns a value for each positive and, if they
count, for each negative."""

_PROBE_ROWS = 1 << 10
"""The first rows of a slice usually show that a class has enough units."""

_cache: WeakKeyDictionary[RowStore, dict[Hashable, Any]] = WeakKeyDictionary()


class UnitSums(NamedTuple):
    """Sums over the units of a value that was first summed within each unit."""

    units: float
    squares: float
    gains: float
    """The sum of the values above 0."""
    losses: float
    """The sum of the values below 0, without the sign."""


def map_slices(result: Result, task: Callable[[Runs, Any], T], argument: Any = None) -> Iterator[T]:
    """Yield `task(slice, argument)` for each slice of the rows. A slice has its units' ids."""
    store = result.row_store()
    return store.map(task, enumerate(repeat(argument, len(store))))


def unit_sums(row_values: RowValues, sources: Sequence[tuple[Result, Sequence[Any]]]) -> UnitSums:
    """Add up the row values of all these results by unit.

    Each result comes with an argument of `row_values` for each of its slices.
    """
    stores = [(result.row_store(), arguments) for result, arguments in sources]
    first_store = stores[0][0]
    buckets = first_store.shuffle(partial(_value_records, row_values), 2, stores)
    return UnitSums(*np.sum(list(buckets.map(_bucket_sums)), axis=0).tolist())


def _value_records(row_values: RowValues, runs: Runs, argument: Any) -> Array:
    values_by_class = zip(runs, row_values(runs, argument), strict=False)
    return records(*((ids_of(run), values) for run, values in values_by_class))


def _bucket_sums(bucket: Bucket) -> UnitSums:
    totals = np.zeros(len(bucket))
    for units, chunk in bucket:
        value_totals(units, chunk, totals)
    moments = np.empty(3)
    sign_sums(totals, moments)
    return UnitSums(len(totals), *moments.tolist())


def fewest_units(result: Result, enough: int) -> int:
    """Count the units of the class that lies in fewer of them. Counting stops at `enough`."""
    ids_by_class: tuple[set[int], set[int]] = set(), set()
    for slice_ids in map_slices(result, _distinct_ids, enough):
        for known_ids, new_ids in zip(ids_by_class, slice_ids, strict=True):
            if len(known_ids) < enough:
                known_ids.update(new_ids)
        if min(map(len, ids_by_class)) >= enough:
            return enough
    return min(map(len, ids_by_class))


def _distinct_ids(runs: Runs, enough: int) -> list[list[int]]:
    ids_by_class = []
    for run in runs[:2]:
        ids = np.unique(ids_of(run, _PROBE_ROWS))
        if len(ids) < enough:
            ids = np.unique(ids_of(run))
        ids_by_class.append(ids[:enough].tolist())
    return ids_by_class


def effective_row(result: Result, money: bool = False) -> Tally:
    """Return the size of the equal, independent rows whose total would vary as each class's does.

    It has the weight of either class, and with `money` the amount of a positive. Clusters are taken
    to enlarge all three as they do the positives' weight, since negatives are many to shuffle.
    """
    if result.counted and not money:
        return Tally(1.0, 1.0)
    total = result.sweep.total
    weight_squares, _, amount_squares = result.squares
    measures = stored([weight_squares, amount_squares] if money else [weight_squares])
    positives, negatives = Sums(result.sweep, measures).blocks(np.empty(0))[..., 0].tolist()
    design_effect = 1.0
    if result.provenance.clustered and total.tp:
        sources = [(result, [None] * len(result.row_store()))]
        sums = cached(result, "positives", partial(unit_sums, _positive_weights, sources))
        design_effect = sums.squares / positives[0]

    def size(variance: float, class_total: float) -> float:
        return design_effect * variance / class_total if class_total else 0.0

    amount = size(positives[1], total.tp_amount) if money else None
    return Tally(size(positives[0], total.tp), size(negatives[0], total.fp), amount)


def _positive_weights(runs: Runs, _: None) -> list[Array]:
    weight = weights(runs.positives)
    return [np.ones(len(runs.positives)) if weight is None else weight]


def cached(result: Result, key: Hashable, compute: Callable[[], T]) -> T:
    """Return a small figure that takes a shuffle to compute, and that several metrics may need."""
    figures = _cache.setdefault(result.row_store(), {})
    if key not in figures:
        figures[key] = compute()
    figure: T = figures[key]
    return figure


def weights(run: Run) -> Array | None:
    """Load the weight of each entry. None means that all are 1."""
    return np.asarray(run.columns["weight"]) if "weight" in run.columns else None


def scale(run: Run, counted: bool) -> Array | None:
    """Return the standard deviation of each entry's weight. None means that all are 1.

    An entry that stands for w independent rows varies by the root of w, and any other by w.
    """
    weight = weights(run)
    return np.sqrt(weight) if weight is not None and counted else weight


def bessel(observations: float) -> float:
    """Return the factor that makes a sum of squares about an estimated mean unbiased."""
    return observations / (observations - 1) if observations > 1 else np.nan
