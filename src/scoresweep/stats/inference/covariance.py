"""How the cells of the confusion matrix vary at fixed thresholds, and with them any quantity.

Sums over clusters of the product of any two cells of the confusion matrix, at any thresholds.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.confusion import Matrix
from scoresweep.core.quantities import CELLS, Quantity
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.units.buckets import Bucket, records
from scoresweep.engine.units.ids import ids_of
from scoresweep.kernels.resampling import cell_products, cell_totals
from scoresweep.stats.curves.sums import Sums, stored
from scoresweep.stats.inference.sampling_units import bessel, remembered, weights


class _Products(NamedTuple):
    """Of one bucket."""

    clusters: int
    totals: Array
    """The products of the clusters' totals."""
    changes: list[tuple[Array, Array]]
    """The numbers of some thresholds, and what each adds to the sums of `cell_products`."""


class ClusterCells:
    """Shuffles the rows once, and holds them for as long as it lives."""

    def __init__(self, result: Result, money: bool, under: float | None = None) -> None:
        """Rows from `under` up are never flagged."""
        store, self._parts, self._under = result.row_store(), 1 + money, under
        self._buckets = store.shuffle(_records, 2 + self._parts, [(store, [money] * len(store))])

    def covariance(self, thresholds: Array) -> dict[tuple[str, str], Array]:
        """Return the covariance with nothing flagged, and then at each falling threshold."""
        size = 2 * self._parts
        clusters, totals = 0, np.zeros((size, size))
        sums = np.zeros((len(thresholds) + 1, 2, size, size))
        for found in self._buckets.map(partial(_products, -thresholds, self._under, size)):
            clusters, totals = clusters + found.clusters, totals + found.totals
            for steps, change in found.changes:
                sums[steps + 1] += change
        np.cumsum(sums, axis=0, out=sums)

        # What a cluster leaves unflagged is its total, less what is flagged.
        both, mixed = sums[:, 0], sums[:, 1]
        both += both.mT
        mixed -= both
        neither = totals - mixed - mixed.mT - both
        for products in (sums, neither):
            products *= bessel(clusters)
        flagged, unflagged = (
            [cell + part for part in ("", "_amount")[: self._parts] for cell in cells]
            for cells in (CELLS[:2], CELLS[2:])
        )
        return {
            (a, b): products[:, i, j]
            for products, firsts, seconds in [
                (both, flagged, flagged),
                (mixed, flagged, unflagged),
                (mixed.mT, unflagged, flagged),
                (neither, unflagged, unflagged),
            ]
            for i, a in enumerate(firsts)
            for j, b in enumerate(seconds)
        }


def _records(runs: Runs, money: bool) -> Array:
    """Return the rows of both classes by falling score, as `cell_totals` takes them."""
    positives, negatives = (
        _columns(*pair, money) for pair in zip(runs[:2], (1.0, -1.0), strict=True)
    )
    places = len(runs.negatives) - np.searchsorted(negatives[1][::-1], positives[1])
    return records([np.insert(n, places, p) for p, n in zip(positives, negatives, strict=True)])


def _columns(run: Run, sign: float, money: bool) -> list[Array]:
    weight = weights(run)
    signed = np.full(len(run), sign) if weight is None else sign * weight
    amounts = [np.asarray(run.columns["amount"])] if money else []
    return [ids_of(run), np.asarray(run.scores), signed, *amounts]


def _products(negated: Array, under: float | None, size: int, bucket: Bucket) -> _Products:
    totals, flagged = np.zeros((2, len(bucket), size))
    for units, chunk in bucket:
        cell_totals(units, chunk, totals)
    changes = []
    for units, chunk in bucket if len(negated) else ():
        start = 0 if under is None else Run(chunk[:, 1]).flagged(under)
        units, chunk = units[start:], chunk[start:]
        if not (rows := Run(chunk[:, 1]).flagged(-negated[-1])):
            continue
        first = np.searchsorted(negated, -chunk[:rows, 1])  # the threshold that flags each row
        new = np.diff(first, prepend=-1) > 0
        change = np.zeros((np.count_nonzero(new), 2, size, size))
        cell_products(units, chunk, np.cumsum(new) - 1, totals, flagged, change)
        changes.append((first[new], change))
    return _Products(len(bucket), totals.T @ totals, changes)


Covariance = Mapping[tuple[str, str], Array]
"""The covariance of pairs of cells, in both orders, at each threshold. Other pairs have none."""

_AMOUNTS = tuple(f"{cell}_amount" for cell in CELLS)


