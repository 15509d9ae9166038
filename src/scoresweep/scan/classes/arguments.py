"""The arguments of `evaluate_classes`, checked and reduced to the names of columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from scoresweep.core.databases import Database
from scoresweep.core.errors import InputError
from scoresweep.core.options import CLASS_OPTIONS, OPTIONS, Options, read_options
from scoresweep.core.scalars import listed
from scoresweep.scan.classes.codes import ClassCodes, listing
from scoresweep.scan.column_roles import same_column

_INSTEAD = {
    "score": "Give `scores`, one for each class.",
    **dict.fromkeys(("positive", "negative", "one_vs_rest"), "Each class is the positive in turn."),
}


Names = list[str] | str
"""A column for each class, or one column for them all."""


class ClassColumns(NamedTuple):
    """The classes, and the names of the columns that are about them."""

    classes: list[Any] | None
    """None where the data must tell."""
    are_classes_named: bool
    """Whether the caller gave `classes`, and so has said which spellings are one class."""
    scores: Names | None
    label: Names
    predicted: Names | None
    threshold: Any
    keeps_unlabelled: bool
    """Whether `missing_label` is set."""


def column_names(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


def read_arguments(source: Any, arguments: Mapping[str, Any]) -> tuple[ClassColumns, Options]:
    """Return the columns, and the options of a read of them."""
    given = dict(arguments)
    if given.get("sql") is not None:
        source = Database.of(source)
    values = {option: given.pop(option, None) for option in ("scores", "label", "predicted")}
    named_classes = _named_classes(given.pop("classes", None))
    threshold = given.pop("threshold", None)
    by = given.pop("by", None)
    for name in given:
        if name in OPTIONS and name not in CLASS_OPTIONS:
            instead = _INSTEAD.get(name, "For that, give `evaluate` one class against the rest.")
            raise InputError(f"evaluate_classes does not take `{name}`. {instead}")
    if values["label"] is None or (values["scores"] is None and values["predicted"] is None):
        raise InputError(
            "Give label (--label), the true classes, and scores (--score), one for each class, or "
            "predicted (--predicted), the predicted classes."
        )

    parts = {option: _parts_of(option, value, source) for option, value in values.items()}
    classes = named_classes
    if classes is None:
        classes = _default_classes(parts, has_scores=values["scores"] is not None)
    if classes is not None:
        classes = ClassCodes(classes).classes
        if len(classes) < 2:
            raise InputError(
                f"There must be two or more classes, not {classes!r}. For one score, use "
                "`evaluate` (scoresweep eval)."
            )
    columns = _Columns(source)
    names: dict[str, Names] = {}
    for option, value in values.items():
        of_option = parts[option]
        if of_option is not None and classes is not None:
            names[option] = columns.by_class(option, of_option, classes)
        elif value is not None:
            names[option] = columns.one(option, value)
    _check_distinct(names)

    for option in ("weight", "time"):
        if given.get(option) is not None:
            given[option] = columns.one(option, given[option])
    if "scores" in names:
        given["score"] = column_names(names["scores"])
    else:
        given["predicted"] = column_names(names["predicted"])[:1]
    given |= {"label": column_names(names["label"])[0], "one_vs_rest": True}
    group_columns = columns.groups(by)
    options = read_options(columns.source, given, group_columns, models=True)
    class_columns = ClassColumns(
        classes=classes,
        are_classes_named=named_classes is not None,
        scores=names.get("scores"),
        label=names["label"],
        predicted=names.get("predicted"),
        threshold=threshold,
        keeps_unlabelled=options.missing_label is not None,
    )
    return class_columns, replace(options, missing_label=None)


def _named_classes(classes: Any) -> list[Any] | None:
    if classes is None:
        return None
    if isinstance(classes, str | bytes | set | Mapping) or not isinstance(classes, Iterable):
        raise InputError(f"classes must be a list, in the scores' order, not {classes!r}.")
    return list(classes.to_pylist() if hasattr(classes, "to_pylist") else classes)


def _check_distinct(names: Mapping[str, Names]) -> None:
    labels = column_names(names["label"])
    if len(set(labels)) < len(labels):
        raise InputError(f"label (--label) names a column twice: {listing(labels)}.")
    for option, flag in (("scores", "score"), ("predicted", "predicted")):
        for name in column_names(names.get(option)):
            if name in labels:
                raise same_column(flag, name)


class _Parts(NamedTuple):
    """An argument that has a column for each class."""

    form: Literal["mapping", "frame", "names", "outputs"]
    names: list[Any]
    values: list[Any]


def _parts_of(option: str, value: Any, source: Any) -> _Parts | None:
    """Take an argument apart, unless it is one column."""
    if isinstance(value, Mapping):
        return _Parts("mapping", list(value), list(value.values()))
    fewest = 1 if option == "scores" else 2
    if source is None:
        names = _frame_names(value)
        if len(names) >= fewest:
            return _Parts("frame", names, [value[name] for name in names])
        if option == "scores" and _are_outputs(value):
            return _Parts("outputs", list(range(len(value))), _positive_columns(value))
    elif isinstance(value, Iterable) and not isinstance(value, str):
        names = list(value)
        if all(isinstance(name, str) for name in names):
            return _Parts("names", names, names)
    return None


def _frame_names(value: Any) -> list[Any]:
    """Return the names of a frame's columns. The numbers that pandas gives by default are none."""
    names = getattr(value, "column_names", getattr(value, "columns", []))
    return [] if type(names).__name__ == "RangeIndex" else list(names)


