"""How far each challenger differs from the first model, and whether that could be chance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result, check_scale
from scoresweep.stats.checks import Bound, holm
from scoresweep.stats.inference.bootstrap.ends import difference_test, effects_on_difference
from scoresweep.stats.inference.bootstrap.replicates import replicate
from scoresweep.stats.inference.distributions import normal_quantile
from scoresweep.stats.inference.intervals import (
    IntervalSettings,
    few_clusters,
    method_of,
    odd_ends,
    undefined_replicates,
)
from scoresweep.stats.inference.methods import Test, one_sided_bounds, unseen_margin
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.cautions import budgets_in_groups, metric_cautions
from scoresweep.stats.metrics.operating_points import threshold_at
from scoresweep.workflows.compare.group_changes import GroupChanges, group_changes
from scoresweep.workflows.compare.question import ComparisonQuestion
from scoresweep.workflows.evaluate.document import json_keys


class Difference(NamedTuple):
    """A row of `Comparison.differences`."""

    model: str
    baseline: str
    metric: str
    difference: float
    low: float
    high: float
    p_value: float
    method: str
    value: float
    baseline_value: float
    winner: str | None
    """The better of the two, or None where the data cannot tell."""


class Change(NamedTuple):
    """One challenger against the first model, on one metric."""

    metric: Metric
    overall: Difference
    lower_bound: Bound
    """One-sided, like `upper_bound`. Both are NaN unless the metric has a requirement."""
    upper_bound: Bound
    groups: GroupChanges | None


@dataclass(frozen=True, kw_only=True)
class PairedResult:
    """Several models on the same rows. The first is the baseline."""

    question: ComparisonQuestion
    models: Mapping[str, Result]
    groups: Mapping[str, GroupedResult]
    """By model. It is empty without `by`."""
    group_keys: Sequence[Mapping[str, Any]]
    thresholds: Mapping[str, float | None]
    """Those that the budget gives, on the user's scale."""
    changes: Sequence[Change]
    warnings: Sequence[str]

    @property
    def champion(self) -> Result:
        return next(iter(self.models.values()))

    def differences(self) -> Iterator[tuple[int | None, Difference]]:
        """Yield those of all rows, and then those of the groups with each group's number."""
        for change in self.changes:
            yield None, change.overall
        for change in self.changes:
            yield from enumerate(_group_differences(change, self.question.settings))


def compare_models(question: ComparisonQuestion) -> PairedResult:
    """Read the log, and test each later model against the first."""
    results: dict[str, Result] = {}
    groups: dict[str, GroupedResult] = {}
    for result, grouped in question.query.run_models():
        results[result.provenance.score] = result
        if grouped is not None:
            groups[result.provenance.score] = grouped
    first, *later = results
    check_scale(results[first].sweep)
    thresholds = {}
    if question.budget is not None:
        for name, result in results.items():
            thresholds[name] = result.scale.shown(threshold_at(result, question.budget))

    champion = _Model(results[first], groups.get(first), question)
    warnings = _model_warnings(results, question) + few_clusters(champion.result)
    if groups:
        warnings += budgets_in_groups(groups[first], question.metrics)
    changes = []
    for name in later:
        challenger = _Model(results[name], groups.get(name), question)
        for metric_name in question.metrics:
            change, doubts = _change(metric_name, champion, challenger, question)
            changes.append(change)
            warnings += [doubt[0].upper() + doubt[1:] for doubt in doubts]
    return PairedResult(
        question=question,
        models=results,
        groups=groups,
        group_keys=list(json_keys(groups[first])) if groups else [],
        thresholds=thresholds,
        changes=changes,
        warnings=warnings,
    )


class _Model:
    """One model's values, and its replicates of those that are bootstrapped."""

    def __init__(
        self, result: Result, groups: GroupedResult | None, question: ComparisonQuestion
    ) -> None:
        self.name = result.provenance.score
        self.result = result
        self.groups = groups
        self.values = {metric: metric.value(result) for metric in question.metrics.values()}
        bootstrapped = [
            metric
            for metric, value in self.values.items()
            if method_of(metric).test_name(result) == "bootstrap" and math.isfinite(value)
        ]
        settings = question.settings
        self.replicates = replicate(
            result, bootstrapped, settings.replicates, settings.seed, paired=True
        )


