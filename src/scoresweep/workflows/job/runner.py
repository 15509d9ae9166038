"""One run of a job: evaluate the log, judge it, and write the outputs."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scoresweep.core.outputs import whole_file
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.io.pins import Pins
from scoresweep.report.files import write_report
from scoresweep.report.schema import ChartData, EvaluationDocument, SignalHistory, WatchDocument
from scoresweep.report.views.failure import broken_checks
from scoresweep.report.views.job import JobView
from scoresweep.stats.cannot_fail import why_met_by_flagging
from scoresweep.stats.checks import Check, Verdict, judge, requirement_checks, worst_first
from scoresweep.stats.metrics.cautions import budgets_in_groups
from scoresweep.workflows.evaluate.chart_data import model_curves
from scoresweep.workflows.job import folder, over_time
from scoresweep.workflows.job.baseline import Baseline
from scoresweep.workflows.job.broken_rows import group_arguments
from scoresweep.workflows.job.document import job_document, provenance_entry
from scoresweep.workflows.job.gates import (
    BaselineObservations,
    Gate,
    Key,
    Observation,
    gate_checks,
    why_gate_cannot_fail,
)
from scoresweep.workflows.job.history import History
from scoresweep.workflows.job.job_file import within
from scoresweep.workflows.job.manifest import RESULT, SweepEntry, spelling, sweep_name
from scoresweep.workflows.job.measurements import group_entries, observe_psi, overall_entry
from scoresweep.workflows.job.question import Job
from scoresweep.workflows.job.sweep_files import saving

_MOST_INDENTED_GROUPS = 1000
"""Python indents JSON at a tenth of its usual speed."""
_TO_GET_JUDGED = (
    "Lower `min_positives`, or approve a baseline with more rows, as from a longer `last`"
)
_TO_JUDGE_PERIODS = (
    "A day, week or month is judged only against itself in the baseline, so leave it out of `by`"
)


class _Monitored(NamedTuple):
    """What monitoring adds to a run's outputs. It is empty for a job without `[watch]`."""

    verdicts: Sequence[Verdict] = ()
    warnings: Sequence[str] = ()
    document: WatchDocument | None = None
    signals: Sequence[SignalHistory] = ()


def run_job(
    job: Job, baseline: Baseline | None, history: History | None, draft: Path
) -> tuple[JobView, ChartData]:
    """Write a job's outputs in the folder `draft`, and return what its reports show."""
    # Monitoring goes first, since its result holds no rows.
    pins = Pins(query_days={} if job.watch or job.over else None)
    monitored = _monitor(job, pins)
    overall, groups = job.query.sharing(pins).counting(over_time.days_to_count(job)).run()
    with ExitStack() as stack:
        stack.callback(overall.close)
        checksums = stack.enter_context(saving(draft, overall, groups)) if job.sweeps else {}
        entries = [overall_entry(job, overall)]
        if groups is not None:
            entries += group_entries(job, groups, baseline.observations if baseline else {})
        for number, checksum in checksums.items():
            entries[number] = entries[number]._replace(file=sweep_name(number), crc32=checksum)

        gate_verdicts, gate_warnings = _judge_gates(job, baseline, entries, overall, groups)
        required = requirement_checks(job.requirements, overall, job.sides)
        verdicts = judge(required, job.strict) + gate_verdicts
        verdicts += monitored.verdicts
        warnings = _saving_warnings(len(checksums), len(entries)) + gate_warnings
        document = job_document(job, overall, groups, verdicts, warnings, monitored.warnings)
        (curve,) = model_curves([overall])
        document["provenance"] = provenance_entry(job, baseline, curve, entries)
        shown_baseline = baseline.shown() if baseline else None
        checks = document["requirements"]
        trends = list(over_time.daily_trends(job, document, shown_baseline))
        if history:
            over_time.note_failing_series(history, checks)
            figures = over_time.run_figures(job, document, entries, shown_baseline)
            trends[:0] = over_time.history_trends(job, history, checks, figures)
        if job.over and broken_checks(checks):
            from scoresweep.workflows.job import causes  # A run that passes needs none of it.

            if explained := causes.explanation(job, document, overall, baseline, pins):
                document["explanation"] = explained

        view = JobView(
            document,
            baseline=shown_baseline,
            watched=monitored.document,
            job_name=job.name,
            eval_arguments=group_arguments(job, document, overall, groups),
        )
        chart_data = ChartData(
            overall.provenance, [curve], signals=monitored.signals, trends=trends
        )
        # The sweeps reach the disk while the page is drawn.
        write_report(draft / folder.REPORT, view, lambda: chart_data)
    for name in (folder.JUNIT, folder.SUMMARY):
        write_report(draft / name, view, lambda: chart_data)
    _write_json(draft / RESULT, document)
    if history:  # It comes last, so that a run that is refused leaves no trace in it.
        keys = None if groups is None else groups.keys
        history.add(list(figures.values()), keys, checks, baseline.as_of if baseline else None)
    return view, chart_data


