"""The ways to divide the rows by one column: by its values, or by ranges of its numbers.

A facet gives each row a level. Its last level holds the rows that are in none of its slices.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.engine.alloc import Array
from scoresweep.io.arrow.convert import Mask, compute, to_numpy, wrap
from scoresweep.io.arrow.key_table import KeyTable
from scoresweep.kernels import hashing
from scoresweep.kernels.hashing import ABSENT
from scoresweep.scan.conditions.predicates import condition_for
from scoresweep.workflows.explain.columns import Coded, ColumnCoder, has_fraction
from scoresweep.workflows.explain.kept_rows import Block, ColumnSummary, coded_column
from scoresweep.workflows.explain.settings import LEAST_CASES, MOST_VALUES

_NEAR_A_DECILE = 0.03
"""A cut may leave this much more or less of the cases below it, for the sake of a round number."""
_FEW_VALUES = 100
"""Text with so few values keeps them, even if they look like fractions, as versions do."""

Leveller = Callable[[Coded], Array]


class Part(NamedTuple):
    """One condition of a slice: some neighbouring levels of a facet."""

    facet: int
    first: int
    stop: int


Slice = tuple[Part, ...]
"""It has no part for all rows, and otherwise one or two."""


@dataclass(frozen=True)
class Values:
    """A level for each value that has enough cases, from the most frequent down."""

    column: int
    name: str
    values: pa.Array
    all_values: pa.Array
    """The rare ones too, which a condition must not take in."""

    @property
    def levels(self) -> int:
        return len(self.values) + 1

    def slice_sums(self, by_level: Array) -> Array:
        """Turn sums by level, on the last axis, into sums by slice."""
        return by_level[..., :-1]

    def span(self, number: int) -> tuple[int, int]:
        """Return the levels of a slice, by its place in `slice_sums`."""
        return number, number + 1

    def condition(self, first: int, stop: int) -> str:
        return condition_for(self.name, self.values[first:stop], self.all_values)

    def leveller(self, coder: ColumnCoder) -> Leveller:
        rest = len(self.values)
        level_of_code = np.full(len(coder.table) + 1, rest, np.int32)
        codes = coder.table.codes(self.values)
        levels = np.flatnonzero(codes != ABSENT)
        level_of_code[codes[levels] + 1] = levels

        def levels_of(column: Coded) -> Array:
            if column.codes is None:
                assert column.numbers is not None
                return np.full(len(column.numbers), rest, np.int32)
            return _looked_up(level_of_code, column.codes)

        return levels_of


@dataclass(frozen=True)
class Ranges:
    """A level between each two cuts. A slice is the rows below a cut, or from it."""

    column: int
    name: str
    cuts: tuple[float, ...]

    @property
    def levels(self) -> int:
        return len(self.cuts) + 2

    def slice_sums(self, by_level: Array) -> Array:
        bins = by_level[..., :-1]
        below = np.cumsum(bins[..., :-1], axis=-1)
        from_cut = np.cumsum(bins[..., :0:-1], axis=-1)[..., ::-1]
        return np.concatenate([below, from_cut], axis=-1)

    def span(self, number: int) -> tuple[int, int]:
        cuts = len(self.cuts)
        return (0, number + 1) if number < cuts else (number - cuts + 1, cuts + 1)

    def condition(self, first: int, stop: int) -> str:
        if first == 0:
            return f"{self.name}<{_number_text(self.cuts[stop - 1])}"
        return f"{self.name}>={_number_text(self.cuts[first - 1])}"

    def leveller(self, coder: ColumnCoder) -> Leveller:
        value_numbers = coder.numbers_of(coder.values())
        assert value_numbers is not None
        level_of_code = self._levels(np.append(np.nan, value_numbers))

        def levels_of(column: Coded) -> Array:
            if column.numbers is not None:
                return self._levels(column.numbers)
            assert column.codes is not None
            return _looked_up(level_of_code, column.codes)

        return levels_of

    def _levels(self, numbers: Array) -> Array:
        levels = np.zeros(len(numbers), np.uint8)
        with np.errstate(over="ignore"):  # As in a condition, a cut takes the column's type.
            for cut in np.array(self.cuts).astype(numbers.dtype):
                levels += (numbers >= cut).view(np.uint8)
        levels[np.isnan(numbers)] = self.levels - 1
        return levels.astype(np.int32)


Facet = Values | Ranges


class Levels:
    """Tells the levels of the rows that one set of coders has coded."""

    def __init__(self, facets: Sequence[Facet], coders: Sequence[ColumnCoder]) -> None:
        self._columns = [facet.column for facet in facets]
        self._levellers = [facet.leveller(coders[facet.column]) for facet in facets]

    def __len__(self) -> int:
        return len(self._columns)

    def of(self, block: Block, facet: int) -> Array:
        return self._levellers[facet](coded_column(block, self._columns[facet]))

    def in_slice(self, block: Block, parts: Slice) -> Mask:
        inside = np.ones(len(block["tally"]), bool)
        for facet, first, stop in parts:
            levels = self.of(block, facet)
            inside &= (levels >= first) & (levels < stop)
        return inside


def conditions(parts: Slice, facets: Sequence[Facet]) -> list[str]:
    """Return a slice as the texts that `where` takes."""
    return [facets[facet].condition(first, stop) for facet, first, stop in parts]


def column_facets(column: int, coder: ColumnCoder, parts: Sequence[ColumnSummary]) -> list[Facet]:
    """Return a column's facets, given what each reader saw of it."""
    values, cases, only_ranges = _united(coder, parts)
    samples = [part.sample for part in parts if part.sample is not None]
    numbers = coder.numbers_of(values) if len(samples) == len(parts) else None
    is_searched = cases >= LEAST_CASES
    facets: list[Facet] = []
    if numbers is not None:
        may_be_names = coder.is_text and len(values) <= _FEW_VALUES
        if only_ranges or (has_fraction(numbers) and not may_be_names):
            is_searched &= np.isnan(numbers)
        weights = np.concatenate([part.sample_weights for part in parts])
        if cuts := _round_deciles(np.concatenate(samples), weights):
            facets.append(Ranges(column, coder.name, cuts))
    elif only_ranges:
        raise coder.too_many_values()
    if is_searched.any():
        searched = np.flatnonzero(is_searched)
        # Codes depend on which thread came first, so values with as many cases go in their order.
        searched = searched[to_numpy(compute().sort_indices(values.take(wrap(searched))))]
        searched = searched[np.argsort(-cases[searched], kind="stable")]
        facets.insert(0, Values(column, coder.name, values.take(wrap(searched)), values))
    return facets


