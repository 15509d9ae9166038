"""What a job writes to result.json: an evaluation's document, with verdicts and provenance."""

import os
from collections.abc import Sequence
from typing import Any

from scoresweep.core.scalars import json_number
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.report.schema import EvaluationDocument, ModelCurve
from scoresweep.stats.checks import Verdict
from scoresweep.workflows.checks import judged_part
from scoresweep.workflows.evaluate.chart_data import outline
from scoresweep.workflows.evaluate.document import evaluation_document
from scoresweep.workflows.evaluate.question import Question
from scoresweep.workflows.job.baseline import Baseline
from scoresweep.workflows.job.manifest import SweepEntry, manifest_entry
from scoresweep.workflows.job.over_time import day_entries
from scoresweep.workflows.job.question import Job


def job_document(
    job: Job,
    overall: Result,
    groups: GroupedResult | None,
    verdicts: Sequence[Verdict],
    job_warnings: Sequence[str],
    monitoring_warnings: Sequence[str],
) -> EvaluationDocument:
    """Return all of result.json but its "provenance"."""
    judged_metrics = [requirement.metric for requirement in job.requirements]
    judged_metrics += [gate.metric for gate in job.gates if gate.metric]
    question = Question(tuple(job.thresholds) or None, job.at, tuple(job.metrics))
    evaluation = evaluation_document(overall, question, groups, gated=judged_metrics)
    warnings = [*evaluation["warnings"], *job_warnings]
    warnings += [f"In monitoring: {text}" for text in monitoring_warnings if text not in warnings]
    # The first baseline is made from the same file, with its gates skipped on purpose. That is no
    # reason to warn that `strict` does nothing.
    strict = job.strict and not job.gates
    if job.currency:
        evaluation["currency"] = job.currency
    if days := day_entries(job, overall):
        evaluation["days"] = days
    return {**evaluation, **judged_part(verdicts, warnings, strict)}


def provenance_entry(
    job: Job, baseline: Baseline | None, curve: ModelCurve, entries: Sequence[SweepEntry]
) -> dict[str, Any]:
    """Return what the run read and how, and what later runs need of it as their baseline."""
    provenance = curve.provenance
    options = job.query.settings | {
        "thresholds": [json_number(threshold) for threshold in job.thresholds],
        "metrics": job.metrics,
        "require": job.require,
        "gates": [gate.to_dict() for gate in job.gates],
    }
    if job.at:
        options["at"] = job.at
    if job.watch:
        options["watch"] = job.watch.settings
    if provenance.calendar and provenance.calendar.as_of:
        options["as_of"] = provenance.calendar.as_of.isoformat()
    elif job.history:  # A later run's history says which day was approved.
        options["as_of"] = job.as_of.isoformat()
    options["table_version"] = provenance.table_version
    return {
        **manifest_entry(options, provenance.files, entries),
        "baseline": None if baseline is None else _baseline_entry(baseline),
        "curve": outline(curve),
    }


def _baseline_entry(baseline: Baseline) -> dict[str, Any]:
    manifest = baseline.manifest
    return {
        "folder": os.path.abspath(baseline.folder),
        "version": manifest.version,
        "window": manifest.window,
        "rows": manifest.entries[0].rows,
    }
