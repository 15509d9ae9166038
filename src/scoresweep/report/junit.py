"""Requirements and gates as JUnit XML, which CI servers show as tests."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from scoresweep.report.schema import RequirementEntry
from scoresweep.report.text import figure, judged, key_value, plain
from scoresweep.report.views.checks import reason, verdict
from scoresweep.report.views.view import View

# XML 1.0 cannot hold these two in any form; `plain` spells out the others that it cannot.
_NOT_XML = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}
_TAGS = {False: "failure", None: "skipped", True: "system-out"}


def junit(view: View) -> str:
    """Return one test case for each requirement, and for each group that a gate names."""
    entries, name, warnings = view.checks, view.name, view.document["warnings"]
    counts = {
        "tests": str(max(1, len(entries))),
        "failures": str(sum(entry["passed"] is False for entry in entries)),
        "errors": "0",
    }
    skipped = str(sum(entry["passed"] is None for entry in entries))
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", {"name": _text(name), **counts, "skipped": skipped})
    for entry in entries:
        kind = "gate" if "baseline" in entry else "watch" if "signal" in entry else "require"
        case = SubElement(suite, "testcase", classname=_text(f"{name}.{kind}"), name=_name(entry))
        outcome = SubElement(case, _TAGS[entry["passed"]])
        outcome.text = _text(f"{verdict(entry)}: " * ("within_chance" in entry) + _figures(entry))
        if not entry["passed"]:
            outcome.set("message", outcome.text)
    if not entries:  # Jenkins fails a report with no test
        SubElement(suite, "testcase", classname=_text(f"{name}.run"), name="the log is evaluated")
    if warnings:
        SubElement(suite, "system-err").text = "\n".join(map(_text, warnings))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _name(entry: RequirementEntry) -> str:
    # CI servers follow a test by its name, so a long value is not cut short as on screen.
    key = [f"{name}={value or key_value(value)}" for name, value in entry.get("key", {}).items()]
    return _text(entry["requirement"] + (f" [{', '.join(key)}]" if key else ""))


def _figures(entry: RequirementEntry) -> str:
    name = entry["requirement"]
    parts = [f"value {judged(name, entry['value'])}"]
    if entry.get("baseline") is not None:
        parts.append(f"baseline {figure(name, entry['baseline'])}")
    if entry.get("extra_missed") is not None:
        parts.append(f"extra positives missed {figure('fn', entry['extra_missed'])}")
    return "; ".join(filter(None, [", ".join(parts), reason(entry)]))


def _text(text: str) -> str:
    return plain(text).translate(_NOT_XML)
