"""The confusion matrix, and every formula on it.

The formulas take numbers or arrays, and give the same digits for both. Each divides once, so that
equal fractions are equal floats: 9 of 10 meets `precision>=0.9`, and ties between thresholds hold.
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np

from scoresweep.errors import InputError
from scoresweep.vocabulary.costs import Costs, charged, is_finite
from scoresweep.vocabulary.numbers import json_number

N = TypeVar("N")

CELLS = ("tp", "fp", "fn", "tn")
RATES = (
    "alert_rate",
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "specificity",
    "npv",
    "fpr",
    "fnr",
    "f1",
    "mcc",
    "youden",
    "lift",
)
NEEDS = {
    "amount_recall": "amount",
    "amount_precision": "amount",
    "cost": "costs",
    "alerts_per_day": "time",
}
"""The quantities that need an option of `evaluate`."""
QUANTITIES = (*CELLS, "alerts", *RATES, *NEEDS)
"""Every quantity but `fbeta`, which takes an argument."""

PROPORTIONS = {
    "alert_rate": (("tp", "fp"), ("fn", "tn")),
    "accuracy": (("tp", "tn"), ("fp", "fn")),
    "precision": (("tp",), ("fp",)),
    "recall": (("tp",), ("fn",)),
    "specificity": (("tn",), ("fp",)),
    "npv": (("tn",), ("fn",)),
    "fpr": (("fp",), ("tn",)),
    "fnr": (("fn",), ("tp",)),
    "amount_recall": (("tp_amount",), ("fn_amount",)),
    "amount_precision": (("tp_amount",), ("fp_amount",)),
}
"""The cells that count as a proportion's successes, and as its failures."""


def ratio(numerator: Any, denominator: Any) -> Any:
    """Divide numbers or arrays; 0/0 is NaN."""
    if isinstance(numerator, np.ndarray) or isinstance(denominator, np.ndarray):
        with np.errstate(invalid="ignore", divide="ignore"):
            return numerator / denominator
    return numerator / denominator if denominator else math.nan


def is_beta(value: Any) -> bool:
    """Whether this is a number above 0 whose square leaves room to multiply a count by."""
    return is_finite(value) and 1e-100 < value < 1e100


