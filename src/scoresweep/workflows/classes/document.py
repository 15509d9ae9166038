"""What `scoresweep classes --json` prints, and what is drawn of each class."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core import progress
from scoresweep.core.quantities import CELLS
from scoresweep.core.scalars import json_number
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import key_tuples
from scoresweep.engine.result import Result
from scoresweep.report.schema import (
    ClassCurve,
    ClassEntry,
    ClassesDocument,
    ClassesGroupEntry,
    ConfusedEntry,
    Number,
    typed_thresholds,
)
from scoresweep.report.views.classes import RECALLS
from scoresweep.stats.cannot_fail import sides_of
from scoresweep.stats.checks import judge, limit_check
from scoresweep.stats.curves.downsample import downsample
from scoresweep.workflows.checks import judged_part
from scoresweep.workflows.classes.counts import ClassesResult
from scoresweep.workflows.classes.metrics import Average, ClassesMetric, OfOneClass, of_classes
from scoresweep.workflows.classes.question import (
    ClassesQuestion,
    parse_classes_metric,
    parse_classes_requirement,
    parse_of_one_class,
)
from scoresweep.workflows.evaluate.document import json_key, note_source, records
from scoresweep.workflows.flat import Flat, flat, point_figures, top_level_figures

_RATES = ("precision", "recall", "f1")
_AREAS = ("roc_auc", "average_precision")
_MOST_PAIRS = 100
_POINTS_IN_ALL = 40_000
_FEWEST_POINTS, _MOST_POINTS = 40, 400


def classes_document(result: ClassesResult, question: ClassesQuestion) -> ClassesDocument:
    provenance = result.provenance
    available = provenance.available
    names = (*_usual(result), *question.metrics)
    shown = {name: parse_classes_metric(name, available) for name in names}
    requirements = [parse_classes_requirement(text, available) for text in question.require]
    metrics = dict.fromkeys([*shown.values(), *(required.metric for required in requirements)])
    measured = {metric: metric.measure(result) for metric in metrics}
    values = {name: json_number(measured[metric].value) for name, metric in shown.items()}

    sides = sides_of(requirements)
    checks = []
    for requirement in requirements:
        value, why_undefined, _ = measured[requirement.metric]
        checks.append(limit_check(requirement, requirement.metric, sides, value, why_undefined))
    averaged = {metric.name: metric.metric for metric in metrics if isinstance(metric, Average)}
    cautions = dict.fromkeys(figure.warning for figure in measured.values())
    warnings = [*result.warnings, *filter(None, cautions)]
    judged = judged_part(judge(checks, question.strict), warnings, question.strict)
    document: ClassesDocument = {
        "schema": 1,
        "rows": result.rows,
        "dropped": provenance.dropped,
        "left_out": dict(provenance.left_out),
        "multilabel": result.multilabel,
        "metrics": values,
        "classes": _class_entries(result, averaged),
        "passed": judged["passed"],
        "requirements": judged["requirements"],
        "warnings": judged["warnings"],
    }
    undefined = [name for name, value in values.items() if value is None]
    if undefined:
        document["undefined"] = {name: measured[shown[name]].reason for name in undefined}
    note_source(document, provenance)
    if isinstance(result.threshold, list):
        thresholds = zip(result.classes, result.threshold, strict=True)
        document["threshold"] = {str(name): json_number(value) for name, value in thresholds}
    elif result.threshold is not None:
        document["threshold"] = json_number(result.threshold)
    if not result.multilabel:
        document["matrix"] = result.matrix().tolist()
        document["confused"] = _confused(result)
    if result.groups is not None:
        document["groups"] = _group_entries(result, result.groups.keys, shown)
    return document


def _group_entries(
    result: ClassesResult, keys: pa.Table, metrics: Mapping[str, ClassesMetric]
) -> list[ClassesGroupEntry]:
    return [
        {
            "key": dict(zip(keys.column_names, map(json_key, key), strict=True)),
            "rows": group.rows,
            "metrics": {
                name: json_number(metric.in_groups().measure(group).value)
                for name, metric in metrics.items()
            },
            "classes": _class_entries(group, {}),
        }
        for key, group in zip(key_tuples(keys), result.each_group(), strict=True)
    ]


def group_columns(result: ClassesResult, names: Sequence[str]) -> dict[str, Array]:
    """Return each group's rows, its usual metrics, and some more."""
    available = result.provenance.available
    metrics = {name: parse_classes_metric(name, available) for name in (*_usual(result), *names)}
    rows = []
    values = []
    for group in result.each_group():
        rows.append(group.rows)
        values.append([metric.in_groups().measure(group).value for metric in metrics.values()])
    columns = np.ascontiguousarray(np.array(values, np.float64).T)
    return {"rows": np.array(rows), **dict(zip(metrics, columns, strict=True))}


