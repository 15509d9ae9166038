"""Every quantity of a confusion matrix, and the traits that all metrics declare.

Each quantity is a formula, with its declaration above it. The formulas take numbers or arrays,
and give the same digits for both. Each divides once, so that equal fractions are equal floats:
9 of 10 meets `precision>=0.9`, and ties between thresholds hold.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from scoresweep.core.costs import Costs, charged, is_finite
from scoresweep.core.errors import InputError

Direction = Literal[1, -1]
HIGHER: Direction = 1
LOWER: Direction = -1


class Range(NamedTuple):
    """The values that a metric can take; both ends are included."""

    low: float
    high: float
    is_share: bool = False
    """Whether people think of it in percent, so that a limit above 1 is a slip, and refused."""


SHARE = Range(0, 1, is_share=True)
UNIT = Range(0, 1)
SIGNED_UNIT = Range(-1, 1)
NON_NEGATIVE = Range(0, math.inf)
UNBOUNDED = Range(-math.inf, math.inf)


@dataclass(frozen=True)
class Traits:
    """What every metric declares about itself, whatever its formula."""

    name: str
    better: Direction
    range: Range
    needs: str | None = None
    """The option that must be set, as `AvailableInputs` names it."""
    is_volume: bool = False
    """Whether it counts rows, with a label or not. A move either way may then be a fault."""


def missing_class(positives: float, negatives: float) -> str | None:
    """Return why a figure that needs both classes is undefined, if it is."""
    if not positives and not negatives:
        return "no row has a label"
    if not positives:
        return "no row is positive"
    if not negatives:
        return "no row is negative"
    return None


N = TypeVar("N")
F = TypeVar("F", bound=Callable[..., Any])
Cells = tuple[str, ...]

CELLS = ("tp", "fp", "fn", "tn")


def _empty_margin(point: "Formulas[float]") -> str:
    """A ratio of cells is undefined where a class, or one side of the threshold, is empty."""
    side = "every row is flagged" if point.tp + point.fp else "nothing is flagged"
    return missing_class(point.tp + point.fn, point.fp + point.tn) or side


@dataclass(frozen=True)
class QuantityTraits(Traits):
    is_rate: bool = True
    """False for a total, which grows with the log, and so takes no safety margin."""
    proportion: tuple[Cells, Cells] | None = None
    """The cells that count as its successes, and as its failures."""
    undefined: Callable[["Formulas[float]"], str] = _empty_margin
    """Says why it is NaN at a point, as a clause."""


QUANTITIES: dict[str, QuantityTraits] = {}
"""In the order of the JSON."""


def _declare(better: Direction, range: Range, **more: Any) -> Callable[[F], F]:
    """Return a decorator that lists a formula in `QUANTITIES`, under its own name."""

    def register(formula: F) -> F:
        QUANTITIES[formula.__name__] = QuantityTraits(formula.__name__, better, range, **more)
        return formula

    return register


def _total(better: Direction, **more: Any) -> Callable[[F], F]:
    return _declare(better, NON_NEGATIVE, is_rate=False, **more)


def _proportion(better: Direction, successes: str, failures: str, **more: Any) -> Callable[[F], F]:
    """Declare a share, given the names of the cells on each side, separated by spaces."""
    cells = tuple(successes.split()), tuple(failures.split())
    return _declare(better, SHARE, proportion=cells, **more)


def _no_positive_amount(point: "Formulas[float]") -> str:
    return "the positives have no amount" if point.tp + point.fn else "no row is positive"


def _no_flagged_amount(point: "Formulas[float]") -> str:
    return "the flagged rows have no amount" if point.tp + point.fp else _none_flagged(point)


def _none_flagged(point: "Formulas[float]") -> str:
    return "no flagged row has a label" if point.alerts else "nothing is flagged"


def ratio(numerator: Any, denominator: Any) -> Any:
    """Divide numbers or arrays; 0/0 is NaN."""
    if isinstance(numerator, np.ndarray) or isinstance(denominator, np.ndarray):
        with np.errstate(invalid="ignore", divide="ignore"):
            return numerator / denominator
    return numerator / denominator if denominator else math.nan


def volume(tally: Sequence[Any]) -> Any:
    """Return the weight of all the rows in a `Tally`, with a label or not.

    A control row weighs more in its cell than as an alert, so a tally may hold the volume of its
    labelled rows apart from the cells.
    """
    unknown, labelled = tally[4:] or (None, None)
    if labelled is None:
        labelled = tally[0] + tally[1]
    return labelled if unknown is None else labelled + unknown


def is_beta(value: Any) -> bool:
    """Whether this is a number above 0 whose square leaves room to multiply a count by."""
    return is_finite(value) and 1e-100 < value < 1e100


class Formulas(Generic[N]):
    """The quantities of cells that are numbers, or arrays. Each public name is `Confusion`'s too.

    `flagged` and `total` each hold the first four fields of a `Tally`, or all of them.
    Nothing is computed until it is asked for.
    """

    def __init__(
        self,
        flagged: Sequence[Any],
        total: Sequence[Any],
        costs: Costs | None = None,
        days: Any = None,
    ) -> None:
        self._tp, self._fp, self._tp_amount, self._fp_amount = flagged[:4]
        self._positives, self._negatives, self._positive_amount, self._negative_amount = total[:4]
        self._flagged = flagged
        self._total = total
        self._costs = costs
        self._days = days

    @property
    @_total(HIGHER)
    def tp(self) -> N:
        """Positives that are flagged."""
        return self._value(self._tp)

    @property
    @_total(LOWER)
    def fp(self) -> N:
        """Negatives that are flagged: type I errors."""
        return self._value(self._fp)

    @property
    @_total(LOWER)
    def fn(self) -> N:
        """Positives that are missed: type II errors."""
        return self._value(self._cell("fn"))

    @property
    @_total(HIGHER)
    def tn(self) -> N:
        """Negatives that are left alone."""
        return self._value(self._cell("tn"))

    @property
    @_total(LOWER, is_volume=True)
    def alerts(self) -> N:
        """All that is flagged: tp + fp, and any unknown rows. A control row counts once."""
        return self._value(volume(self._flagged))

    @property
    @_proportion(LOWER, "tp fp", "fn tn", is_volume=True)
    def alert_rate(self) -> N:
        """The share of all rows that is flagged: alerts / all."""
        return self._ratio(self.alerts, volume(self._total))

    @property
    @_proportion(HIGHER, "tp tn", "fp fn")
    def accuracy(self) -> N:
        """The share of all rows that is classed correctly: (tp + tn) / all."""
        return self._ratio(self._tp + self.tn, self._all)

    @property
    @_declare(HIGHER, SHARE)
    def balanced_accuracy(self) -> N:
        """The mean of recall and specificity."""
        return self._ratio(self._pairs + self._determinant, 2 * self._pairs)

    @property
    @_proportion(HIGHER, "tp", "fp", undefined=_none_flagged)
    def precision(self) -> N:
        """The share of the labelled alerts that is positive: tp / (tp + fp)."""
        return self._ratio(self._tp, self._tp + self._fp)

    @property
    @_proportion(HIGHER, "tp", "fn")
    def recall(self) -> N:
        """The share of the positives that is flagged: tp / (tp + fn)."""
        return self._ratio(self._tp, self._positives)

    @property
    @_proportion(HIGHER, "tn", "fp", undefined=lambda _: "no row is negative")
    def specificity(self) -> N:
        """The share of the negatives that is left alone: tn / (fp + tn)."""
        return self._ratio(self.tn, self._negatives)

    @property
    @_proportion(HIGHER, "tn", "fn", undefined=lambda _: "every row is flagged")
    def npv(self) -> N:
        """The share of the rows left alone that is negative: tn / (tn + fn)."""
        return self._ratio(self.tn, self._unflagged)

    @property
    @_proportion(LOWER, "fp", "tn", undefined=lambda _: "no row is negative")
    def fpr(self) -> N:
        """The share of the negatives that is flagged: fp / (fp + tn)."""
        return self._ratio(self._fp, self._negatives)

    @property
    @_proportion(LOWER, "fn", "tp")
    def fnr(self) -> N:
        """The share of the positives that is missed: fn / (tp + fn)."""
        return self._ratio(self.fn, self._positives)

    @property
    @_declare(HIGHER, SHARE)
    def f1(self) -> N:
        """The harmonic mean of precision and recall: 2 tp / (2 tp + fp + fn)."""
        return self.fbeta(1)

    @_declare(HIGHER, SHARE)
    def fbeta(self, beta: float) -> N:
        """Return the harmonic mean that values recall `beta` times as much as precision.

        It is (1 + b^2) tp / ((1 + b^2) tp + b^2 fn + fp), after van Rijsbergen (1979).

        >>> import scoresweep as ss
        >>> ss.Confusion(tp=30, fp=20, fn=20, tn=930).fbeta(2)
        0.6
        """
        if not is_beta(beta):
            raise InputError(f"beta must be a number above 0, such as 2, not {beta!r}.")
        square = float(beta) ** 2
        return self._ratio(
            (1 + square) * self._tp, square * self._positives + (self._tp + self._fp)
        )

    @property
    @_declare(HIGHER, SIGNED_UNIT)
    def mcc(self) -> N:
        """The correlation between flag and label (Matthews, 1975).

        It is (tp tn - fp fn) over the root of the product of the four margins.
        """
        determinant = self._determinant
        margins = (self._factor(self._tp + self._fp) * self._unflagged) * self._pairs
        square = np.minimum(np.abs(ratio(determinant * determinant, margins)), 1.0)
        value = np.copysign(np.sqrt(square), determinant)
        return self._value(value if value.ndim else float(value))

    @property
    @_declare(HIGHER, SIGNED_UNIT)
    def youden(self) -> N:
        """Recall minus the false-positive rate: the J of Youden (1950)."""
        return self._ratio(self._determinant, self._pairs)

    @property
    @_declare(HIGHER, NON_NEGATIVE)
    def lift(self) -> N:
        """Precision over the share of positives in all rows."""
        rows = self._factor(self._all)
        positives = self._factor(self._positives)
        return self._ratio(self._tp * rows, positives * (self._tp + self._fp))

    @property
    @_proportion(HIGHER, "tp", "fp fn")
    def jaccard(self) -> N:
        """The overlap of the alerts and the positives: tp / (tp + fp + fn)."""
        return self._ratio(self._tp, self._positives + self._fp)

    @property
    @_declare(HIGHER, SIGNED_UNIT)
    def kappa(self) -> N:
        """The agreement of flag and label beyond chance (Cohen, 1960)."""
        chance_false_alarms = (self._tp + self._fp) * self._factor(self._negatives)
        chance_misses = self._unflagged * self._factor(self._positives)
        return self._ratio(2 * self._determinant, chance_false_alarms + chance_misses)

    @property
    @_proportion(HIGHER, "tp_amount", "fn_amount", needs="amount", undefined=_no_positive_amount)
    def amount_recall(self) -> N:
        """The share of the positives' amount that is flagged."""
        self._require("amount_recall")
        return self._ratio(self._tp_amount, self._positive_amount)

    @property
    @_proportion(HIGHER, "tp_amount", "fp_amount", needs="amount", undefined=_no_flagged_amount)
    def amount_precision(self) -> N:
        """The share of the flagged amount that is positive."""
        self._require("amount_precision")
        return self._ratio(self._tp_amount, self._tp_amount + self._fp_amount)

    @property
    @_declare(LOWER, UNBOUNDED, needs="costs", is_rate=False)
    def cost(self) -> N:
        """The sum of the costs of all four cells."""
        self._require("cost")
        # Where every cost is zero, one term remains, so that the sum has the shape of the cells.
        prices = charged(self._costs or Costs()) or {"tp": 0.0}
        return self._value(sum(price * self._cell(name) for name, price in prices.items()))

    @property
    @_total(LOWER, needs="time", is_volume=True)
    def alerts_per_day(self) -> N:
        """Alerts over the days on which the log has rows."""
        self._require("alerts_per_day")
        return self._ratio(self.alerts, self._days)

    @property
    @_total(LOWER, is_volume=True)
    def unknown_alerts(self) -> N:
        """The flagged rows whose outcome is unknown."""
        unknown = self._flagged[4] if len(self._flagged) > 4 else None
        return self._value(0 * self._tp if unknown is None else unknown)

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

    def _names(self) -> list[str]:
        """Return the names of the quantities worth listing for this matrix."""
        given = {"amount": self._tp_amount, "costs": self._costs, "time": self._days}
        needs = {name: traits.needs for name, traits in QUANTITIES.items() if name != "fbeta"}
        if len(self._total) < 5 or self._total[4] is None:
            del needs["unknown_alerts"]
        return [name for name, need in needs.items() if not need or given[need] is not None]

    def _require(self, name: str) -> None:
        if name not in self._names():
            need = QUANTITIES[name].needs
            more = ", and a day in the key of any `per`" if need == "time" else ""
            raise AttributeError(f"{name} needs a result that was evaluated with `{need}`{more}.")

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
        rows = self._all
        largest = rows.max(initial=0) if isinstance(rows, np.ndarray) else rows
        unit = math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))
        return count * unit * unit

    @property
    def _pairs(self) -> Any:
        """Positives times negatives, on the scale of `_factor`."""
        return self._factor(self._positives) * self._negatives

    @property
    def _determinant(self) -> Any:
        """tp tn - fp fn, on the scale of `_factor`."""
        return self._tp * self._factor(self._negatives) - self._fp * self._factor(self._positives)

    def _ratio(self, numerator: Any, denominator: Any) -> N:
        return self._value(ratio(numerator, denominator))

    def _value(self, value: Any) -> N:
        """Give a result its type, for the type checker alone."""
        return value  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Quantity:
    """A quantity by its name, with the argument that `fbeta` takes."""

    name: str
    beta: float | None = None

    @property
    def traits(self) -> QuantityTraits:
        return QUANTITIES[self.name]

    @property
    def money(self) -> bool:
        """Whether it may depend on amounts."""
        return self.traits.needs in ("amount", "costs")

    def amounts_used(self, costs: Costs | None) -> tuple[bool, bool]:
        """Return whether it depends on the positives' amounts, and on the negatives'."""
        cells = {cell for side in self.traits.proportion or () for cell in side}
        if costs and self.traits.needs == "costs":
            cells = set(charged(costs))
        return bool(cells & {"tp_amount", "fn_amount"}), bool(cells & {"fp_amount", "tn_amount"})

    def of(self, matrix: Formulas[Any]) -> Any:
        """Return its value in a matrix."""
        return getattr(matrix, self.name) if self.beta is None else matrix.fbeta(self.beta)

    def __str__(self) -> str:
        return self.name if self.beta is None else f"fbeta(beta={self.beta:g})"