class CellCovariances:
    """Finds the `Covariance` at any thresholds, with the cells' amounts if `money` is set.

    With `under`, only the rows below that threshold count as flagged, as in a review band.
    """

    def __init__(self, result: Result, money: bool, under: float | None = None) -> None:
        self._result, self._money, self._under = result, money, under
        self._sums = Sums(result.sweep, stored(result.squares[: 3 if money else 1]))

    def at(self, thresholds: Array | None, flagged: Tally) -> Covariance:
        """Return the covariance at falling thresholds with these tallies; None flags nothing."""
        if self._result.counted and not self._money:
            matrix = self._result.totals.matrix(flagged)
            return {(cell, cell): 1.0 * matrix.cell(cell) for cell in CELLS}
        find = self._of_clusters if self._result.provenance.clustered else self._of_rows
        wanted = slice(1) if thresholds is None else slice(1, None)
        found = find(np.empty(0) if thresholds is None else thresholds)
        return {pair: values[wanted] for pair, values in found.items()}

    def _of_rows(self, thresholds: Array) -> Covariance:
        """Return the covariance with nothing flagged, and then at each threshold."""
        if self._under is None:
            blocks = self._sums.blocks(thresholds)
        else:
            declined, blocks = np.split(
                self._sums.blocks(np.append(self._under, thresholds)), [1], -1
            )
            blocks[..., -1:] += declined
        above = np.zeros_like(blocks)
        np.cumsum(blocks[..., :-1], axis=-1, out=above[..., 1:])
        below = np.cumsum(blocks[..., ::-1], axis=-1)[..., ::-1]
        covariances = {}
        for cell, amount, sums in zip(CELLS, _AMOUNTS, [*above, *below], strict=True):
            covariances[cell, cell] = sums[0]
            if self._money:
                covariances[cell, amount] = covariances[amount, cell] = sums[1]
                covariances[amount, amount] = sums[2]
        return covariances

    def _of_clusters(self, thresholds: Array) -> Covariance:
        """Return the covariance with nothing flagged, and then at each threshold."""
        if len(thresholds) != 1:
            return self._clusters.covariance(thresholds)
        key = "cells", self._money, self._under, thresholds.item()
        return remembered(self._result, key, lambda: self._clusters.covariance(thresholds))

    @cached_property
    def _clusters(self) -> ClusterCells:
        return ClusterCells(self._result, self._money, self._under)


def mean_row(result: Result, cells: Iterable[str]) -> float:
    """Return the mean weight, or amount, of a row in the classes that these cells are part of."""
    indices = list(map(_tally_index, cells))
    total = sum(result.sweep.total[i] for i in indices)
    return float(total / sum(result.sizes[i % 2] for i in indices)) if total else 1.0


def covariance(covariances: Covariance, first: Mapping[str, Any], second: Mapping[str, Any]) -> Any:
    """Return the covariance of two sums of cells, each given as its cells' coefficients."""
    pairs = [(a, b) for a in first for b in second if (a, b) in covariances]
    return sum(first[a] * second[b] * covariances[a, b] for a, b in pairs)


def standard_error(
    result: Result, quantity: Quantity, flagged: Tally, covariances: Covariance
) -> Array:
    """Return a quantity's standard error at each threshold, by linearising its formula."""
    matrix = result.totals.matrix(flagged)
    slopes = {}
    for cell in (a for a, b in covariances if a == b):
        step = 1e-4 * np.minimum(np.sqrt(np.abs(covariances[cell, cell])), matrix.cell(cell))
        more, less = (quantity.of(_moved(result, flagged, cell, each)) for each in (step, -step))
        slopes[cell] = (more - less) / np.where(step > 0, 2 * step, np.inf)
    return np.sqrt(np.maximum(covariance(covariances, slopes, slopes), 0))  # type: ignore[no-any-return]


def unseen_error(result: Result, quantity: Quantity, flagged: Tally) -> Array:
    """Return how far two rows in each empty cell would move a quantity.

    An empty cell does not vary in the log, but it need not be empty in the next one.
    """
    matrix, squares = result.totals.matrix(flagged), np.zeros(len(flagged.tp))
    for cell in CELLS:
        if (empty := matrix.cell(cell) == 0).any():
            moved = _moved(result, flagged, cell, 2 * mean_row(result, [cell]) * empty)
            squares += np.square(quantity.of(moved) - quantity.of(matrix))
    return np.sqrt(squares)


def _moved(result: Result, flagged: Tally, cell: str, change: Array) -> Matrix[Any]:
    """Return the matrix with more in one cell, and so in its class."""
    index, moved, total = _tally_index(cell), list(flagged), list(result.sweep.total)
    total[index] = total[index] + change
    if cell in Tally._fields:
        moved[index] = moved[index] + change
    return Matrix(moved, total, result.provenance.costs, result.provenance.days)


def _tally_index(cell: str) -> int:
    """Return the place in a total's `Tally` of the class, or the amount, that a cell is part of."""
    return Tally._fields.index(cell.replace("fn", "tp").replace("tn", "fp"))
