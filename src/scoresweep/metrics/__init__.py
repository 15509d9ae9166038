"""scikit-learn 1.9's ranking metrics, with its arguments and conventions.

Bad input raises `scoresweep.InputError`, which is a `ValueError`. Negative weights are refused.
"""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scoresweep.core.errors import InputError
from scoresweep.metrics import arguments, averages
from scoresweep.metrics.sweeps import ArraySweep, Counts

__all__ = [
    "average_precision_score",
    "confusion_matrix_at_thresholds",
    "det_curve",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
]

_Floats = NDArray[np.float64]
_Label = int | float | bool | str
_AVERAGES = ("micro", "macro", "samples", "weighted", None)
_NO_POSITIVES = "y_true has no positives, so recall is taken as 1 at every threshold."


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> Any:
    """Return the area under the ROC curve. The greater of the two labels is the positive one.

    The area is P(positive's score > negative's score) + P(they are equal) / 2, over all pairs of
    one row of each class (Hanley and McNeil, 1982, Radiology 143).

    With `max_fpr` = m, the area A up to that false-positive rate is standardised to
    (1 + (A - m^2 / 2) / (m - m^2 / 2)) / 2 (McClish, 1989, Medical Decision Making 9). With one
    class, warn and return NaN.

    With more classes, `y_score` has a column of probabilities for each. `multi_class` takes each
    against the rest ("ovr") or in pairs ("ovo"; Hand and Till, 2001, Machine Learning 45). With
    several labels, `y_true` has a column for each too. `average` of None gives an array.

    >>> roc_auc_score([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.2])
    0.75
    """
    arguments.check_choice("average", average, _AVERAGES)
    arguments.check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None and not (isinstance(max_fpr, Real) and 0 < max_fpr <= 1):
        raise arguments.WrongType(f"max_fpr must be above 0 and at most 1, not {max_fpr!r}.")
    area = averages.RocArea(1 if max_fpr is None else float(max_fpr))
    if arguments.is_table(y_true):
        areas = averages.multilabel(area, y_true, y_score, sample_weight, average)
    else:
        truth = arguments.read_labels(y_true, multiclass=True)
        if len(truth.classes) > 2 or (arguments.is_table(y_score) and np.shape(y_score)[1] > 2):
            _check_multiclass(average, multi_class, max_fpr, sample_weight)
            scores = arguments.read_table("y_score", y_score, truth.values.shape)
            arguments.check_probabilities(scores)
            positive = arguments.indicators_of(truth, labels, scores.shape[1])
            if multi_class == "ovo":
                areas = averages.one_vs_one(positive, scores, average)
            else:
                areas = averages.one_vs_rest(area, positive, scores, sample_weight, average)
        else:
            positive = truth.equal_to(truth.classes[-1])
            areas = averages.binary(area, positive, y_score, sample_weight)
    if np.isnan(areas.values).any():
        arguments.warn_undefined("Only one class has any rows or weight, so ROC AUC is undefined.")
    return areas.result()


def _check_multiclass(average: Any, multi_class: str, max_fpr: Any, sample_weight: Any) -> None:
    if max_fpr not in (None, 1):
        raise InputError("A multiclass area cannot be partial. Leave max_fpr out.")
    if multi_class == "raise":
        raise InputError(
            'The input is multiclass. Give multi_class="ovr" to take each class against the rest, '
            'or "ovo" to take them in pairs.'
        )
    allowed = (
        ["macro", "weighted", "micro", None] if multi_class == "ovr" else ["macro", "weighted"]
    )
    if average not in allowed:
        error_type = arguments.NotAvailable if average is None else InputError
        raise error_type(
            f"With multi_class={multi_class!r}, average must be one of "
            f"{', '.join(map(repr, allowed))}, not {average!r}."
        )
    if multi_class == "ovo" and sample_weight is not None:
        raise InputError('multi_class="ovo" takes no sample_weight. Use "ovr".')


def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: _Label = 1,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """Return the precision at each threshold, weighted by the recall that it adds.

    That is the sum of (recall[k] - recall[k - 1]) * precision[k] over falling thresholds, with no
    interpolation, as `sklearn.metrics.average_precision_score` defines it. With no positives, warn
    and return 0. With more classes, or several labels, `y_score` has a column for each, and
    `average` of None gives an array.

    >>> round(average_precision_score([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.2]), 4)  # (1 + 2/3) / 2
    0.8333
    """
    arguments.check_choice("average", average, _AVERAGES)
    arguments.check_label(pos_label)
    area = averages.PrecisionRecallArea()
    truth = None if arguments.is_table(y_true) else arguments.read_labels(y_true, multiclass=True)
    if truth is not None and len(truth.classes) <= 2:
        if len(truth.classes) == 2 and pos_label not in truth.classes:
            raise InputError(
                f"pos_label is {pos_label!r}, but y_true has {truth}. Give one of those."
            )
        areas = averages.binary(area, truth.equal_to(pos_label), y_score, sample_weight)
    elif pos_label != 1:
        raise InputError("With several classes, each is the positive in turn. Leave pos_label out.")
    elif truth is None:
        areas = averages.multilabel(area, y_true, y_score, sample_weight, average)
    else:
        scores = arguments.read_table("y_score", y_score, truth.values.shape)
        positive = arguments.indicators_of(truth, None, scores.shape[1])
        areas = averages.one_vs_rest(area, positive, scores, sample_weight, average)
    undefined = np.isnan(areas.values)
    if undefined.any():
        warnings.warn(_NO_POSITIVES, stacklevel=2)
        areas.values[undefined] = 0
    return areas.result()