def _monitor(job: Job, pins: Pins) -> _Monitored:
    if job.watch is None:
        return _Monitored()
    from scoresweep.workflows.watch.alarms import monitor
    from scoresweep.workflows.watch.document import alarms_first, signal_histories, watch_document

    with within("In monitoring"):
        result = monitor(replace(job.watch, query=job.watch.query.sharing(pins)))
    document = watch_document(result, days_of_groups=False)
    return _Monitored(alarms_first(result), result.warnings, document, signal_histories(result))


def _judge_gates(
    job: Job,
    baseline: Baseline | None,
    entries: Sequence[SweepEntry],
    overall: Result,
    groups: GroupedResult | None,
) -> tuple[list[Verdict], list[str]]:
    """Return the gates' verdicts, the worst first, and the warnings about them."""
    warnings = []
    if job.gates and baseline is None:
        warnings.append("The gates were skipped (--no-baseline).")
    if groups is not None:
        per_group = {gate.name: gate.metric for gate in job.gates if gate.metric and gate.per_group}
        warnings += budgets_in_groups(groups, per_group)
    if baseline is None:
        # Two gates have one name if they differ only in `per_group`.
        for name, gate in {str(gate): gate for gate in job.gates}.items():
            if why := why_gate_cannot_fail(gate, job.sides, overall, baseline={}):
                warnings.append(
                    f"'{name}' cannot catch a regression, so it will fail the next run: {why}."
                )
        return [], warnings

    warnings += baseline.warnings
    # A gate on all rows is judged together with one that sets the same limit on each group.
    checks_by_name: dict[str, list[Check]] = {}
    for gate in baseline.observations:
        before: BaselineObservations = baseline.observations[gate]
        now = _observations(gate, baseline, entries, overall, groups)
        if groups is not None and groups.periods:
            before = _without_past_periods(before, overall)
        cannot_fail = why_gate_cannot_fail(gate, job.sides, overall, before)
        checks = gate_checks(gate, before, now, cannot_fail)
        if why := _why_met_by_flagging(gate, baseline, entries[0], overall):
            checks[0] = checks[0]._replace(why_it_cannot_fail=why)  # The first is of all rows.
        checks_by_name.setdefault(str(gate), []).extend(checks)

    verdicts = []
    for name, checks in checks_by_name.items():
        gate_verdicts = judge(checks, job.strict, _TO_GET_JUDGED)
        of_groups = [verdict for verdict in gate_verdicts if verdict.check.key]
        if of_groups and all(verdict.passed is None for verdict in of_groups):
            remedy = _TO_JUDGE_PERIODS if groups is not None and groups.periods else _TO_GET_JUDGED
            warnings.append(f"'{name}' judged all rows together, and no group. {remedy}.")
        verdicts += gate_verdicts
    return worst_first(verdicts), warnings


def _why_met_by_flagging(
    gate: Gate, baseline: Baseline, entry: SweepEntry, overall: Result
) -> str | None:
    if gate.side is None or gate not in baseline.flagged:
        return None
    before = baseline.flagged[gate]
    now = entry.flagged[spelling(gate.name)]
    return why_met_by_flagging(gate.side, before, now, overall.provenance.hard_predictions)


def _without_past_periods(before: BaselineObservations, overall: Result) -> BaselineObservations:
    """Leave unjudged the days, weeks or months that the window has moved past."""
    window = overall.provenance.day_set
    observations = dict(before)
    for key, observation in before.items():
        if key and isinstance(observation, Observation):
            days = observation.estimate.days
            if days and days.isdisjoint(window):
                observations[key] = "its days have left the window"
    return observations


def _observations(
    gate: Gate,
    baseline: Baseline,
    entries: Sequence[SweepEntry],
    overall: Result,
    groups: GroupedResult | None,
) -> dict[Key, Observation]:
    """Return what a gate compares in this run: of all rows, and with `per_group` of each group."""
    name = spelling(gate.name)
    observations = {}
    for number, entry in enumerate(entries):
        if not gate.judges(entry.key):
            continue
        if gate.metric is None:
            result = groups[number - 1] if groups is not None and entry.key else overall
            observations[entry.key] = observe_psi(result, baseline.psi_references.get(entry.key))
        else:
            observations[entry.key] = Observation.of(
                entry.measurements[name], entry.uncertainties.get(name), entry.days, overall.counted
            )
    return observations


def _saving_warnings(saved: int, total: int) -> list[str]:
    """The counts are of sweeps: that of all rows, and the groups'."""
    if not 0 < saved < total:
        return []
    return [
        f"Only the {saved - 1:,} groups with the most positives are saved. With this run as the "
        "baseline, a gate that is added later does not judge the others."
    ]


def _write_json(path: Path, document: EvaluationDocument) -> None:
    indent = 2 if len(document.get("groups", ())) < _MOST_INDENTED_GROUPS else None
    text = json.dumps(document, allow_nan=False, indent=indent)
    with whole_file(path) as draft:
        draft.write_text(f"{text}\n", encoding="utf-8")
