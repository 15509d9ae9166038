"""The view of `classes`: the metrics of all, the matrix, the confused pairs, and each class."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import fsum

from scoresweep.core.errors import counted, some_of
from scoresweep.report.charts.classes import add_class_curves, add_matrix
from scoresweep.report.charts.drawing import Drawing
from scoresweep.report.layout import Part, Section, Table
from scoresweep.report.schema import (
    ChartData,
    ClassEntry,
    ClassesDocument,
    ClassesGroupEntry,
    Number,
)
from scoresweep.report.text import EVERY_GROUP, figure, key_value, percent, threshold
from scoresweep.report.views.checks import checks_section
from scoresweep.report.views.rows import inputs_section, row_notes
from scoresweep.report.views.view import View, warning_sections

RECALLS = (0.25, 0.5, 0.75, 0.9)
"""Where a medium that cannot draw a class's curve gives its precision."""
LEAST_SHOWN = 20
"""The classes that any medium has room for."""

_MATRIX_CLASSES = 10
_HEAT_MAP_CLASSES = 30
_MOST_PAIRS = 10
_LONGEST_HEADING = 16
"""If any name is longer, the matrix's columns are headed by the classes' numbers."""
_LONGEST_NAME = 200
_MEANINGS = {
    "accuracy": "share of the rows predicted rightly",
    "balanced_accuracy": "mean recall of the classes",
    "macro(f1)": "mean over the classes",
    "weighted(f1)": "the same, by their positives",
    "micro(f1)": "of all (row, class) pairs together",
}


@dataclass(frozen=True)
class ClassesView(View):
    document: ClassesDocument
    precisions: Mapping[int, list[Number]] = field(default_factory=dict)
    """The precision of some classes at each of `RECALLS`, by the class's number."""

    def title(self, subjects: Sequence[str]) -> str:
        return f"The classes of {subjects[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        document = self.document
        if document["requirements"]:
            yield checks_section(document["requirements"], most)
        yield from warning_sections(document["warnings"], most)
        yield _rows_section(document)
        yield _metrics_section(document)
        if "matrix" in document:
            yield from _confusion_sections(document)
        yield _classes_section(document, max(most, LEAST_SHOWN))
        if "groups" in document:
            yield _groups_section(document, most)
        if self.precisions:
            yield _curves_section(document, self.precisions)

    def drawing(self, data: ChartData) -> Drawing:
        document = self.document
        names = _class_names(document)
        drawing = Drawing(subjects=[data.provenance.options["label"]])
        if "matrix" in document:
            shown = _most_confused_classes(document, _HEAT_MAP_CLASSES)
            add_matrix(drawing, document["matrix"], shown, names, _headings(document))
        if data.classes:
            (weakest,) = shown_classes(document, 1)
            add_class_curves(drawing, data.classes, names, weakest)
        if "matrix" in document and _has_long_names(document):
            drawing.hint += " The table of classes has the name that goes with each number."
        return drawing

    def inputs(self, data: ChartData) -> Section:
        return inputs_section(data.provenance, hidden=("positive", "one_vs_rest"))


def shown_classes(document: ClassesDocument, most: int) -> list[int]:
    """Return the numbers of all classes; or if they are too many, of those with the lowest f1."""
    classes = document["classes"]
    if len(classes) <= most:
        return list(range(len(classes)))

    def rank(number: int) -> tuple[bool, float, int]:
        positives = classes[number]["positives"]
        return positives == 0, _f1(classes[number]), -positives

    return sorted(range(len(classes)), key=rank)[:most]


def _most_confused_classes(document: ClassesDocument, most: int) -> list[int]:
    """Return the numbers of all classes; or if they are too many, of the most confused."""
    numbers = {entry["class"]: number for number, entry in enumerate(document["classes"])}
    confused = []
    for pair in document["confused"]:
        confused += [numbers[pair["label"]], numbers[pair["predicted"]]]
    ranked = list(dict.fromkeys([*confused, *numbers.values()]))
    return sorted(ranked[:most])


def _class_name(value: object) -> str:
    return key_value(value, _LONGEST_NAME)


def _has_long_names(document: ClassesDocument) -> bool:
    return any(len(_class_name(entry["class"])) > _LONGEST_HEADING for entry in document["classes"])


def _headings(document: ClassesDocument) -> list[str]:
    """Return what heads each class's column of the matrix: its name, or else its number."""
    if _has_long_names(document):
        return [f"#{number}" for number in range(1, len(document["classes"]) + 1)]
    return [_class_name(entry["class"]) for entry in document["classes"]]


def _class_names(document: ClassesDocument) -> list[str]:
    """Return each class's whole name, after its number if the matrix goes by numbers."""
    names = [_class_name(entry["class"]) for entry in document["classes"]]
    if "matrix" in document and _has_long_names(document):
        return [f"{number} {name}" for number, name in zip(_headings(document), names, strict=True)]
    return names


def _f1(entry: ClassEntry) -> float:
    return entry["metrics"]["f1"] or 0


def _rows_section(document: ClassesDocument) -> Section:
    classes = counted(len(document["classes"]), "class", "classes")
    title = f"{counted(document['rows'], 'row')} of {classes}"
    if document["multilabel"]:
        title += ", with a list of labels each"
    notes = list(row_notes(document, [document["classes"][0]["point"]]))
    if unknown := sum(entry["point"].get("unknown", 0) for entry in document["classes"]):
        notes.append(f"Each class is judged where its label is known: all but {unknown:,} labels.")
    typed = document.get("threshold")
    if isinstance(typed, dict):
        listed = [f"{_class_name(name)} at {threshold(value)}" for name, value in typed.items()]
        notes.append(
            f"The classes are flagged at these thresholds: {some_of(listed, LEAST_SHOWN)}."
        )
    elif typed is not None:
        notes.append(f"Each class is flagged at threshold {threshold(typed)}.")
    return Section(title, notes, "rows")