class Matrix(Generic[N]):
    """A confusion matrix whose cells are numbers, or arrays that broadcast together.

    `flagged` and `total` each hold positives, negatives, and the amounts of the two or None.
    Nothing is computed until it is asked for.
    """

    def __init__(
        self,
        flagged: Sequence[Any],
        total: Sequence[Any],
        costs: Costs | None = None,
        days: int | None = None,
    ) -> None:
        self._tp, self._fp, self._tp_amount, self._fp_amount = flagged
        self._positives, self._negatives, self._positive_amount, self._negative_amount = total
        self._costs, self._days = costs, days

    @property
    def tp(self) -> N:
        """Positives that are flagged."""
        return self._value(self._tp)

    @property
    def fp(self) -> N:
        """Negatives that are flagged: type I errors."""
        return self._value(self._fp)

    @property
    def fn(self) -> N:
        """Positives that are missed: type II errors."""
        return self._value(self._cell("fn"))

    @property
    def tn(self) -> N:
        """Negatives that are left alone."""
        return self._value(self._cell("tn"))

    @property
    def alerts(self) -> N:
        """All that is flagged."""
        return self._value(self._tp + self._fp)

    @property
    def alert_rate(self) -> N:
        """The share of all rows that is flagged."""
        return self._ratio(self.alerts, self._all)

    @property
    def accuracy(self) -> N:
        """The share of all rows that is classed correctly."""
        return self._ratio(self._tp + self.tn, self._all)

    @property
    def balanced_accuracy(self) -> N:
        """The mean of recall and specificity."""
        return self._ratio(self._pairs + self._determinant, 2 * self._pairs)

    @property
    def precision(self) -> N:
        """The share of the alerts that is positive."""
        return self._ratio(self._tp, self.alerts)

    @property
    def recall(self) -> N:
        """The share of the positives that is flagged."""
        return self._ratio(self._tp, self._positives)

    @property
    def specificity(self) -> N:
        """The share of the negatives that is left alone."""
        return self._ratio(self.tn, self._negatives)

    @property
    def npv(self) -> N:
        """The share of the rows left alone that is negative."""
        return self._ratio(self.tn, self._unflagged)

    @property
    def fpr(self) -> N:
        """The share of the negatives that is flagged."""
        return self._ratio(self._fp, self._negatives)

    @property
    def fnr(self) -> N:
        """The share of the positives that is missed."""
        return self._ratio(self.fn, self._positives)

    @property
    def f1(self) -> N:
        """The harmonic mean of precision and recall."""
        return self.fbeta(1)

    def fbeta(self, beta: float) -> N:
        """Return the harmonic mean that values recall `beta` times as much as precision."""
        if not is_beta(beta):
            raise InputError(f"beta must be a number above 0, such as 2, not {beta!r}.")
        square = float(beta) ** 2
        return self._ratio((1 + square) * self._tp, square * self._positives + self.alerts)

    @property
    def mcc(self) -> N:
        """Matthews' correlation between flag and label."""
        determinant = self._determinant
        margins = (self._factor(self._tp + self._fp) * self._unflagged) * self._pairs
        square = np.minimum(np.abs(ratio(determinant * determinant, margins)), 1.0)
        value = np.copysign(np.sqrt(square), determinant)
        return self._value(value if value.ndim else float(value))

    @property
    def youden(self) -> N:
        """Recall minus the false-positive rate."""
        return self._ratio(self._determinant, self._pairs)

    @property
    def lift(self) -> N:
        """Precision over the share of positives in all rows."""
        every, positives = self._factor(self._all), self._factor(self._positives)
        return self._ratio(self._tp * every, positives * self.alerts)

    @property
    def amount_recall(self) -> N:
        """The share of the positives' amount that is flagged."""
        self._require("amount_recall")
        return self._ratio(self._tp_amount, self._positive_amount)

    @property
    def amount_precision(self) -> N:
        """The share of the flagged amount that is positive."""
        self._require("amount_precision")
        return self._ratio(self._tp_amount, self._tp_amount + self._fp_amount)

    @property
    def cost(self) -> N:
        """The sum of the costs of all four cells."""
        self._require("cost")
        prices = charged(self._costs or Costs()) or {"tp": 0.0}
        return self._value(sum(price * self._cell(name) for name, price in prices.items()))

    @property
    def alerts_per_day(self) -> N:
        """Alerts over the days of the window, empty ones included."""
        self._require("alerts_per_day")
        return self._ratio(self.alerts, self._days)

    def _cell(self, name: str) -> Any:
        """Return a cell's count, or its amount: the names are those of `Costs`."""
        match name:
            case "fn":
                return self._positives - self._tp
            case "tn":
                return self._negatives - self._fp
            case "fn_amount":
                return self._positive_amount - self._tp_amount
            case "tn_amount":
                return self._negative_amount - self._fp_amount
        return getattr(self, f"_{name}")

    def _quantities(self) -> list[str]:
        """Return the names of the quantities that this matrix has."""
        given = {"amount": self._tp_amount, "costs": self._costs, "time": self._days}
        return [name for name in QUANTITIES if name not in NEEDS or given[NEEDS[name]] is not None]

    def _require(self, name: str) -> None:
        if name not in self._quantities():
            raise AttributeError(f"{name} needs a result that was evaluated with `{NEEDS[name]}`.")

    @property
    def _all(self) -> Any:
        return self._positives + self._negatives

    @property
    def _unflagged(self) -> Any:
        return self._cell("fn") + self._cell("tn")

    def _factor(self, count: Any) -> Any:
        """Return a count as a float whose product with another count is at most 1.

        Plain products would wrap around in int64, and leave float64 with weights on an odd scale.
        Scaling by a power of two changes no digit of a ratio.
        """
        every = self._all
        largest = every.max(initial=0) if isinstance(every, np.ndarray) else every
        unit = math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))
        return count * unit * unit

    @property
    def _pairs(self) -> Any:
        return self._factor(self._positives) * self._negatives

    @property
    def _determinant(self) -> Any:
        return self._tp * self._factor(self._negatives) - self._fp * self._factor(self._positives)

    def _ratio(self, numerator: Any, denominator: Any) -> N:
        return self._value(ratio(numerator, denominator))

    def _value(self, value: Any) -> N:
        return value  # type: ignore[no-any-return]


class Confusion(Matrix[float]):
    """The confusion matrix at one threshold, and all that follows from it.

    A quantity with no value, such as the precision of no alerts, is NaN.
    """

    def __init__(
        self, *, tp: float, fp: float, fn: float, tn: float, threshold: float | None = None
    ) -> None:
        tp, fp, fn, tn = map(_count, CELLS, (tp, fp, fn, tn))
        if not is_finite(tp + fp + fn + tn):
            raise InputError("The four counts add up to more than 1e308. Scale them down.")
        super().__init__((tp, fp, None, None), (tp + fn, fp + tn, None, None))
        self._threshold = threshold
        self._given = {"fn": fn, "tn": tn}  # taking tp from tp + fn could change a last digit

    @classmethod
    def _of(cls, threshold: float | None, matrix: Matrix[Any]) -> "Confusion":
        """Return a matrix of Python numbers as the confusion at a threshold."""
        self = cls.__new__(cls)
        vars(self).update(vars(matrix), _threshold=threshold, _given={})
        return self

    @property
    def threshold(self) -> float | None:
        """Rows with this score or a higher one are flagged. None flags nothing."""
        return self._threshold

    def to_dict(self) -> dict[str, Any]:
        """Return the threshold and every quantity, ready for strict JSON."""
        names = ("threshold", *self._quantities())
        return {name: json_number(getattr(self, name)) for name in names}

    def _cell(self, name: str) -> Any:
        return self._given[name] if name in self._given else super()._cell(name)

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, Confusion) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.threshold, self.tp, self.fp))

    def __repr__(self) -> str:
        exact = [f"{name}={getattr(self, name)!r}" for name in ("threshold", *CELLS)]
        shown = ["precision", "recall", "fpr", *(n for n in self._quantities() if n in NEEDS)]
        rounded = [f"{name}={getattr(self, name):.6g}" for name in shown]
        return f"Confusion({', '.join(exact + rounded)})"


def _count(name: str, value: Any) -> float:
    if not is_finite(value) or value < 0:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}.")
    return int(value) if isinstance(value, Integral) else float(value)
