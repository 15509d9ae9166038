"""The search: take the slice with the most evidence, test it, take its rows out, and go on.

Fisher's test is corrected by Bonferroni's method. The chance of a false slice is shared out among
all rows, the slices on one column and those on two, so that the many pairs do not hide the others.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.stats.inference import two_rates
from scoresweep.stats.inference.distributions import normal_quantile
from scoresweep.workflows.explain.facets import Slice, Values
from scoresweep.workflows.explain.mix import Mix, Strata, largest_mix
from scoresweep.workflows.explain.passes import Passes
from scoresweep.workflows.explain.settings import LEAST_CASES, MOST_SLICES
from scoresweep.workflows.explain.tables import Tables, bucket_sums, slice_at, slice_sums

_SHARES_OF_CHANCE = np.array([1.0, 4.0, 15.0])
"""Those of the slices with no condition, one and two."""
_MOST_REJECTED = 30
"""Each slice that turns out to be only mix, or a few bursts, costs a pass over the cases."""


class Finding(NamedTuple):
    parts: Slice
    p_value: float
    """Adjusted for the search."""


class _Comparisons(NamedTuple):
    """The slices that have enough cases, each set against its reference."""

    sums: Array
    """By measure, side, outcome and slice."""
    tables: Array
    """The number of each slice's table."""
    places: Array
    """Its flat place among that table's slices."""


