"""What `scoresweep compare --json` prints."""

from typing import Any, cast

from scoresweep.core.scalars import json_number, listed
from scoresweep.report.schema import (
    ComparisonDocument,
    DifferenceEntry,
    ModelThresholds,
    RequirementEntry,
)
from scoresweep.stats.checks import blind_warnings, ranked
from scoresweep.workflows.compare.differences import PairedResult
from scoresweep.workflows.compare.release_gate import Verdict, verdicts
from scoresweep.workflows.evaluate.document import (
    Thresholds,
    evaluation_document,
    json_keys,
    row_counts,
)


def comparison_document(paired: PairedResult, thresholds: Thresholds = None) -> ComparisonDocument:
    typed = None if thresholds is None else listed(thresholds)
    counts = row_counts(next(iter(paired.models.values())))
    del counts["distinct_scores"]
    counts.pop("missing_score_rate", None)  # each model has its own
    keys = list(json_keys(next(iter(paired.groups.values())))) if paired.groups else []
    metrics, ceiling = paired.questions.metrics, paired.questions.ceiling
    at = None if ceiling is None else ceiling.text
    requirements = ranked(_requirement(each, keys) for each in verdicts(paired))
    chosen: ModelThresholds = {}
    if at is not None:
        chosen = {"at": at, "thresholds": {m: json_number(t) for m, t in paired.thresholds.items()}}
    return {
        **counts,
        **chosen,
        "level": paired.settings.level,
        "models": {
            name: evaluation_document(each, typed, metrics, groups=paired.groups.get(name), at=at)
            for name, each in paired.models.items()
        },
        "differences": [
            cast(DifferenceEntry, _entry(each._asdict(), number, keys))
            for number, each in paired.differences()
        ],
        "requirements": requirements,
        "warnings": blind_warnings(requirements) + list(paired.warnings),
    }


def _entry(values: dict[str, Any], group: int | None, keys: list[dict[str, Any]]) -> dict[str, Any]:
    key = {} if group is None else {"key": keys[group]}
    return key | {name: json_number(value) for name, value in values.items()}


def _requirement(verdict: Verdict, keys: list[dict[str, Any]]) -> RequirementEntry:
    notes = {
        "reason": verdict.reason,
        "within_chance": bool(verdict.passed and verdict.reason),
        "cannot_fail": verdict.cannot_fail,
    }
    entry = {
        "requirement": verdict.requirement.text,
        "model": verdict.model,
        "metric": verdict.requirement.name,
        **_entry(verdict.figures, verdict.group, keys),
        "passed": verdict.passed,
    }
    return cast(RequirementEntry, entry | {name: note for name, note in notes.items() if note})
