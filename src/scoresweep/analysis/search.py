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

from scoresweep.analysis.log import Frame, Log, numbers
from scoresweep.engine.memory import Array
from scoresweep.engine.span import Span, Tally
from scoresweep.errors import Infeasible
from scoresweep.vocabulary.confusion import Confusion, Matrix
from scoresweep.vocabulary.metrics import Best, Constraint, Quantity, sign

Margin = Callable[[Array | None, Tally], Array]
"""Says which of some falling thresholds, with these tallies, are safe. None is flagging nothing."""

_SLACK = 1e-12
"""Bounds are widened by this share, since a rounded formula is monotone only to its last digits."""


class _Candidates(NamedTuple):
    merits: Array
    thresholds: Array | None
    flagged: Tally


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
    if point is None:
        under = f" that meets {wanted(metric)}" if metric.constraints else ""
        return Infeasible(
            f"There is no threshold{under} at which {metric.quantity} is defined: the log has "
            f"{log.sweep.positives:,} positives and {log.sweep.negatives:,} negatives."
        )
    return Infeasible(f"No threshold meets {wanted(metric)}. {nearest_miss(metric, point)}")


def wanted(metric: Best) -> str:
    return " and ".join(each.text for each in metric.constraints)


def nearest_miss(metric: Best, point: Confusion) -> str:
    place = "flagging nothing" if point.threshold is None else f"threshold {point.threshold!r}"
    quantities = dict.fromkeys(each.quantity for each in metric.constraints)
    reached = " and ".join(f"{each} is {each.of(point):.6g}" for each in quantities)
    return f"The nearest miss is {place}, where {reached}."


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
    leader = _pick(_Candidates(merit(log.frame.matrix(nothing)), None, nothing), margin)
    visits = log.sweep.map(partial(_visit, log.frame, merit, margin is None), order)
    for index in order:
        if leader and hopes[index] < leader.merit:
            break
        found = _pick(next(visits), margin)
        if found and (leader is None or found.rank > leader.rank):
            leader = found
    return log.point(leader.threshold, leader.flagged) if leader else None


def _visit(
    frame: Frame, merit: Callable[[Matrix[Any]], Array], only_best: bool, span: Span
) -> _Candidates:
    thresholds, flagged = span.steps()
    values = merit(frame.matrix(flagged))
    kept = [_first_best(values, flagged)] if only_best else np.flatnonzero(values > -np.inf)
    return _Candidates(values[kept], thresholds[kept], flagged.pick(kept))


def _pick(candidates: _Candidates, margin: Margin | None) -> _Found | None:
    values, thresholds, flagged = candidates
    if margin and np.any(values > -np.inf):
        values = np.where(margin(thresholds, flagged), values, -np.inf)
    if not np.any(values > -np.inf):
        return None
    index = _first_best(values, flagged)
    threshold = None if thresholds is None else float(thresholds[index])
    return _Found(float(values[index]), threshold, numbers(flagged.pick(index)))


def _first_best(values: Array, flagged: Tally) -> int:
    """Return the index of the highest value; among equals the most tp, and then the fewest fp."""
    tied = np.flatnonzero(values == values.max())
    return int(tied[np.argmax(flagged.tp[tied])])
