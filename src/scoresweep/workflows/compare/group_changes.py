"""The standard error, in each group, of the change in a quantity between two fixed thresholds.

Only the rows that one model flags and the other does not can change it. Each adds what flagging it
does to the quantity, with the sign of its model. If the models are equally good, either sign is as
likely, so the variance is the sum over units of the squares: McNemar's, with weights and clusters.

How far a model differs from a baseline in each group, at the thresholds of all rows.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core import progress
from scoresweep.core.confusion import Matrix
from scoresweep.core.quantities import Quantity
from scoresweep.engine import span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.units.ids import ids_of, without_ids
from scoresweep.stats.curves.sums import times
from scoresweep.stats.inference.bootstrap.replicates import replicate
from scoresweep.stats.inference.distributions import student_quantile, student_tail
from scoresweep.stats.inference.intervals import IntervalSettings, method_of
from scoresweep.stats.inference.sampling_units import scale, unit_sums, weights
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.operating_points import At

_FLAGGED = Tally._fields[:4]
_STEP = 1e-5
"""The share of a cell by which it is moved, to find the quantity's slope."""


class _Effect(NamedTuple):
    """What flagging a row does to the quantity, with the sign of one model."""

    threshold: float
    slopes: Array
    """By field of `_FLAGGED`, and then by group if there are several."""
    counted: bool


def standard_errors(
    models: Sequence[GroupedResult], quantity: Quantity, thresholds: Sequence[float]
) -> Array:
    """Return those of each group, given two models' exact thresholds."""
    slopes, counted = _slopes(models, quantity, thresholds), models[0].overall.counted
    effects = [
        _Effect(t, sign * slopes, counted) for t, sign in zip(thresholds, (-1, 1), strict=True)
    ]
    reach = np.append(0, np.cumsum(models[0].counts["rows"]))
    squares, first = np.zeros(len(models[0])), 0
    while first < len(squares):
        stop = int(np.searchsorted(reach, reach[first] + span_store.SPAN_ROWS, "right")) - 1
        if stop == first:
            found = np.array([_of_large_group(models, effects, first)])
        else:
            found = _of_batches([each.batch(first, stop) for each in models], effects)
        squares[first : first + len(found)] = found
        first += len(found)
    return np.sqrt(squares)


def _slopes(
    models: Sequence[GroupedResult], quantity: Quantity, thresholds: Sequence[float]
) -> Array:
    """Return how the quantity moves with each of `_FLAGGED`, halfway between the two models."""
    groups, (old, new) = models[0], map(GroupedResult.at, models, thresholds)
    total, costs = groups.figures.total, groups.overall.provenance.costs
    names = _FLAGGED if total.tp_amount is not None else _FLAGGED[:2]
    middle = Tally(*((old.cell(name) + new.cell(name)) / 2 for name in names))
    slopes = np.zeros((len(_FLAGGED), len(groups)))
    for place, name in enumerate(names):
        step = _STEP * np.minimum(middle[place], total[place] - middle[place])
        more, less = (
            quantity.of(Matrix(middle._replace(**{name: moved}), total[:4], costs, groups.days))
            for moved in (middle[place] + step, middle[place] - step)
        )
        slopes[place] = np.nan_to_num((more - less) / np.where(step > 0, 2 * step, np.inf))
    return slopes


def _of_large_group(
    models: Sequence[GroupedResult], effects: Sequence[_Effect], number: int
) -> float:
    sources = [
        (result, [effect._replace(slopes=effect.slopes[:, number])] * len(result.row_store()))
        for result, effect in zip((each[number] for each in models), effects, strict=True)
    ]
    return unit_sums(_of_slice, sources).squares


def _of_slice(runs: Runs, effect: _Effect) -> list[Array]:
    loaded = (without_ids(run).load() for run in runs[:2])
    return [_added(run, effect, effect.slopes[k::2]) for k, run in enumerate(loaded)]


def _of_batches(batches: Sequence[GroupBatch], effects: Sequence[_Effect]) -> Array:
    """Return the sums of squares of the groups that both models' batches have."""
    count, parts = min(len(batch.ends[0]) for batch in batches), []
    for batch, effect in zip(batches, effects, strict=True):
        for k, (run, ends) in enumerate(zip(batch.runs[:2], batch.ends, strict=False)):
            group = np.repeat(np.arange(count), np.diff(ends[:count], prepend=0))
            own = run[: len(group)]
            added = _added(own, effect, effect.slopes[k::2, batch.first + group])
            some = np.flatnonzero(added)
            parts.append((group[some], ids_of(own)[some], added[some]))
    group, ids, added = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((ids, group))
    group, ids = group[order], ids[order]
    starts = np.flatnonzero(np.append(True, (np.diff(ids) | np.diff(group).view(ids.dtype)) > 0))
    if not len(order):
        return np.zeros(count)
    return np.bincount(group[starts], np.add.reduceat(added[order], starts) ** 2, count)


