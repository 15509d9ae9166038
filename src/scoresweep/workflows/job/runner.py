"""One run of a job: evaluate the log, judge it, and write the outputs."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from scoresweep.core.errors import InputError
from scoresweep.core.outputs import whole_file
from scoresweep.core.scalars import json_number
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.report.files import write_report
from scoresweep.report.junit import junit
from scoresweep.report.markdown import markdown
from scoresweep.report.schema import ChartData, EvaluationDocument
from scoresweep.report.views.evaluate import EvaluationView
from scoresweep.report.views.job import JobView
from scoresweep.stats.checks import Verdict, judge, judged_nowhere, requirement_checks, worst_first
from scoresweep.stats.metrics.cautions import budgets_in_groups
from scoresweep.stats.metrics.parser import parse_requirement
from scoresweep.workflows.checks import cannot_fail_warning, judged_part
from scoresweep.workflows.evaluate.chart_data import model_curves, outline
from scoresweep.workflows.evaluate.document import evaluation_document, json_keys
from scoresweep.workflows.evaluate.question import Question
from scoresweep.workflows.job import folder
from scoresweep.workflows.job.baseline import Baseline
from scoresweep.workflows.job.gates import (
    Key,
    Measurement,
    Observation,
    gate_checks,
    why_gate_cannot_fail,
)
from scoresweep.workflows.job.manifest import RESULT, SweepEntry, recorded, spelling, sweep_name
from scoresweep.workflows.job.measurements import (
    measure,
    measure_groups,
    observe_psi,
    uncertainties_of,
    uncertainty_of,
)
from scoresweep.workflows.job.question import Job, within
from scoresweep.workflows.job.significance import Uncertainty
from scoresweep.workflows.job.sweep_files import saving
from scoresweep.workflows.watch.alarms import monitor
from scoresweep.workflows.watch.document import alarms_first, signal_histories, watch_document

_MOST_INDENTED_GROUPS = 1000


def open_baseline(job: Job, skipped: bool) -> Baseline | None:
    """Return the job's baseline, unless it has none or its gates are skipped."""
    if job.baseline is None:
        if job.gates and not skipped:
            raise InputError(
                "The job has gates and no `baseline`. Name the `out` of an earlier run there or "
                "with --baseline, or make the first one with --no-baseline."
            )
        return None
    # The first baseline may be written straight to its place.
    if not skipped or (job.baseline / RESULT).exists():
        folder.check_apart(job.out, job.baseline)
    return None if skipped else Baseline(job.baseline, job)


def run(job: Job, baseline: Baseline | None, draft: Path) -> EvaluationDocument:
    """Write the job's outputs in a folder, and return what result.json holds."""
    # It goes first, since its result holds no rows.
    with within("In the morning check"):
        watched = monitor(job.watch) if job.watch else None
    overall, groups = job.query.run()
    with ExitStack() as stack:
        stack.callback(overall.close)
        checksums = stack.enter_context(saving(draft, overall, groups)) if job.sweeps else {}
        requirements = [
            parse_requirement(text, overall.provenance.available, job.ceiling)
            for text in job.require
        ]
        question = Question().amended(job.thresholds or None, job.at, job.metrics)
        gated = [r.metric for r in requirements] + [
            gate.metric for gate in job.gates if gate.metric
        ]
        document = evaluation_document(overall, question, groups, gated)
        entries = [_measure_overall(job, overall), *_measure_groups(job, groups, baseline)]
        for number, checksum in checksums.items():
            entries[number] = entries[number]._replace(file=sweep_name(number), crc32=checksum)
        verdicts, warnings = _verdicts(job, baseline, entries, overall, groups)
        verdicts = judge(requirement_checks(requirements, overall), job.strict) + worst_first(
            verdicts
        )
        document["warnings"] += _saving_warnings(job, baseline, len(checksums), entries) + warnings
        if watched:
            verdicts += alarms_first(watched)
            own = [each for each in watched.warnings if each not in document["warnings"]]
            document["warnings"] += [f"In the morning check: {each}" for each in own]
        # The first baseline is made with the same file, and its gates are skipped on purpose.
        document = {
            **document,
            **judged_part(verdicts, document["warnings"], job.strict and not job.gates),
        }
        document["provenance"] = _provenance(job, baseline, overall, entries)
        curves = model_curves([overall])
        document["provenance"]["curve"] = outline(*curves)
        days = watch_document(watched, days_of_groups=False) if watched else None
        view = JobView(document, baseline.shown() if baseline else None, days, job.name)
        signals = signal_histories(watched) if watched else ()
        chart_data = ChartData(overall.provenance, curves, signals=signals)
        write_report(draft / folder.REPORT, view, lambda: chart_data)
    # Python indents JSON at a tenth of its usual speed.
    indent = 2 if len(entries) <= _MOST_INDENTED_GROUPS else None
    texts = {
        folder.JUNIT: junit(view),
        folder.SUMMARY: markdown(EvaluationView(document)),
        RESULT: json.dumps(document, allow_nan=False, indent=indent) + "\n",
    }
    for name, text in texts.items():
        with whole_file(draft / name) as file_draft:
            file_draft.write_text(text, encoding="utf-8")
    return document


