"""The goal of a search for a threshold: a quantity to make best, and limits on other quantities.

A search may be for a review band: the rows that are flagged below a higher threshold, from which
rows are already declined. Limits on the reviewers' work then count the band alone.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.confusion import Confusion, Matrix
from scoresweep.core.quantities import Formulas, Quantity

COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}


@dataclass(frozen=True)
class Limit:
    """A comparison with a number. An undefined value never meets it."""

    text: str
    comparison: str
    limit: float

    @property
    def is_floor(self) -> bool:
        """Whether values must lie above the limit."""
        return self.comparison.startswith(">")

    def met_by(self, value: Any) -> Any:
        return COMPARISONS[self.comparison](value, self.limit)


@dataclass(frozen=True)
class Constraint(Limit):
    """A limit on a quantity at each threshold: `precision>=0.9`."""

    quantity: Quantity


@dataclass(frozen=True)
class Objective:
    """A quantity to make best, under constraints."""

    quantity: Quantity
    constraints: tuple[Constraint, ...] = ()

    @property
    def uses_volume(self) -> bool:
        """Whether any of its quantities counts rows with no label too."""
        quantities = [self.quantity, *(constraint.quantity for constraint in self.constraints)]
        return any(quantity.traits.is_volume for quantity in quantities)

    def merits(self, matrix: Formulas[Any]) -> NDArray[Any]:
        """Return the quantity, signed so that more is better, or -inf where it does not qualify."""
        values = self.quantity.traits.better * self.quantity.of(matrix)
        allowed = values == values  # false for NaN
        for constraint in self.constraints:
            allowed &= constraint.met_by(constraint.quantity.of(matrix))
        return np.where(allowed, values, -np.inf)


BAND_QUANTITIES = ("alerts", "alert_rate", "alerts_per_day", "precision")
"""The quantities that measure the reviewers' work. A constraint on one counts only the band."""


class Declined(NamedTuple):
    """The rows at or above a threshold of the sweep."""

    threshold: float
    point: Confusion
    total: Sequence[Any]
    days: int | None

    def beyond(self, both: Formulas[Any]) -> list[Any]:
        """Return the tally of the band, which has no amounts.

        `both` is the matrix that flags the declined rows and the band together.
        """
        tp = _excess(both.tp, self.point.tp)
        fp = _excess(both.fp, self.point.fp)
        alerts = _excess(both.alerts, self.point.alerts)
        return [tp, fp, None, None, None, alerts]

    def band(self, both: Formulas[Any]) -> Matrix[Any]:
        """Return the matrix that flags only the band."""
        return Matrix(self.beyond(both), self.total, None, self.days)


@dataclass(frozen=True, kw_only=True)
class BandQuantity(Quantity):
    """A quantity of the band alone. It is still monotone in the cells of both levels."""

    declined: Declined

    def of(self, matrix: Formulas[Any]) -> Any:
        return super().of(self.declined.band(matrix))

    def __str__(self) -> str:
        return f"the band's {self.name}"


def of_band(objective: Objective, declined: Declined) -> Objective:
    """Return an objective whose constraints on the reviewers' work count only the band."""
    constraints = []
    for constraint in objective.constraints:
        name = constraint.quantity.name
        if name in BAND_QUANTITIES:
            constraint = replace(constraint, quantity=BandQuantity(name, declined=declined))
        constraints.append(constraint)
    return replace(objective, constraints=tuple(constraints))


def _excess(flagged: Any, declined: Any) -> Any:
    """Subtract counts. An array may hold thresholds above the declining one, with no band."""
    difference = flagged - declined
    return np.maximum(difference, 0) if isinstance(difference, np.ndarray) else difference