def _added(run: Run, effect: _Effect, slopes: Any) -> Array:
    """Return what each entry of a loaded run adds, given the slopes of its weight and amount."""
    flagged = run.scores >= np.float64(effect.threshold)
    added = times(flagged * slopes[0], weights(run))
    if "amount" in run.columns:
        added = added + flagged * slopes[1] * run.columns["amount"]
    if effect.counted and (root := scale(run, counted=True)) is not None:
        added = added / root
    return added


_REPLICATES = 256


class GroupChanges(NamedTuple):
    """Of one model and one metric. Each array has a value for each group."""

    old: Array
    new: Array
    errors: Array
    """The paired standard errors; NaN where there is no test."""
    freedom: Array
    """Of Student's t. It is infinite where the test is a normal one."""
    extra_missed: Array
    """At a threshold: the positives that the baseline catches, less those that the model does."""
    method: str

    @property
    def changes(self) -> Array:
        with np.errstate(invalid="ignore"):
            return self.new - self.old

    def p_values(self, signs: Array | int) -> list[float]:
        """Return the chance of so large a change, this way, between equally good models."""
        with np.errstate(invalid="ignore", divide="ignore"):
            ratios = np.where(self.errors == 0, 0, signs * self.changes / self.errors)
        return list(map(_tail, ratios.tolist(), self.freedom.tolist()))

    def margins(self, settings: IntervalSettings) -> Array:
        """Return half the width of each change's interval."""
        tail = (1 - settings.level) / 2
        reach = [student_quantile(tail, f) if f < math.inf else settings.z for f in self.freedom]
        return self.errors * reach


def group_changes(
    first: GroupedResult, second: GroupedResult, metric: Metric, seed: int
) -> GroupChanges:
    models = first, second
    fixed = [metric.in_groups(each.overall) for each in models]
    old, new = (m.of_groups(each).astype(np.float64) for m, each in zip(fixed, models, strict=True))
    defined, missed = np.isfinite(old) & np.isfinite(new), np.full(len(first), np.nan)
    points = [each for each in fixed if isinstance(each, At)]
    if points and not metric.traits.is_volume:
        caught = [
            g.at(g.overall.rounded(p.threshold)).tp for g, p in zip(models, points, strict=True)
        ]
        missed = 1.0 * caught[0] - caught[1]
    if points and not (
        points[0].quantity.traits.is_volume and first.overall.provenance.has_unknown
    ):
        thresholds = [g.overall.rounded(p.threshold) for g, p in zip(models, points, strict=True)]
        errors = standard_errors(models, points[0].quantity, thresholds)
        freedom, method = np.full(len(first), np.inf), "linearised"
    else:
        errors, freedom = np.full(len(first), np.nan), np.ones(len(first))
        for number in np.flatnonzero(defined).tolist():
            with progress.silenced():
                errors[number], freedom[number] = _error(first[number], second[number], fixed, seed)
            progress.report("comparing groups", number + 1, len(first))
        method = method_of(fixed[0]).test_name(first.overall)
    # Too few rows can show a change and nothing of its spread.
    tested = defined & ((errors > 0) | np.isclose(old, new, rtol=1e-12, atol=0))
    return GroupChanges(old, new, np.where(tested, errors, np.nan), freedom, missed, method)


def _error(first: Result, second: Result, fixed: list[Metric], seed: int) -> tuple[float, float]:
    """Return a group's paired standard error, and its degrees of freedom."""
    if found := method_of(fixed[0]).paired_error(first, second):
        return found
    old, new = (
        replicate(result, [metric], _REPLICATES, seed, paired=True)[metric]
        for result, metric in zip((first, second), fixed, strict=True)
    )
    drawn = (new - old)[np.isfinite(new - old)]
    freedom = min(len(drawn), *filter(None, first.sizes)) - 1
    return (float(drawn.std(ddof=1)), freedom) if freedom >= 1 else (math.nan, 1)


def _tail(ratio: float, freedom: float) -> float:
    if math.isnan(ratio) or math.isinf(freedom):
        return math.erfc(ratio / math.sqrt(2)) / 2
    return student_tail(ratio, freedom)
