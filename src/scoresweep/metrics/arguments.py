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

F = TypeVar("F", bound=Callable[..., Any])

_LISTED = 10


class WrongType(InputError, TypeError):
    """scikit-learn raises a TypeError for such an argument, which callers may catch."""


class NotAvailable(InputError, NotImplementedError):
    """Likewise, a NotImplementedError."""


class TrueLabels(NamedTuple):
    values: Array
    classes: list[Any]
    """The distinct values, lowest first."""

    def equal_to(self, label: Any) -> Array:
        if label not in self.classes:
            return np.zeros(len(self.values), bool)
        matches: Array = self.values == self.classes[self.classes.index(label)]
        return matches

    def __str__(self) -> str:
        more = ", ..." if len(self.classes) > _LISTED else ""
        return ", ".join(map(repr, self.classes[:_LISTED])) + more


def read_labels(y_true: Any, *, several: bool = False) -> TrueLabels:
    """Return the labels. With `several`, there may be more than two classes."""
    values = _column("y_true", y_true, "a curve is of one class. Give its column")
    kind = values.dtype.kind
    if kind not in "biufU" and not all(isinstance(each, str) for each in values):
        raise WrongType(
            f"y_true has the type {'bytes' if kind == 'S' else values.dtype}, and is not all text. "
            "Remove any missing labels, and convert the rest to numbers, booleans or strings."
        )
    labels = TrueLabels(values, _classes(values))
    if kind == "f" and not all(float(each).is_integer() for each in labels.classes):
        _check_finite("y_true", values)
        raise InputError(
            f"y_true is continuous ({labels}), not labels. It comes first, and y_score second."
        )
    if len(labels.classes) > 2 and not several:
        raise InputError(
            f"y_true has the classes {labels}: it is multiclass, and a curve is of one class "
            "against the rest. Compare y_true with that class first."
        )
    return labels


def positives(labels: TrueLabels, pos_label: Any) -> Array:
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
    """Return finite scores, in their own type."""
    hint = "with two classes, pass the column [:, 1] of predict_proba's"
    return _numbers("y_score", _column("y_score", y_score, hint), rows)


def is_table(given: Any) -> bool:
    """Say whether an argument has several columns."""
    try:
        shape = np.shape(given)
    except ValueError:  # ragged, which is refused when it is read
        return False
    return len(shape) == 2 and shape[1] > 1 and not hasattr(given, "toarray")


def read_table(name: str, given: Any, shape: tuple[int, ...] | None = None) -> Array:
    """Return finite numbers with a column for each class."""
    if not is_table(given):
        raise InputError(
            f"y_true is multiclass or multilabel, so {name} needs the shape (rows, classes), as "
            "predict_proba gives it."
        )
    table = np.asarray(given)
    if not len(table):
        raise InputError(f"{name} is empty. Give at least one row.")
    if shape and len(shape) == 2 and table.shape[1] != shape[1]:
        raise InputError(f"y_true has {shape[1]:,} classes, and {name} {table.shape[1]:,} columns.")
    return _numbers(name, table, shape[0] if shape else len(table))


def read_indicators(y_true: Any) -> Array:
    """Return which of several labels each row has."""
    table = read_table("y_true", y_true)
    if not ((ones := table == 1) | (table == 0)).all():
        raise InputError(
            "y_true has several columns, and more than 0 and 1 in them. Give a column of classes, "
            "or a 0 or a 1 for each label."
        )
    indicators: Array = ones
    return indicators


def indicators_of(truth: TrueLabels, labels: Any, columns: int) -> Array:
    """Return a column for each class: those in `labels`, or else those that rows have."""
    classes = truth.classes if labels is None else _column("labels", labels, "list them").tolist()
    if len({type(each) is str for each in classes}) > 1 or classes != sorted({*classes}):
        raise InputError(f"labels must rise, and have each class once, not {classes!r}.")
    if len(classes) != columns:
        raise InputError(
            f"There are {len(classes):,} classes, and y_score has {columns:,} columns. Give one "
            "for each class; if some have no rows, name all as the labels of roc_auc_score."
        )
    if unnamed := [each for each in truth.classes if each not in classes]:
        raise InputError(f"y_true has the class {unnamed[0]!r}, and labels has not. Add it.")
    return np.array([truth.equal_to(each) for each in classes]).T


def check_probabilities(scores: Array) -> None:
    sums = (scores.astype(np.float64) if scores.dtype == object else scores).sum(axis=1)
    if not (near := np.isclose(1, sums)).all():
        row = int(near.argmin())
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
        late = dict(zip(("pos_label", "sample_weight"), arguments[2:], strict=False))
        warnings.warn(f"Give {' and '.join(late)} by name.", FutureWarning, stacklevel=2)
        return function(*arguments[:2], **late, **named)

    return cast(F, call)


def _column(name: str, given: Any, why_one_column: str) -> Array:
    try:
        values = np.asarray(given)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths: {why_one_column}.") from None
    if values.ndim == 0:
        raise WrongType(f"{name} must be a dense array or a list, not {type(given).__name__}.")
    if values.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} has the shape {values.shape}, not one column: {why_one_column}.")
    if not len(values):
        raise InputError(f"{name} is empty. Give at least one row.")
    return values.reshape(-1)


def _classes(values: Array) -> list[Any]:
    # Two comparisons settle the usual case, which np.unique would sort or hash.
    same = values == values[0]
    other = int(same.argmin())
    if same[other] or np.count_nonzero(same | (values == values[other])) == len(values):
        values = values[[0, other]]
    classes: list[Any] = np.unique(values).tolist()
    return classes


def _numbers(name: str, values: Array, rows: int) -> Array:
    if len(values) != rows:
        raise InputError(f"y_true has {rows:,} rows and {name} has {len(values):,}.")
    if values.dtype == object and all(isinstance(each, Real | Decimal) for each in values.flat):
        values = np.array(values.tolist())
        if values.dtype == object:  # decimals or huge integers, which are ranked as they are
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
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        place = np.unravel_index(finite.argmin(), values.shape)
        found = "NaN" if np.isnan(values[place]) else "infinity"
        raise InputError(f"{name} contains {found}, first at index {place[0]}. Remove such rows.")
