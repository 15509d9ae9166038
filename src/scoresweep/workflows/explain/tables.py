"""The sums of the cases in every cell of every facet, and of every pair of facets."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.workflows.explain.bundles import Axis, Bundles
from scoresweep.workflows.explain.facets import Facet, Levels, Part, Slice, Values
from scoresweep.workflows.explain.kept_rows import BUCKETS, Block, only
from scoresweep.workflows.explain.passes import Passes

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
        axes = [Axis(number, facet.levels) for number, facet in enumerate(facets)]
        paired = _paired_axes(facets)
        self._bundles = Bundles(paired, lone=[axis for axis in axes if axis not in paired])
        pairs = [
            (first, second)
            for first, second in combinations(paired, 2)
            if facets[first.facet].column != facets[second.facet].column
        ]
        self._axes: list[tuple[Axis, ...]] = [(), *((axis,) for axis in axes), *pairs]
        self.tables: list[Table] = []
        start = 0
        for table_axes in self._axes:
            shape = tuple(axis.levels for axis in table_axes)
            cells = slice(start, start + math.prod(shape))
            self.tables.append(Table(tuple(axis.facet for axis in table_axes), shape, cells))
            start = cells.stop
        self.partly_paired = [
            (facets[axis.facet].name, axis.levels - 1) for axis in paired if axis not in axes
        ]
        """The columns of which only so many values are searched in pairs."""

    def sums(self, passes: Passes, within: Slice = (), without: Sequence[Slice] = ()) -> Array:
        """Return the sums of the cases that are in one slice, and in none of some others."""
        bundled = np.zeros(self._bundled_shape) + passes.total(
            partial(self._count, within, without)
        )
        return np.concatenate([self._bundles.table(bundled, axes) for axes in self._axes], axis=-1)

    @property
    def _bundled_shape(self) -> tuple[int, ...]:
        return max(self.measures) + 1, self.periods, 2, self._bundles.size

    def _count(
        self, within: Slice, without: Sequence[Slice], levels: Levels, block: Block
    ) -> Array:
        block = selected(within, without, levels, block, block.keys())
        sums = np.zeros(self._bundled_shape)
        lines = self._bundles.lines(levels, block)
        slots = np.asarray(block["slot"])
        for measure, weights in self._weights(block).items():
            self._bundles.add(lines, slots, weights, sums[measure].reshape(2 * self.periods, -1))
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


def _paired_axes(facets: Sequence[Facet]) -> list[Axis]:
    """Return the facets with as many of their values as the tables of pairs have room for."""

    def cut_off(most: int) -> list[int]:
        return [
            min(most, facet.levels) if isinstance(facet, Values) else facet.levels
            for facet in facets
        ]

    def cells(most: int) -> int:
        return sum(first * second for first, second in combinations(cut_off(most), 2))

    limits = range(max((facet.levels for facet in facets), default=0) + 1)
    most = max(_LEAST_PAIRED_LEVELS, bisect_right(limits, _MOST_PAIR_CELLS, key=cells) - 1)
    return [Axis(number, levels) for number, levels in enumerate(cut_off(most))]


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


def selected(
    within: Slice, without: Sequence[Slice], levels: Levels, block: Block, names: Iterable[str]
) -> Block:
    """Return some arrays of a block's rows that are in one slice, and in none of some others."""
    if not within and not without:
        return block
    wanted = levels.in_slice(block, within)
    for other in without:
        wanted &= ~levels.in_slice(block, other)
    return only({name: block[name] for name in names if name in block}, wanted)


def bucket_sums(
    within: Slice, without: Sequence[Slice], since: int | None, levels: Levels, block: Block
) -> Array:
    """Return the weight of such cases by side, outcome and bucket of clusters.

    The second side holds the days from `since` on, or all days if that is None.
    """
    block = selected(within, without, levels, block, ("slot", "day", "weight", "bucket"))
    is_late = True if since is None else np.asarray(block["day"]) >= since
    slots = np.where(is_late, 2, 0) + (np.asarray(block["slot"]) & 1).astype(np.intp)
    weights = np.asarray(block["weight"]) if "weight" in block else None
    sums = np.bincount(slots * BUCKETS + np.asarray(block["bucket"]), weights, 4 * BUCKETS)
    return sums.astype(np.float64).reshape(2, 2, BUCKETS)
