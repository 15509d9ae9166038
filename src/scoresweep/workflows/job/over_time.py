"""What a run shows over time: its own days, and its place among the runs of its history."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from scoresweep.core.options import DaysAt
from scoresweep.core.scalars import DEFAULT_THRESHOLD, from_json_number, json_number
from scoresweep.engine.result import Result
from scoresweep.io.open import one_shot_source
from scoresweep.report.baseline import ALL_ROWS, GroupKey, ShownBaseline, figures_of, key_of
from scoresweep.report.schema import EvaluationDocument, RequirementEntry, Trend
from scoresweep.report.text import group_name
from scoresweep.scan.columns.temporal import to_date
from scoresweep.stats.days import daily_figures
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.operating_points import At, AtAlertBudget, threshold_at
from scoresweep.workflows.evaluate.document import records
from scoresweep.workflows.job.gates import Gate
from scoresweep.workflows.job.history import Figure, History, SeriesId, check_id
from scoresweep.workflows.job.manifest import SweepEntry, spelling
from scoresweep.workflows.job.question import Job

_MOST_GROUPS_DRAWN = 6


# The run's days


def days_to_count(job: Job) -> DaysAt | None:
    """Return what the job's read must count by day. With `per`, a second read counts them."""
    options = job.query.options
    if options.time is None or options.per:
        return None
    if job.budget is not None:
        return DaysAt(threshold=None)
    return DaysAt(_first_threshold(job))


def _first_threshold(job: Job) -> float:
    return job.thresholds[0] if job.thresholds else DEFAULT_THRESHOLD


def day_entries(job: Job, overall: Result) -> list[dict[str, Any]] | None:
    """Return each day's figures at the job's first threshold, if it has days and a threshold."""
    if job.query.options.time is None or "days" not in job.query.available:
        return None
    if job.budget is not None:
        threshold = threshold_at(overall, job.budget)
    elif typed := overall.thresholds_or_default(job.thresholds or None):
        threshold = overall.rounded(typed[0])
    else:
        return None
    is_counted = overall.daily_cells is not None and overall.daily_cells.reaches(threshold)
    if not is_counted and one_shot_source(job.query.options):
        return None
    days = records(daily_figures(overall, threshold))
    return [day | {"day": to_date(day["day"]).isoformat()} for day in days]


def daily_trends(
    job: Job, document: EvaluationDocument, baseline: ShownBaseline | None
) -> Iterator[Trend]:
    """Yield the main figures by day, each beside the baseline's value and any gate's limit."""
    days = document.get("days", [])
    if len(days) < 2:
        return
    first_threshold = _first_threshold(job)
    place = job.at or f"threshold={float(first_threshold)}"
    before = baseline.figures.get(ALL_ROWS, {}) if baseline else {}
    for name in ("recall", "precision", "alerts", "fn_amount"):
        if all(day.get(name) is None for day in days):
            continue
        # A count of the baseline's is of all its days, and so is no line for one day.
        usual = math.nan if name == "alerts" else before.get(f"{name}({place})", math.nan)
        limits = (
            usual + gate.allowed_change(usual)
            for gate in job.gates
            if _is_at_first_threshold(gate.metric, name, job, first_threshold) and not gate.on_rise
        )
        lines = {"baseline": json_number(usual), "limit": json_number(next(limits, math.nan))}
        points = [{"day": day["day"], "value": day[name], **lines, "failed": False} for day in days]
        subject = name
        if name == "fn_amount":
            subject = f"money missed, in {job.currency}," if job.currency else "money missed"
        yield Trend(f"{subject} on each day", f"at {place}", points)


def _is_at_first_threshold(metric: Metric | None, name: str, job: Job, threshold: float) -> bool:
    if job.budget is not None:
        return isinstance(metric, AtAlertBudget) and metric.name == name
    return isinstance(metric, At) and metric.name == name and metric.threshold == threshold


# The history


