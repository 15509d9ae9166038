"""The arguments of `evaluate_classes`, checked and reduced to the names of columns."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.databases import Database
from scoresweep.core.errors import InputError
from scoresweep.core.options import CLASS_OPTIONS, OPTIONS, Options, read_options
from scoresweep.scan.classes.codes import ClassCodes, class_key, listing

_INSTEAD = {
    "score": "Give `scores`, one for each class.",
    **dict.fromkeys(("positive", "negative", "one_vs_rest"), "Each class is the positive in turn."),
}


class ClassColumns(NamedTuple):
    """The classes, and the names of the columns that are about them."""

    classes: list[Any] | None
    """None where the data must tell."""
    scores: list[str] | str | None
    """A column for each class, or one that has them all."""
    label: str
    predicted: str | None
    threshold: Any


def read_arguments(source: Any, arguments: Mapping[str, Any]) -> tuple[ClassColumns, Options]:
    """Return the columns, and the options of a read of them."""
    given = dict(arguments)
    if given.get("sql") is not None:
        source = Database.of(source)
    label = given.pop("label", None)
    scores = given.pop("scores", None)
    classes = given.pop("classes", None)
    predicted = given.pop("predicted", None)
    threshold = given.pop("threshold", None)
    for name in given:
        if name in OPTIONS and name not in CLASS_OPTIONS:
            instead = _INSTEAD.get(name, "For that, give `evaluate` one class against the rest.")
            raise InputError(f"evaluate_classes does not take `{name}`. {instead}")
    if label is None or (scores is None and predicted is None):
        raise InputError(
            "Give label (--label), the true classes, and scores (--score), one for each class, or "
            "predicted (--predicted), the predicted classes."
        )
    if classes is not None:
        if isinstance(classes, str | bytes | set | Mapping) or not isinstance(classes, Iterable):
            raise InputError(f"classes must be a list, in the scores' order, not {classes!r}.")
        classes = list(classes.to_pylist() if hasattr(classes, "to_pylist") else classes)
    arrays: dict[str, Any] = {}

    def column(option: str, value: Any) -> str:
        """Return the name of a column. An array is put in `arrays`, under its option's name."""
        if isinstance(value, str) != (source is not None):
            raise InputError(
                f"With a source, {option} names a column; without one, it is an array. Here it is "
                f"{type(value).__name__}, and there is {'no' if source is None else 'a'} source."
            )
        if source is None:
            arrays[option] = _by_class(value, classes)
            return option
        return str(value)

    names: list[str] | str | None = None
    by_class = _score_columns(source, scores, classes)
    if by_class is not None:
        classes, values = by_class
        names = [
            column(f"scores[{class_name}]", value)
            for class_name, value in zip(classes, values, strict=True)
        ]
    elif scores is not None:
        names = column("scores", scores)
    elif classes is None and source is None and len(_frame_names(label)) > 1:
        classes = _frame_names(label)
    if classes is not None:
        classes = ClassCodes(classes).classes
        if len(classes) < 2:
            raise InputError(
                f"There must be two or more classes, not {classes!r}. For one score, use "
                "`evaluate` (scoresweep eval)."
            )
    predicted = None if predicted is None else column("predicted", predicted)
    columns = ClassColumns(classes, names, column("label", label), predicted, threshold)
    if given.get("weight") is not None:
        given["weight"] = column("weight", given["weight"])
    if source is None and given.get("time") is not None:
        given["time"] = column("time", given["time"])
    if names is None:
        given["predicted"] = [predicted]
    else:
        given["score"] = [names] if isinstance(names, str) else names
    given |= {"label": columns.label, "one_vs_rest": True}
    return columns, read_options(arrays if source is None else source, given, models=True)


def _frame_names(value: Any) -> list[Any]:
    """Return the names of a frame's columns. The numbers that pandas gives by default are none."""
    names = getattr(value, "column_names", getattr(value, "columns", []))
    return [] if type(names).__name__ == "RangeIndex" else list(names)


def _score_columns(
    source: Any, scores: Any, classes: list[Any] | None
) -> tuple[list[Any], list[Any]] | None:
    """Return the classes and the column of each, unless one column has them all."""
    if isinstance(scores, Mapping):
        names = list(scores)
        values = list(scores.values())
    elif source is None and (names := _frame_names(scores)):
        values = [scores[name] for name in names]
    elif source is not None and isinstance(scores, Iterable) and not isinstance(scores, str):
        names = values = list(scores)
        if not all(isinstance(name, str) for name in names):
            return None
    else:
        return None
    if classes is None:
        return names, values
    order = _order(names, classes)
    if order is not None:
        return classes, [values[place] for place in order]
    keys = list(map(class_key, classes))
    for name, key in zip(names, keys, strict=False):
        if class_key(name) in keys and class_key(name) != key:
            raise InputError(
                f"The scores {name!r} are named after a class, but stand in the place of {key!r}. "
                "Give a mapping from each class to its column (--score CLASS=COL)."
            )
    if isinstance(scores, Mapping) or len(classes) != len(names):
        raise InputError(
            f"There are {len(classes):,} classes (--class), and {len(names):,} scores (--score) "
            "under other names. Name one class for each score, in one of the two."
        )
    return classes, values


def _order(names: list[Any], classes: list[Any]) -> list[int] | None:
    """Return the place of each class among some names, if they are the same."""
    places = {class_key(name): place for place, name in enumerate(names)}
    keys = list(map(class_key, classes))
    if len(names) != len(keys) or set(keys) != set(places):
        return None
    return [places[key] for key in keys]


def _by_class(value: Any, classes: list[Any] | None) -> Any:
    """Return a frame of indicators as an array, by the names of its columns if they are classes."""
    names = _frame_names(value)
    if not names:
        return value
    order = _order(names, classes or names)
    if order is None:
        raise InputError(
            f"The columns {listing(names)} are not named after the classes "
            f"{listing(classes or [])}. Rename them; or if they are in that order, pass an array."
        )
    return np.column_stack([np.asarray(value[names[place]]) for place in order])
