"""The arguments with which `scoresweep eval` lists the rows of a check that failed."""

from collections.abc import Sequence
from datetime import date

from scoresweep.core.days import split_period
from scoresweep.core.scalars import listed
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.io.arrow.convert import compute
from scoresweep.io.open import one_shot_source
from scoresweep.report.schema import (
    EvaluationDocument,
    RequirementEntry,
    typed_thresholds,
)
from scoresweep.report.views.failure import broken_checks
from scoresweep.scan.conditions.predicates import can_name_column, condition_for
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.operating_points import At
from scoresweep.workflows.evaluate.document import json_keys
from scoresweep.workflows.job.question import Job


def group_arguments(
    job: Job, document: EvaluationDocument, overall: Result, groups: GroupedResult | None
) -> list[str] | None:
    """Return what makes `eval` read the rows of the worst gate that failed, if anything can."""
    failed = [check for check in broken_checks(document["requirements"]) if "baseline" in check]
    options = job.query.options
    if not failed or options.per or one_shot_source(options):
        return None
    threshold = threshold_of(metric_of(job, failed[0]), document)
    if threshold is None:
        return None
    conditions = []
    if groups is not None and (key := failed[0].get("key")):
        keys = list(json_keys(groups))
        is_plain = all(can_name_column(name) and not split_period(name)[1] for name in key)
        if key not in keys or not is_plain:
            return None
        number = keys.index(key)
        for name, column in zip(key, groups.keys.columns, strict=True):
            values = column.combine_chunks()
            distinct = compute().unique(values)
            conditions.append(condition_for(name, values[number : number + 1], distinct))
    return eval_arguments(job, overall, threshold, conditions)


def metric_of(job: Job, check: RequirementEntry) -> Metric | None:
    """Return the metric of a gate or a requirement, which is None for psi."""
    metrics = {str(gate): gate.metric for gate in job.gates}
    metrics |= {requirement.text: requirement.metric for requirement in job.requirements}
    return metrics[check["requirement"]]


def threshold_of(metric: Metric | None, document: EvaluationDocument) -> float | None:
    """Return a metric's own threshold, or else the job's first."""
    if isinstance(metric, At):
        return metric.threshold
    thresholds = typed_thresholds(document)
    return float(thresholds[0]) if thresholds and thresholds[0] is not None else None


def eval_arguments(
    job: Job,
    overall: Result,
    threshold: float,
    conditions: Sequence[str] = (),
    since: date | None = None,
) -> list[str]:
    """Return what makes `scoresweep eval` read those of the run's rows that meet the conditions."""
    options = job.query.options
    arguments = ["--job", job.path]
    calendar = overall.provenance.calendar
    if calendar and calendar.as_of:
        arguments += ["--as-of", calendar.as_of.isoformat()]
    if calendar and since and options.last is not None:
        arguments += ["--last", f"{(calendar.window.end - since).days + 1}d"]
    elif since:
        conditions = [*conditions, f"{options.time}>={since}"]
    if job.at or job.thresholds[:1] != [threshold]:
        arguments += ["--threshold", repr(threshold)]
    for condition in [*listed(options.where), *conditions]:  # The flag replaces the job's key.
        arguments += ["--where", condition]
    table = options.events or options.label_from
    ids = listed(table.log_key or table.key) if table else []
    for column in filter(None, [*ids, options.time]):
        arguments += ["--keep", column]
    return arguments
