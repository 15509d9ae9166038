"""Many classes: the metrics of all, the matrix, the pairs most confused, and each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from math import fsum
from typing import Any

from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import (
    ClassesDocument,
    Number,
    Point,
)
from scoresweep.report.text import counted, figure, key_value, percent, threshold
from scoresweep.report.views.checks import requirements_section
from scoresweep.report.views.rows import rows_section
from scoresweep.report.views.view import View, warning_sections

RECALLS = (0.25, 0.5, 0.75, 0.9)
LEAST_SHOWN = 20
"""The classes that any medium has room for."""
_MATRIX_CLASSES = 10
_PAIRS = 10
_MEANINGS = {
    "accuracy": "share of the rows predicted rightly",
    "balanced_accuracy": "mean recall of the classes",
    "macro(f1)": "mean over the classes",
    "weighted(f1)": "the same, by their positives",
    "micro(f1)": "of all (row, class) pairs together",
}


def class_sections(
    document: ClassesDocument, precisions: Mapping[int, list[Number]], most: int
) -> Iterator[Section]:
    yield _rows(document)
    yield _metrics(document)
    if "matrix" in document:
        yield _matrix(document)
    if document.get("confused"):
        yield _confused(document)
    yield _classes(document, max(most, LEAST_SHOWN))
    if precisions:
        yield _curves(document, precisions)


def class_names(document: ClassesDocument) -> list[str]:
    return [key_value(each["class"]) for each in document["classes"]]


def matrix_classes(document: ClassesDocument, most: int) -> list[int]:
    """Return the numbers of all classes; or if they are too many, of the most confused."""
    numbers = {each["class"]: number for number, each in enumerate(document["classes"])}
    confused = (numbers[p[side]] for p in document["confused"] for side in ("label", "predicted"))
    return sorted(list(dict.fromkeys(chain(confused, numbers.values())))[:most])


def _rows(document: ClassesDocument) -> Section:
    counts: Any = {**document, "positives": 0, "negatives": 0, "unknown": 0}
    section = rows_section(counts, [document["classes"][0]["point"]])
    count = len(document["classes"])
    title = f"{counted(document['rows'], 'row')} of {count:,} class{'es' * (count > 1)}"
    parts = list(section.parts)
    if "threshold" in document:
        parts.append(f"Each class is flagged at threshold {threshold(document['threshold'])}.")
    title += ", with a list of labels each" * document["multilabel"]
    return replace(section, title=title, parts=parts)


def _metrics(document: ClassesDocument) -> Section:
    notes = _MEANINGS | document.get("undefined", {})
    if document["multilabel"]:
        notes["accuracy"] = "share of the rows with every label right"
    rows = [[n, figure(n, value), notes.get(n, "")] for n, value in document["metrics"].items()]
    return Section("Metrics", [Table("lrn", rows)], link="Metrics")


def _matrix(document: ClassesDocument) -> Section:
    names, shown = class_names(document), matrix_classes(document, _MATRIX_CLASSES)
    others = sorted({*range(len(names))} - {*shown})
    rows = []
    for number in shown:
        line = document["matrix"][number]
        cells = [line[each] for each in shown] + [fsum(line[e] for e in others)] * bool(others)
        rows.append([names[number], *(figure("tp", each) for each in cells)])
    header = ["label \\ predicted", *(names[each] for each in shown), *["(others)"] * bool(others)]
    parts: list[str | Table] = [Table("l" + "r" * (len(header) - 1), rows, header)]
    if others:
        parts.append(f"These are {len(shown)} of the most confused classes. The JSON has them all.")
    return Section("Confusion matrix", parts, link="Matrix")


def _confused(document: ClassesDocument) -> Section:
    rows = [
        [
            key_value(e["label"]),
            key_value(e["predicted"]),
            figure("fn", e["count"]),
            percent(e["share"]),
        ]
        for e in document["confused"][:_PAIRS]
    ]
    header = ("label", "predicted", "count", "share of the label")
    return Section("Most confused", [Table("llrr", rows, header)])


def _classes(document: ClassesDocument, most: int) -> Section:
    classes, names, shown = (
        document["classes"],
        class_names(document),
        shown_classes(document, most),
    )
    rows, header = [], ["class"]
    for number in shown:
        own = classes[number]
        wrong = {name: own["point"][name] for name in ("fn", "fp")}
        figures = {"positives": own["positives"], **wrong, **own["metrics"]}
        rows.append([names[number], *(figure(*each) for each in figures.items())])
        header[1:] = figures
    scores = [each["metrics"]["f1"] or 0 for each in classes]
    weak = {
        row for row, number in enumerate(shown) if 2 * scores[number] < fsum(scores) / len(scores)
    }
    parts: list[str | Table] = [Table("l" + "r" * (len(header) - 1), rows, header, weak)]
    title = "Each class against the rest"
    if len(shown) < len(classes):
        title = f"The {len(shown)} classes with the lowest f1, each against the rest"
        parts.append(f"The JSON has all {len(classes):,}.")
    marks = "A marked class has under half of the mean f1." * bool(weak)
    return Section(title, parts, "groups", "Classes", marks)


def _curves(document: ClassesDocument, precisions: Mapping[int, list[Number]]) -> Section:
    names = class_names(document)
    rows = [[names[n], *(figure("precision", e) for e in own)] for n, own in precisions.items()]
    header = ["class", *(f"recall {each:.0%}" for each in RECALLS)]
    table = Table("l" + "r" * len(RECALLS), rows, header)
    return Section("Best precision along each class's curve", [table], "groups")


@dataclass(frozen=True)
class ClassesView(View):
    document: ClassesDocument
    precisions: Mapping[int, list[Number]] = field(default_factory=dict)
    """Some classes' curves, for a medium that cannot draw them."""

    @property
    def points(self) -> list[list[Point]]:
        return []

    def title(self, models: Sequence[str]) -> str:
        return f"The classes of {models[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        if self.document["requirements"]:
            yield requirements_section(self.document["requirements"], most)
        yield from warning_sections(self.document["warnings"], most)
        yield from class_sections(self.document, self.precisions, most)


def shown_classes(document: ClassesDocument, most: int) -> list[int]:
    """Return the numbers of all classes; or if they are too many, of those with the lowest f1."""
    classes = document["classes"]
    if len(classes) <= most:
        return list(range(len(classes)))
    keys = [
        (each["positives"] == 0, each["metrics"]["f1"] or 0, -each["positives"]) for each in classes
    ]
    return sorted(range(len(classes)), key=keys.__getitem__)[:most]
