"""Why a run failed: the slices that account for it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

from scoresweep.core.days import days_in
from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.scalars import listed
from scoresweep.engine.result import Result
from scoresweep.io.pins import Pins
from scoresweep.report.schema import (
    EvaluationDocument,
    ExplanationDocument,
)
from scoresweep.report.views.failure import broken_checks
from scoresweep.scan.conditions.predicates import can_name_column
from scoresweep.scan.time_window import window_bounds
from scoresweep.workflows.explain.document import explanation_document
from scoresweep.workflows.explain.question import ExplainQuestion, read_question
from scoresweep.workflows.explain.runner import ExplainResult, find_slices
from scoresweep.workflows.job.baseline import Baseline
from scoresweep.workflows.job.broken_rows import eval_arguments, metric_of, threshold_of
from scoresweep.workflows.job.question import Job

_EXPLAINED_BY = {
    **dict.fromkeys(("recall", "amount_recall", "tp", "fn", "fnr", "npv"), ("recall",)),
    **dict.fromkeys(("precision", "amount_precision", "lift"), ("precision",)),
    **dict.fromkeys(("fpr", "fp", "tn", "specificity"), ("fpr",)),
    **dict.fromkeys(("alerts", "alert_rate", "alerts_per_day", "psi"), ("alert_rate",)),
}
_BOTH_ERRORS = ("recall", "fpr")
"""What explains any other metric of the model, such as an area or a cost."""
_MOST_SEARCHES = 3


class _Search(NamedTuple):
    """What to explain for one failed check."""

    metric: str
    threshold: float
    alarm_day: date | None = None
    """For an alarm of monitoring, the day that it judged."""


def explanation(
    job: Job, document: EvaluationDocument, overall: Result, baseline: Baseline | None, pins: Pins
) -> ExplanationDocument | None:
    """Explain the worst failures in turn, until one has a slice. A passing run reads nothing.

    A refusal becomes a warning, since it must not take the place of the run's verdict.
    """
    first = None
    for search in list(dict.fromkeys(_searches(job, document)))[:_MOST_SEARCHES]:
        try:
            explained = _explain(job, search, overall, baseline, pins)
        except InputError as error:
            document["warnings"].append(f"The failure's {search.metric} is not explained. {error}")
            continue
        if explained["slices"]:
            return explained
        first = first or explained
    return first


def _searches(job: Job, document: EvaluationDocument) -> Iterator[_Search]:
    has_labels = bool(document["positives"] or document["negatives"])
    for check in broken_checks(document["requirements"]):
        if "signal" in check:
            typed = check.get("threshold")
            threshold = threshold_of(None, document) if typed is None else float(typed)
            if check["signal"] in ("alert_rate", "psi") and threshold is not None:
                yield _Search("alert_rate", threshold, date.fromisoformat(check["day"]))
            continue
        metric = metric_of(job, check)
        threshold = threshold_of(metric, document)
        # A metric with no interval, such as `rows`, is a fact about the log, and not the model.
        if threshold is not None and (metric is None or metric.method):
            for name in _EXPLAINED_BY.get(metric.name if metric else "psi", _BOTH_ERRORS):
                if has_labels or name == "alert_rate":
                    yield _Search(name, threshold)


def _explain(
    job: Job, search: _Search, overall: Result, baseline: Baseline | None, pins: Pins
) -> ExplanationDocument:
    def question(options: Options, since: date | None) -> ExplainQuestion:
        # It opens the run's own files. A query must give the run's rows on the run's days.
        options = replace(options, pins=pins, allow_unused=True)
        return read_question(
            options, over=job.over, metric=search.metric, threshold=search.threshold, since=since
        )

    if search.alarm_day is not None:
        assert job.watch is not None
        options = replace(job.watch.query.options, as_of=search.alarm_day + timedelta(1))
        return _document(find_slices(question(options, search.alarm_day)))

    options = job.query.options
    calendar = overall.provenance.calendar
    if calendar and window_bounds(options).last is not None:
        options = replace(options, as_of=calendar.as_of)  # Midnight may have passed.
    result = None
    if earlier := _with_baseline_days(options, overall, baseline):
        with suppress(InputError):  # The source no longer has those days.
            result = _against_earlier_days(question(*earlier), max(overall.provenance.day_set))
    explained = _document(result or find_slices(question(options, None)))
    since = result.question.since if result else None
    explained["eval_arguments"] = eval_arguments(job, overall, search.threshold, since=since)
    return explained


def _with_baseline_days(
    options: Options, overall: Result, baseline: Baseline | None
) -> tuple[Options, date] | None:
    """Return options that read the baseline's days and this run's, and the first of the latter."""
    calendar = overall.provenance.calendar
    earlier_days = baseline.manifest.entries[0].days if baseline else None
    if not (calendar and earlier_days and options.time and can_name_column(options.time)):
        return None
    window = calendar.window
    after_baseline = max(earlier_days) + timedelta(1)
    if after_baseline > window.end:
        return None
    if options.last is not None:
        options = replace(options, last=(window.end - min(earlier_days)).days + 1)
    if days_between := list(days_in([(after_baseline, window.start - timedelta(1))])):
        condition = f"{options.time}!={','.join(map(str, days_between))}"
        options = replace(options, where=[*listed(options.where), condition])
    return options, max(after_baseline, window.start)


def _against_earlier_days(question: ExplainQuestion, last_day: date) -> ExplainResult:
    """Search all of the new days, and then, if no slice stands out, their later half.

    A gate notices a break while it fills only a part of the window, where the healthy days before
    it may hide its slice. The two searches share the chance of naming a healthy one.
    """
    first_day = question.since
    assert first_day is not None
    question = replace(question, level=(1 + question.level) / 2)
    result = find_slices(question)
    middle = first_day + timedelta((last_day - first_day).days // 2)
    if not result.slices and middle > first_day:
        with suppress(InputError):  # The later half may have no case.
            later = find_slices(replace(question, since=middle))
            result = later if later.slices else result
    return _from_onset(result, first_day)


def _from_onset(result: ExplainResult, first_day: date) -> ExplainResult:
    """Measure the slices from the day on which the first one changed, if that names the same ones.

    Healthy days between the baseline and the onset would otherwise hide how far a slice has moved.
    The p-values stay those of the search, which did not choose its day.
    """
    onset = result.slices[0].onset if result.slices else None
    if onset is None or onset < first_day or onset == result.question.since:
        return result
    later = find_slices(replace(result.question, since=onset))
    p_values = {tuple(named.conditions): named.p_value for named in result.slices}
    if p_values.keys() != {tuple(named.conditions) for named in later.slices}:
        return result
    slices = [replace(named, p_value=p_values[tuple(named.conditions)]) for named in later.slices]
    return replace(later, slices=slices)


def _document(result: ExplainResult) -> ExplanationDocument:
    """The run has warned of its own rows, and days left out on purpose need no warning."""
    of_rows = result.provenance.all_warnings
    warnings = [warning for warning in result.warnings if warning not in of_rows]
    return explanation_document(replace(result, warnings=warnings))
