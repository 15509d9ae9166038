"""The entries of "requirements": those of fixed limits, and what applies to every kind.

Verdicts on several tests at once, where any one of them could give a false alarm.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from scoresweep.core.constraints import Limit
from scoresweep.core.scalars import json_number
from scoresweep.engine.result import Result
from scoresweep.report.schema import Judged, RequirementEntry
from scoresweep.stats.cannot_fail import Side, beyond_scores, out_of_range, wrong_way
from scoresweep.stats.metrics.parser import Requirement


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's adjusted p-values. A NaN is no test, and stays NaN."""
    tests = sorted((p, place) for place, p in enumerate(p_values) if not math.isnan(p))
    adjusted, highest = list(p_values), 0.0
    for rank, (p, place) in enumerate(tests):
        adjusted[place] = highest = min(1.0, max(highest, (len(tests) - rank) * p))
    return adjusted


def past_limit(chance: float, confidence: float) -> tuple[bool | None, str]:
    """Return whether a change that breaks its limit passes, given its p-value; and the reason."""
    if math.isnan(chance):
        return None, "past the limit, with too few rows to tell it from chance"
    if chance > 1 - confidence:
        return True, f"past the limit, but within chance (p = {chance:.2g})"
    return False, f"p = {chance:.2g}" if chance >= 1e-9 else "p < 1e-09"


def requirement_entries(
    requirements: Sequence[Requirement], result: Result
) -> list[RequirementEntry]:
    sides = [Side(each.metric, each.is_floor) for each in requirements]
    return [
        limit_entry(
            each,
            side,
            sides,
            each.metric.value(result),
            partial(each.metric.why_undefined, result),
            partial(beyond_scores, each.metric, result),
        )
        for each, side in zip(requirements, sides, strict=True)
    ]


def limit_entry(
    limit: Limit,
    side: Side,
    sides: Collection[Side],
    value: float,
    why_undefined: Callable[[], str],
    beyond: Callable[[], str | None] = lambda: None,
) -> RequirementEntry:
    """Judge one limit among `sides`. `beyond` says if its threshold lies beyond the scores."""
    entry: RequirementEntry = {
        "requirement": limit.text,
        "value": json_number(value),
        "passed": bool(limit.met_by(value)),
    }
    if entry["value"] is None:
        entry["reason"] = why_undefined()
    elif entry["passed"] and (
        why := out_of_range(side.metric, limit)
        or beyond()
        or (limit.comparison != "==" and wrong_way(side, sides))
    ):
        entry["cannot_fail"] = why
    return entry


def any_failed(entries: Iterable[Mapping[str, object]]) -> bool:
    """Tell whether any failed. One that was not judged did not."""
    return any(each["passed"] is False for each in entries)


def ranked(entries: Iterable[RequirementEntry]) -> list[RequirementEntry]:
    """Return the failures, then the passes, then the rest; each by extra positives missed.

    A model's verdict on all rows leads those on its groups.
    """

    def rank(entry: RequirementEntry) -> tuple[int, float]:
        missed = entry.get("extra_missed", math.inf)
        return (False, True, None).index(entry["passed"]), math.inf if missed is None else -missed

    return sorted(entries, key=rank)


def blind_warning(check: str, why: str) -> str:
    return f"'{check}' cannot catch a regression: {why}."


def blind_warnings(entries: Iterable[RequirementEntry]) -> list[str]:
    """Return one warning for each check that has an entry which cannot fail."""
    blind = {each["requirement"]: each["cannot_fail"] for each in entries if "cannot_fail" in each}
    return [blind_warning(*each) for each in blind.items()]


def make_strict(document: Judged) -> None:
    """Fail what was not judged, and what cannot catch a regression."""
    if not document["requirements"]:
        document["warnings"].append("`strict` (--strict) does nothing, since nothing is judged.")
    for entry in document["requirements"]:
        if entry["passed"] is None:
            entry["reason"] = f"strict, and not judged: {entry.get('reason', 'it has no value')}"
        elif "cannot_fail" in entry:
            entry["reason"] = "strict, and it cannot catch a regression"
        else:
            continue
        entry["passed"] = False