class Search:
    """One search of the kept rows."""

    def __init__(
        self,
        passes: Passes,
        tables: Tables,
        sums: Array,
        *,
        since: int | None,
        either_way: bool,
        level: float,
    ) -> None:
        """`sums` are of all cases. With `either_way`, a slice with fewer errors is named too."""
        self._passes = passes
        self._facets = passes.facets
        self._tables = tables
        self._measures = tables.measures
        self._is_clustered = tables.measures.discounted != tables.measures.weight
        self._since = since
        self._either_way = either_way
        self._chance = 1 - level
        self._remaining = sums
        self._remaining_buckets: Array | None = None
        self._strata = None if since is None else Strata(sums, tables)
        self._rejected: set[Slice] = set()
        self._findings: list[Finding] = []
        self._slice_shapes: dict[int, tuple[int, ...]] = {}
        self._sizes = np.array([len(table.facets) for table in tables.tables])
        """The number of conditions of each table's slices."""

        self._comparisons = self._compare()
        tests = np.bincount(self._sizes[self._comparisons.tables], minlength=3)
        self.slices_tested = int(tests.sum())
        shares = _SHARES_OF_CHANCE / max(1, _SHARES_OF_CHANCE[tests > 0].sum())
        self._corrections = np.maximum(tests, 1) / shares * (2 if either_way else 1)
        """What a p-value is multiplied by, for a slice with so many conditions."""

    @property
    def is_complete(self) -> bool:
        """Whether the search ended for want of slices, and not at one of its limits."""
        return len(self._findings) < MOST_SLICES and len(self._rejected) < _MOST_REJECTED

    def run(self) -> list[Finding]:
        """Return the slices in the order in which they were found."""
        while len(self._findings) < MOST_SLICES and self._find_next():
            self._comparisons = self._compare()
        return self._findings

    def _find_next(self) -> bool:
        for parts, comparison in self._candidates():
            if len(self._rejected) == _MOST_REJECTED:
                break
            counts = comparison[self._measures.weight] / self._row_weights(comparison)
            if parts in self._rejected or self._p_value(parts, counts) > self._chance:
                continue
            if self._take_if_confirmed(parts, comparison):
                return True
            self._rejected.add(parts)
        return False

    def _take_if_confirmed(self, parts: Slice, comparison: Array) -> bool:
        """Test a slice again, allowing for clusters and mix. If it passes, take out its rows."""
        without = [finding.parts for finding in self._findings]
        weights = comparison[self._measures.weight]
        row_weights = self._row_weights(comparison)
        if self._is_clustered:
            buckets = self._passes.total(partial(bucket_sums, parts, without, self._since))
            row_weights = row_weights * self._design_effect(buckets, comparison)
            if self._p_value(parts, weights / row_weights) > self._chance:
                return False
        sums = self._tables.sums(self._passes, parts, without)
        counts = weights / row_weights
        z_score = math.inf
        if self._strata is not None:
            z_score = self._strata.least_z_score(sums, row_weights, _direction(counts))
        p_value = self._p_value(parts, counts, z_score)
        if p_value > self._chance:
            return False
        self._findings.append(Finding(parts, p_value))
        self._remaining = self._tables.less(self._remaining, sums)
        if self._remaining_buckets is not None:
            self._remaining_buckets = self._remaining_buckets - buckets[1]
        return True

    def _p_value(self, parts: Slice, counts: Array, z_score: float = math.inf) -> float:
        """Return the adjusted p-value, with no more evidence than a z-score within strata gives."""
        if _direction(counts) < 0:
            counts = counts[:, ::-1]
        if z_score < math.inf:
            counts = two_rates.with_z_score(counts, z_score)
        # Where both sides are small, as a slice's two periods are, Fisher's own is too cautious.
        p_value = two_rates.fisher_p_value(counts, mid=self._since is not None)
        return p_value * float(self._corrections[len(parts)])

    def _compare(self) -> _Comparisons:
        """Set each slice of the remaining cases against its earlier cases, or against the rest."""
        rows = self._measures.rows
        whole = self._remaining[..., :1]
        all_sums = []
        numbers = []
        all_places = []
        for number, table in enumerate(self._tables.tables):
            sums = slice_sums(self._remaining, table, self._facets)
            self._slice_shapes[number] = sums.shape[3:]
            sums = sums.reshape(*sums.shape[:3], -1)
            cases = sums[rows].sum(axis=1)
            is_tested = (cases >= LEAST_CASES).all(axis=0)
            if self._since is None:
                rest = whole[rows].sum() - cases[0]
                is_tested &= rest >= LEAST_CASES
                if self._either_way:  # The larger side differs only because the smaller one does.
                    is_tested &= rest >= cases[0]
            places = np.flatnonzero(is_tested)
            all_sums.append(sums[..., places])
            numbers.append(np.full(len(places), number))
            all_places.append(places)
        sums = np.concatenate(all_sums, axis=-1)
        if self._since is None:
            sums = np.concatenate([self._tables.less(whole, sums), sums], axis=1)
        return _Comparisons(sums, np.concatenate(numbers), np.concatenate(all_places))

    def _candidates(self) -> Iterator[tuple[Slice, Array]]:
        """Yield the slices that could pass their test, from the likeliest cause down."""
        sums, numbers, places = self._comparisons
        if not len(numbers):
            return
        row_weights = self._row_weights(sums)
        evidence = self._evidence(sums[self._measures.weight] / row_weights)
        likelihood = self._evidence(self._for_ranking(sums, numbers) / row_weights)
        sizes = self._sizes[numbers]
        # The likelihood ratio's p-value is below Fisher's, so a slice that fails it needs no test.
        needed = np.array([normal_quantile(self._chance / n) ** 2 / 2 for n in self._corrections])
        may_pass = np.flatnonzero((evidence >= needed[sizes]) & (likelihood >= needed[sizes] / 2))
        # A second condition must earn its place. On a tie, a value is named before a range.
        merit = likelihood[may_pass] - np.log(self._corrections)[sizes[may_pass]]
        ranges = np.array([self._ranges_in(number) for number in range(len(self._sizes))])
        for candidate in may_pass[np.lexsort([ranges[numbers[may_pass]], -merit.round(6)])]:
            number = numbers[candidate]
            shape = self._slice_shapes[number]
            place: Any = np.unravel_index(places[candidate], shape) if shape else ()
            yield slice_at(self._tables.tables[number], place, self._facets), sums[..., candidate]

    def _ranges_in(self, number: int) -> int:
        facets = [self._facets[facet] for facet in self._tables.tables[number].facets]
        return sum(1 for facet in facets if not isinstance(facet, Values))

    def _for_ranking(self, sums: Array, numbers: Array) -> Array:
        """Return weights in which bursts, and the overall change of mix, do not stand out."""
        weights: Array = sums[self._measures.discounted].copy()
        mix = self._moved_mix()
        if mix is None:
            return weights
        right, errors = self._remaining[self._measures.weight, 0, :, 0]
        rate = errors / (right + errors)
        if 0 < rate < 1 and 0 < rate + mix.change < 1:
            column = self._facets[mix.facet].column
            is_moved = np.array(
                [
                    all(self._facets[facet].column != column for facet in table.facets)
                    for table in self._tables.tables
                ]
            )[numbers]
            weights[0, 1, is_moved] *= (rate + mix.change) / rate
            weights[0, 0, is_moved] *= (1 - rate - mix.change) / (1 - rate)
        return weights

    def _moved_mix(self) -> Mix | None:
        if self._strata is None:
            return None
        mix = largest_mix(self._remaining, self._tables)
        moved = [table.facets for table, _ in self._strata.moved]
        return mix if mix and (mix.facet,) in moved else None

    def _evidence(self, counts: Array) -> Array:
        evidence = two_rates.log_likelihood_ratio(counts)
        return np.abs(evidence) if self._either_way else evidence

    def _row_weights(self, sums: Array) -> Array:
        return two_rates.row_weights(sums[self._measures.weight], sums[self._measures.squares])

    def _design_effect(self, buckets: Array, comparison: Array) -> float:
        if self._since is None:
            if self._remaining_buckets is None:
                self._remaining_buckets = self._passes.total(partial(bucket_sums, (), [], None))[1]
            buckets = np.stack([self._remaining_buckets - buckets[1], buckets[1]])
        return two_rates.design_effect(buckets, comparison[self._measures.squares])


def _direction(counts: Array) -> int:
    """Return 1 if a slice has more errors than its reference, and otherwise -1."""
    excess, _ = two_rates.excess_and_variance(counts)
    return 1 if excess > 0 else -1
