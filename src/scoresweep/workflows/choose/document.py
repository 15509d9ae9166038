"""What `scoresweep choose --json` prints, and what its report draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scoresweep.core.confusion import Matrix
from scoresweep.core.constraints import BAND_QUANTITIES
from scoresweep.core.scalars import json_number
from scoresweep.report.schema import (
    ChoiceChecks,
    ChoiceDocument,
    ConstraintEntry,
    DailyEntry,
    DayEntry,
    HoldoutCurve,
    ModelCurve,
    Point,
    typed_thresholds,
)
from scoresweep.stats.curves.sums import tallies_at
from scoresweep.workflows.checks import judged_part
from scoresweep.workflows.choose.policy import ChoiceResult, DailyAlerts, Trial
from scoresweep.workflows.evaluate.chart_data import model_curves
from scoresweep.workflows.evaluate.document import records, row_counts
from scoresweep.workflows.flat import (
    Flat,
    evaluation_figures,
    flat,
)


def choice_document(choice: ChoiceResult, require_holdout: bool = False) -> ChoiceDocument:
    policy, chosen = choice.policy, choice.chosen
    checks: ChoiceChecks = {}
    if chosen.band is not None:
        checks["band"] = _band(chosen.band)
    if chosen.days is not None:
        checks["daily"] = _daily(chosen.days)
        checks["days"] = _days(chosen.days, held_out=False)
    tried = choice.holdout
    if tried is not None:
        checks["holdout"] = tried.point.to_dict()
        if tried.band is not None:
            checks["holdout_band"] = _band(tried.band)
        checks["holdout_constraints"] = _constraints(tried)
        if tried.days is not None:
            checks["holdout_daily"] = _daily(tried.days)
            checks["days"] += _days(tried.days, held_out=True)
        checks["holdout_counts"] = row_counts(tried.result)
    required = tried.constraints if tried is not None and require_holdout else []
    return {
        **row_counts(chosen.result),
        "best": policy.best,
        "confidence": policy.confidence,
        "declined_at": policy.declined_at,
        "day_quantile": policy.day_quantile,
        "point": chosen.point.to_dict(),
        "constraints": _constraints(chosen),
        **checks,
        **judged_part(required, choice.warnings),
    }


def band_figures(band: Matrix[float]) -> dict[str, float]:
    """Return what is shown of a band. Without days, `alerts_per_day` has no value."""
    return {name: getattr(band, name, np.nan) for name in (*BAND_QUANTITIES, "tp", "fp")}


def choice_curve(choice: ChoiceResult) -> ModelCurve:
    """Return the curve of the rows that chose, with the holdout's point at each threshold."""
    (curve,) = model_curves([choice.chosen.result])
    tried = choice.holdout
    if tried is None:
        return curve
    result = tried.result
    shown = [point["threshold"] for point in curve.points[1:]]  # the first flags nothing
    points: dict[float | str | None, Point] = {None: result.at(None).to_dict()}
    if shown:
        flagged = tallies_at(result.sweep, result.scale.turned(np.array(list(map(float, shown)))))
        points |= zip(shown, records(result.totals.matrix(flagged).quantities()), strict=True)
    points[json_number(tried.point.threshold)] = tried.point.to_dict()
    shared = set(curve.provenance.files)
    files = [name for name in result.provenance.files if name not in shared]
    return curve._replace(holdout=HoldoutCurve(files, points))


def _band(band: Matrix[float]) -> Point:
    return {name: json_number(value) for name, value in band_figures(band).items()}


def _constraints(trial: Trial) -> list[ConstraintEntry]:
    return [
        {
            "constraint": verdict.check.name,
            "value": json_number(verdict.check.value),
            "passed": bool(verdict.passed),
        }
        for verdict in trial.constraints
    ]


def _daily(days: DailyAlerts) -> DailyEntry:
    """Return the busiest day, and how many days overran the budget."""
    busiest = max(days.alerts, key=days.alerts.__getitem__)
    return {
        "busiest_day": busiest.isoformat(),
        "busiest_alerts": days.alerts[busiest],
        "budget": json_number(days.budget.limit) if days.budget else None,
        "days_over_budget": days.over_budget.count(True) if days.budget else None,
    }


def _days(days: DailyAlerts, held_out: bool) -> list[DayEntry]:
    return [
        {"day": day.isoformat(), "alerts": alerts, "over_budget": over, "held_out": held_out}
        for (day, alerts), over in zip(days.alerts.items(), days.over_budget, strict=True)
    ]


def flat_choice(document: Mapping[str, Any], evaluation: Mapping[str, Any]) -> Flat:
    """Return the chosen point under bare names, with the evaluation of the rows that chose it."""
    names = ("band", "daily", "holdout", "holdout_band", "holdout_daily")
    parts = ((name, flat(document[name].items())) for name in names if name in document)
    figures = evaluation_figures(evaluation, typed_thresholds(evaluation))
    return flat([*figures, *document["point"].items()], parts)
