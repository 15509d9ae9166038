"""Find the best threshold under constraints, exactly, without building the curve.

Every quantity is monotone in each of tp, fp and their amounts, so its values at the corners of a
stretch's box bound it inside. Spans are visited from the most promising down, until none that is
left can win, and the same bound then skips most blocks of a span.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.confusion import Confusion, Matrix
from scoresweep.core.constraints import Constraint, Objective
from scoresweep.core.errors import Infeasible
from scoresweep.core.quantities import Quantity
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result, Totals, numbers
from scoresweep.engine.span import Span, Tally

Margin = Callable[[Array | None, Tally], Array]
"""Says which of some falling thresholds, with these tallies, are safe. None is flagging nothing."""

_SLACK = 1e-12
"""Bounds are widened by this share, since a rounded formula is monotone only to its last digits."""

BLOCK = 512
"""The thresholds of a span that share a bound."""

BATCH = 1 << 16
"""The most thresholds whose safety is judged at a time."""


class Scope(NamedTuple):
    """The thresholds of a sweep that a search may choose."""

    highest: float | None = None
    """Where rows are already flagged. It takes the place of flagging nothing."""
    above: float | None = None
    """A score that must stay unflagged."""
    reason: str = ""
    """What `above` ensures, worded as a constraint."""

    def reaches(self, highs: Array, lows: Array) -> Array:
        """Say which ranges of scores have any that may be chosen, other than `highest`."""
        some = np.ones(len(highs), bool) if self.highest is None else lows < self.highest
        return some if self.above is None else some & (highs > self.above)


ANY_THRESHOLD = Scope()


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
    """The tallies that the thresholds of each stretch lie between."""

    corners: Matrix[Array]

    @classmethod
    def of(cls, totals: Totals, edges: Tally) -> "_Boxes":
        """Return the boxes between each of these tallies and the next."""
        sides = [i for i, each in enumerate(edges) if each is not None]
        ends = np.array(list(itertools.product((0, 1), repeat=len(sides))))
        stretches, corners = np.arange(len(edges.tp) - 1), list(edges)
        for column, side in enumerate(sides):
            corners[side] = edges[side][ends[:, [column]] + stretches]
        return cls(totals.matrix(Tally(*corners)))

    def extreme(self, quantity: Quantity, direction: int) -> Array:
        """Return the highest (1) or lowest (-1) value that a quantity can have in each box."""
        values = direction * quantity.of(self.corners).astype(np.float64)
        undefined = np.isnan(values)
        slack = _SLACK * np.abs(values).max(initial=0, where=~undefined)
        most: Array = np.where(undefined, np.inf, values).max(axis=0)
        return direction * np.where(most == values.min(axis=0), most, most + slack)

    def kindest(self, constraint: Constraint) -> Array:
        return self.extreme(constraint.quantity, 1 if constraint.is_floor else -1)


class _Goal(NamedTuple):
    """What to look for. It is small, so tasks carry it to their spans."""

    totals: Totals
    scope: Scope
    merit: Callable[[Matrix[Any]], Array]
    """More is better, and -inf does not qualify."""
    hope: Callable[[_Boxes], Array]
    """The most merit that each box could hold."""
    final: bool = True
    """Whether merit alone decides, with no margin that could overrule it."""

    def merits(self, flagged: Tally) -> Array:
        return self.merit(self.totals.matrix(flagged))

    def hopes(self, edges: Tally, unreachable: Array | None = None) -> Array:
        """Return the hope past each point and up to the next, or -inf where nothing can win.

        No threshold gives the points at `unreachable`.
        """
        hopes = self.hope(_Boxes.of(self.totals, edges))
        if self.final:
            reached = self.merits(edges)
            if unreachable is not None:
                reached[unreachable] = -np.inf
            # A stretch that adds only false alarms loses a tie with the point before it.
            idle = (hopes <= reached[:-1]) & (np.diff(edges.tp) == 0)
            hopes[idle | (hopes < reached.max())] = -np.inf
        return hopes


def best(
    result: Result, objective: Objective, margin: Margin | None = None, scope: Scope = ANY_THRESHOLD
) -> Confusion | None:
    """Return the best point that meets the constraints, if any does."""
    goal = _Goal(
        result.totals,
        scope,
        objective.merits,
        partial(_most_merit, objective),
        margin is None,
    )
    return _search(result, goal, margin)


def infeasible(result: Result, objective: Objective, scope: Scope = ANY_THRESHOLD) -> Infeasible:
    """Return the error for constraints that no threshold meets, naming the nearest miss."""
    goal = _Goal(
        result.totals,
        scope,
        partial(_nearness, objective),
        partial(_most_nearness, objective),
    )
    point = _search(result, goal, None)
    unlimited = goal._replace(scope=Scope(scope.highest))
    if point is None and scope.above is not None and _search(result, unlimited, None):
        score = result.scale.shown(scope.above)
        rows = "no score" if score is None else f"the score {score!r}"
        return Infeasible(
            f"No threshold meets {wanted(objective, scope)}: flagging the rows with {rows} "
            f"already breaks {scope.reason}. Raise that limit, or ask for it on fewer days."
        )
    if point is None:
        under = f" that meets {wanted(objective)}" if objective.constraints else ""
        return Infeasible(
            f"There is no threshold{under} at which {objective.quantity} is defined: the log has "
            f"{result.sweep.positives:,} positives and {result.sweep.negatives:,} negatives."
        )
    return Infeasible(
        f"No threshold meets {wanted(objective, scope)}. {nearest_miss(objective, point)}"
    )


def wanted(objective: Objective, scope: Scope = ANY_THRESHOLD) -> str:
    return " and ".join(
        filter(None, [*(each.text for each in objective.constraints), scope.reason])
    )


def nearest_miss(objective: Objective, point: Confusion) -> str:
    none = "flagging only the rows with no score" if point.alerts else "flagging nothing"
    place = none if point.threshold is None else f"threshold {point.threshold!r}"
    quantities = dict.fromkeys(each.quantity for each in objective.constraints)
    reached = " and ".join(f"{each} is {each.of(point):.6g}" for each in quantities)
    return f"The nearest miss is {place}, where {reached}."


def _most_merit(objective: Objective, boxes: _Boxes) -> Array:
    direction = objective.quantity.traits.better
    hopes = direction * boxes.extreme(objective.quantity, direction)
    for constraint in objective.constraints:
        hopes[~constraint.met_by(boxes.kindest(constraint))] = -np.inf
    return hopes


def _shortfall(constraint: Constraint, values: Array) -> Array:
    """Return how far values fall short of a limit, as a share of it."""
    if math.isinf(constraint.limit):
        return np.zeros(len(values))
    gap = constraint.limit - values if constraint.is_floor else values - constraint.limit
    return np.maximum(gap, 0) / (abs(constraint.limit) or 1)


def _nearness(objective: Objective, matrix: Matrix[Any]) -> Array:
    nearness = 0.0 * objective.quantity.of(matrix)  # NaN where the goal itself is undefined
    for constraint in objective.constraints:
        nearness -= _shortfall(constraint, constraint.quantity.of(matrix))
    return np.where(np.isnan(nearness), -np.inf, nearness)


def _most_nearness(objective: Objective, boxes: _Boxes) -> Array:
    hopes = np.zeros(boxes.corners.tp.shape[1])
    for constraint in objective.constraints:
        hopes -= _shortfall(constraint, boxes.kindest(constraint))
    return hopes


def _search(result: Result, goal: _Goal, margin: Margin | None) -> Confusion | None:
    sweep, missing = result.sweep, result.scale.missing
    # Rows with no score cannot be left unflagged, or cannot be flagged.
    if missing == -np.inf and goal.scope.above is None:
        goal = goal._replace(scope=goal.scope._replace(above=missing))
    scope, nothing = goal.scope, sweep.edges.pick([0])
    from_nothing = scope.highest is None and not missing == sweep.highest[0] == np.inf
    hopes = goal.hopes(
        sweep.edges, ~np.append(from_nothing, scope.reaches(sweep.lowest, sweep.lowest))
    )
    hopes[~scope.reaches(sweep.highest, sweep.lowest)] = -np.inf
    order = np.argsort(-hopes, kind="stable")[: np.count_nonzero(hopes > -np.inf)].tolist()
    leader = None
    if from_nothing:
        leader = _challenge(None, _Candidates(goal.merits(nothing), None, nothing), margin)
    elif scope.highest is not None:
        start = Tally(*(None if n is None else np.array([n]) for n in sweep.at(scope.highest)))
        first = _Candidates(goal.merits(start), np.array([scope.highest]), start)
        leader = _challenge(None, first, margin)
    visits = result.sweep.map(partial(_visit, goal), order)
    for index in order:
        if leader and hopes[index] < leader.merit:
            break
        for candidates in next(visits):
            leader = _challenge(leader, candidates, margin)
    return result.point(leader.threshold, leader.flagged) if leader else None


def _visit(goal: _Goal, span: Span) -> list[_Candidates]:
    """Return the thresholds of a span that could win, in batches, the most promising first."""
    thresholds, flagged = span.steps()
    if not goal.scope.reaches(outer := thresholds[[0, -1]], outer).all():
        allowed = np.flatnonzero(goal.scope.reaches(thresholds, thresholds))
        thresholds, flagged = thresholds[allowed], flagged.pick(allowed)
    places = np.arange(min(len(thresholds), BLOCK))
    if len(thresholds) > BLOCK:
        ends = np.minimum(np.arange(0, len(thresholds) + BLOCK, BLOCK), len(thresholds) - 1)
        starts = BLOCK * np.flatnonzero(goal.hopes(flagged.pick(ends)) > -np.inf)
        places = np.append(0, np.add.outer(starts + 1, places))
        places = places[: np.searchsorted(places, len(thresholds))]
    batches = []
    for start in range(0, len(places), BATCH):
        batch = places[start : start + BATCH]
        values = goal.merits(tally := flagged.pick(batch))
        if len(kept := np.flatnonzero(values > -np.inf)):
            kept = np.array([_first_best(values, tally)]) if goal.final else kept
            batches.append(_Candidates(values[kept], thresholds[batch[kept]], tally.pick(kept)))
    return sorted(batches, key=lambda each: -each.merits.max())


def _challenge(
    leader: _Found | None, candidates: _Candidates, margin: Margin | None
) -> _Found | None:
    """Return the best of the leader and the candidates that are safe."""
    values, thresholds, flagged = candidates
    if values.max() == -np.inf or (leader and values.max() < leader.merit):
        return leader
    if margin:
        values = np.where(margin(thresholds, flagged), values, -np.inf)
    index = _first_best(values, flagged)
    threshold = None if thresholds is None else float(thresholds[index])
    found = _Found(float(values[index]), threshold, numbers(flagged.pick(index)))
    return found if found.merit > -np.inf and (not leader or found.rank > leader.rank) else leader


def _first_best(values: Array, flagged: Tally) -> int:
    """Return the index of the highest value; among equals the most tp, and then the fewest fp."""
    tied = np.flatnonzero(values == values.max())
    return int(tied[np.argmax(flagged.tp[tied])])
