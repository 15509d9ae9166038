"""What a comparison is asked, checked before any data is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from scoresweep.core.available_inputs import AvailableInputs
from scoresweep.core.constraints import Constraint
from scoresweep.core.errors import InputError
from scoresweep.core.scalars import check_level, listed
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.query import Query
from scoresweep.stats.inference.intervals import IntervalSettings
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.parser import (
    Requirement,
    parse_alert_budget,
    parse_change,
    parse_estimate,
)
from scoresweep.workflows.result import Thresholds


@dataclass(frozen=True, kw_only=True)
class ComparisonQuestion:
    query: Query
    settings: IntervalSettings
    metrics: Mapping[str, Metric]
    """By name, as typed. Those of the requirements are among them."""
    thresholds: list[float] | None
    budget: Constraint | None
    """From `at`. It gives each model a threshold of its own."""
    requirements: tuple[Requirement, ...]
    strict: bool


def read_question(
    query: Query,
    settings: IntervalSettings,
    *,
    metrics: Iterable[str] | None,
    thresholds: Thresholds,
    at: str | None,
    require: Iterable[str] | None,
    strict: bool,
) -> ComparisonQuestion:
    """Return the arguments of `compare`, or refuse them."""
    _check_models(query)
    available = query.available
    budget = None if at is None else parse_alert_budget(at, available)
    names = [] if metrics is None else listed(metrics)
    names = names or _default_metrics(available, has_budget=budget is not None)
    parsed = {name: parse_estimate(name, available, budget) for name in names}

    texts = [] if require is None else listed(require)
    requirements = tuple(parse_change(text, available, budget) for text in texts)
    if requirements:
        check_level("With `require`, level", settings.level, above=0.5)
    for requirement in requirements:
        if requirement.metric not in parsed.values():
            parsed[requirement.name] = requirement.metric

    typed_thresholds = None if thresholds is None else listed(thresholds)
    for threshold in typed_thresholds or ():
        if threshold is not None:
            ScoreScale().rounded(threshold)  # This refuses what is not a number.
    return ComparisonQuestion(
        query=query,
        settings=settings,
        metrics=parsed,
        thresholds=typed_thresholds,
        budget=budget,
        requirements=requirements,
        strict=strict,
    )


def _check_models(query: Query) -> None:
    columns = query.options.score or query.options.predicted
    names = [column for column in columns if isinstance(column, str)]
    if len(columns) < 2 or len(set(names)) < len(names):
        raise InputError(
            "A comparison needs two or more different columns, as scores (--score, repeated) "
            "or as predicted (--predicted, repeated)."
        )


def _default_metrics(available: AvailableInputs, has_budget: bool) -> list[str]:
    money = []
    if "amount" in available:
        money.append("amount_recall")
    if "costs" in available:
        money.append("cost")
    if "predicted" in available:
        return ["accuracy", "precision", "recall", *money]
    if has_budget:
        return ["roc_auc", "average_precision", "recall", "precision", *money]
    # One threshold means something else to each model, so they meet at an equal number of alerts.
    return ["roc_auc", "average_precision", *(f"{name}(top=1%)" for name in ("recall", *money))]
