"""Any metric as a scikit-learn scorer. It needs only the estimator, and not the library."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from scoresweep.core.costs import Costs, read_costs
from scoresweep.core.errors import InputError
from scoresweep.stats.metrics.parser import parse_metric
from scoresweep.workflows.evaluate.functions import evaluate


@dataclass(frozen=True)
class Scorer:
    name: str
    sign: int
    costs: Costs | None

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        classes = np.asarray(getattr(estimator, "classes_", ())).tolist()
        if len(classes) != 2:
            raise InputError(
                f"The scorer of {self.name} needs a fitted classifier of two classes, but this "
                f"{type(estimator).__name__} has {len(classes)}."
            )
        labels = np.asarray(y_true)
        known = (labels == classes[0]) | (labels == classes[1])
        if not known.all():
            raise InputError(
                f"y has the label {labels[~known].tolist()[0]!r}, but the classifier was fitted "
                f"on {classes[0]!r} and {classes[1]!r}. Give it labels of those classes."
            )
        if hasattr(estimator, "predict_proba"):
            score = np.asarray(estimator.predict_proba(X))[:, 1]
        else:
            score = estimator.decision_function(X)
        label = labels == classes[1]
        with evaluate(score=score, label=label, weight=sample_weight, costs=self.costs) as result:
            value = result.metric(self.name)
        return -math.inf if math.isnan(value) else self.sign * value

    def _accept_sample_weight(self) -> bool:
        """Tell a search with several scorers that this one takes weights."""
        return True

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's metadata routing for the weights."""
        request = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=True)
        return request


def scorer(name: str, *, costs: Costs | Mapping[str, float] | None = None) -> Scorer:
    """Return a scorer of any metric name, for the `scoring` of scikit-learn's searches.

    It scores `predict_proba` for `classes_[1]`, or else `decision_function`. Higher is always
    better: a metric such as `log_loss` or `cost` is negated, and an undefined one is -inf.

    >>> import scoresweep as ss
    >>> from sklearn.linear_model import LogisticRegression
    >>> features, labels = [[4], [3], [2], [1]], [1, 0, 1, 0]
    >>> ss.scorer("recall(fpr<=0.1)")(LogisticRegression().fit(features, labels), features, labels)
    0.5
    """
    prices = read_costs(costs, amount=False)
    metric = parse_metric(name, frozenset(() if prices is None else ["costs"]))
    return Scorer(name, metric.traits.better, prices)
