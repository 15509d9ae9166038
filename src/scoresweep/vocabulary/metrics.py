"""What a metric name, a constraint or a requirement means, once it has been read."""

import operator
from dataclasses import dataclass
from typing import Any

from scoresweep.vocabulary.confusion import NEEDS, PROPORTIONS, Matrix
from scoresweep.vocabulary.numbers import json_number

AREAS = ("roc_auc", "gini", "average_precision", "ks")
LOSSES = ("brier", "log_loss")
FACTS = ("rows", "positives", "negatives", "dropped", "empty_days", "event_age_days")
"""Figures that are counted, not estimated: they have no interval."""
SHARES = {*PROPORTIONS, "roc_auc", "average_precision", "ks", "f1", "fbeta", "balanced_accuracy"}
"""Figures that lie between 0 and 1, whose limits people may type as percentages."""

COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}

_LOWER_IS_BETTER = {"cost", "fp", "fn", "fpr", "fnr", "alerts", "alert_rate", "alerts_per_day"}


def sign(name: str) -> int:
    """Return 1 for a figure that is better when higher, and -1 if it is better when lower."""
    return -1 if name in _LOWER_IS_BETTER or name in LOSSES else 1


@dataclass(frozen=True)
class Quantity:
    """Something that a confusion matrix has."""

    name: str
    beta: float | None = None

    @property
    def money(self) -> bool:
        """Whether it may depend on amounts."""
        return NEEDS.get(self.name) in ("amount", "costs")

    def of(self, matrix: Matrix[Any]) -> Any:
        return getattr(matrix, self.name) if self.beta is None else matrix.fbeta(self.beta)

    def __str__(self) -> str:
        return self.name if self.beta is None else f"fbeta(beta={self.beta:g})"


@dataclass(frozen=True)
class Condition:
    """A comparison with a limit. An undefined value never meets it."""

    text: str
    comparison: str
    limit: float

    @property
    def is_floor(self) -> bool:
        return self.comparison.startswith(">")

    def met_by(self, value: Any) -> Any:
        return COMPARISONS[self.comparison](value, self.limit)

    def _verdict(self, kind: str, value: float) -> dict[str, Any]:
        return {kind: self.text, "value": json_number(value), "passed": bool(self.met_by(value))}


@dataclass(frozen=True)
class Constraint(Condition):
    """A limit on a quantity at each threshold: `precision>=0.9`."""

    quantity: Quantity

    def judge(self, point: Matrix[float]) -> dict[str, Any]:
        """Return "constraint", "value" and "passed" for one threshold, ready for JSON."""
        return self._verdict("constraint", self.quantity.of(point))


@dataclass(frozen=True)
class Whole:
    """A figure of the whole log: `roc_auc`."""

    name: str


@dataclass(frozen=True)
class Partial:
    """The area under the start of the ROC curve: "partial_auc" is raw, "roc_auc" standardised."""

    name: str
    max_fpr: float


@dataclass(frozen=True)
class _OfQuantity:
    quantity: Quantity

    @property
    def name(self) -> str:
        return self.quantity.name


@dataclass(frozen=True)
class At(_OfQuantity):
    """A quantity at a typed threshold: `precision(threshold=0.5)`."""

    threshold: float


@dataclass(frozen=True)
class Top(_OfQuantity):
    """A quantity among the highest scores: `precision(top=1000)`, `lift(top=1%)`."""

    size: float
    percent: bool = False

    def alerts(self, total: Any) -> Any:
        """Return how much is flagged in a log, or in each of several, of this size."""
        return total * self.size / 100 if self.percent else self.size


@dataclass(frozen=True)
class Best(_OfQuantity):
    """A quantity's best value under constraints: `recall(fpr<=0.001)`, `best(f1)`."""

    constraints: tuple[Constraint, ...] = ()


Metric = Whole | Partial | At | Top | Best


@dataclass(frozen=True)
class Requirement(Condition):
    """A limit on a metric: `recall(fpr<=0.001) >= 0.6`."""

    name: str
    """The metric, as typed."""
    metric: Metric

    def judge(self, value: float) -> dict[str, Any]:
        """Return "requirement", "value" and "passed" for the metric's value, ready for JSON."""
        return self._verdict("requirement", value)
