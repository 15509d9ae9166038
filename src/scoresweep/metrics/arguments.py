"""Accept the arguments that scikit-learn's ranking metrics accept, and refuse the rest by name."""

import sys
import warnings
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import wraps
from numbers import Real
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.engine.alloc import Array
from scoresweep.io.tensors import widened

F = TypeVar("F", bound=Callable[..., Any])

_MOST_CLASSES_SHOWN = 10


class WrongType(InputError, TypeError):
    """An argument for which scikit-learn raises a TypeError, which callers may catch."""


class NotAvailable(InputError, NotImplementedError):
    """An argument for which scikit-learn raises a NotImplementedError."""


class TrueLabels(NamedTuple):
    """One column of labels."""

    values: Array
    classes: list[Any]
    """The distinct values, lowest first."""

    def equal_to(self, label: Any) -> Array:
        if label not in self.classes:
            return np.zeros(len(self.values), bool)
        matches: Array = self.values == self.classes[self.classes.index(label)]
        return matches

    def __str__(self) -> str:
        more = ", ..." if len(self.classes) > _MOST_CLASSES_SHOWN else ""
        return ", ".join(map(repr, self.classes[:_MOST_CLASSES_SHOWN])) + more


def read_labels(y_true: Any, *, multiclass: bool = False) -> TrueLabels:
    """Return the labels. With `multiclass`, there may be more than two classes."""
    values = _column("y_true", y_true, "a curve is of one class. Give its column")
    kind = values.dtype.kind
    if kind not in "biufU" and not all(isinstance(label, str) for label in values):
        raise WrongType(
            f"y_true has the type {'bytes' if kind == 'S' else values.dtype}, and is not all text. "
            "Remove any missing labels, and convert the rest to numbers, booleans or strings."
        )
    labels = TrueLabels(values, _classes(values))
    if kind == "f" and not all(float(label).is_integer() for label in labels.classes):
        _check_finite("y_true", values)
        raise InputError(
            f"y_true is continuous ({labels}), not labels. It comes first, and y_score second."
        )
    if len(labels.classes) > 2 and not multiclass:
        raise InputError(
            f"y_true has the classes {labels}: it is multiclass, and a curve is of one class "
            "against the rest. Compare y_true with that class first."
        )
    return labels


def positive_rows(labels: TrueLabels, pos_label: Any) -> Array:
    """Return which rows are positive. Without a `pos_label`, the labels must leave no doubt."""
    if pos_label is None:
        if not any(set(labels.classes) <= usual for usual in ({0, 1}, {-1, 1})):
            raise InputError(
                f"y_true has the classes {labels}, not 0 and 1 or -1 and 1. "
                "Name the positive one with pos_label."
            )
        return labels.equal_to(1)
    check_label(pos_label)
    return labels.equal_to(pos_label)


def read_scores(y_score: Any, rows: int) -> Array:
    """Return finite scores, in the type that they were given in."""
    hint = "with two classes, pass the column [:, 1] of predict_proba's"
    return _numbers("y_score", _column("y_score", y_score, hint), rows)


def is_table(argument: Any) -> bool:
    """Say whether an argument has several columns."""
    try:
        shape = np.shape(argument)
    except ValueError:  # Its rows differ in length, which is refused when it is read.
        return False
    return len(shape) == 2 and shape[1] > 1 and not hasattr(argument, "toarray")


def read_table(name: str, argument: Any, shape: tuple[int, ...] | None = None) -> Array:
    """Return finite numbers with a column for each class. `shape` is that of y_true."""
    if not is_table(argument):
        raise InputError(
            f"y_true is multiclass or multilabel, so {name} needs the shape (rows, classes), as "
            "predict_proba gives it."
        )
    table = np.asarray(argument)
    if not len(table):
        raise InputError(f"{name} is empty. Give at least one row.")
    if shape and len(shape) == 2 and table.shape[1] != shape[1]:
        raise InputError(f"y_true has {shape[1]:,} classes, and {name} {table.shape[1]:,} columns.")
    return _numbers(name, table, shape[0] if shape else len(table))


def read_indicators(y_true: Any) -> Array:
    """Return which of several labels each row has."""
    table = read_table("y_true", y_true)
    indicators: Array = table == 1
    if not (indicators | (table == 0)).all():
        raise InputError(
            "y_true has several columns, and more than 0 and 1 in them. Give a column of classes, "
            "or a 0 or a 1 for each label."
        )
    return indicators