def _change(
    metric_name: str, champion: _Model, challenger: _Model, question: ComparisonQuestion
) -> tuple[Change, list[str]]:
    """Return the change in one metric, and any doubts about its test."""
    metric = question.metrics[metric_name]
    level = question.settings.level
    old = champion.values[metric]
    new = challenger.values[metric]
    subject = f"the difference in {metric_name} between {challenger.name} and {champion.name}"
    (low, high, p_value), doubts = _test_with_doubts(subject, metric, champion, challenger, level)
    overall = Difference(
        model=challenger.name,
        baseline=champion.name,
        metric=metric_name,
        difference=new - old,
        low=low,
        high=high,
        p_value=p_value,
        method=method_of(metric).test_name(champion.result),
        value=new,
        baseline_value=old,
        winner=None,
    )
    lower_bound = upper_bound = Bound(math.nan, challenger.result.sizes[0])
    is_required = any(requirement.metric == metric for requirement in question.requirements)
    if is_required and math.isfinite(old + new):
        lower_bound, upper_bound = _bounds(metric, champion, challenger, level)
    groups = None
    if champion.groups is not None and challenger.groups is not None:
        groups = group_changes(champion.groups, challenger.groups, metric, question.settings.seed)
    overall = _with_winner(overall, metric, level)
    return Change(metric, overall, lower_bound, upper_bound, groups), doubts


def _test_with_doubts(
    subject: str, metric: Metric, champion: _Model, challenger: _Model, level: float
) -> tuple[Test, list[str]]:
    for model in (champion, challenger):
        value = model.values[metric]
        if not math.isfinite(value):
            why = metric.why_undefined(model.result) if math.isnan(value) else "a value is infinite"
            return (math.nan, math.nan, math.nan), [f"{subject} cannot be tested: {why}."]
    low, high, p_value = _test(metric, champion, challenger, level)
    doubts = []
    if metric in champion.replicates:
        differences = challenger.replicates[metric].values - champion.replicates[metric].values
        doubts = undefined_replicates(subject, differences)
    return (low, high, p_value), doubts + odd_ends(subject, low, high)


def _test(metric: Metric, champion: _Model, challenger: _Model, level: float) -> Test:
    """Return the two-sided interval of the difference, and its p-value."""
    if metric in champion.replicates:
        return difference_test(champion.replicates[metric], challenger.replicates[metric], level)
    z = normal_quantile((1 - level) / 2)
    return method_of(metric).test(champion.result, challenger.result, z)


def _bounds(
    metric: Metric, champion: _Model, challenger: _Model, level: float
) -> tuple[Bound, Bound]:
    """Return the lower and the upper bound of the difference. Each alone holds at `level`."""
    if metric in champion.replicates:
        low, high, _ = _test(metric, champion, challenger, 2 * level - 1)
        effects = effects_on_difference(champion.replicates[metric], challenger.replicates[metric])
        row_effect = float(np.abs(effects).max())
    else:
        method = method_of(metric)
        change = challenger.values[metric] - champion.values[metric]
        low, high = one_sided_bounds(method, champion.result, challenger.result, change, level)
        row_effect = method.row_effect(champion.result)
    positives = challenger.result.sizes[0]
    unseen = unseen_margin(row_effect, level)
    return Bound(low, positives, unseen), Bound(high, positives, unseen)


def _with_winner(row: Difference, metric: Metric, level: float) -> Difference:
    significant = row.p_value < 1 - level and row.difference != 0
    if not significant:
        return row
    challenger_is_better = metric.traits.better * row.difference > 0
    return row._replace(winner=row.model if challenger_is_better else row.baseline)


def _group_differences(change: Change, settings: IntervalSettings) -> Iterator[Difference]:
    """Yield each group's difference. Its p-value has Holm's correction over the groups."""
    groups = change.groups
    if groups is None:
        return
    differences = groups.changes
    margins = groups.margins(settings)
    two_sided = [2 * p_value for p_value in groups.p_values(np.sign(differences))]
    for difference, low, high, p_value, new, old in zip(
        differences.tolist(),
        (differences - margins).tolist(),
        (differences + margins).tolist(),
        holm(two_sided),
        groups.new.tolist(),
        groups.old.tolist(),
        strict=True,
    ):
        row = Difference(
            model=change.overall.model,
            baseline=change.overall.baseline,
            metric=change.overall.metric,
            difference=difference,
            low=low,
            high=high,
            p_value=p_value,
            method=groups.method,
            value=new,
            baseline_value=old,
            winner=None,
        )
        yield _with_winner(row, change.metric, settings.level)


def _model_warnings(results: Mapping[str, Result], question: ComparisonQuestion) -> list[str]:
    """Return the models' warnings. One that is not about all of them names its model."""
    metrics = question.metrics.values()
    judged = bool(question.requirements)
    by_model = {
        model: result.warnings + metric_cautions(result, metrics, judged=judged)
        for model, result in results.items()
    }
    of_first, *of_others = by_model.values()
    shared = [warning for warning in of_first if all(warning in other for other in of_others)]
    particular = [
        f"{model}: {warning}"
        for model, warnings in by_model.items()
        for warning in warnings
        if warning not in shared
    ]
    return shared + particular
