"""How the cells of the confusion matrix vary at fixed thresholds, and with them any quantity.

The cells of independent rows vary independently, by the sums of their squared weights. With
clusters, the covariance of two cells is the sum over the clusters of the product of the two.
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
from scoresweep.stats.inference.sampling_units import bessel, cached, weights

Covariance = Mapping[tuple[str, str], Array]
"""The covariance of pairs of cells, in both orders, at each threshold. Other pairs have none."""


class CellCovariances:
    """Computes the `Covariance` at any thresholds, with the cells' amounts if `money` is set.

    With `under`, only the rows below that threshold count as flagged, as in a review band.
    """

    def __init__(self, result: Result, money: bool, under: float | None = None) -> None:
        self._result = result
        self._money = money
        self._under = under
        self._squares = Sums(result.sweep, stored(result.squares if money else result.squares[:1]))

    def at(self, thresholds: Array | None, flagged: Tally) -> Covariance:
        """Return the covariance at falling thresholds with these tallies; None flags nothing."""
        if self._result.counted and not self._money:
            matrix = self._result.totals.matrix(flagged)
            return {(cell, cell): 1.0 * matrix.cell(cell) for cell in CELLS}
        compute = self._of_clusters if self._result.provenance.clustered else self._of_rows
        if thresholds is None:
            return {pair: values[:1] for pair, values in compute(np.empty(0)).items()}
        return {pair: values[1:] for pair, values in compute(thresholds).items()}

    def _of_rows(self, thresholds: Array) -> Covariance:
        """Return the covariance with nothing flagged, and then at each threshold."""
        if self._under is None:
            blocks = self._squares.blocks(thresholds)
        else:
            with_declined = self._squares.blocks(np.append(self._under, thresholds))
            blocks = with_declined[..., 1:]
            blocks[..., -1] += with_declined[..., 0]
        above = np.zeros_like(blocks)
        np.cumsum(blocks[..., :-1], axis=-1, out=above[..., 1:])
        below = np.cumsum(blocks[..., ::-1], axis=-1)[..., ::-1]
        covariances = {}
        for cell, squares in zip(CELLS, [*above, *below], strict=True):
            covariances[cell, cell] = squares[0]
            if self._money:
                amount = f"{cell}_amount"
                covariances[cell, amount] = covariances[amount, cell] = squares[1]
                covariances[amount, amount] = squares[2]
        return covariances

    def _of_clusters(self, thresholds: Array) -> Covariance:
        """Return the covariance with nothing flagged, and then at each threshold."""
        if len(thresholds) != 1:
            return self._clusters.covariance(thresholds)
        key = "cells", self._money, self._under, thresholds.item()
        return cached(self._result, key, lambda: self._clusters.covariance(thresholds))

    @cached_property
    def _clusters(self) -> "ClusterCells":
        return ClusterCells(self._result, self._money, self._under)


class ClusterCells:
    """Shuffles the rows by cluster once, and holds them for as long as it lives."""

    def __init__(self, result: Result, money: bool, under: float | None = None) -> None:
        """Rows from `under` up are never flagged."""
        self._under = under
        self._flagged_cells = ["tp", "fp", "tp_amount", "fp_amount"] if money else ["tp", "fp"]
        self._unflagged_cells = ["fn", "tn", "fn_amount", "tn_amount"] if money else ["fn", "tn"]
        store = result.row_store()
        record_width = 4 if money else 3
        self._buckets = store.shuffle(_row_records, record_width, [(store, [money] * len(store))])

    def covariance(self, thresholds: Array) -> dict[tuple[str, str], Array]:
        """Return the covariance with nothing flagged, and then at each falling threshold."""
        size = len(self._flagged_cells)
        clusters = 0
        total_products = np.zeros((size, size))
        sums = np.zeros((len(thresholds) + 1, 2, size, size))
        for bucket in self._buckets.map(partial(_bucket_products, -thresholds, self._under, size)):
            clusters += bucket.clusters
            total_products += bucket.total_products
            for steps, change in bucket.changes:
                sums[steps + 1] += change
        np.cumsum(sums, axis=0, out=sums)

        # What a cluster leaves unflagged is its total, less what is flagged.
        both_flagged, first_flagged = sums[:, 0], sums[:, 1]
        both_flagged += both_flagged.mT
        first_flagged -= both_flagged
        neither_flagged = total_products - first_flagged - first_flagged.mT - both_flagged
        sums *= bessel(clusters)
        neither_flagged *= bessel(clusters)
        flagged, unflagged = self._flagged_cells, self._unflagged_cells
        return {
            (first, second): products[:, row, column]
            for products, first_cells, second_cells in [
                (both_flagged, flagged, flagged),
                (first_flagged, flagged, unflagged),
                (first_flagged.mT, unflagged, flagged),
                (neither_flagged, unflagged, unflagged),
            ]
            for row, first in enumerate(first_cells)
            for column, second in enumerate(second_cells)
        }


def _row_records(runs: Runs, money: bool) -> Array:
    """Return the rows of both classes by falling score, as `cell_totals` takes them."""
    positives = _record_columns(runs.positives, 1.0, money)
    negatives = _record_columns(runs.negatives, -1.0, money)
    positive_scores, negative_scores = positives[1], negatives[1]
    places = len(negative_scores) - np.searchsorted(negative_scores[::-1], positive_scores)
    columns = [
        np.insert(of_negatives, places, of_positives)
        for of_positives, of_negatives in zip(positives, negatives, strict=True)
    ]
    return records(columns)


def _record_columns(run: Run, sign: float, money: bool) -> list[Array]:
    weight = weights(run)
    signed_weight = np.full(len(run), sign) if weight is None else sign * weight
    columns = [ids_of(run), np.asarray(run.scores), signed_weight]
    if money:
        columns.append(np.asarray(run.columns["amount"]))
    return columns


class _BucketProducts(NamedTuple):
    """Sums over the clusters of one bucket."""

    clusters: int
    total_products: Array
    """Of each pair of the clusters' totals."""
    changes: list[tuple[Array, Array]]
    """The numbers of some thresholds, and what each adds to the sums of `cell_products`."""


