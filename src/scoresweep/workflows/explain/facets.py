"""The ways to divide the rows by one column: by its values, or by ranges of its numbers.

A facet gives each row a level. Its last level holds the rows that are in none of its slices.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.engine.alloc import Array
from scoresweep.io.arrow.convert import Mask, compute, to_numpy, wrap
from scoresweep.io.arrow.key_table import KeyTable
from scoresweep.kernels import tabulating
from scoresweep.kernels.hashing import ABSENT
from scoresweep.scan.conditions.predicates import condition_for
from scoresweep.workflows.explain.columns import NO_CODE, ColumnCoder, has_fraction
from scoresweep.workflows.explain.kept_rows import Block, ColumnSummary, coded_column
from scoresweep.workflows.explain.settings import LEAST_CASES, MOST_VALUES

_NEAR_A_DECILE = 0.03
"""A cut may leave this much more or less of the cases below it, for the sake of a round number."""
_MOST_DIGITS = 16
_FEW_VALUES = 100
"""Text with so few values keeps them, even if they look like fractions, as versions do."""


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

    def level_of_code(self, coder: ColumnCoder) -> Array:
        level_of_code = np.full(len(coder.table) + 1, len(self.values), np.int32)
        codes = coder.table.codes(self.values)
        levels = np.flatnonzero(codes != ABSENT)
        level_of_code[codes[levels] + 1] = levels
        return level_of_code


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

    def level_of_code(self, coder: ColumnCoder) -> Array:
        value_numbers = coder.numbers_of(coder.values())
        assert value_numbers is not None
        return self.levels_of(np.append(np.nan, value_numbers)).astype(np.int32)

    def levels_of(self, numbers: Array) -> Array:
        levels = np.zeros(len(numbers), np.uint8)
        for cut in self._cuts_like(numbers):
            levels += (numbers >= cut).view(np.uint8)
        levels[np.isnan(numbers)] = self.levels - 1
        return levels

    def holds(self, numbers: Array, first: int, stop: int) -> Mask:
        """Return which numbers are in a slice."""
        cuts = self._cuts_like(numbers)
        inside: Mask = numbers < cuts[stop - 1] if first == 0 else numbers >= cuts[first - 1]
        return inside

    def _cuts_like(self, numbers: Array) -> Array:
        """As in a condition, a cut takes the column's type."""
        with np.errstate(over="ignore"):
            return np.array(self.cuts).astype(numbers.dtype)


Facet = Values | Ranges


class Levels:
    """Tells the levels of the rows that one set of coders has coded."""

    def __init__(self, facets: Sequence[Facet], coders: Sequence[ColumnCoder]) -> None:
        self._facets = facets
        self._level_of_code = [facet.level_of_code(coders[facet.column]) for facet in facets]

    def coded(self, block: Block, number: int) -> tuple[Array, Array]:
        """Return a code for each row, and each code's level in a facet."""
        facet = self._facets[number]
        codes, numbers = coded_column(block, facet.column)
        if isinstance(facet, Ranges) and numbers is not None:
            return facet.levels_of(numbers), np.arange(facet.levels, dtype=np.int32)
        if codes is None:
            codes = np.full(len(block["tally"]), NO_CODE, np.uint8)
        return codes, self._level_of_code[number]

    def in_slice(self, block: Block, parts: Slice) -> Mask:
        inside = np.ones(len(block["tally"]), bool)
        for part in parts:
            inside &= self._in_part(block, part)
        return inside

    def _in_part(self, block: Block, part: Part) -> Mask:
        facet = self._facets[part.facet]
        numbers = block.get(f"numbers{facet.column}")
        if isinstance(facet, Ranges) and numbers is not None:
            return facet.holds(np.asarray(numbers), part.first, part.stop)
        codes, level_of_code = self.coded(block, part.facet)
        is_wanted = (level_of_code >= part.first) & (level_of_code < part.stop)
        if np.count_nonzero(is_wanted) == 1:
            has_code: Mask = codes == int(is_wanted.argmax())
            return has_code
        inside = np.empty(len(codes), np.uint8)
        tabulating.narrow_codes(is_wanted.view(np.uint8), codes, 0, inside)
        return inside.view(bool)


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
    # A cut lies above the number at one place, and at most at that of another.
    spans = []
    for decile in np.arange(1, 10) / 10:
        near = [decile - _NEAR_A_DECILE, decile, decile + _NEAR_A_DECILE]
        low, middle, high = np.searchsorted(shares, near, "right").tolist()
        if low < high:
            spans.append((low, middle, high))
        else:  # One number holds the decile, as 0 often does, so there is a cut on either side.
            spans += [(low - 1, low, low), (low, low + 1, low + 1)]
    cut_by_place = {}
    for low, middle, high in spans:
        if low >= 0 and high < len(numbers):
            cut = _roundest(float(numbers[low]), float(numbers[middle]), float(numbers[high]))
            cut_by_place[int(np.searchsorted(numbers, min(cut, numbers[high])))] = cut
    return tuple(sorted(set(cut_by_place.values())))


def _roundest(low: float, middle: float, high: float) -> float:
    """Return the roundest number above `low` and up to `high`; of two, that nearest `middle`."""
    if low < 0 <= high:
        return 0.0
    largest_exponent = Decimal(max(abs(low), abs(high))).adjusted()
    for exponent in range(largest_exponent, largest_exponent - _MOST_DIGITS, -1):
        for step in (Decimal(1).scaleb(exponent), Decimal(5).scaleb(exponent - 1)):
            nearest = round(Decimal(middle) / step)
            around = [float((nearest + offset) * step) for offset in (-1, 0, 1)]
            inside = [cut for cut in around if _is_between(low, cut, high)]
            if inside:
                return min(inside, key=lambda cut: abs(cut - middle))
    return high


def _is_between(low: float, cut: float, high: float) -> bool:
    """A float32 such as 0.1 is not round as a float64, but a cut takes the column's type."""
    with np.errstate(over="ignore"):
        as_float32 = float(np.float32(cut))
    return as_float32 == high or (low < cut <= high and as_float32 != low)


def _number_text(number: float) -> str:
    return repr(number).removesuffix(".0")
