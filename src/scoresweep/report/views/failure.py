"""The first lines of a job's failed run: what broke, where, since when, and what it costs."""

import shlex
from collections.abc import Iterator, Sequence

from scoresweep.core.errors import counted
from scoresweep.report.layout import Code, Part
from scoresweep.report.schema import EvaluationDocument, RequirementEntry
from scoresweep.report.text import figure, group_name
from scoresweep.report.views.checks import checked_value, remark
from scoresweep.report.views.explain import (
    OUTCOMES_FILE,
    day_in_words,
    rates_apart,
    rows_command,
    slice_sentence,
)

_MOST_SLICES = 3


def broken_checks(checks: Sequence[RequirementEntry]) -> list[RequirementEntry]:
    """Return the checks whose limits the data broke: gates first, and then in their own order.

    Of the gates, a group comes before all rows if it accounts for most of their extra misses.
    """
    broken = [
        check
        for check in checks
        if check["passed"] is False
        and check["value"] is not None
        and not check.keys() & {"cannot_fail", "not_judged"}
        and not check.get("reason", "").startswith("strict")
    ]
    most_missed = max((check.get("extra_missed") or 0 for check in broken), default=0)

    def rank(check: RequirementEntry) -> tuple[bool, bool]:
        accounts_for_most = "key" in check and 2 * (check.get("extra_missed") or 0) > most_missed
        return "baseline" not in check, not accounts_for_most

    return sorted(broken, key=rank)


def failure_parts(document: EvaluationDocument, eval_arguments: Sequence[str] | None) -> list[Part]:
    """Return what goes above the table of a run's checks. `eval_arguments` read the worst gate."""
    checks = document["requirements"]
    failed = [check for check in checks if check["passed"] is False]
    broken = broken_checks(checks)
    explanation = document.get("explanation")
    parts: list[Part] = []
    command = None
    if explanation and (slices := explanation["slices"]):
        currency = document.get("currency")
        for entry in slices[:_MOST_SLICES]:
            parts.append(f"{slice_sentence(entry, explanation, currency)}.")
        command = rows_command(slices[0], explanation)
    elif broken and ("baseline" in broken[0] or "signal" in broken[0]):
        parts.append(f"{_check_sentence(broken[0])}.")
        if eval_arguments:
            command = shlex.join(
                ["scoresweep", "eval", *eval_arguments, "--outcomes", OUTCOMES_FILE]
            )
    if explanation and not explanation["slices"]:
        parts.append(f"A search of {', '.join(explanation['over'])} did not narrow it down.")
    parts += _series_sentences(failed)
    if command:
        parts += ["To list the rows:", Code(command)]
    return parts


def _check_sentence(check: RequirementEntry) -> str:
    place = group_name(check.get("key", {})) or "all rows"
    if "signal" in check:
        usual = remark(check).removesuffix(f" for {check['day']}")
        value = checked_value(check)
        day = day_in_words(check["day"])
        return f"{check['signal']} in {place} was {value} on {day}, and its usual range is {usual}"
    metric = check["metric"]
    if check["baseline"] is None:
        return f"{metric} in {place} has no value in the baseline"
    before, now = float(check["baseline"]), float(str(check["value"]))
    before_text, now_text = rates_apart(metric, before, now)
    verb = "rose" if now > before else "fell"
    sentence = f"{metric} in {place} {verb} from {before_text} to {now_text}"
    missed = check.get("extra_missed") or 0
    if round(missed) >= 1:
        noun = "positive" if round(missed) == 1 else "positives"
        sentence += f": {figure('fn', round(missed))} more {noun} missed"
    return sentence


def _series_sentences(failed: Sequence[RequirementEntry]) -> Iterator[str]:
    """Yield how long the run's failures have lasted, if the job has a history."""
    dated = [check for check in failed if "failing_runs" in check]
    if not dated:
        return
    oldest = max(dated, key=lambda check: check["failing_runs"])
    if oldest["failing_runs"] == 1:
        yield "This is new in this run."
        return
    sentence = f"Failing for {oldest['failing_runs']:,} runs, since that of "
    sentence += f"{day_in_words(oldest['failing_since'])}."
    if new := sum(check["failing_runs"] == 1 for check in dated):
        sentence += f" {counted(new, 'failure is', 'failures are')} new in this run."
    yield sentence
