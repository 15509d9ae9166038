"""Any metric as a scikit-learn scorer. It needs only the estimator, and not the library."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.costs import Costs, read_costs
from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.scan.columns.labels import LabelReader
from scoresweep.scan.stats import ScanStats
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.operating_points import At
from scoresweep.stats.metrics.parser import parse_metric
from scoresweep.workflows.classes.question import is_of_many_classes, parse_classes_metric
from scoresweep.workflows.classes.result import evaluate_classes
from scoresweep.workflows.evaluate.functions import evaluate

_SYMMETRIC = frozenset(
    parse_metric(name, frozenset())
    for name in ("roc_auc", "gini", "ks", "eer", "brier", "log_loss")
)
"""These are the same whichever of two classes is the positive one."""


@dataclass(frozen=True)
class Scorer:
    name: str
    sign: int
    costs: Costs | None
    positive: Any
    of_two_classes: Metric | None
    """What the name means with one positive class, if anything."""
    takes_many_classes: bool

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        classes = getattr(estimator, "classes_", ())
        is_binary = len(classes) == 2 and not _has_several_labels(y_true)
        if self.of_two_classes is not None and is_binary:
            value = self._of_two_classes(estimator, X, y_true, sample_weight)
        elif self.takes_many_classes and len(classes):
            value = self._of_many_classes(estimator, X, y_true, sample_weight)
        else:
            raise InputError(
                f"The scorer of {self.name} needs a fitted classifier of two classes, but this "
                f"{type(estimator).__name__} has {len(classes)}. For more classes, or for several "
                "labels, give a name such as macro(f1) or macro(roc_auc)."
            )
        return self.sign * self._or_worst(value)

    def _of_two_classes(self, estimator: Any, X: Any, y_true: Any, weight: Any) -> float:
        classes = np.asarray(estimator.classes_).tolist()
        labels = np.asarray(y_true)
        known = (labels == classes[0]) | (labels == classes[1])
        if not known.all():
            raise InputError(
                f"y has the label {labels[~known].tolist()[0]!r}, but the classifier was fitted "
                f"on {classes[0]!r} and {classes[1]!r}. Give it labels of those classes."
            )
        place = self._place_of_positive(classes)
        score = np.asarray(_class_scores(estimator, X))[:, place]
        label = labels == classes[place]
        with evaluate(score=score, label=label, weight=weight, costs=self.costs) as result:
            return result.metric(self.name)

    def _place_of_positive(self, classes: list[Any]) -> int:
        """Return which of two classes is the positive one, by the rules of `evaluate`."""
        if self.positive is None and self.of_two_classes in _SYMMETRIC:
            return 1
        reader = LabelReader(Options(positive=self.positive))
        stats = ScanStats()
        is_positive, _ = reader.read(pa.array(classes), "classes_", stats)
        with suppress(InputError):
            reader.check(stats, "the classifier")
            if is_positive.sum() == 1:
                return int(is_positive.argmax())
        raise InputError(
            f"It is not clear which of the classes {classes[0]!r} and {classes[1]!r} is the "
            f"positive one. Name it, as in ss.scorer({self.name!r}, positive={classes[0]!r})."
        )

    def _of_many_classes(self, estimator: Any, X: Any, y_true: Any, weight: Any) -> float:
        label = np.asarray(y_true)
        columns = {"label": label, "predicted": estimator.predict(X), "weight": weight}
        if not _is_of_predictions(self.name):
            columns["scores"] = _class_scores(estimator, X)
            if not _has_several_labels(label):
                columns["classes"] = np.asarray(estimator.classes_).tolist()
        with evaluate_classes(**columns) as result:
            return result.metric(self.name)

    def _or_worst(self, value: float) -> float:
        return -self.sign * math.inf if math.isnan(value) else value

    # scikit-learn's TunedThresholdClassifierCV uses the next three, to judge thresholds of its own.

    @property
    def _sign(self) -> int:
        return self.sign

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {} if self.positive is None else {"pos_label": self.positive}

    def _score_func(self, y_true: Any, y_pred: Any, sample_weight: Any = None, **_: Any) -> float:
        columns = {"label": np.asarray(y_true), "predicted": y_pred, "weight": sample_weight}
        if isinstance(self.of_two_classes, At):
            with evaluate(**columns, positive=self.positive, costs=self.costs) as result:
                return self._or_worst(result.metric(str(self.of_two_classes.quantity)))
        if not _is_of_predictions(self.name):
            raise InputError(
                f"{self.name} does not depend on a threshold, so it cannot tune one. Give a "
                "quantity at any threshold, such as f1(threshold=0.5)."
            )
        with evaluate_classes(**columns) as classes:
            return self._or_worst(classes.metric(self.name))

    def _accept_sample_weight(self) -> bool:
        """Tell a search with several scorers that this one takes weights."""
        return True

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's metadata routing for the weights."""
        request = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=True)
        return request


def _has_several_labels(y_true: Any) -> bool:
    shape = np.shape(y_true)
    return len(shape) == 2 and shape[1] > 1


def _class_scores(estimator: Any, X: Any) -> Any:
    """Return a score for each class, in the order of `classes_`."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    if getattr(estimator, "decision_function_shape", "") == "ovo" and len(estimator.classes_) > 2:
        raise InputError('The scorer needs a score for each class: decision_function_shape="ovr".')
    scores = np.asarray(estimator.decision_function(X))
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def _is_of_predictions(name: str) -> bool:
    """Whether this is a metric of many classes that needs no scores."""
    with suppress(InputError):
        parse_classes_metric(name, frozenset(["predicted"]))
        return True
    return False


def scorer(
    name: str, *, positive: Any = None, costs: Costs | Mapping[str, float] | None = None
) -> Scorer:
    """Return a scorer of any metric name, for the `scoring` of scikit-learn's searches.

    It scores `predict_proba`, or else `decision_function`, for the `positive` class, which
    booleans and 0/1 need not name. Names of many classes, such as "macro(f1)", work too. Higher is
    always better: a metric such as `log_loss` or `cost` is negated, and an undefined one is -inf.

    >>> import scoresweep as ss
    >>> from sklearn.linear_model import LogisticRegression
    >>> features, labels = [[4], [3], [2], [1]], [1, 0, 1, 0]
    >>> ss.scorer("recall(fpr<=0.1)")(LogisticRegression().fit(features, labels), features, labels)
    0.5
    """
    prices = read_costs(costs, amount=False)
    available = frozenset(() if prices is None else ["costs"])
    if not is_of_many_classes(name):
        metric = parse_metric(name, available)
        return Scorer(name, metric.traits.better, prices, positive, metric, False)
    sign = parse_classes_metric(name, frozenset()).traits.better
    of_two_classes = None
    with suppress(InputError):  # A name such as log_loss has both meanings.
        of_two_classes = parse_metric(name, available)
    if of_two_classes is None and (positive is not None or prices is not None):
        raise InputError(
            f"{name} treats all classes alike, so positive and costs have no use. Leave them out."
        )
    return Scorer(name, sign, prices, positive, of_two_classes, True)
