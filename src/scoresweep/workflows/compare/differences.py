"""How far a model differs from a baseline on the same rows, and whether that could be chance."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result, check_scale
from scoresweep.stats.checks import holm
from scoresweep.stats.inference.bootstrap.ends import difference_test
from scoresweep.stats.inference.bootstrap.replicates import replicate
from scoresweep.stats.inference.bootstrap.unseen_rows import widening
from scoresweep.stats.inference.intervals import (
    IntervalSettings,
    few_clusters,
    method_of,
    odd_ends,
    undefined_replicates,
)
from scoresweep.stats.inference.methods import Test
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.cautions import budgets_in_groups, metric_cautions
from scoresweep.stats.metrics.operating_points import threshold_at
from scoresweep.workflows.compare.group_changes import GroupChanges, group_changes
from scoresweep.workflows.compare.question import Questions

_UNTESTED: Test = (math.nan, math.nan, math.nan)


class Difference(NamedTuple):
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
    """One later model against the baseline, on one metric."""

    metric: Metric
    overall: Difference
    bounds: tuple[float, float]
    """The one-sided ones, for a metric that has a requirement."""
    groups: GroupChanges | None


@dataclass(frozen=True)
class PairedResult:
    """Several models on the same rows. The first is the baseline."""

    models: Mapping[str, Result]
    groups: Mapping[str, GroupedResult]
    """Empty without `by`."""
    questions: Questions
    settings: IntervalSettings
    thresholds: Mapping[str, float | None]
    """Those that the ceiling gives, on the user's scale."""
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]

    def differences(self) -> Iterator[tuple[int | None, Difference]]:
        """Yield those of all rows, and then those of the groups with their numbers."""
        yield from ((None, each.overall) for each in self.changes)
        for each in self.changes:
            yield from enumerate(_of_groups(each, self.settings))


class _Model:
    """One model's values, and its replicates of those that are bootstrapped."""

    def __init__(
        self, result: Result, metrics: Mapping[str, Metric], settings: IntervalSettings
    ) -> None:
        self.result = result
        self.values = {metric: metric.value(result) for metric in metrics.values()}
        wanted = [
            metric
            for metric, value in self.values.items()
            if method_of(metric).test_name(result) == "bootstrap" and math.isfinite(value)
        ]
        self.drawn = replicate(result, wanted, settings.replicates, settings.seed, paired=True)


def compare_results(
    results: Mapping[str, Result],
    groups: Mapping[str, GroupedResult],
    questions: Questions,
    settings: IntervalSettings,
) -> PairedResult:
    """Test each later model against the first."""
    (baseline, *others), metrics, ceiling = results, questions.metrics, questions.ceiling
    check_scale(results[baseline].sweep)
    thresholds = {
        name: each.scale.shown(threshold_at(each, ceiling))
        for name, each in results.items()
        if ceiling is not None
    }
    first, required = _Model(results[baseline], metrics, settings), questions.requirements
    found, notes = [], _all_warnings(results, questions) + few_clusters(first.result)
    notes += budgets_in_groups(groups[baseline], metrics) if groups else []
    for model in others:
        second = _Model(results[model], metrics, settings)
        for name, metric in metrics.items():
            old, new = first.values[metric], second.values[metric]
            subject = f"the difference in {name} between {model} and {baseline}"
            test, remarks = _remarked_test(subject, metric, first, second, settings.level)
            notes += [remark[0].upper() + remark[1:] for remark in remarks]
            method = method_of(metric).test_name(first.result)
            overall = Difference(model, baseline, name, new - old, *test, method, new, old, None)
            bounds = _UNTESTED[:2]
            if math.isfinite(old + new) and any(each.metric == metric for each in required):
                bounds = _test(metric, first, second, 2 * settings.level - 1)[:2]
            own = (
                group_changes(groups[baseline], groups[model], metric, settings.seed)
                if groups
                else None
            )
            found.append(Change(metric, _decided(overall, metric, settings.level), bounds, own))
    return PairedResult(
        results, groups, questions, settings, thresholds, tuple(found), tuple(notes)
    )


def _decided(found: Difference, metric: Metric, level: float) -> Difference:
    if not (found.p_value < 1 - level and found.difference):
        return found._replace(winner=None)
    better = metric.traits.better * found.difference > 0
    return found._replace(winner=found.model if better else found.baseline)


def _of_groups(change: Change, settings: IntervalSettings) -> Iterator[Difference]:
    """Yield each group's difference. Its p-value has Holm's correction over the groups."""
    if (groups := change.groups) is None:
        return
    gaps, margins = groups.changes, groups.margins(settings)
    chances = holm([2 * each for each in groups.chances(np.sign(gaps))])
    columns = (each.tolist() for each in (gaps, gaps - margins, gaps + margins))
    names = change.overall[:3]
    for *test, new, old in zip(
        *columns, chances, groups.new.tolist(), groups.old.tolist(), strict=True
    ):
        found = Difference._make((*names, *test, groups.method, new, old, None))
        yield _decided(found, change.metric, settings.level)


def _all_warnings(results: Mapping[str, Result], questions: Questions) -> list[str]:
    """Return the models' warnings; one that is not about all of them names its model."""
    metrics, judged = questions.metrics.values(), bool(questions.requirements)
    each = {
        name: result.warnings + metric_cautions(result, metrics, judged=judged)
        for name, result in results.items()
    }
    shared = [w for w in next(iter(each.values())) if all(w in own for own in each.values())]
    return shared + [f"{name}: {w}" for name in each for w in each[name] if w not in shared]


def _remarked_test(
    subject: str, metric: Metric, first: _Model, second: _Model, level: float
) -> tuple[Test, list[str]]:
    for model in (first, second):
        if not math.isfinite(value := model.values[metric]):
            reason = (
                metric.why_undefined(model.result) if math.isnan(value) else "a value is infinite"
            )
            return _UNTESTED, [f"{subject} cannot be tested: {reason}."]
    test, notes = _test(metric, first, second, level), []
    if metric in first.drawn:
        notes = undefined_replicates(subject, second.drawn[metric] - first.drawn[metric])
    return test, notes + odd_ends(subject, *test[:2])


def _test(metric: Metric, first: _Model, second: _Model, level: float) -> Test:
    if metric not in first.drawn:
        z = NormalDist().inv_cdf((1 + level) / 2)
        return method_of(metric).test(first.result, second.result, z)
    drawn = second.drawn[metric] - first.drawn[metric]
    if metric.rests_on_top_negatives:
        excess = drawn - (second.values[metric] - first.values[metric])
        drawn += excess * (widening(first.result, second.result, level) - 1)
    # Models that agree may still add their rows in another order.
    drawn[np.abs(drawn) <= 1e-12 * np.abs(first.drawn[metric])] = 0
    return difference_test(drawn, level)
