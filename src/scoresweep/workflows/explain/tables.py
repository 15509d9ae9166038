"""The sums of the cases in every cell of every facet, and of every pair of facets."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.kernels import tabulating
from scoresweep.workflows.explain.facets import Facet, Levels, Part, Slice, Values
from scoresweep.workflows.explain.kept_rows import BUCKETS, Block, taken

_MOST_PAIR_CELLS = 1 << 17
"""Past this, the rarer values of the widest columns are searched only on their own."""
_LEAST_PAIRED_LEVELS = 12


class Measures(NamedTuple):
    """The place of each kind of sum on the first axis. Those that are equal share one."""

    rows: int
    """With frequency weights, those."""
    weight: int
    squares: int
    """The variance of `weight`."""
    discounted: int
    """The weight, in which the errors of one cluster count as one. It only ranks the slices."""

    @classmethod
    def of(cls, weight_kind: str | None, clustered: bool) -> "Measures":
        if weight_kind == "sampling":
            return cls(0, 1, 2, 3 if clustered else 1)
        return cls(0, 0, 0, 1 if clustered else 0)


class Table(NamedTuple):
    """The cells of no facet, one, or two."""

    facets: tuple[int, ...]
    shape: tuple[int, ...]
    """The levels that it has of each facet. The last takes in all later ones."""
    cells: slice


class Tables:
    """The layout of the sums: an array by measure, period, outcome and cell.

    There are two periods with `since`, and otherwise one. The second outcome is an error. The first
    cell holds all cases.
    """

    def __init__(self, facets: Sequence[Facet], measures: Measures, periods: int) -> None:
        self.measures = measures
        self.periods = periods
        self._levels = [facet.levels for facet in facets]
        pairs = [
            (first, second)
            for first, second in combinations(range(len(facets)), 2)
            if facets[first].column != facets[second].column
        ]
        paired_levels = self._paired_levels(pairs)
        self.tables: list[Table] = []
        self._size = 0
        self._add((), ())
        for number, levels in enumerate(self._levels):
            self._add((number,), (levels,))
        for first, second in pairs:
            self._add((first, second), (paired_levels[first], paired_levels[second]))
        self.partly_paired = [
            (facet.name, levels - 1)
            for facet, levels in zip(facets, paired_levels, strict=True)
            if isinstance(facet, Values) and levels < facet.levels
        ]
        """The columns of which only so many values are searched in pairs."""

    def _paired_levels(self, pairs: Sequence[tuple[int, int]]) -> list[int]:
        def cells(most: int) -> int:
            levels = [min(most, count) for count in self._levels]
            return sum(levels[first] * levels[second] for first, second in pairs)

        limits = range(max(self._levels, default=0) + 1)
        most = max(_LEAST_PAIRED_LEVELS, bisect_right(limits, _MOST_PAIR_CELLS, key=cells) - 1)
        return [min(most, count) for count in self._levels]

    def _add(self, facets: tuple[int, ...], shape: tuple[int, ...]) -> None:
        start = self._size
        self._size += int(np.prod(shape))
        self.tables.append(Table(facets, shape, slice(start, self._size)))

    def count(self, within: Slice, without: Sequence[Slice], levels: Levels, block: Block) -> Array:
        """Return the sums of a block's cases that are in one slice, and in none of some others."""
        block = selected(within, without, levels, block)
        rows = len(block["slot"])
        sums = np.zeros((max(self.measures) + 1, self.periods, 2, self._size))
        if not rows:
            return sums
        # The last line is of zeros, and stands in for a facet that a table lacks.
        all_levels = np.zeros((len(levels) + 1, rows), np.int32)
        for facet in range(len(levels)):
            all_levels[facet] = levels.of(block, facet)
        layout = np.array([_layout_line(table, len(levels)) for table in self.tables], np.int64)
        slots = np.asarray(block["slot"])
        for measure, weights in self._weights(block).items():
            by_slot = sums[measure].reshape(2 * self.periods, self._size)
            tabulating.add_to_cells(all_levels, slots, weights, layout, by_slot)
        return sums

    def _weights(self, block: Block) -> dict[int, Array | None]:
        """Return what each case adds to each measure. None stands for 1."""
        measures = self.measures
        weight = np.asarray(block["weight"]) if "weight" in block else None
        weights: dict[int, Array | None] = {measures.rows: None}
        weights[measures.weight] = weight
        if weight is not None and measures.squares != measures.weight:
            with np.errstate(over="ignore"):
                weights[measures.squares] = weight**2
        if "discount" in block:
            discount = np.asarray(block["discount"]).astype(np.float64)
            weights[measures.discounted] = discount if weight is None else discount * weight
        return weights

    def less(self, sums: Array, part: Array) -> Array:
        """Subtract sums, and leave exactly nothing where no row is left."""
        rest: Array = np.maximum(sums - part, 0)
        return np.where(rest[self.measures.rows] > 0, rest, 0)


def _layout_line(table: Table, absent_facet: int) -> list[int]:
    facets = [*table.facets, absent_facet, absent_facet]
    shape = [*table.shape, 1, 1]
    return [facets[0], facets[1], shape[0], shape[1], table.cells.start]


def slice_sums(sums: Array, table: Table, facets: Sequence[Facet]) -> Array:
    """Return the sums of a table's slices, with an axis for each facet in place of the cells."""
    by_level = sums[..., table.cells].reshape(*sums.shape[:-1], *table.shape)
    for axis, facet in enumerate(table.facets, start=sums.ndim - 1):
        by_level = facets[facet].slice_sums(by_level.swapaxes(axis, -1)).swapaxes(axis, -1)
    return by_level


def slice_at(table: Table, place: Sequence[int], facets: Sequence[Facet]) -> Slice:
    """Return the slice at a place on the last axes of `slice_sums`."""
    return tuple(
        Part(facet, *facets[facet].span(int(number)))
        for facet, number in zip(table.facets, place, strict=True)
    )


def selected(within: Slice, without: Sequence[Slice], levels: Levels, block: Block) -> Block:
    """Return a block's rows that are in one slice, and in none of some others."""
    if not within and not without:
        return block
    wanted = levels.in_slice(block, within)
    for other in without:
        wanted &= ~levels.in_slice(block, other)
    return taken(block, np.flatnonzero(wanted))


def bucket_sums(
    within: Slice, without: Sequence[Slice], since: int | None, levels: Levels, block: Block
) -> Array:
    """Return the weight of such cases by side, outcome and bucket of clusters.

    The second side holds the days from `since` on, or all days if that is None.
    """
    block = selected(within, without, levels, block)
    is_late = True if since is None else np.asarray(block["day"]) >= since
    slots = np.where(is_late, 2, 0) + (np.asarray(block["slot"]) & 1).astype(np.intp)
    weights = np.asarray(block["weight"]) if "weight" in block else None
    sums = np.bincount(slots * BUCKETS + np.asarray(block["bucket"]), weights, 4 * BUCKETS)
    return sums.astype(np.float64).reshape(2, 2, BUCKETS)