@arguments.also_by_position
def confusion_matrix_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: _Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[_Floats, _Floats, _Floats, _Floats, NDArray[Any]]:
    """Return tn, fp, fn, tp and the thresholds: each distinct score, highest first.

    A row is flagged where score >= threshold. tp and fp count the flagged positives and negatives,
    and fn and tn the others (Fawcett, 2006, Pattern Recognition Letters 27).

    >>> tn, fp, fn, tp, thresholds = confusion_matrix_at_thresholds([1, 0, 1], [0.9, 0.7, 0.7])
    >>> thresholds, tp, fp
    (array([0.9, 0.7]), array([1., 2.]), array([0., 1.]))
    """
    thresholds, tp, fp = _counts(y_true, y_score, pos_label, sample_weight)
    return fp[-1] - fp, fp, tp[-1] - tp, tp, thresholds


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: _Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[_Floats, _Floats, _Floats]:
    """Return fpr, tpr and the thresholds, which fall from infinity.

    fpr = fp / (fp + tn) and tpr = tp / (tp + fn) (Fawcett, 2006, Pattern Recognition Letters 27).
    `drop_intermediate` drops each point that lies midway between its neighbours. The rate of a
    class that has no rows is NaN, with a warning.

    >>> roc_curve([1, 0, 1], [0.9, 0.7, 0.7])
    (array([0., 0., 1.]), array([0. , 0.5, 1. ]), array([inf, 0.9, 0.7]))
    """
    arguments.check_flag("drop_intermediate", drop_intermediate)
    counts = _counts(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        counts = counts.without_midpoints()
    thresholds, tp, fp = counts.from_nothing()
    # The counts become rates in place, which spares a copy of each.
    for flagged, side, rate in ((fp, "negatives", "fpr"), (tp, "positives", "tpr")):
        if not flagged[-1]:
            arguments.warn_undefined(f"y_true has no {side}, so {rate} is undefined.")
        flagged /= flagged[-1] or math.nan
    return fp, tp, thresholds


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: _Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[_Floats, _Floats, NDArray[Any]]:
    """Return precision, recall and the thresholds, lowest first.

    precision = tp / (tp + fp) and recall = tp / (tp + fn) (Davis and Goadrich, 2006, ICML).
    Precision ends with a 1 and recall with a 0, which have no threshold. `drop_intermediate` drops
    each point that has the recall of both its neighbours.

    >>> precision_recall_curve([1, 0, 1, 0], [0.9, 0.7, 0.7, 0.7])
    (array([0.5, 1. , 1. ]), array([1. , 0.5, 0. ]), array([0.7, 0.9]))
    """
    arguments.check_flag("drop_intermediate", drop_intermediate)
    counts = _counts(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        counts = counts.without_level_points()
    thresholds, tp, fp = counts.pick(np.s_[::-1])
    precision = np.ones(len(tp) + 1)
    recall = np.ones(len(tp) + 1)
    np.divide(tp, tp + fp, out=precision[:-1])
    if tp[0]:
        np.divide(tp, tp[0], out=recall[:-1])
    else:
        warnings.warn(_NO_POSITIVES, stacklevel=2)
    recall[-1] = 0
    return precision, recall, thresholds


def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: _Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[_Floats, _Floats, _Floats]:
    """Return fpr, fnr and the thresholds, which rise from the last with no miss.

    fpr = fp / (fp + tn) and fnr = fn / (tp + fn) (Martin and others, 1997, Eurospeech). They end at
    the first with no false alarm. `drop_intermediate` drops each point that has the fnr of both its
    neighbours.

    >>> det_curve([1, 0, 1, 0], [0.9, 0.7, 0.6, 0.2])
    (array([0.5, 0.5, 0. ]), array([0. , 0.5, 0.5]), array([0.6, 0.7, 0.9]))
    """
    arguments.check_flag("drop_intermediate", drop_intermediate)
    truth = arguments.read_labels(y_true)
    if len(truth.classes) == 1:
        raise InputError(f"Only one class, {truth}, is in y_true. A DET curve needs two.")
    counts = ArraySweep(arguments.positive_rows(truth, pos_label), y_score, sample_weight).counts()
    counts = counts.from_nothing()
    if drop_intermediate:
        counts = counts.without_level_points()
    positives, negatives = counts.tp[-1], counts.fp[-1]
    start = np.searchsorted(counts.fp, 0, "right") - 1
    stop = np.searchsorted(counts.tp, positives) + 1
    thresholds, tp, fp = counts.pick(np.s_[start:stop]).pick(np.s_[::-1])
    return fp / negatives, (positives - tp) / positives, thresholds


def _counts(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any) -> Counts:
    # With a pos_label, scikit-learn's curves take that class against all the others.
    truth = arguments.read_labels(y_true, multiclass=pos_label is not None)
    return ArraySweep(arguments.positive_rows(truth, pos_label), y_score, sample_weight).counts()