def indicators_of(truth: TrueLabels, labels: Any, columns: int) -> Array:
    """Return a column for each class: those in `labels`, or else those that rows have."""
    classes = truth.classes if labels is None else _column("labels", labels, "list them").tolist()
    mixes_text_and_numbers = len({type(label) is str for label in classes}) > 1
    if mixes_text_and_numbers or classes != sorted(set(classes)):
        raise InputError(f"labels must rise, and have each class once, not {classes!r}.")
    if len(classes) != columns:
        raise InputError(
            f"There are {len(classes):,} classes, and y_score has {columns:,} columns. Give one "
            "for each class; if some have no rows, name all as the labels of roc_auc_score."
        )
    unnamed = [label for label in truth.classes if label not in classes]
    if unnamed:
        raise InputError(f"y_true has the class {unnamed[0]!r}, and labels has not. Add it.")
    return np.array([truth.equal_to(label) for label in classes]).T


def check_probabilities(scores: Array) -> None:
    """Refuse a table of scores whose rows do not add up to 1."""
    if scores.dtype == object:
        scores = scores.astype(np.float64)
    sums = scores.sum(axis=1)
    adds_up = np.isclose(1, sums)
    if not adds_up.all():
        row = int(adds_up.argmin())
        raise InputError(
            f"y_score adds up to {sums[row]:g} at index {row}, but the multiclass area is of "
            "probabilities, which add up to 1. For any scores, use scoresweep.evaluate_classes."
        )


def read_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    column = _column("sample_weight", sample_weight, "give one weight for each row")
    weights = _numbers("sample_weight", column, rows).astype(np.float64, copy=False)
    if weights.min() < 0:
        raise InputError(
            f"sample_weight is {weights.min()} at index {weights.argmin()}: "
            "negative weights are not supported. Give weights of 0 or more."
        )
    if not weights.any():
        raise InputError("Every sample_weight is 0, which leaves no rows. Give one above 0.")
    return weights


def check_label(pos_label: Any) -> None:
    if not isinstance(pos_label, Real | str | np.bool_):
        raise WrongType(f"pos_label must be a number, a boolean or a string, not {pos_label!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise WrongType(f"{name} must be True or False, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise WrongType(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def warn_undefined(message: str) -> None:
    """Warn the caller of a public function, in scikit-learn's category if that is loaded.

    Code that filters by that category has imported it, so it need never be imported here.
    """
    category = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", UserWarning)
    warnings.warn(message, category, stacklevel=3)


def also_by_position(function: F) -> F:
    """Take `pos_label` and `sample_weight` by position, with scikit-learn 1.9's warning."""

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        if not 2 < len(arguments) <= 4:
            return function(*arguments, **named)
        positional = dict(zip(("pos_label", "sample_weight"), arguments[2:], strict=False))
        warnings.warn(f"Give {' and '.join(positional)} by name.", FutureWarning, stacklevel=2)
        return function(*arguments[:2], **positional, **named)

    return cast(F, call)


def _column(name: str, argument: Any, why_one_column: str) -> Array:
    try:
        values = np.asarray(argument)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths: {why_one_column}.") from None
    if values.ndim == 0:
        raise WrongType(f"{name} must be a dense array or a list, not {type(argument).__name__}.")
    if values.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} has the shape {values.shape}, not one column: {why_one_column}.")
    if not len(values):
        raise InputError(f"{name} is empty. Give at least one row.")
    return values.reshape(-1)


def _classes(values: Array) -> list[Any]:
    """Return the distinct values, lowest first."""
    # Two comparisons find one or two classes, where np.unique would sort or hash every row.
    like_first = values == values[0]
    other = int(like_first.argmin())
    has_one_class = like_first[other]
    if has_one_class or (like_first | (values == values[other])).all():
        values = values[[0, other]]
    classes: list[Any] = np.unique(values).tolist()
    return classes


def _numbers(name: str, values: Array, rows: int) -> Array:
    if len(values) != rows:
        raise InputError(f"y_true has {rows:,} rows and {name} has {len(values):,}.")
    values = widened(values)
    if values.dtype == object and all(isinstance(value, Real | Decimal) for value in values.flat):
        values = np.array(values.tolist())
        if values.dtype == object:  # Decimals and huge integers are ranked as they are.
            _check_finite(name, values.astype(np.float64))
            return values
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"{name} has the type {values.dtype}. Remove any missing values, and convert the "
            "rest to floats or integers."
        )
    _check_finite(name, values)
    return values


def _check_finite(name: str, values: Array) -> None:
    if values.dtype.kind != "f":
        return
    finite = np.isfinite(values)
    if not finite.all():
        place = np.unravel_index(finite.argmin(), values.shape)
        fault = "NaN" if np.isnan(values[place]) else "infinity"
        raise InputError(f"{name} contains {fault}, first at index {place[0]}. Remove such rows.")