def _bucket_products(
    negated_thresholds: Array, under: float | None, size: int, bucket: Bucket
) -> _BucketProducts:
    totals, flagged = np.zeros((2, len(bucket), size))
    for units, chunk in bucket:
        cell_totals(units, chunk, totals)
    products = _BucketProducts(len(bucket), totals.T @ totals, [])
    if not len(negated_thresholds):
        return products
    for units, chunk in bucket:
        rows = Run(chunk[:, 1])
        start = 0 if under is None else rows.flagged(under)
        stop = rows.flagged(-negated_thresholds[-1])
        if stop <= start:
            continue
        flagging_threshold = np.searchsorted(negated_thresholds, -rows.scores[start:stop])
        starts_step = np.diff(flagging_threshold, prepend=-1) > 0
        steps = np.cumsum(starts_step) - 1
        change = np.zeros((np.count_nonzero(starts_step), 2, size, size))
        cell_products(units[start:], chunk[start:], steps, totals, flagged, change)
        products.changes.append((flagging_threshold[starts_step], change))
    return products


def covariance_of_sums(
    covariances: Covariance, first: Mapping[str, Any], second: Mapping[str, Any]
) -> Any:
    """Return the covariance of two sums of cells, each given as its cells' coefficients."""
    pairs = [(a, b) for a in first for b in second if (a, b) in covariances]
    return sum(first[a] * second[b] * covariances[a, b] for a, b in pairs)


def linearised_error(
    result: Result, quantity: Quantity, flagged: Tally, covariances: Covariance
) -> Array:
    """Return a quantity's standard error at each threshold, from the slopes of its formula."""
    matrix = result.totals.matrix(flagged)
    slopes = {}
    for cell in (first for first, second in covariances if first == second):
        step = 1e-4 * np.minimum(np.sqrt(np.abs(covariances[cell, cell])), matrix.cell(cell))
        with_more = quantity.of(_with_cell_changed(result, flagged, cell, step))
        with_less = quantity.of(_with_cell_changed(result, flagged, cell, -step))
        slopes[cell] = (with_more - with_less) / np.where(step > 0, 2 * step, np.inf)
    errors: Array = np.sqrt(np.maximum(covariance_of_sums(covariances, slopes, slopes), 0))
    return errors


def empty_cell_error(result: Result, quantity: Quantity, flagged: Tally) -> Array:
    """Return how far two rows in each empty cell would move a quantity.

    An empty cell does not vary in this log, but it need not be empty in the next one.
    """
    matrix = result.totals.matrix(flagged)
    squares = np.zeros(len(flagged.tp))
    for cell in CELLS:
        is_empty = matrix.cell(cell) == 0
        if is_empty.any():
            two_rows = np.where(is_empty, 2 * mean_row(result, [cell]), 0)
            filled = _with_cell_changed(result, flagged, cell, two_rows)
            squares += np.square(quantity.of(filled) - quantity.of(matrix))
    return np.sqrt(squares)


def mean_row(result: Result, cells: Iterable[str]) -> float:
    """Return the mean weight, or amount, of a row in the classes that these cells are part of."""
    fields = [_tally_field(cell) for cell in cells]
    total = sum(result.sweep.total[field] for field in fields)
    rows = sum(result.sizes[field % 2] for field in fields)
    return float(total / rows) if total else 1.0


def _with_cell_changed(result: Result, flagged: Tally, cell: str, change: Array) -> Matrix[Any]:
    """Return the matrix with more in one cell, and so in its class."""
    field = _tally_field(cell)
    new_flagged, new_total = list(flagged), list(result.sweep.total)
    new_total[field] = new_total[field] + change
    if cell in Tally._fields:
        new_flagged[field] = new_flagged[field] + change
    return Matrix(new_flagged, new_total, result.provenance.costs, result.provenance.days)


def _tally_field(cell: str) -> int:
    """Return the place in a total's `Tally` of the class, or the amount, that a cell is part of."""
    return Tally._fields.index(cell.replace("fn", "tp").replace("tn", "fp"))
