"""What `scoresweep classes --json` prints, and what is drawn of each class."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from scoresweep.core import progress
from scoresweep.core.quantities import CELLS
from scoresweep.core.scalars import json_number, listed
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.report.schema import ClassCurve, ClassesDocument, ConfusedEntry, Number
from scoresweep.report.views.classes import RECALLS
from scoresweep.stats.cannot_fail import sides_of
from scoresweep.stats.checks import judge, limit_check
from scoresweep.stats.curves.downsample import downsample
from scoresweep.workflows.checks import judged_part
from scoresweep.workflows.classes.counts import ClassesResult
from scoresweep.workflows.classes.metrics import Average, OfOneClass, of_classes
from scoresweep.workflows.classes.question import (
    parse_classes_metric,
    parse_classes_requirement,
    parse_of_one_class,
)
from scoresweep.workflows.evaluate.document import json_key, note_source, records

_RATES = ("precision", "recall", "f1")
_AREAS = ("roc_auc", "average_precision")
_MOST_PAIRS = 100
_POINTS_IN_ALL, _FEWEST_POINTS, _MOST_POINTS = 40_000, 40, 400


def classes_document(
    result: ClassesResult,
    metrics: Iterable[str] = (),
    require: Iterable[str] = (),
    strict: bool = False,
) -> ClassesDocument:
    provenance, available = result.provenance, result.provenance.available
    named = {
        name: parse_classes_metric(name, available) for name in (*_usual(result), *listed(metrics))
    }
    requirements = [parse_classes_requirement(text, available) for text in listed(require)]
    asked = dict.fromkeys([*named.values(), *(each.metric for each in requirements)])
    found = {metric: metric.measure(result) for metric in asked}
    values = {name: json_number(found[metric].value) for name, metric in named.items()}
    own = {each.name: each.metric for each in asked if isinstance(each, Average)}
    columns = class_columns(result, own)
    positives, cells = (
        columns.pop("positives").tolist(),
        {name: columns.pop(name) for name in CELLS},
    )
    sides = sides_of(requirements)
    checks = []
    for requirement in requirements:
        metric = requirement.metric
        measured = found[metric]
        checks.append(limit_check(requirement, metric, sides, measured.value, measured.reason))
    cautions = [note for each in asked for note in each.cautions(result)]
    document: ClassesDocument = {
        "schema": 1,
        "rows": result.rows,
        "dropped": provenance.dropped,
        "left_out": dict(provenance.left_out),
        "multilabel": result.multilabel,
        "metrics": values,
        "classes": [
            {"class": json_key(name), "positives": rows, "point": point, "metrics": figures}
            for name, rows, point, figures in zip(
                result.classes, positives, records(cells), records(columns), strict=True
            )
        ],
        **judged_part(judge(checks, strict), result.warnings + cautions, strict),
    }
    if undefined := [name for name, value in values.items() if value is None]:
        document["undefined"] = {name: found[named[name]].reason for name in undefined}
    note_source(document, provenance)
    if result.threshold is not None:
        document["threshold"] = json_number(result.threshold)
    if not result.multilabel:
        document["matrix"], document["confused"] = result.matrix().tolist(), _confused(result)
    return document


def _usual(result: ClassesResult) -> list[str]:
    together = ["micro(f1)"] if result.multilabel else ["balanced_accuracy", "mcc", "kappa"]
    areas = [f"macro({name})" for name in _AREAS if result.scored]
    return ["accuracy", *together, "macro(f1)", "weighted(f1)", *areas]


def class_columns(result: ClassesResult, more: dict[str, OfOneClass]) -> dict[str, Array]:
    """Return each class's usual figures against the rest, and some more."""
    names = [*CELLS, *_RATES, *(_AREAS if result.scored else ())]
    metrics = {name: parse_of_one_class(name, result.provenance.available) for name in names}
    columns = {name: of_classes(each, result) for name, each in (metrics | more).items()}
    return {"positives": result.positives} | columns


def _confused(result: ClassesResult) -> list[ConfusedEntry]:
    """Return the largest cells off the diagonal; among equals, the larger share of its class."""
    cells = result.counts.cells
    wrong = cells.first != cells.second
    true, predicted, weight = cells.first[wrong], cells.second[wrong], cells.weight[wrong]
    shares = weight / result.total.tp[true]
    return [
        {
            "label": json_key(result.classes[true[each]]),
            "predicted": json_key(result.classes[predicted[each]]),
            "count": weight[each].item(),
            "share": shares[each].item(),
        }
        for each in np.lexsort((predicted, true, -shares, -weight))[:_MOST_PAIRS]
    ]


def precisions(result: ClassesResult, numbers: list[int]) -> dict[int, list[Number]]:
    """Return these classes' best precision at each of `RECALLS`: their curves, for a terminal."""
    if not result.scored:
        return {}
    metrics: list[Any] = [
        parse_of_one_class(f"precision(recall>={r})", frozenset()) for r in RECALLS
    ]
    found = result.map(lambda own: [json_number(each.value(own)) for each in metrics], numbers)
    return dict(zip(numbers, found, strict=True))


def class_curves(result: ClassesResult) -> list[ClassCurve]:
    """Return what is drawn of each class, if there are scores."""
    progress.report("drawing the report", 0, None)
    points = min(max(_POINTS_IN_ALL // len(result.classes), _FEWEST_POINTS), _MOST_POINTS)

    def curve(own: Result) -> ClassCurve:
        if not (own.sweep.positives and own.sweep.negatives):
            return ClassCurve([], [], [])
        matrix = own.totals.matrix(downsample(own.sweep, points).tally)
        return ClassCurve(*(getattr(matrix, name).round(5).tolist() for name in ClassCurve._fields))

    return result.map(curve) if result.scored else []
