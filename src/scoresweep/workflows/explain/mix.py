"""Traffic that moves between values: how much of a change it is, and tests that allow for it.

When traffic moves towards a weak value of one column, every slice of the other columns seems to
fall. So a slice is also tested within the cells of each table whose traffic moved.
"""

import math
from typing import NamedTuple

import numpy as np

from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.stats.inference.two_rates import excess_and_variance
from scoresweep.workflows.explain.tables import Table, Tables

_LEAST_STRATUM_ROWS = 20
_BAND_LOG_ODDS = 0.25
"""Small cells share a stratum if their odds of being late agree this closely."""
_MOVED_Z = 3
_LEAST_VARIANCE_KEPT = 0.05
"""Strata that keep less, as a column that changed on the very day does, can tell nothing."""


class Mix(NamedTuple):
    """The part of the change in the rate of errors that one facet's traffic makes."""

    facet: int
    change: float
    level: int
    """The level that makes the most of it."""


def largest_mix(sums: Array, tables: Tables) -> Mix | None:
    """Return the facet whose traffic moves the rate furthest in the way that it went."""
    weights = sums[tables.measures.weight]
    early_rate, late_rate = weights[:, 1, 0] / weights[:, :, 0].sum(axis=1)
    direction = 1 if late_rate >= early_rate else -1
    mixes = []
    for table in tables.tables:
        if len(table.facets) == 1:
            cases = weights[..., table.cells].sum(axis=1)
            rates = ratio(weights[:, 1, table.cells], cases)
            early_shares, late_shares = cases / cases.sum(axis=1, keepdims=True)
            # A value that is new has only its later rate.
            rate = np.nan_to_num(np.where(cases[0] > 0, rates[0], rates[1]))
            parts = (late_shares - early_shares) * (rate - early_rate)
            level = int(np.argmax(direction * parts))
            mixes.append(Mix(table.facets[0], float(parts.sum()), level))
    return max(mixes, key=lambda mix: direction * mix.change, default=None)


class Strata:
    """The tables whose traffic moved, each with its cells in bands of how late their rows are."""

    def __init__(self, sums: Array, tables: Tables) -> None:
        self._rows_measure = tables.measures.rows
        self._weight_measure = tables.measures.weight
        self.moved: list[tuple[Table, Array]] = []
        by_period = sums.sum(axis=2)
        for table in tables.tables[1:]:
            rows = by_period[tables.measures.rows, :, table.cells].sum(axis=0)
            large = np.flatnonzero(rows >= _LEAST_STRATUM_ROWS)
            weights = by_period[tables.measures.weight, :, table.cells]
            squares = by_period[tables.measures.squares, :, table.cells].sum(axis=0)
            overall_share = weights[1].sum() / weights.sum()
            cases = weights.sum(axis=0)[large]
            late_shares = weights[1, large] / cases
            effective_rows = cases**2 / squares[large]
            if _has_moved(late_shares, overall_share, effective_rows):
                bands = np.zeros(len(rows), np.intp)
                bands[large] = 1 + _bands(late_shares, effective_rows)
                self.moved.append((table, bands))

    def least_z_score(self, sums: Array, row_weights: Array, sign: int) -> float:
        """Return the weakest evidence of a slice's change, within the strata of any one table.

        `sums` are of the slice's cases. `sign` is 1 for more errors, and -1 for fewer.
        """
        counts = sums[self._weight_measure] / row_weights[:, None]
        rows = sums[self._rows_measure].sum(axis=(0, 1))
        _, whole_variance = excess_and_variance(counts[..., 0])
        least = math.inf
        for table, bands in self.moved:
            is_large = rows[table.cells] >= _LEAST_STRATUM_ROWS
            strata = np.where(is_large, bands.max() + np.cumsum(is_large), bands)
            by_slot = counts[..., table.cells].reshape(4, -1)
            by_stratum = np.array([np.bincount(strata, cells) for cells in by_slot])
            excess, variance = excess_and_variance(by_stratum.reshape(2, 2, -1))
            if variance > _LEAST_VARIANCE_KEPT * whole_variance:
                least = min(least, sign * excess / math.sqrt(variance))
        return least


def _has_moved(late_shares: Array, overall_share: float, rows: Array) -> bool:
    """Tell whether cells' shares of late rows differ beyond chance: all together, or any one."""
    cells = len(rows)
    if not cells:
        return False
    squared_z = rows * (late_shares - overall_share) ** 2 / (overall_share * (1 - overall_share))
    # This is Fisher's normal approximation to the chi-squared distribution.
    together = math.sqrt(2 * squared_z.sum()) - math.sqrt(2 * cells - 1)
    return together > _MOVED_Z or squared_z.max() > _MOVED_Z**2 + 2 * math.log(cells)


def _bands(late_shares: Array, rows: Array) -> Array:
    odds = (rows * late_shares + 0.5) / (rows * (1 - late_shares) + 0.5)
    bands: Array = np.floor(np.log(odds) / _BAND_LOG_ODDS).astype(np.intp)
    bands -= bands.min()
    return bands
