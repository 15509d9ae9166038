"""Verdicts on requirements such as `change(recall) >= -0.02`, for each later model.

On all rows, the model must show that it meets the limit. A group is too small for that, so there it
is the failure that must be shown.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from scoresweep.core.constraints import Limit
from scoresweep.stats.cannot_fail import Side, beyond_scores, out_of_range, wrong_way
from scoresweep.stats.checks import holm, past_limit
from scoresweep.stats.metrics.parser import Requirement
from scoresweep.workflows.compare.differences import Change, PairedResult
from scoresweep.workflows.compare.group_changes import GroupChanges


class Verdict(NamedTuple):
    requirement: Requirement
    model: str
    group: int | None
    figures: dict[str, float]
    passed: bool | None
    reason: str | None = None
    cannot_fail: str | None = None


def verdicts(paired: PairedResult) -> Iterator[Verdict]:
    for requirement in paired.questions.requirements:
        # A metric may have been asked for under two spellings.
        changes = {c.overall.model: c for c in paired.changes if c.metric == requirement.metric}
        for model, change in changes.items():
            yield _of_all_rows(paired, requirement, change)
            if change.groups is not None:
                yield from _of_groups(requirement, model, change.groups, paired.settings.level)


def _of_all_rows(paired: PairedResult, requirement: Requirement, change: Change) -> Verdict:
    found, bound = change.overall, change.bounds[not requirement.is_floor]
    figures = _figures(found.baseline_value, found.value) | {"bound": bound}
    verdict = Verdict(requirement, found.model, None, figures, False)
    for name, value in ((found.baseline, found.baseline_value), (found.model, found.value)):
        if math.isnan(value):
            why = change.metric.why_undefined(paired.models[name])
            return verdict._replace(reason=f"{name} has no value: {why}")
    if not _meets(requirement, found.baseline_value, found.value):
        return verdict
    if _meets(requirement, found.baseline_value, found.baseline_value + bound):
        return verdict._replace(passed=True, cannot_fail=_why_blind(paired, requirement, change))
    if math.isnan(bound):
        return verdict._replace(reason="not shown: the change has no bound")
    # A bound's distance from the change shrinks with the root of the rows.
    room, needed = abs(found.difference - requirement.limit), "no number of positives could"
    if room > 1e-3 * (distance := abs(found.difference - bound)):
        positives = paired.models[found.model].sizes[0] * (distance / room) ** 2
        needed = f"about {math.ceil(float(f'{positives:.2g}')):,} positives would"
    reason = f"not shown: the change meets the limit, but its bound does not; {needed} show it"
    return verdict._replace(reason=reason)


def _of_groups(
    requirement: Requirement, model: str, groups: GroupChanges, level: float
) -> Iterator[Verdict]:
    chances = holm(groups.chances(-1 if requirement.is_floor else 1))
    columns = (each.tolist() for each in (groups.old, groups.new, groups.extra_missed))
    for number, (chance, old, new, missed) in enumerate(zip(chances, *columns, strict=True)):
        figures = _figures(old, new) | {"p_value": chance, "extra_missed": missed}
        yield Verdict(requirement, model, number, figures, *_outcome(requirement, figures, level))


def _outcome(
    requirement: Requirement, figures: dict[str, Any], level: float
) -> tuple[bool | None, str | None]:
    if math.isnan(figures["change"]):
        return None, f"{requirement.metric.name} is undefined in this group"
    if _meets(requirement, figures["baseline"], figures["value"]):
        return True, None
    if math.isinf(figures["change"]):
        return False, None
    passed, reason = past_limit(figures["p_value"], level)
    if passed and not requirement.met_by(0):
        return True, "short of the gain that is asked, but not shown to be worse"
    return passed, reason if passed is not False else f"one-sided {reason}"


def _figures(old: float, new: float) -> dict[str, float]:
    return {"value": new, "baseline": old, "change": new - old}


def _meets(requirement: Requirement, old: float, new: float) -> bool:
    """0.35 - 0.4 is a little under -0.05 in floats, and is taken to be just that."""
    on_limit = math.isfinite(old) and abs(new - old - requirement.limit) <= 4 * math.ulp(old)
    return bool(requirement.met_by(requirement.limit if on_limit else new - old))


def _why_blind(paired: PairedResult, requirement: Requirement, change: Change) -> str | None:
    metric, found = change.metric, change.overall
    sides = [Side(each.metric, each.is_floor) for each in paired.questions.requirements]
    end = Limit(requirement.text, requirement.comparison, found.baseline_value + requirement.limit)
    return (
        wrong_way(Side(metric, requirement.is_floor), sides)
        or beyond_scores(metric, paired.models[found.baseline])
        or beyond_scores(metric, paired.models[found.model])
        or out_of_range(metric, end)
    )