def _class_entries(result: ClassesResult, more: dict[str, OfOneClass]) -> list[ClassEntry]:
    columns = class_columns(result, more)
    positives = columns.pop("positives").tolist()
    cells = {name: columns.pop(name) for name in (*CELLS, "unknown") if name in columns}
    return [
        {"class": json_key(name), "positives": rows, "point": point, "metrics": figures}
        for name, rows, point, figures in zip(
            result.classes, positives, records(cells), records(columns), strict=True
        )
    ]


def _usual(result: ClassesResult) -> list[str]:
    together = ["micro(f1)"] if result.multilabel else ["balanced_accuracy", "mcc", "kappa"]
    areas = [f"macro({name})" for name in _AREAS if result.scored]
    return ["accuracy", *together, "macro(f1)", "weighted(f1)", *areas]


def class_columns(result: ClassesResult, more: dict[str, OfOneClass]) -> dict[str, Array]:
    """Return each class's usual figures against the rest, and some more."""
    names = [*CELLS, *_RATES, *(_AREAS if result.scored else ())]
    metrics = {name: parse_of_one_class(name, result.provenance.available) for name in names}
    columns = {name: of_classes(metric, result) for name, metric in (metrics | more).items()}
    unknown = {} if result.counts.unknown is None else {"unknown": result.unknown}
    return {"positives": result.positives} | unknown | columns


def _confused(result: ClassesResult) -> list[ConfusedEntry]:
    """Return the largest cells off the diagonal; among equals, the larger share of its class."""
    cells = result.counts.cells
    wrong = cells.first != cells.second
    true, predicted, weight = cells.first[wrong], cells.second[wrong], cells.weight[wrong]
    shares = weight / result.total.tp[true]
    return [
        {
            "label": json_key(result.classes[true[cell]]),
            "predicted": json_key(result.classes[predicted[cell]]),
            "count": weight[cell].item(),
            "share": shares[cell].item(),
        }
        for cell in np.lexsort((predicted, true, -shares, -weight))[:_MOST_PAIRS]
    ]


def precisions(result: ClassesResult, numbers: list[int]) -> dict[int, list[Number]]:
    """Return these classes' best precision at each of `RECALLS`: their curves, for a terminal."""
    if not result.scored:
        return {}
    metrics: list[Any] = [
        parse_of_one_class(f"precision(recall>={recall})", frozenset()) for recall in RECALLS
    ]

    def at_each_recall(of_class: Result) -> list[Number]:
        return [json_number(metric.value(of_class)) for metric in metrics]

    return dict(zip(numbers, result.map(at_each_recall, numbers), strict=True))


def class_curves(result: ClassesResult) -> list[ClassCurve]:
    """Return what is drawn of each class, if there are scores."""
    progress.report("drawing the report", 0, None)
    points = min(max(_POINTS_IN_ALL // len(result.classes), _FEWEST_POINTS), _MOST_POINTS)

    def curve(of_class: Result) -> ClassCurve:
        if not (of_class.sweep.positives and of_class.sweep.negatives):
            return ClassCurve([], [], [])
        matrix = of_class.totals.matrix(downsample(of_class.sweep, points).tally)
        return ClassCurve(*(getattr(matrix, name).round(5).tolist() for name in ClassCurve._fields))

    return result.map(curve) if result.scored else []


def flat_classes(document: Mapping[str, Any], evaluations: Sequence[Mapping[str, Any]]) -> Flat:
    """Return the figures of all classes, and then each one's, with any evaluation's points."""
    parts: list[tuple[Mapping[str, Any] | str, Flat]] = []
    for entry, evaluation in zip_longest(document["classes"], evaluations):
        figures = [
            ("positives", entry["positives"]),
            *entry["point"].items(),
            *entry["metrics"].items(),
        ]
        if evaluation:
            figures += point_figures(evaluation, typed_thresholds(evaluation))
        parts.append((str(entry["class"]), flat(figures)))
    parts += [(group["key"], flat_classes(group, ())) for group in document.get("groups", ())]
    return flat([*top_level_figures(document), *document["metrics"].items()], parts)
