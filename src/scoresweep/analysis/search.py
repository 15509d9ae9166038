"""Find the best threshold under constraints, exactly, without building the curve.

Every quantity is monotone in each of tp, fp and their amounts, so its values at the corners of a
span's box bound it inside. Spans are visited from the most promising down, until none that is
left can win.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scoresweep.analysis.log import Frame, Log
from scoresweep.engine.memory import Array
from scoresweep.engine.span import Span, Tally
from scoresweep.errors import Infeasible
from scoresweep.vocabulary.confusion import Confusion, Matrix
from scoresweep.vocabulary.metrics import Best, Constraint, Quantity, sign

Margin = Callable[[Span, Array, Tally], Array]
"""Says which of some thresholds in a span, with these tallies, are safe enough."""

_SLACK = 1e-12
"""Bounds are widened by this share, since a rounded formula is monotone only to its last digits."""


class _Found(NamedTuple):
    merit: float
    threshold: float | None
    flagged: Tally

    @property
    def rank(self) -> tuple[float, ...]:
        height = math.inf if self.threshold is None else self.threshold
        return self.merit, self.flagged.tp, -self.flagged.fp, height


@dataclass(frozen=True)
class _Boxes:
    """The tallies that each span's thresholds lie between."""

    corners: Matrix[Array]

    @classmethod
    def of(cls, log: Log) -> "_Boxes":
        edges = [each for each in log.sweep.edges if each is not None]
        ends = np.array(list(itertools.product((0, 1), repeat=len(edges))))
        spans = np.arange(len(log.sweep))
        corners = (each[ends[:, [i]] + spans] for i, each in enumerate(edges))
        return cls(log.frame.matrix(Tally(*corners)))

    def extreme(self, quantity: Quantity, direction: int) -> Array:
        """Return the highest (1) or lowest (-1) value that a quantity can have in each span."""
        values = direction * quantity.of(self.corners).astype(np.float64)
        undefined = np.isnan(values)
        slack = _SLACK * np.abs(values).max(initial=0, where=~undefined)
        return direction * (np.where(undefined, np.inf, values).max(axis=0) + slack)  # type: ignore[no-any-return]

    def kindest(self, constraint: Constraint) -> Array:
        return self.extreme(constraint.quantity, 1 if constraint.is_floor else -1)


def merits(metric: Best, matrix: Matrix[Any]) -> Array:
    """Return the quantity, signed so that more is better, or -inf where it does not qualify."""
    values = sign(metric.name) * metric.quantity.of(matrix)
    allowed = values == values
    for constraint in metric.constraints:
        allowed &= constraint.met_by(constraint.quantity.of(matrix))
    return np.where(allowed, values, -np.inf)


def best(log: Log, metric: Best, margin: Margin | None = None) -> Confusion | None:
    """Return the best point that meets the constraints, if any does."""
    boxes = _Boxes.of(log)
    direction = sign(metric.name)
    hopes = direction * boxes.extreme(metric.quantity, direction)
    for constraint in metric.constraints:
        hopes[~constraint.met_by(boxes.kindest(constraint))] = -np.inf
    return _search(log, partial(merits, metric), hopes, margin)


def infeasible(log: Log, metric: Best) -> Infeasible:
    """Return the error for constraints that no threshold meets, naming the nearest miss."""
    boxes = _Boxes.of(log)
    hopes = np.zeros(len(log.sweep))
    for constraint in metric.constraints:
        hopes -= _shortfall(constraint, boxes.kindest(constraint))
    point = _search(log, partial(_nearness, metric), hopes, None)
    wanted = " and ".join(each.text for each in metric.constraints)
    if point is None:
        under = f" that meets {wanted}" if wanted else ""
        return Infeasible(
            f"There is no threshold{under} at which {metric.quantity} is defined: the log has "
            f"{log.sweep.positives:,} positives and {log.sweep.negatives:,} negatives."
        )
    reached = " and ".join(
        f"{each.quantity} is {each.quantity.of(point):.6g}" for each in metric.constraints
    )
    return Infeasible(
        f"No threshold meets {wanted}. The nearest miss is {place(point)}, where {reached}."
    )


def place(point: Confusion) -> str:
    return "flagging nothing" if point.threshold is None else f"threshold {point.threshold!r}"


def _shortfall(constraint: Constraint, values: Array) -> Array:
    """Return how far values fall short of a limit, as a share of it."""
    if math.isinf(constraint.limit):
        return np.zeros(len(values))
    gap = constraint.limit - values if constraint.is_floor else values - constraint.limit
    return np.maximum(gap, 0) / (abs(constraint.limit) or 1)


def _nearness(metric: Best, matrix: Matrix[Any]) -> Array:
    nearness = 0.0 * metric.quantity.of(matrix)  # NaN where the goal itself is undefined
    for constraint in metric.constraints:
        nearness -= _shortfall(constraint, constraint.quantity.of(matrix))
    return np.where(np.isnan(nearness), -np.inf, nearness)


def _search(
    log: Log, merit: Callable[[Matrix[Any]], Array], hopes: Array, margin: Margin | None
) -> Confusion | None:
    """Return the point of most merit, given the most that each span can hope for."""
    order = np.argsort(-hopes, kind="stable")[: np.count_nonzero(hopes > -np.inf)].tolist()
    nothing = log.sweep.edges.pick([0])
    values = merit(log.frame.matrix(nothing))
    if margin and values[0] > -np.inf and not margin(None, np.array([np.inf]), nothing)[0]:
        values[0] = -np.inf
    leader = _pick(values, None, nothing)
    # A margin may need all rows, which are then in this process; it is picklable otherwise.
    visits = log.sweep.map(partial(_visit, log.frame, merit, margin), order)
    for index in order:
        if leader and hopes[index] < leader.merit:
            break
        found = next(visits)
        if found and (leader is None or found.rank > leader.rank):
            leader = found
    return log.point(leader.threshold, leader.flagged) if leader else None


def _visit(
    frame: Frame, merit: Callable[[Matrix[Any]], Array], margin: Margin | None, span: Span
) -> _Found | None:
    thresholds, flagged = span.steps()
    values = merit(frame.matrix(flagged))
    if margin and len(open_ := np.flatnonzero(values > -np.inf)):
        values[open_[~margin(span, thresholds[open_], flagged.pick(open_))]] = -np.inf
    return _pick(values, thresholds, flagged)


def _pick(values: Array, thresholds: Array | None, flagged: Tally) -> _Found | None:
    """Return the highest value; among equals the most tp, and then the fewest fp."""
    most = values.max()
    if most == -np.inf:
        return None
    tied = np.flatnonzero(values == most)
    index = tied[np.argmax(flagged.tp[tied])]
    threshold = None if thresholds is None else float(thresholds[index])
    tally = Tally(*(None if each is None else each.item() for each in flagged.pick(index)))
    return _Found(float(most), threshold, tally)
