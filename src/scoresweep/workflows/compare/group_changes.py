"""How far a challenger differs from the first model in each group, at thresholds of all rows."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from scoresweep.core import progress
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.stats.inference.bootstrap.replicates import replicate
from scoresweep.stats.inference.distributions import student_quantile, student_tail
from scoresweep.stats.inference.intervals import IntervalSettings, method_of
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.operating_points import At
from scoresweep.workflows.compare.paired_errors import standard_errors

_REPLICATES = 256


class GroupChanges(NamedTuple):
    """The change in one metric. Each array has a value for each group."""

    old: Array
    new: Array
    errors: Array
    """The paired standard errors. They are NaN where there is no test."""
    freedom: Array
    """The degrees of freedom of Student's t. They are infinite where the test is a normal one."""
    extra_missed: Array
    """At a threshold, the positives that the first model catches, less the challenger's."""
    method: str

    @property
    def changes(self) -> Array:
        with np.errstate(invalid="ignore"):
            return self.new - self.old

    def p_values(self, directions: Array | int) -> list[float]:
        """Return the one-sided p-values of a rise where the direction is 1, or of a fall for -1."""
        with np.errstate(invalid="ignore", divide="ignore"):
            statistics = np.where(self.errors == 0, 0, directions * self.changes / self.errors)
        return list(map(_upper_tail, statistics.tolist(), self.freedom.tolist()))

    def margins(self, settings: IntervalSettings) -> Array:
        """Return half the width of each change's interval."""
        quantile = cache(partial(student_quantile, (1 - settings.level) / 2))
        return self.errors * [
            quantile(freedom) if math.isfinite(freedom) else settings.z
            for freedom in self.freedom.tolist()
        ]


def group_changes(
    champion: GroupedResult, challenger: GroupedResult, metric: Metric, seed: int
) -> GroupChanges:
    """Return a metric's change in each group, and its paired standard error."""
    # A budget becomes the threshold that it gives each model on all rows.
    old_metric = metric.in_groups(champion.overall)
    new_metric = metric.in_groups(challenger.overall)
    old = old_metric.of_groups(champion).astype(np.float64)
    new = new_metric.of_groups(challenger).astype(np.float64)
    defined = np.isfinite(old) & np.isfinite(new)
    extra_missed = np.full(len(champion), np.nan)
    errors = None
    if isinstance(old_metric, At) and isinstance(new_metric, At):
        thresholds = (
            champion.overall.rounded(old_metric.threshold),
            challenger.overall.rounded(new_metric.threshold),
        )
        if not metric.traits.is_volume:
            caught_before = np.asarray(champion.at(thresholds[0]).tp, np.float64)
            extra_missed = caught_before - challenger.at(thresholds[1]).tp
        # Rows with no known outcome move a volume too, and `standard_errors` does not see them.
        if not (old_metric.quantity.traits.is_volume and champion.overall.provenance.has_unknown):
            errors = standard_errors((champion, challenger), old_metric.quantity, thresholds)

    if errors is not None:
        freedom = np.full(len(champion), np.inf)
        method = "linearised"
    else:
        errors = np.full(len(champion), np.nan)
        freedom = np.ones(len(champion))
        method = method_of(old_metric).test_name(champion.overall)
        for number in np.flatnonzero(defined).tolist():
            with progress.silenced():
                errors[number], freedom[number] = _error_of_one_group(
                    champion[number], challenger[number], (old_metric, new_metric), seed
                )
            progress.report("comparing groups", number + 1, len(champion))
    # Too few rows can show a change and nothing of its spread.
    tested = defined & ((errors > 0) | np.isclose(old, new, rtol=1e-12, atol=0))
    return GroupChanges(old, new, np.where(tested, errors, np.nan), freedom, extra_missed, method)


def _error_of_one_group(
    champion: Result, challenger: Result, metrics: Sequence[Metric], seed: int
) -> tuple[float, float]:
    """Return the paired standard error, and its degrees of freedom."""
    if by_formula := method_of(metrics[0]).paired_error(champion, challenger):
        return by_formula
    old, new = (
        replicate(result, [metric], _REPLICATES, seed, paired=True)[metric].values
        for result, metric in zip((champion, challenger), metrics, strict=True)
    )
    changes = new - old
    changes = changes[np.isfinite(changes)]
    # In a group with only unknown rows, those are the sample.
    class_sizes = [size for size in champion.sizes if size] or [champion.rows]
    freedom = min(len(changes), *class_sizes) - 1
    if freedom < 1:
        return math.nan, 1
    return float(changes.std(ddof=1)), freedom


def _upper_tail(statistic: float, freedom: float) -> float:
    if math.isnan(statistic) or math.isinf(freedom):
        return math.erfc(statistic / math.sqrt(2)) / 2
    return student_tail(statistic, freedom)
