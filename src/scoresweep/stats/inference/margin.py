"""Choose a threshold, with a safety margin if one is asked for."""

import math
from collections.abc import Sequence

import numpy as np

from scoresweep.core.confusion import Confusion
from scoresweep.core.constraints import BandQuantity, Constraint, Objective
from scoresweep.core.errors import Infeasible, InputError
from scoresweep.core.scalars import check_level
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result, check_scale, numbers
from scoresweep.engine.span import Tally
from scoresweep.stats.curves import search
from scoresweep.stats.inference.covariance import CellCovariances, standard_error, unseen_error
from scoresweep.stats.inference.proportions import Trials, trials

_erfc = np.vectorize(math.erfc, [np.float64])


def choose(
    result: Result,
    goal: Objective,
    confidence: float | None,
    scope: search.Scope = search.ANY_THRESHOLD,
) -> Confusion:
    """Return the best point, or raise `Infeasible`."""
    margin = None
    if confidence is not None:
        check_level("confidence", confidence, above=0.5)
        if rates := [each for each in goal.constraints if _needs_margin(each)]:
            check_scale(result.sweep)
            _check_volume(result, rates)
            margin = _Margin(result, rates, confidence)
    if point := search.best(result, goal, margin, scope):
        return point
    if margin is None or margin.nearest is None:
        raise search.infeasible(result, goal, scope)
    raise Infeasible(
        f"No threshold meets {search.wanted(goal, scope)} with {confidence:.4g} confidence. "
        f"{search.nearest_miss(goal, margin.nearest)} That holds with a confidence of only "
        f"{1 - margin.least_risk:.4g}: use more rows, a looser limit or a lower confidence."
    )


def _check_volume(result: Result, rates: Sequence[Constraint]) -> None:
    """The cells say nothing of how unknown rows vary, so their count must be binomial."""
    provenance = result.provenance
    sampled = provenance.clustered or ("weight" in provenance.options and not result.frequency)
    for each in rates:
        if each.quantity.traits.is_volume and provenance.has_unknown and sampled:
            raise InputError(
                f"With unknown rows, and weight or cluster, `confidence` cannot give {each.text} a "
                "margin. Limit alerts or alerts_per_day instead."
            )


def _needs_margin(constraint: Constraint) -> bool:
    traits = constraint.quantity.traits
    if traits.proportion:  # a limit that every proportion meets is no risk
        return not (constraint.met_by(0) and constraint.met_by(1))
    return traits.is_rate


def _under(constraint: Constraint) -> float | None:
    """Return the threshold of the declined rows, if a constraint is a review band's own."""
    quantity = constraint.quantity
    return quantity.declined.threshold if isinstance(quantity, BandQuantity) else None


class _Margin:
    """Says where constraints on rates hold at their bounds, and remembers the nearest miss."""

    def __init__(
        self, result: Result, constraints: Sequence[Constraint], confidence: float
    ) -> None:
        self._result, self._constraints, self._allowed = result, constraints, 1 - confidence
        money = any(each.quantity.money for each in constraints)
        self._cells = {
            under: CellCovariances(result, money and under is None, under)
            for under in {_under(each) for each in constraints}
        }
        self.least_risk = math.inf
        self.nearest: Confusion | None = None

    def __call__(self, thresholds: Array | None, tally: Tally) -> Array:
        result, risks, known = self._result, [], {}
        for each in self._constraints:
            quantity, flagged = each.quantity, tally
            if isinstance(quantity, BandQuantity):
                flagged = Tally(*quantity.declined.beyond(result.totals.matrix(tally)))
            if (under := _under(each)) not in known:
                known[under] = self._cells[under].at(thresholds, flagged)
            covariances = known[under]
            if quantity.traits.is_volume and result.provenance.has_unknown:
                alerts = 1.0 * flagged.alerts
                counts = Trials(alerts, result.volume - alerts, np.ones(len(alerts)))
                risks.append(counts.risk(each.limit, each.is_floor))
            elif quantity.traits.proportion:
                counts = trials(result, quantity, flagged, covariances)
                risks.append(counts.risk(each.limit, each.is_floor))
            else:
                room = np.abs(quantity.of(result.totals.matrix(flagged)) - each.limit)
                seen = standard_error(result, quantity, flagged, covariances)
                with np.errstate(invalid="ignore", divide="ignore"):
                    z = room / np.hypot(seen, unseen_error(result, quantity, flagged))
                    risks.append(_erfc(z / math.sqrt(2)) / 2)
        risk: Array = np.nan_to_num(np.max(risks, axis=0), nan=1.0)
        if risk[index := risk.argmin()] < self.least_risk:
            threshold = None if thresholds is None else float(thresholds[index])
            self.least_risk = float(risk[index])
            self.nearest = result.point(threshold, numbers(tally.pick(index)))
        return risk <= self._allowed
