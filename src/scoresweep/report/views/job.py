"""A night beside its baseline: every gate, the figures of all rows, and those of each group."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from scoresweep.report.baseline import Figures, ShownBaseline, figures_of, key_of
from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import (
    EvaluationDocument,
    RequirementEntry,
    WatchDocument,
)
from scoresweep.report.text import counted, figure, group_name, p_value, signed
from scoresweep.report.views.checks import reason, requirements_section, verdict
from scoresweep.report.views.evaluate import EvaluationView
from scoresweep.report.views.watch import days_section

_NOT_PER_GROUP = ("rows", "gini", "ks", "alerts", "precision")
_VOLUME = ("rows", "alerts")
_PER_GROUP = 4


def gate_sections(requirements: list[RequirementEntry], most: int) -> Iterator[Section]:
    """Yield a table for each gate, with at most so many rows in all; the worst come first."""
    gates: dict[str, list[RequirementEntry]] = {}
    judged = [each for each in requirements if "baseline" in each]
    for each in judged:
        gates.setdefault(each["requirement"], []).append(each)
    worst = sorted(
        judged,
        key=lambda each: ("key" in each, each["passed"] is not False, not each.get("reason")),
    )
    kept = {id(each) for each in worst[:most]}
    for number, (gate, entries) in enumerate(gates.items()):
        shown = [each for each in entries if id(each) in kept]
        rows = [
            [
                group_name(each.get("key") or {}) or "all rows",
                verdict(each),
                *(_blank_or(figure, each["metric"], each[side]) for side in ("baseline", "value")),
                _blank_or(signed, each["metric"], each["change"]),
                "" if each.get("p_value") is None else p_value(each["p_value"]),
                _blank_or(figure, "fn", each.get("extra_missed")),
                reason(each) or "",
            ]
            for each in shown
        ]
        header = ["group", "verdict", "baseline", "tonight", "change", "p", "extra missed", "why"]
        weak = {n for n, e in enumerate(shown) if e["passed"] is False or e.get("within_chance")}
        parts: list[str | Table] = [
            Table("llrrrrrn", rows, header, weak).without_blank_columns()
        ] * bool(rows)
        if more := len(entries) - len(shown):
            parts.append(f"result.json has {more:,} more.")
        yield Section(f"Gate: {gate}", parts, "gates", "Gates" * (not number))


def baseline_sections(
    document: EvaluationDocument, baseline: ShownBaseline, most: int
) -> Iterator[Section]:
    before, now = baseline.figures.get(frozenset(), {}), figures_of(document, document)
    rows = [[name, *_beside(name, before, now)] for name in now]
    window = document.get("window")
    tonight = f" Tonight's are {window['start']} to {window['end']}." if window else ""
    days = f" Its days are {baseline.days}.{tonight}" if baseline.days else ""
    parts: list[str | Table] = [
        f"It is the folder {baseline.folder}, written by scoresweep {baseline.version}.{days}",
        Table("lrrr", rows, ["", "baseline", "tonight", "change"]),
    ]
    yield Section("All rows beside the baseline", parts, "gates", "Baseline")
    if document.get("groups"):
        yield _groups(document, baseline, [name for name in now if name in before], most)


def _groups(
    document: EvaluationDocument, baseline: ShownBaseline, shared: list[str], most: int
) -> Section:
    labelled = document["positives"] or document["negatives"]
    kinds = {name: name.partition("(")[0] for name in shared}
    names = [
        n for n, k in kinds.items() if (k not in _NOT_PER_GROUP if labelled else k in _VOLUME)
    ][:_PER_GROUP]
    failed = {key_of(each) for each in document["requirements"] if each["passed"] is False}
    groups = sorted(document["groups"], key=lambda g: (key_of(g) not in failed, -g["positives"]))
    rows = []
    for group in groups[:most]:
        before, now = baseline.figures.get(key_of(group), {}), figures_of(group, document)
        cells = (cell for name in names for cell in _beside(name, before, now)[1:])
        rows.append([group_name(group["key"]), *cells, "" if before else "the group is new"])
    header = ["group", *(each for name in names for each in (name, "change")), ""]
    weak = {number for number, group in enumerate(groups[:most]) if key_of(group) in failed}
    table = Table("l" + "rr" * len(names) + "n", rows, header, weak).without_blank_columns()
    parts: list[str | Table] = [table, *["A marked group failed a check."] * bool(weak)]
    if gone := len(baseline.figures.keys() - {frozenset(), *map(key_of, groups)}):
        parts.append(f"The baseline has {counted(gone, 'more group')}, with no rows tonight.")
    if len(groups) > most:
        parts.append(f"result.json has all {len(groups):,} groups.")
    return Section("Each group tonight, and its change from the baseline", parts, "gates")


def _beside(name: str, before: Figures, now: Figures) -> list[str]:
    if name not in before:
        return ["", figure(name, now[name]), ""]
    change = now[name] - before[name]
    if abs(change) <= 1e-12 * abs(now[name]):  # sums in another order differ by so much
        change = abs(change) * 0
    return [
        *(figure(name, side[name]) for side in (before, now)),
        "" if math.isnan(change) else signed(name, change),
    ]


def _blank_or(spell: Callable[[str, Any], str], name: str, value: Any) -> str:
    return "" if value is None else spell(name, value)


_IN_THE_VERDICT, _GATE_ROWS = 5, 1000


@dataclass(frozen=True)
class JobView(EvaluationView):
    """A job's run, with what only its report shows."""

    baseline: ShownBaseline | None = None
    watched: WatchDocument | None = None
    job_name: str = "job"

    @property
    def name(self) -> str:
        return self.job_name

    def page_sections(self, most: int) -> Iterator[Section]:
        requirements, sections = self.document["requirements"], self.sections(most)
        if any("baseline" in each for each in requirements):
            next(sections)
            yield requirements_section(
                requirements, _IN_THE_VERDICT, "The tables below and the JSON have"
            )
        yield from sections
        yield from gate_sections(requirements, _GATE_ROWS)
        if self.baseline:
            yield from baseline_sections(self.document, self.baseline, most)
        if self.watched:
            days = days_section(self.watched)
            yield replace(days, title=f"The morning check: {days.title}", link="Morning check")