def note_failing_series(history: History, checks: Sequence[RequirementEntry]) -> None:
    """Say in each failed check since when it has failed."""
    failed = [check for check in checks if check["passed"] is False]
    series = history.failing_series(set(map(check_id, failed)))
    for check in failed:
        since, runs = series[check_id(check)]
        check["failing_since"] = since.isoformat()
        check["failing_runs"] = runs


def run_figures(
    job: Job,
    document: EvaluationDocument,
    entries: Sequence[SweepEntry],
    baseline: ShownBaseline | None,
) -> dict[GroupKey, dict[str, Figure]]:
    """Return every metric by its name as typed: of all rows, and then of each group."""
    figures = {}
    parts: list[Mapping[str, Any]] = [document, *document.get("groups", ())]
    for part, entry in zip(parts, entries, strict=True):
        key = key_of(part)
        values = figures_of(part, document)
        for gate in job.gates:
            # A run's own psi is 0. Its distance from the baseline is in its check.
            if gate.metric and (measured := entry.measurements.get(spelling(gate.name))):
                values[gate.name] = measured.value
        before = baseline.figures.get(key, {}) if baseline else {}
        figures[key] = {
            name: Figure(value, before.get(name, math.nan), passed=None)
            for name, value in values.items()
        }
    for check in document["requirements"]:
        name = _metric_name(job, check)
        if name is None or key_of(check) not in figures:  # A group may have vanished.
            continue
        of_part = figures[key_of(check)]
        known = of_part.get(name, Figure(math.nan, math.nan, None))
        usual = from_json_number(check["baseline"]) if "baseline" in check else known.baseline
        verdicts = {known.passed, check["passed"]} - {None}
        of_part[name] = Figure(
            from_json_number(check["value"]), usual, all(verdicts) if verdicts else None
        )
    return figures


class _Drawn(NamedTuple):
    """A check whose metric is drawn over the runs."""

    series: SeriesId
    subtitle: str
    limit: Gate | float


def history_trends(
    job: Job,
    history: History,
    checks: Sequence[RequirementEntry],
    figures: Mapping[GroupKey, Mapping[str, Figure]],
) -> Iterator[Trend]:
    """Yield the first groups that failed and each check of all rows, over the last runs."""
    limits: dict[str, Gate | float] = {str(gate): gate for gate in job.gates}
    limits |= {requirement.text: requirement.limit for requirement in job.requirements}
    limited = [check for check in checks if check["requirement"] in limits]
    of_groups = [check for check in limited if "key" in check and check["passed"] is False]
    of_all_rows = [check for check in limited if "key" not in check]
    drawn = [
        _Drawn(
            (str(_metric_name(job, check)), key_of(check)),
            group_name(check.get("key", {})) or "all rows",
            limits[check["requirement"]],
        )
        for check in of_groups[:_MOST_GROUPS_DRAWN] + of_all_rows
    ]
    earlier = history.earlier_figures({check.series for check in drawn})
    for series, subtitle, limit in drawn:
        name, key = series
        runs = dict(earlier[series])
        if name in figures.get(key, {}):
            runs[job.as_of] = figures[key][name]
        # A figure that never moves, such as a count of empty days, needs no chart.
        if len({figure.value for figure in runs.values()}) > 1:
            points = [_run_point(day, figure, limit) for day, figure in runs.items()]
            yield Trend(f"{name} in each run", subtitle, points)


def _run_point(day: date, figure: Figure, limit: Gate | float) -> dict[str, Any]:
    if isinstance(limit, Gate):
        limit = figure.baseline + limit.allowed_change(figure.baseline)
    return {
        "day": day.isoformat(),
        "value": json_number(figure.value),
        "baseline": json_number(figure.baseline),
        "limit": json_number(limit),
        "failed": figure.passed is False,
    }


def _metric_name(job: Job, check: RequirementEntry) -> str | None:
    """Return the metric of a gate or a requirement, as typed. A signal of monitoring has none."""
    if "metric" in check:
        return check["metric"]
    names = (limit.name.strip() for limit in job.requirements if limit.text == check["requirement"])
    return next(names, None)
