"""Count all pairs of facets with few additions for each row.

Narrow facets are bundled into one axis, and rows are counted by pairs of bundles. The table of any
two facets is then a sum over the other axes. For eight usual columns, that is three times as fast.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.kernels import tabulating
from scoresweep.workflows.explain.facets import Levels
from scoresweep.workflows.explain.kept_rows import Block

_WIDTHS = (128, 64, 32, 16, 1)
"""The most places that a bundle of several facets may have. The first that fits is taken."""
_MOST_CELLS = 1 << 17


class Axis(NamedTuple):
    """A facet, cut off at so many levels. The last takes in all later ones."""

    facet: int
    levels: int


Bundle = tuple[Axis, ...]


class _Grid(NamedTuple):
    """The cells of two bundles, which are given by their numbers."""

    down: int
    across: int
    axes: Bundle
    cells: slice


class Bundles:
    """The layout of the cells that rows are counted in."""

    def __init__(self, paired: Sequence[Axis], lone: Sequence[Axis]) -> None:
        """Any two of the `paired` axes are counted together, and each `lone` one on its own."""
        packings = [_packed(paired, width) for width in _WIDTHS]
        fitting = (bundles for bundles in packings if _pair_cells(bundles) <= _MOST_CELLS)
        bundles = next(fitting, packings[-1])
        pairs = list(combinations(range(len(bundles)), 2))
        self._bundles = [*bundles, *((axis,) for axis in lone), ()]
        empty = len(self._bundles) - 1
        pairs = pairs or [(0 if bundles else empty, empty)]
        pairs += [(number, empty) for number in range(len(bundles), empty)]
        self._grids = []
        self.size = 0
        for down, across in pairs:
            axes = self._bundles[down] + self._bundles[across]
            cells = slice(self.size, self.size + _places(axes))
            self._grids.append(_Grid(down, across, axes, cells))
            self.size = cells.stop
        self._layout = np.array(
            [
                [grid.down, grid.across, _places(self._bundles[grid.across]), grid.cells.start]
                for grid in self._grids
            ],
            np.int64,
        )

    def lines(self, levels: Levels, block: Block) -> Array:
        """Return each row's place in each bundle."""
        lines = np.zeros((len(self._bundles), len(block["slot"])), np.int32)
        for line, bundle in zip(lines, self._bundles, strict=True):
            for number, axis in enumerate(bundle):
                codes, level_of_code = levels.coded(block, axis.facet)
                steps = np.minimum(level_of_code, axis.levels - 1) * _places(bundle[number + 1 :])
                tabulating.add_by_code(steps, codes, line)
        return lines

    def add(self, lines: Array, slots: Array, weights: Array | None, sums: Array) -> None:
        """Add rows to sums by slot and cell."""
        tabulating.add_to_cells(lines, slots, weights, self._layout, sums)

    def table(self, sums: Array, axes: Sequence[Axis]) -> Array:
        """Return the sums in the cells of no axis, one or two, on the last axis of the array."""
        grids = (grid for grid in self._grids if set(axes) <= set(grid.axes))
        grid = min(grids, key=lambda grid: _places(grid.axes))
        by_axis = sums[..., grid.cells].reshape(-1, *(axis.levels for axis in grid.axes))
        kept = [0, *(1 + grid.axes.index(axis) for axis in axes)]
        table: Array = np.einsum(by_axis, list(range(by_axis.ndim)), kept)
        return table.reshape(*sums.shape[:-1], -1)


def _places(bundle: Bundle) -> int:
    return math.prod(axis.levels for axis in bundle)


def _packed(axes: Sequence[Axis], width: int) -> list[Bundle]:
    """Put each axis, from the longest down, in the first bundle that has room for it."""
    bundles: list[Bundle] = []
    for axis in sorted(axes, key=lambda axis: -axis.levels):
        for number, bundle in enumerate(bundles):
            if _places(bundle) * axis.levels <= width:
                bundles[number] = (*bundle, axis)
                break
        else:
            bundles.append((axis,))
    return bundles


def _pair_cells(bundles: Sequence[Bundle]) -> int:
    return sum(_places(first + second) for first, second in combinations(bundles, 2))