def _metrics_section(document: ClassesDocument) -> Section:
    notes = _MEANINGS | document.get("undefined", {})
    if document["multilabel"]:
        notes["accuracy"] = "share of the rows with every label right"
    rows = [
        [name, figure(name, value), notes.get(name, "")]
        for name, value in document["metrics"].items()
    ]
    return Section("Metrics", [Table("lrn", rows)], link="Metrics")


def _confusion_sections(document: ClassesDocument) -> list[Section]:
    """Return the matrix and the most confused pairs. They go first if it is hard to read."""
    matrix = _matrix_section(document)
    if not document["confused"]:
        return [matrix]
    pairs = _confused_section(document)
    if len(document["classes"]) > _MATRIX_CLASSES or _has_long_names(document):
        return [pairs, matrix]
    return [matrix, pairs]


def _matrix_section(document: ClassesDocument) -> Section:
    names = _class_names(document)
    headings = _headings(document)
    shown = _most_confused_classes(document, _MATRIX_CLASSES)
    others = [number for number in range(len(names)) if number not in shown]
    rows = []
    for label in shown:
        predictions = document["matrix"][label]
        counts = [predictions[number] for number in shown]
        if others:
            counts.append(fsum(predictions[number] for number in others))
        rows.append([names[label], *(figure("tp", count) for count in counts)])
    header = ["label \\ predicted", *(headings[number] for number in shown)]
    notes = []
    if others:
        header.append("(others)")
        notes.append(f"These are {len(shown)} of the most confused classes. The JSON has them all.")
    return Section("Confusion matrix", [Table.of_figures(rows, header), *notes], link="Matrix")


def _confused_section(document: ClassesDocument) -> Section:
    rows = [
        [
            _class_name(pair["label"]),
            _class_name(pair["predicted"]),
            figure("fn", pair["count"]),
            percent(pair["share"]),
        ]
        for pair in document["confused"][:_MOST_PAIRS]
    ]
    header = ("label", "predicted", "count", "share of the label")
    return Section("Most confused", [Table("llrr", rows, header)])


def _classes_section(document: ClassesDocument, most: int) -> Section:
    classes = document["classes"]
    names = _class_names(document)
    shown = shown_classes(document, most)
    rows = []
    for number in shown:
        figures = _class_figures(classes[number])
        rows.append([names[number], *(figure(name, value) for name, value in figures.items())])
    headings = list(_class_figures(classes[0]))
    mean_f1 = fsum(map(_f1, classes)) / len(classes)
    weak = {row for row, number in enumerate(shown) if _f1(classes[number]) < mean_f1 / 2}
    table = Table("l" + "r" * len(headings), rows, ["class", *headings], weak, key_figures=("f1",))
    parts: list[Part] = [table]
    title = "Each class against the rest"
    if len(shown) < len(classes):
        title = f"The {len(shown)} classes with the lowest f1, each against the rest"
        parts.append(f"The JSON has all {len(classes):,}.")
    note = "A marked class has under half of the mean f1." if weak else ""
    return Section(title, parts, "groups", "Classes", note)


def _class_figures(entry: ClassEntry) -> dict[str, Number]:
    errors = {name: entry["point"][name] for name in ("fn", "fp")}
    return {"positives": entry["positives"], **errors, **entry["metrics"]}


def _groups_section(document: ClassesDocument, most: int) -> Section:
    """Return the groups in the order of their keys; or if they are many, the least accurate."""
    groups = document["groups"]
    title = counted(len(groups), "group")
    notes = []
    if len(groups) > most:
        title = f"The {most:,} groups with the most errors beyond the overall rate"
        notes.append(f"The JSON has all {len(groups):,} groups.")
        accuracy = float(document["metrics"]["accuracy"] or 0)
        groups = heapq.nlargest(
            most,
            groups,
            key=lambda group: group["rows"] * (accuracy - float(group["metrics"]["accuracy"] or 0)),
        )
    key_columns = list(groups[0]["key"])

    def figures(part: ClassesGroupEntry | ClassesDocument) -> list[str]:
        metrics = (figure(name, value) for name, value in part["metrics"].items())
        return [figure("rows", part["rows"]), *metrics]

    rows = [[*map(key_value, group["key"].values()), *figures(group)] for group in groups]
    rows.append([*(EVERY_GROUP for _ in key_columns), *figures(document)])
    headings = ["rows", *document["metrics"]]
    table = Table(
        "l" * len(key_columns) + "r" * len(headings),
        rows,
        [*key_columns, *headings],
        has_total=True,
        key_figures=("accuracy", "macro(f1)"),
    )
    return Section(title, [table, *notes], "groups", "Groups")


def _curves_section(document: ClassesDocument, precisions: Mapping[int, list[Number]]) -> Section:
    names = _class_names(document)
    rows = [
        [names[number], *(figure("precision", value) for value in values)]
        for number, values in precisions.items()
    ]
    table = Table.of_figures(rows, ["class", *(f"recall {recall:.0%}" for recall in RECALLS)])
    return Section("Best precision along each class's curve", [table], "groups")
