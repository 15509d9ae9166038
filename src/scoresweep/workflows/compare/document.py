"""What `scoresweep compare --json` prints, and the same figures under flat names."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from scoresweep.core.scalars import json_number
from scoresweep.report.schema import (
    ComparisonDocument,
    DifferenceEntry,
    ModelThresholds,
    typed_thresholds,
)
from scoresweep.stats.checks import Verdict
from scoresweep.workflows.checks import judged_part
from scoresweep.workflows.compare.differences import Difference, PairedResult
from scoresweep.workflows.evaluate.document import evaluation_document, row_counts
from scoresweep.workflows.evaluate.question import Question
from scoresweep.workflows.flat import Flat, evaluation_figures, flat, top_level_figures

_Figure = tuple[str, Any]


def comparison_document(
    paired: PairedResult, verdicts: Sequence[Verdict], thresholds: Sequence[float] | None
) -> ComparisonDocument:
    question = paired.question
    counts = row_counts(paired.champion)
    # Each model has these two of its own.
    del counts["distinct_scores"]
    counts.pop("missing_score_rate", None)
    at = None if question.budget is None else question.budget.text
    chosen: ModelThresholds = {}
    if at is not None:
        by_model = {model: json_number(threshold) for model, threshold in paired.thresholds.items()}
        chosen = {"at": at, "thresholds": by_model}
    return {
        **counts,
        **chosen,
        "level": question.settings.level,
        "models": {
            model: evaluation_document(
                result,
                Question().amended(thresholds, at, question.metrics),
                paired.groups.get(model),
            )
            for model, result in paired.models.items()
        },
        "differences": [
            _difference_entry(paired, group, difference)
            for group, difference in paired.differences()
        ],
        **judged_part(verdicts, paired.warnings, question.strict),
    }


def _difference_entry(
    paired: PairedResult, group: int | None, difference: Difference
) -> DifferenceEntry:
    entry: dict[str, Any] = {} if group is None else {"key": dict(paired.group_keys[group])}
    for name, value in difference._asdict().items():
        entry[name] = json_number(value)
    return cast(DifferenceEntry, entry)


def flat_comparison(
    document: ComparisonDocument, extra_metrics: Mapping[str, Mapping[str, Any]]
) -> Flat:
    """Return each model's figures, with its `extra_metrics` and its differences from the first."""
    parts = []
    for model in document["models"]:
        figures = _model_figures(document, model, extra_metrics[model])
        figures_by_group: dict[str, tuple[Mapping[str, Any], list[_Figure]]] = {}
        for entry in document["differences"]:
            if entry["model"] != model:
                continue
            if key := entry.get("key"):
                _, group_figures = figures_by_group.setdefault(repr(key), (key, []))
                group_figures += _difference_figures(entry)
            else:
                figures += _difference_figures(entry)
        groups = [(key, flat(group_figures)) for key, group_figures in figures_by_group.values()]
        parts.append((model, flat(figures, groups)))
    return flat(top_level_figures(document), parts)


def _model_figures(
    document: ComparisonDocument, model: str, extra_metrics: Mapping[str, Any]
) -> list[_Figure]:
    evaluation = document["models"][model]
    thresholds = typed_thresholds(evaluation)
    if "at" not in document:
        return [*evaluation_figures(evaluation, thresholds), *extra_metrics.items()]
    # The point that `at` chose has bare names, since its threshold changes from run to run.
    chosen_point, *other_points = evaluation["points"]
    return [
        *evaluation_figures({**evaluation, "points": other_points}, thresholds[1:]),
        *extra_metrics.items(),
        *chosen_point.items(),
    ]


def _difference_figures(entry: DifferenceEntry) -> list[_Figure]:
    name = f"{entry['metric']} difference"
    return [
        (name, entry["difference"]),
        (f"{name} low", entry["low"]),
        (f"{name} high", entry["high"]),
        (f"{name} p_value", entry["p_value"]),
    ]
