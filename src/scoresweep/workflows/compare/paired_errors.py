"""The standard error, in each group, of the change in a quantity between two fixed thresholds.

Only the rows that one model flags and the other does not can change the quantity. Each such row
adds what flagging it does to the quantity, with the sign of its model. If the models are equally
good, either sign is as likely, so the variance is the sum of the squares over the sampling units.
This is McNemar's variance, extended to weights and clusters.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.confusion import Matrix
from scoresweep.core.quantities import Quantity
from scoresweep.engine import span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.units.ids import ids_of, without_ids
from scoresweep.stats.curves.sums import times
from scoresweep.stats.inference.sampling_units import scale, unit_sums, weights

_CELLS = Tally._fields[:4]
"""What flagging a row adds to: the weights of positives and of negatives, then their amounts."""
_STEP = 1e-5
"""The share of a cell by which it is moved, to find the quantity's slope."""


class _Effect(NamedTuple):
    """What flagging a row does to the quantity, with the sign of one model."""

    threshold: float
    slopes: Array
    """By cell, and then by group if there are several. A class's cells are every second one."""
    counted: bool


def standard_errors(
    models: Sequence[GroupedResult], quantity: Quantity, thresholds: Sequence[float]
) -> Array:
    """Return the error of each group, given the two models' exact thresholds."""
    slopes = _slopes(models, quantity, thresholds)
    counted = models[0].overall.counted
    effects = [_Effect(thresholds[0], -slopes, counted), _Effect(thresholds[1], slopes, counted)]
    rows_before = np.append(0, np.cumsum(models[0].counts["rows"]))
    variances = np.zeros(len(models[0]))
    first = 0
    while first < len(variances):
        # Take as many groups together as fit in a span.
        most_rows = rows_before[first] + span_store.SPAN_ROWS
        stop = int(np.searchsorted(rows_before, most_rows, "right")) - 1
        if stop == first:
            taken = np.array([_variance_of_large_group(models, effects, first)])
        else:
            taken = _variances_of_batches([model.batch(first, stop) for model in models], effects)
        variances[first : first + len(taken)] = taken
        first += len(taken)
    return np.sqrt(variances)


def _slopes(
    models: Sequence[GroupedResult], quantity: Quantity, thresholds: Sequence[float]
) -> Array:
    """Return how the quantity moves with each of `_CELLS`, halfway between the two models."""
    groups = models[0]
    old = models[0].at(thresholds[0])
    new = models[1].at(thresholds[1])
    total = groups.figures.total
    costs = groups.overall.provenance.costs
    names = _CELLS if total.tp_amount is not None else _CELLS[:2]
    middle = Tally(*((old.cell(name) + new.cell(name)) / 2 for name in names))
    slopes = np.zeros((len(_CELLS), len(groups)))
    for cell, name in enumerate(names):
        step = _STEP * np.minimum(middle[cell], total[cell] - middle[cell])
        above, below = (
            quantity.of(Matrix(middle._replace(**{name: moved}), total[:4], costs, groups.days))
            for moved in (middle[cell] + step, middle[cell] - step)
        )
        slopes[cell] = np.nan_to_num((above - below) / np.where(step > 0, 2 * step, np.inf))
    return slopes


def _variance_of_large_group(
    models: Sequence[GroupedResult], effects: Sequence[_Effect], number: int
) -> float:
    sources = []
    for model, effect in zip(models, effects, strict=True):
        result = model[number]
        effect_in_group = effect._replace(slopes=effect.slopes[:, number])
        sources.append((result, [effect_in_group] * len(result.row_store())))
    return unit_sums(_contributions_of_slice, sources).squares


def _contributions_of_slice(runs: Runs, effect: _Effect) -> list[Array]:
    return [
        _contributions(without_ids(run).load(), effect, effect.slopes[side::2])
        for side, run in enumerate(runs[:2])
    ]


def _variances_of_batches(batches: Sequence[GroupBatch], effects: Sequence[_Effect]) -> Array:
    """Return the variances of the groups that both models' batches have."""
    group_count = min(len(batch.ends[0]) for batch in batches)
    parts = []
    for batch, effect in zip(batches, effects, strict=True):
        for side, (run, ends) in enumerate(zip(batch.runs[:2], batch.ends, strict=False)):
            groups = np.repeat(np.arange(group_count), np.diff(ends[:group_count], prepend=0))
            rows = run[: len(groups)]
            added = _contributions(rows, effect, effect.slopes[side::2, batch.first + groups])
            flagged = np.flatnonzero(added)
            parts.append((groups[flagged], ids_of(rows)[flagged], added[flagged]))
    groups, units, added = map(np.concatenate, zip(*parts, strict=True))
    if not len(added):
        return np.zeros(group_count)
    order = np.lexsort((units, groups))
    groups, units, added = groups[order], units[order], added[order]
    starts_unit = np.append(True, (units[1:] != units[:-1]) | (groups[1:] != groups[:-1]))
    starts = np.flatnonzero(starts_unit)
    return np.bincount(groups[starts], np.add.reduceat(added, starts) ** 2, group_count)


def _contributions(run: Run, effect: _Effect, slopes: Any) -> Array:
    """Return what each entry of a loaded run adds, given the slopes of its weight and amount."""
    weight_slope, amount_slope = slopes
    flagged = run.scores >= np.float64(effect.threshold)
    added = times(flagged * weight_slope, weights(run))
    if "amount" in run.columns:
        added = added + flagged * amount_slope * run.columns["amount"]
    if effect.counted and (root := scale(run, counted=True)) is not None:
        added = added / root
    return added