def _are_outputs(scores: Any) -> bool:
    """Whether these are a table for each label, as scikit-learn gives for several outputs."""
    if not isinstance(scores, list | tuple) or not scores:
        return False
    return all(len(getattr(table, "shape", ())) == 2 for table in scores)


def _positive_columns(tables: Sequence[Any]) -> list[Any]:
    for number, table in enumerate(tables):
        if table.shape[1] != 2:
            raise InputError(
                f"scores[{number}] has the shape {tuple(table.shape)}, but a label's table needs "
                "two columns, for 0 and for 1. If these are batches of rows, concatenate them."
            )
    return [np.asarray(table)[:, 1] for table in tables]


def _default_classes(parts: Mapping[str, _Parts | None], has_scores: bool) -> list[Any] | None:
    """Return the classes that the names of the columns give, if any."""
    scores, label = parts["scores"], parts["label"]
    scores_name_classes = scores is not None and scores.form == "mapping"
    if label is not None and label.form != "frame" and not scores_name_classes:
        return label.names
    if scores is not None:
        return scores.names
    labelled = label or parts["predicted"]
    if labelled is None:
        return None
    return list(range(len(labelled.names))) if has_scores else labelled.names


class _Columns:
    """Checks that arguments name columns. With no source, it collects their arrays under names."""

    def __init__(self, source: Any) -> None:
        self._has_source = source is not None
        self.source = source if self._has_source else {}

    def one(self, option: str, value: Any) -> str:
        if isinstance(value, str) != self._has_source:
            raise InputError(
                f"With a source, {option} names a column; without one, it is an array. Here it is "
                f"{type(value).__name__}, and there is {'a' if self._has_source else 'no'} source."
            )
        if self._has_source:
            return str(value)
        frame_names = _frame_names(value)
        self.source[option] = value[frame_names[0]] if len(frame_names) == 1 else value
        return option

    def by_class(self, option: str, parts: _Parts, classes: list[Any]) -> list[str]:
        values = _in_order(option, parts, classes)
        return [
            self.one(f"{option}[{name}]", value)
            for name, value in zip(classes, values, strict=True)
        ]

    def groups(self, by: Any) -> list[str]:
        if by is None:
            return []
        if not self._has_source:
            return [self.one("by", by)]
        return [self.one("by", part) for part in listed(by)]


def _in_order(option: str, parts: _Parts, classes: list[Any]) -> list[Any]:
    """Return the column of each class: by its name, or where that is safe by its place."""
    key_of = ClassCodes(classes).key
    keys = list(map(key_of, classes))
    by_key = dict(zip(map(key_of, parts.names), parts.values, strict=True))
    are_as_many = len(parts.names) == len(keys)
    if parts.form == "outputs" and are_as_many:
        return parts.values
    if are_as_many and set(keys) == set(by_key):
        return [by_key[key] for key in keys]
    if option != "scores" and parts.form == "frame":
        if classes == list(range(len(parts.names))) and by_key.keys().isdisjoint(keys):
            return parts.values
        raise InputError(
            f"The columns {listing(parts.names)} are not named after the classes "
            f"{listing(classes)}. Rename them; or if they are in that order, pass an array."
        )
    flag = f"--{option.removesuffix('s')}"
    for name, key in zip(parts.names, keys, strict=False):
        if parts.form != "outputs" and key_of(name) in keys and key_of(name) != key:
            raise InputError(
                f"In {option}, {name!r} is named after a class, but stands in the place of "
                f"{key!r}. Give a mapping from each class to its column ({flag} CLASS=COL)."
            )
    if parts.form == "mapping" or not are_as_many:
        raise InputError(
            f"The classes are {listing(classes)}, but {option} ({flag}) has "
            f"{listing(parts.names)}. Give one for each class, under its name ({flag} CLASS=COL)."
        )
    return parts.values
