"""The checks of requirements such as `change(recall) >= -0.02`, for each challenger.

Overall, a challenger passes only if the data shows that it meets the limit. A group has too few
rows for that, so it fails only if the data shows that the challenger is worse.
"""

import math
from collections.abc import Iterator

from scoresweep.core.constraints import Limit
from scoresweep.stats.cannot_fail import (
    Flagged,
    Side,
    is_one_sided,
    sides_of,
    why_it_cannot_fail,
    why_met_by_flagging,
)
from scoresweep.stats.checks import Check, PValue, Verdict, holm, judge, worst_first
from scoresweep.stats.metrics.operating_points import At
from scoresweep.stats.metrics.parser import Requirement
from scoresweep.workflows.compare.differences import Change, PairedResult


def release_verdicts(paired: PairedResult) -> list[Verdict]:
    """Return the verdict on each requirement, challenger and group, the worst first."""
    verdicts = []
    for requirement in paired.question.requirements:
        # A metric may have been asked for under two spellings, and each model is judged once.
        change_by_model = {
            change.overall.model: change
            for change in paired.changes
            if change.metric == requirement.metric
        }
        for change in change_by_model.values():
            checks = [_overall_check(paired, requirement, change)]
            checks += _group_checks(paired, requirement, change)
            verdicts += judge(checks, paired.question.strict)
    return worst_first(verdicts)


def _overall_check(paired: PairedResult, requirement: Requirement, change: Change) -> Check:
    overall = change.overall
    champion = paired.models[overall.baseline]
    challenger = paired.models[overall.model]
    check = Check(
        requirement.text,
        overall.value,
        requirement,
        subject={"model": overall.model, "metric": requirement.name},
        baseline=overall.baseline_value,
        evidence=change.lower_bound if requirement.is_floor else change.upper_bound,
    )
    for model, value in (
        (overall.baseline, overall.baseline_value),
        (overall.model, overall.value),
    ):
        if math.isnan(value):
            why = change.metric.why_undefined(paired.models[model])
            return check._replace(why_undefined=f"{model} has no value: {why}")
    worst_allowed = overall.baseline_value + requirement.limit
    limit_on_value = Limit(requirement.text, requirement.comparison, worst_allowed)
    sides = sides_of(paired.question.requirements)
    metric = change.metric
    reasons = [why_it_cannot_fail(metric, limit_on_value, sides, [champion, challenger])]
    side = Side(metric, requirement.is_floor)
    if isinstance(metric, At) and is_one_sided(side, sides):
        before, now = Flagged.of(champion, metric), Flagged.of(challenger, metric)
        hard_predictions = challenger.provenance.hard_predictions
        reasons.append(why_met_by_flagging(side, before, now, hard_predictions))
    return check._replace(why_it_cannot_fail=". Also, ".join(filter(None, reasons)) or None)


def _group_checks(
    paired: PairedResult, requirement: Requirement, change: Change
) -> Iterator[Check]:
    groups = change.groups
    if groups is None:
        return
    subject = {"model": change.overall.model, "metric": requirement.name}
    undefined = f"{requirement.metric.name} is undefined in this group"
    worse_direction = -1 if requirement.is_floor else 1
    for key, old, new, p_value, extra_missed in zip(
        paired.group_keys,
        groups.old.tolist(),
        groups.new.tolist(),
        holm(groups.p_values(worse_direction)),
        groups.extra_missed.tolist(),
        strict=True,
    ):
        yield Check(
            requirement.text,
            new,
            requirement,
            key=key,
            subject=subject,
            why_not_judged=undefined if math.isnan(new - old) else None,
            baseline=old,
            evidence=PValue(p_value, paired.question.settings.level, "one-sided p"),
            extra_missed=extra_missed,
        )