def _united(coder: ColumnCoder, parts: Sequence[ColumnSummary]) -> tuple[pa.Array, Array, bool]:
    """Return all the readers' values, the cases of each, and whether they are too many."""
    if len(parts) == 1:
        return parts[0].values, parts[0].cases, parts[0].only_ranges
    only_ranges = any(part.only_ranges for part in parts)
    table = KeyTable(coder.type)
    cases = np.zeros(0)
    for part in parts:
        values, part_cases = part.values, part.cases
        if only_ranges:
            missing = np.flatnonzero(np.isnan(coder.checked_numbers(values)))
            values, part_cases = values.take(wrap(missing)), part_cases[missing]
        codes = table.codes(values, add=True)
        cases = np.pad(cases, (0, len(table) - len(cases)))
        cases[codes] += part_cases
        only_ranges = only_ranges or len(table) > MOST_VALUES
    return table.values(), cases, only_ranges


def _round_deciles(sample: Array, weights: Array) -> tuple[float, ...]:
    """Return round numbers near a sample's deciles. No two of them divide it in the same way."""
    is_finite = np.isfinite(sample)
    if not is_finite.any():
        return ()
    numbers, places = np.unique(sample[is_finite], return_inverse=True)
    running_totals = np.cumsum(np.bincount(places, weights[is_finite]))
    shares = running_totals / running_totals[-1]
    cut_by_place = {}
    for decile in np.arange(1, 10) / 10:
        near = [decile - _NEAR_A_DECILE, decile, decile + _NEAR_A_DECILE]
        low, middle, high = numbers[np.searchsorted(shares, near, "right")].tolist()
        cut = _roundest(low, middle, high)
        place = int(np.searchsorted(numbers, cut))
        if place == 0 and len(numbers) > 1:  # The least number is frequent, as 0 often is.
            least, second = numbers[:2].tolist()
            cut = _roundest((least + second) / 2, second, second)
            place = 1
        if place > 0:
            cut_by_place[place] = cut
    return tuple(sorted(cut_by_place.values()))


def _roundest(low: float, middle: float, high: float) -> float:
    """Return the number from `low` to `high` with the fewest digits, and then nearest `middle`."""
    if low <= 0 <= high:
        return 0.0
    for exponent in range(Decimal(max(abs(low), abs(high))).adjusted(), -330, -1):
        for step in (Decimal(1).scaleb(exponent), Decimal(5).scaleb(exponent - 1)):
            steps = Decimal(middle) / step
            around = [float(math.floor(steps) * step), float(math.ceil(steps) * step)]
            inside = [cut for cut in around if _is_between(low, cut, high)]
            if inside:
                return min(inside, key=lambda cut: abs(cut - middle))
    return middle


def _is_between(low: float, cut: float, high: float) -> bool:
    """A float32 such as 0.1 is not round as a float64, but a cut takes the column's type."""
    with np.errstate(over="ignore"):
        return low <= cut <= high or float(np.float32(cut)) == high


def _number_text(number: float) -> str:
    return repr(number).removesuffix(".0")


def _looked_up(level_of_code: Array, codes: Array) -> Array:
    levels = np.empty(len(codes), np.int32)
    hashing.recode(level_of_code, codes, 0, levels)
    return levels
