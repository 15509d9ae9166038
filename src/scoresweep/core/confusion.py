"""The confusion matrix: of arrays for our own use, and of one threshold for users."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from scoresweep.core.costs import Costs, is_finite
from scoresweep.core.errors import InputError
from scoresweep.core.quantities import CELLS, QUANTITIES, Formulas, N
from scoresweep.core.scalars import json_number


class Matrix(Formulas[N]):
    """A confusion matrix whose cells are numbers, or arrays that broadcast together."""

    def cell(self, name: str) -> Any:
        """Return a cell's count, or its amount: the names are those of `Costs`."""
        return self._cell(name)

    def quantities(self) -> dict[str, N]:
        """Return every quantity that this matrix has."""
        return {name: getattr(self, name) for name in self._names()}


class Confusion(Formulas[float]):
    """The confusion matrix at one threshold, and all that follows from it.

    A quantity with no value, such as the precision of no alerts, is NaN.

    >>> point = Confusion(tp=30, fp=10, fn=20, tn=940)
    >>> point.precision, point.recall
    (0.75, 0.6)
    """

    def __init__(
        self, *, tp: float, fp: float, fn: float, tn: float, threshold: float | None = None
    ) -> None:
        tp, fp, fn, tn = _count("tp", tp), _count("fp", fp), _count("fn", fn), _count("tn", tn)
        if not is_finite(tp + fp + fn + tn):
            raise InputError("The four counts add up to more than 1e308. Scale them down.")
        super().__init__((tp, fp, None, None), (tp + fn, fp + tn, None, None))
        self._threshold = threshold
        # These are kept as given, since taking tp from tp + fn could change a last digit.
        self._given = {"fn": fn, "tn": tn}

    @property
    def threshold(self) -> float | None:
        """Rows with this score or a higher one are flagged. None flags nothing."""
        return self._threshold

    def to_dict(self) -> dict[str, Any]:
        """Return the threshold and every quantity, ready for strict JSON."""
        return {name: json_number(getattr(self, name)) for name in ("threshold", *self._names())}

    def _cell(self, name: str) -> Any:
        return self._given[name] if name in self._given else super()._cell(name)

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, Confusion) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.threshold, self.tp, self.fp))

    def __repr__(self) -> str:
        exact = [f"{name}={getattr(self, name)!r}" for name in ("threshold", *CELLS)]
        optional = [name for name in self._names() if QUANTITIES[name].needs]
        rounded = [
            f"{name}={getattr(self, name):.6g}"
            for name in ("precision", "recall", "fpr", *optional)
        ]
        return f"Confusion({', '.join(exact + rounded)})"


def confusion_at(
    threshold: float | None,
    flagged: Sequence[Any],
    total: Sequence[Any],
    costs: Costs | None,
    days: int | None,
) -> Confusion:
    """Return the confusion of counted rows, which may have amounts, costs and days."""
    # The public constructor takes four counts alone, so it is passed over.
    point = Confusion.__new__(Confusion)
    Formulas.__init__(point, flagged, total, costs, days)
    vars(point).update(_threshold=threshold, _given={})
    return point


def _count(name: str, value: Any) -> float:
    if not is_finite(value) or value < 0:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}.")
    return int(value) if isinstance(value, Integral) else float(value)
