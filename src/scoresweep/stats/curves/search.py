"""Find the best threshold under constraints, exactly, without building the curve.

This is a branch and bound. Between two thresholds, each of tp, fp and their amounts lies between
its values at those two, so the tallies lie in a box. Every quantity is monotone in each of them, so
its values at the box's corners bound it inside. Spans are visited from the highest bound down,
until none that is left can win, and the same bound then skips most blocks of a span.

A point's merit is the quantity to make best, signed so that more is better. It is -inf where the
point breaks a constraint.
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
from scoresweep.engine.result import Result, Totals
from scoresweep.engine.span import Span, Tally

Margin = Callable[[Array | None, Tally], Array]
"""Says which of some falling thresholds, with these tallies, meet the constraints with confidence.

In the place of thresholds, None stands for flagging nothing.
"""

_SLACK = 1e-12
"""Bounds are widened by this share, since a rounded formula is monotone only to its last digits."""

BLOCK = 512
"""How many thresholds of a span share a bound."""

BATCH = 1 << 16
"""The most thresholds that a margin judges at a time."""


class Scope(NamedTuple):
    """The thresholds of a sweep that a search may choose."""

    highest: float | None = None
    """The threshold at which rows are already flagged. It takes the place of flagging nothing."""
    above: float | None = None
    """A score that must stay unflagged."""
    reason: str = ""
    """What `above` ensures, worded as a constraint."""

    def reaches(self, highs: Array, lows: Array) -> Array:
        """Say which ranges of scores have any that may be chosen, other than `highest`."""
        reached = np.ones(len(highs), bool)
        if self.highest is not None:
            reached &= lows < self.highest
        if self.above is not None:
            reached &= highs > self.above
        return reached

    def allows(self, thresholds: Array) -> Array:
        """Say which thresholds may be chosen, other than `highest`."""
        return self.reaches(thresholds, thresholds)


ANY_THRESHOLD = Scope()


class _Candidates(NamedTuple):
    """Some points that may win."""

    merits: Array
    thresholds: Array | None
    """None stands for the one point that flags nothing."""
    flagged: Tally


class _Leader(NamedTuple):
    """The best point so far."""

    merit: float
    threshold: float | None
    flagged: Tally

    @property
    def rank(self) -> tuple[float, ...]:
        """A tie in merit goes to the most tp, then the fewest fp, then the highest threshold."""
        threshold = math.inf if self.threshold is None else self.threshold
        return self.merit, self.flagged.tp, -self.flagged.fp, threshold


@dataclass(frozen=True)
class _Boxes:
    """For each of some ranges of thresholds, the box in which its tallies lie."""

    corners: Matrix[Array]
    """Its arrays are by corner and box."""

    @classmethod
    def of(cls, totals: Totals, edges: Tally) -> "_Boxes":
        """Return the boxes between each of these tallies and the next."""
        fields = [field for field, values in enumerate(edges) if values is not None]
        # A corner takes each field from the box's start (0) or from its end (1).
        offsets = np.array(list(itertools.product((0, 1), repeat=len(fields))))
        starts = np.arange(len(edges.tp) - 1)
        corners = list(edges)
        for column, field in enumerate(fields):
            corners[field] = edges[field][offsets[:, [column]] + starts]
        return cls(totals.matrix(Tally._make(corners)))

    def extreme(self, quantity: Quantity, direction: int) -> Array:
        """Return the highest (1) or lowest (-1) value that a quantity can have in each box."""
        values = direction * quantity.of(self.corners).astype(np.float64)
        undefined = np.isnan(values)
        slack = _SLACK * np.abs(values).max(initial=0, where=~undefined)
        most: Array = np.where(undefined, np.inf, values).max(axis=0)
        is_constant = most == values.min(axis=0)
        return direction * np.where(is_constant, most, most + slack)

    def most_favourable(self, constraint: Constraint) -> Array:
        """Return the value in each box that best meets a constraint."""
        return self.extreme(constraint.quantity, 1 if constraint.is_floor else -1)


class _Goal(NamedTuple):
    """What to look for. It is small, so tasks carry it to their spans."""

    totals: Totals
    scope: Scope
    merit: Callable[[Matrix[Any]], Array]
    bound: Callable[[_Boxes], Array]
    """Returns the most merit that each box could hold."""
    has_margin: bool = False
    """Whether a margin may refuse a point, so that one of less merit can still win."""

    def merits(self, flagged: Tally) -> Array:
        return self.merit(self.totals.matrix(flagged))

    def bounds(self, edges: Tally, reachable: Array | None = None) -> Array:
        """Return the most merit past each point and up to the next, or -inf where nothing can win.

        `reachable` says which of the points themselves a threshold can give. By default all can.
        """
        bounds = self.bound(_Boxes.of(self.totals, edges))
        if self.has_margin:
            return bounds
        edge_merits = self.merits(edges)
        if reachable is not None:
            edge_merits[~reachable] = -np.inf
        # A range that adds only false alarms loses a tie with the point before it.
        loses_tie = (bounds <= edge_merits[:-1]) & (np.diff(edges.tp) == 0)
        bounds[loses_tie | (bounds < edge_merits.max())] = -np.inf
        return bounds


def best(
    result: Result, objective: Objective, margin: Margin | None = None, scope: Scope = ANY_THRESHOLD
) -> Confusion | None:
    """Return the best point that meets the constraints, if any does."""
    bound = partial(_merit_bounds, objective)
    goal = _Goal(result.totals, scope, objective.merits, bound, has_margin=margin is not None)
    return _search(result, goal, margin)


def infeasible(result: Result, objective: Objective, scope: Scope = ANY_THRESHOLD) -> Infeasible:
    """Return the error for constraints that no threshold meets, naming the nearest miss."""
    nearness = partial(_nearness, objective)
    goal = _Goal(result.totals, scope, nearness, partial(_nearness_bounds, objective))
    point = _search(result, goal, None)
    without_above = goal._replace(scope=Scope(scope.highest))
    if point is None and scope.above is not None and _search(result, without_above, None):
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
    """Return all that a threshold must meet, for a message."""
    texts = [constraint.text for constraint in objective.constraints]
    if scope.reason:
        texts.append(scope.reason)
    return " and ".join(texts)


def nearest_miss(objective: Objective, point: Confusion) -> str:
    """Return a sentence that gives the constrained quantities at a point."""
    if point.threshold is not None:
        place = f"threshold {point.threshold!r}"
    elif point.alerts:
        place = "flagging only the rows with no score"
    else:
        place = "flagging nothing"
    quantities = dict.fromkeys(constraint.quantity for constraint in objective.constraints)
    values = " and ".join(f"{quantity} is {quantity.of(point):.6g}" for quantity in quantities)
    return f"The nearest miss is {place}, where {values}."


def _merit_bounds(objective: Objective, boxes: _Boxes) -> Array:
    direction = objective.quantity.traits.better
    bounds = direction * boxes.extreme(objective.quantity, direction)
    for constraint in objective.constraints:
        bounds[~constraint.met_by(boxes.most_favourable(constraint))] = -np.inf
    return bounds


def _shortfall(constraint: Constraint, values: Array) -> Array:
    """Return how far values fall short of a limit, as a share of it."""
    if math.isinf(constraint.limit):
        return np.zeros(len(values))
    gap = constraint.limit - values if constraint.is_floor else values - constraint.limit
    return np.maximum(gap, 0) / (abs(constraint.limit) or 1)


def _nearness(objective: Objective, matrix: Matrix[Any]) -> Array:
    """Return minus the sum of the shortfalls, or -inf where any quantity is undefined."""
    nearness = np.where(np.isfinite(objective.quantity.of(matrix)), 0.0, np.nan)
    for constraint in objective.constraints:
        nearness -= _shortfall(constraint, constraint.quantity.of(matrix))
    return np.where(np.isnan(nearness), -np.inf, nearness)


def _nearness_bounds(objective: Objective, boxes: _Boxes) -> Array:
    bounds = np.zeros(boxes.corners.tp.shape[1])
    for constraint in objective.constraints:
        bounds -= _shortfall(constraint, boxes.most_favourable(constraint))
    return bounds


def _search(result: Result, goal: _Goal, margin: Margin | None) -> Confusion | None:
    sweep = result.sweep
    missing = result.scale.missing
    # No threshold moves the rows with no score: they are never flagged, or always.
    if missing == -np.inf and goal.scope.above is None:
        goal = goal._replace(scope=goal.scope._replace(above=missing))
    scope = goal.scope
    has_always_flagged_rows = missing == np.inf and sweep.highest[0] == np.inf
    can_flag_nothing = scope.highest is None and not has_always_flagged_rows

    leader = None
    if can_flag_nothing:
        nothing = sweep.edges.pick([0])
        leader = _challenge(None, _Candidates(goal.merits(nothing), None, nothing), margin)
    elif scope.highest is not None:
        tally = sweep.at(scope.highest)
        start = Tally._make(None if count is None else np.array([count]) for count in tally)
        first = _Candidates(goal.merits(start), np.array([scope.highest]), start)
        leader = _challenge(None, first, margin)

    bounds = goal.bounds(sweep.edges, np.append(can_flag_nothing, scope.allows(sweep.lowest)))
    bounds[~scope.reaches(sweep.highest, sweep.lowest)] = -np.inf
    promising = np.count_nonzero(bounds > -np.inf)
    spans = np.argsort(-bounds, kind="stable")[:promising].tolist()
    visits = sweep.map(partial(_visit, goal), spans)
    for span in spans:
        if leader and bounds[span] < leader.merit:
            break
        for candidates in next(visits):
            leader = _challenge(leader, candidates, margin)
    return result.point(leader.threshold, leader.flagged) if leader else None


def _visit(goal: _Goal, span: Span) -> list[_Candidates]:
    """Return the thresholds of a span that could win, in batches, the most promising first."""
    thresholds, flagged = span.steps()
    if not goal.scope.allows(thresholds[[0, -1]]).all():
        allowed = np.flatnonzero(goal.scope.allows(thresholds))
        thresholds = thresholds[allowed]
        flagged = flagged.pick(allowed)
    points = _promising_points(goal, flagged)
    batches = []
    for start in range(0, len(points), BATCH):
        batch = points[start : start + BATCH]
        tally = flagged.pick(batch)
        merits = goal.merits(tally)
        kept = np.flatnonzero(merits > -np.inf)
        if not len(kept):
            continue
        if not goal.has_margin:
            kept = np.array([_first_best(merits, tally)])
        batches.append(_Candidates(merits[kept], thresholds[batch[kept]], tally.pick(kept)))
    return sorted(batches, key=lambda candidates: -candidates.merits.max())


def _promising_points(goal: _Goal, flagged: Tally) -> Array:
    """Return the index of the first point, and those of the points in each block that could win."""
    count = len(flagged.tp)
    if count <= BLOCK:
        return np.arange(count)
    block_edges = np.minimum(np.arange(0, count + BLOCK, BLOCK), count - 1)
    blocks = np.flatnonzero(goal.bounds(flagged.pick(block_edges)) > -np.inf)
    # A block has the points past its edge, up to and including the next edge.
    points = np.append(0, np.add.outer(BLOCK * blocks + 1, np.arange(BLOCK)))
    return points[: np.searchsorted(points, count)]


def _challenge(
    leader: _Leader | None, candidates: _Candidates, margin: Margin | None
) -> _Leader | None:
    """Return the best of the leader and those candidates that the margin accepts."""
    merits, thresholds, flagged = candidates
    if merits.max() == -np.inf or (leader and merits.max() < leader.merit):
        return leader
    if margin:
        merits = np.where(margin(thresholds, flagged), merits, -np.inf)
    index = _first_best(merits, flagged)
    if merits[index] == -np.inf:
        return leader
    threshold = None if thresholds is None else float(thresholds[index])
    challenger = _Leader(float(merits[index]), threshold, flagged.pick(index).as_numbers())
    return challenger if leader is None or challenger.rank > leader.rank else leader


def _first_best(merits: Array, flagged: Tally) -> int:
    """Return the index of the most merit. A tie goes to the most tp, and then the fewest fp."""
    tied = np.flatnonzero(merits == merits.max())
    return int(tied[np.argmax(flagged.tp[tied])])
