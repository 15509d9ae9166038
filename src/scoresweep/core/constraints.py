"""A review band: the rows that are flagged under a threshold at which rows are already declined.

Limits on quantities, and the goal of a search for a threshold.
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
        quantities = (self.quantity, *(each.quantity for each in self.constraints))
        return any(each.traits.is_volume for each in quantities)

    def merits(self, matrix: Formulas[Any]) -> NDArray[Any]:
        """Return the quantity, signed so that more is better, or -inf where it does not qualify."""
        values = self.quantity.traits.better * self.quantity.of(matrix)
        allowed = values == values
        for constraint in self.constraints:
            allowed &= constraint.met_by(constraint.quantity.of(matrix))
        return np.where(allowed, values, -np.inf)


BAND_QUANTITIES = ("alerts", "alert_rate", "alerts_per_day", "precision")
"""Those whose constraints are the band's own. They limit the reviewers' work."""


class Declined(NamedTuple):
    """The rows at or above a threshold of the sweep."""

    threshold: float
    point: Confusion
    total: Sequence[Any]
    days: int | None

    def beyond(self, both: Formulas[Any]) -> list[Any]:
        """Return the tally of the band, given the matrix of both levels. It has no amounts."""
        gaps = (getattr(both, name) - getattr(self.point, name) for name in ("tp", "fp", "alerts"))
        tp, fp, alerts = (np.maximum(g, 0) if isinstance(g, np.ndarray) else g for g in gaps)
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
    constraints = (
        replace(each, quantity=BandQuantity(each.quantity.name, declined=declined))
        if each.quantity.name in BAND_QUANTITIES
        else each
        for each in objective.constraints
    )
    return replace(objective, constraints=tuple(constraints))