def _measure_overall(job: Job, result: Result) -> SweepEntry:
    """Measure the gates on all rows. A sweep holds no clusters or days, so where a gate needs those
    its standard error is kept, in case it gets a `confidence` later."""
    measurements, errors, thresholds = {}, {}, job.thresholds_of(result)
    for gate in job.gates:
        if gate.metric is None:  # psi depends on the baseline, so no later run could use it
            continue
        name, unsaved = spelling(gate.name), result.provenance.clustered or gate.metric.rereads
        if not gate.per_group and name not in measurements:
            measurements[name] = measure(result, gate.metric, thresholds)
        if (unsaved or (gate.confidence and not gate.per_group)) and name not in errors:
            errors[name] = uncertainty_of(result, gate.metric)
    days = result.provenance.day_set
    return SweepEntry((), result.rows, result.sweep.positives, days, measurements, errors)


def _measure_groups(
    job: Job, groups: GroupedResult | None, baseline: Baseline | None
) -> list[SweepEntry]:
    if groups is None:
        return []
    keys: list[Key] = [tuple(key.items()) for key in json_keys(groups)]
    rows, positives = (groups.counts[name].tolist() for name in ("rows", "positives"))
    measurements: list[dict[str, Measurement]] = [{} for _ in keys]
    errors: list[dict[str, Uncertainty]] = [{} for _ in keys]
    thresholds = job.thresholds_of(groups.overall)
    for gate in job.gates:
        if gate.metric is None or not gate.per_group:
            continue
        name, before = spelling(gate.name), baseline.observations[gate] if baseline else {}
        metric = gate.metric.in_groups(groups.overall)
        if name not in measurements[0]:
            for own, found in zip(
                measurements, measure_groups(groups, metric, thresholds), strict=True
            ):
                own[name] = found
        if gate.confidence or groups.overall.provenance.clustered or metric.rereads:
            # For tonight's tests, and for those of the runs that take this one as their baseline.
            numbers = [
                number
                for number, key in enumerate(keys)
                if name not in errors[number]
                and (
                    positives[number] >= gate.min_positives
                    or isinstance(before.get(key), Observation)
                )
            ]
            for number, error in zip(
                numbers, uncertainties_of(groups, metric, numbers), strict=True
            ):
                errors[number][name] = error
    days = (groups.provenance_of(number).day_set for number in range(len(groups)))
    return list(map(SweepEntry, keys, rows, positives, days, measurements, errors))


def _verdicts(
    job: Job,
    baseline: Baseline | None,
    entries: list[SweepEntry],
    overall: Result,
    groups: GroupedResult | None,
) -> tuple[list[Verdict], list[str]]:
    """Return the gates' entries of "requirements", and warnings."""
    of_groups = {gate.name: gate.metric for gate in job.gates if gate.metric and gate.per_group}
    verdicts, warnings = [], budgets_in_groups(groups, of_groups) if groups else []
    if baseline is None:
        blind = {
            str(gate): why_gate_cannot_fail(gate, job.gates, overall, {}) for gate in job.gates
        }
        warnings += [cannot_fail_warning(gate, why) for gate, why in blind.items() if why]
        return [], ["The gates were skipped (--no-baseline)."] * bool(job.gates) + warnings
    warnings += baseline.warnings
    for gate, before in baseline.observations.items():
        name, now = spelling(gate.name), {}
        for number, entry in enumerate(entries[1:] if gate.per_group else entries[:1]):
            if gate.metric is None:
                own = groups[number] if groups is not None and gate.per_group else overall
                now[entry.key] = observe_psi(own, baseline.references.get(entry.key))
            else:
                measured, error = entry.measurements[name], entry.uncertainties.get(name)
                now[entry.key] = Observation.of(measured, error, entry.days, overall.counted)
        why = why_gate_cannot_fail(gate, job.gates, overall, before)
        verdicts += (found := judge(gate_checks(gate, before, now, why), job.strict))
        if judged_nowhere(found):
            remedy = "Check `min_positives`, and that the baseline has a value."
            warnings.append(f"The gate on {gate.name} judged nothing. {remedy}")
    return verdicts, warnings


def _saving_warnings(
    job: Job, baseline: Baseline | None, saved: int, entries: list[SweepEntry]
) -> list[str]:
    if not job.sweeps and job.gates and baseline is None:
        return ["With `sweeps = false`, this run cannot be a baseline. To make one, leave it out."]
    note = (
        f"Only the {saved - 1:,} groups with the most positives are saved. With this run as the "
        "baseline, the others are not judged."
    )
    return [note] if 0 < saved < len(entries) else []


def _provenance(
    job: Job, baseline: Baseline | None, overall: Result, entries: list[SweepEntry]
) -> dict[str, Any]:
    options = job.query.settings | {
        "thresholds": [json_number(each) for each in job.thresholds],
        "metrics": job.metrics,
        "require": job.require,
        "gates": [gate.to_dict() for gate in job.gates],
    }
    if job.at:
        options["at"] = job.at
    if job.watch:
        options["watch"] = job.watch.settings
    if (calendar := overall.provenance.calendar) and calendar.as_of:
        options["as_of"] = calendar.as_of.isoformat()
    options["table_version"] = overall.provenance.table_version
    against = baseline and {
        "folder": os.path.abspath(baseline.folder),
        "version": baseline.manifest.version,
        "window": baseline.manifest.window,
        "rows": baseline.manifest.entries[0].rows,
    }
    return recorded(options, overall.provenance.files, entries) | {"baseline": against}
