"""Choose a threshold, with a safety margin if one is asked for.

With a margin, each constraint on a rate must hold at its one-sided confidence bound.
"""

import math
from collections.abc import Sequence

import numpy as np

from scoresweep.core.confusion import Confusion
from scoresweep.core.constraints import BandQuantity, Constraint, Objective
from scoresweep.core.errors import Infeasible, InputError
from scoresweep.core.scalars import check_level
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result, check_scale
from scoresweep.engine.span import Tally
from scoresweep.stats.curves import search
from scoresweep.stats.inference.covariance import (
    CellCovariances,
    Covariance,
    empty_cell_error,
    linearised_error,
)
from scoresweep.stats.inference.distributions import normal_tail
from scoresweep.stats.inference.proportions import Trials, effective_trials

_normal_tails = np.vectorize(normal_tail, [np.float64])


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
        rate_constraints = list(filter(_needs_margin, goal.constraints))
        if rate_constraints:
            check_scale(result.sweep)
            _check_volume(result, rate_constraints)
            margin = _Margin(result, rate_constraints, confidence)
    point = search.best(result, goal, margin, scope)
    if point is not None:
        return point
    if margin is None or margin.nearest_miss is None:
        raise search.infeasible(result, goal, scope)
    raise Infeasible(
        f"No threshold meets {search.wanted(goal, scope)} with {confidence:.4g} confidence. "
        f"{search.nearest_miss(goal, margin.nearest_miss)} That holds with a confidence of only "
        f"{1 - margin.least_p_value:.4g}: use more rows, a looser limit or a lower confidence."
    )


def _needs_margin(constraint: Constraint) -> bool:
    traits = constraint.quantity.traits
    if traits.proportion:  # a limit that every proportion meets is no risk
        return not (constraint.met_by(0) and constraint.met_by(1))
    return traits.is_rate


def _check_volume(result: Result, constraints: Sequence[Constraint]) -> None:
    """The cells say nothing of how unknown rows vary, so their count must be binomial."""
    provenance = result.provenance
    has_sampling_weights = "weight" in provenance.options and not result.frequency
    if not provenance.has_unknown or not (provenance.clustered or has_sampling_weights):
        return
    for constraint in constraints:
        if constraint.quantity.traits.is_volume:
            raise InputError(
                "With unknown rows, and weight or cluster, `confidence` cannot give "
                f"{constraint.text} a safety margin. Limit alerts or alerts_per_day instead."
            )


def _band_top(constraint: Constraint) -> float | None:
    """Return the threshold of the declined rows, if a constraint is on a review band alone."""
    quantity = constraint.quantity
    return quantity.declined.threshold if isinstance(quantity, BandQuantity) else None


class _Margin:
    """Says where constraints on rates hold at their bounds, and remembers the nearest miss."""

    def __init__(
        self, result: Result, constraints: Sequence[Constraint], confidence: float
    ) -> None:
        self._result = result
        self._constraints = constraints
        self._largest_p_value = 1 - confidence
        money = any(constraint.quantity.money for constraint in constraints)
        self._cells = {
            band_top: CellCovariances(result, money and band_top is None, band_top)
            for band_top in set(map(_band_top, constraints))
        }
        self.least_p_value = math.inf
        self.nearest_miss: Confusion | None = None

    def __call__(self, thresholds: Array | None, tally: Tally) -> Array:
        """Return which of these thresholds are safe. None is the point that flags nothing."""
        covariances = {}
        by_constraint = []
        for constraint in self._constraints:
            flagged = tally
            if isinstance(constraint.quantity, BandQuantity):
                both_levels = self._result.totals.matrix(tally)
                flagged = Tally(*constraint.quantity.declined.beyond(both_levels))
            band_top = _band_top(constraint)
            if band_top not in covariances:
                covariances[band_top] = self._cells[band_top].at(thresholds, flagged)
            by_constraint.append(self._p_values(constraint, flagged, covariances[band_top]))
        p_values: Array = np.nan_to_num(np.max(by_constraint, axis=0), nan=1.0)
        safest = p_values.argmin()
        if p_values[safest] < self.least_p_value:
            threshold = None if thresholds is None else float(thresholds[safest])
            self.least_p_value = float(p_values[safest])
            self.nearest_miss = self._result.point(threshold, tally.pick(safest).as_numbers())
        return p_values <= self._largest_p_value

    def _p_values(self, constraint: Constraint, flagged: Tally, covariances: Covariance) -> Array:
        """Return the probability of figures this good, if the truth were at the limit."""
        result, quantity = self._result, constraint.quantity
        if quantity.traits.is_volume and result.provenance.has_unknown:
            alerts = 1.0 * flagged.alerts
            trials = Trials(alerts, result.volume - alerts, np.ones(len(alerts)))
            return trials.p_value(constraint.limit, constraint.is_floor)
        if quantity.traits.proportion:
            trials = effective_trials(result, quantity, flagged, covariances)
            return trials.p_value(constraint.limit, constraint.is_floor)
        room = np.abs(quantity.of(result.totals.matrix(flagged)) - constraint.limit)
        seen_error = linearised_error(result, quantity, flagged, covariances)
        with np.errstate(invalid="ignore", divide="ignore"):
            error = np.hypot(seen_error, empty_cell_error(result, quantity, flagged))
            p_values: Array = _normal_tails(room / error)
        return p_values
