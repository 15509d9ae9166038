"""A result's checks as JUnit XML, which CI servers show as tests."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from scoresweep.report.schema import RequirementEntry
from scoresweep.report.text import figure, key_value, plain, signed
from scoresweep.report.views.checks import checked_value, remark, remedy, verdict
from scoresweep.report.views.view import View

# XML 1.0 cannot hold these two in any form. `plain` writes out the others that it cannot hold.
_NOT_IN_XML = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}
_OUTCOME_TAGS = {False: "failure", None: "skipped", True: "system-out"}


def junit(view: View) -> str:
    """Return one test case for each check, of all rows or of one group."""
    checks = view.checks
    outcomes = [check["passed"] for check in checks]
    counts = {
        "tests": str(max(1, len(checks))),
        "failures": str(outcomes.count(False)),
        "errors": "0",
    }
    root = Element("testsuites", counts)
    suite_name = _escaped(view.name)
    suite = SubElement(
        root, "testsuite", {"name": suite_name, **counts, "skipped": str(outcomes.count(None))}
    )
    suite.extend([_test_case(suite_name, check) for check in checks])
    if not checks:
        # Jenkins fails a report that has no test.
        SubElement(suite, "testcase", classname=f"{suite_name}.run", name="the log is evaluated")
    if findings := view.findings:
        SubElement(suite, "system-out").text = "\n".join(map(_escaped, findings))
    if warnings := view.document["warnings"]:
        SubElement(suite, "system-err").text = "\n".join(map(_escaped, warnings))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _test_case(suite_name: str, check: RequirementEntry) -> Element:
    case = Element("testcase", classname=f"{suite_name}.{_kind(check)}", name=_case_name(check))
    outcome = SubElement(case, _OUTCOME_TAGS[check["passed"]])
    outcome.text = _message(check)
    if not check["passed"]:
        outcome.set("message", outcome.text)
    return case


def _kind(check: RequirementEntry) -> str:
    if "baseline" in check:
        return "gate"
    return "watch" if "signal" in check else "require"


def _case_name(check: RequirementEntry) -> str:
    # CI servers follow a test by its name, so a long value is not cut short as it is on screen.
    name = check["requirement"]
    if "model" in check:
        name = f"{check['model']}: {name}"
    if key := check.get("key"):
        values = (f"{column}={value or key_value(value)}" for column, value in key.items())
        name += f" [{', '.join(values)}]"
    return _escaped(name)


def _message(check: RequirementEntry) -> str:
    if "model" in check:
        message = _comparison_figures(check)
    else:
        message = f"value {checked_value(check)}"
        if check.get("baseline") is not None:
            message += f", baseline {figure(check['requirement'], check['baseline'])}"
    if check.get("extra_missed") is not None:
        message += f", extra positives missed {figure('fn', check['extra_missed'])}"
    if "failing_since" in check:
        message += f", failing since {check['failing_since']}"
    if reason := remark(check):
        message += f"; {reason}"
    if what_to_do := remedy(check):
        message += f". {what_to_do}"
    if "within_chance" in check or "not_judged" in check:
        message = f"{verdict(check)}: {message}"
    return _escaped(message)


def _comparison_figures(check: RequirementEntry) -> str:
    """Return both models' values, and the change, on which a comparison's limit is set."""
    metric = check["metric"]
    text = f"value {figure(metric, check['value'])}, baseline {figure(metric, check['baseline'])}"
    text += f", change {signed(metric, check['change'])}"
    if check.get("bound") is not None:
        text += f", bound {signed(metric, check['bound'])}"
    return text


def _escaped(text: str) -> str:
    return plain(text).translate(_NOT_IN_XML)
