"""The view of a job's run: an evaluation, whose page adds every gate, the baseline and the days."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from scoresweep.core.errors import counted
from scoresweep.report.baseline import ALL_ROWS, Figures, ShownBaseline, figures_of, key_of
from scoresweep.report.charts.curves import curve_drawing
from scoresweep.report.charts.daily import add_signals
from scoresweep.report.charts.drawing import Drawing
from scoresweep.report.charts.slices import add_slice_days
from scoresweep.report.charts.trends import add_trends
from scoresweep.report.layout import Part, Section, Table
from scoresweep.report.schema import (
    ChartData,
    EvaluationDocument,
    Point,
    RequirementEntry,
    WatchDocument,
)
from scoresweep.report.text import figure, group_name, p_value, signed
from scoresweep.report.views.checks import (
    checks_section,
    extra_missed,
    failing_for,
    remark,
    verdict,
)
from scoresweep.report.views.evaluate import EvaluationView
from scoresweep.report.views.explain import slices_section
from scoresweep.report.views.failure import failure_parts
from scoresweep.report.views.operating_point import point_section
from scoresweep.report.views.watch import days_section

_GROUPS_IN_THE_VERDICT = 5
_MOST_GATE_ROWS = 1000
_FIGURES_PER_GROUP = 4
_NOT_PER_GROUP = ("rows", "gini", "ks", "alerts", "precision")
_WITHOUT_LABELS = ("rows", "alerts")
_SUMMING_ERROR = 1e-12
"""The relative difference that summing in another order can make."""


@dataclass(frozen=True)
class JobView(EvaluationView):
    baseline: ShownBaseline | None = None
    watched: WatchDocument | None = None
    job_name: str = "job"
    eval_arguments: Sequence[str] | None = None
    """What makes `scoresweep eval` read the rows of the worst gate that failed."""

    @property
    def name(self) -> str:
        return self.job_name

    @property
    def findings(self) -> Sequence[str]:
        return [part for part in self._failure_parts() if isinstance(part, str)]

    def sections(self, most: int) -> Iterator[Section]:
        if self.checks:
            yield self._verdict_section(checks_section(self.checks, most))
        yield from self._sections_after_checks(most)
        yield from self._explanation_sections()

    def page_sections(self, most: int) -> Iterator[Section]:
        checks = self.document["requirements"]
        gate_checks = [check for check in checks if "baseline" in check]
        if gate_checks:
            rest_are_in = "The tables below and the JSON have"
            yield self._verdict_section(checks_section(checks, _GROUPS_IN_THE_VERDICT, rest_are_in))
        elif checks:
            yield self._verdict_section(checks_section(checks, most))
        yield from self._sections_after_checks(most)
        for section in self._explanation_sections():
            yield replace(section, style="gates")
        yield from gate_sections(gate_checks, _MOST_GATE_ROWS)
        if self.baseline:
            yield _baseline_section(self.document, self.baseline)
            if self.document.get("groups"):
                yield _baseline_groups_section(self.document, self.baseline, most)
        if self.watched:
            days = days_section(self.watched)
            yield replace(days, title=f"Monitoring: {days.title}", link="Monitoring")

    def slider_sections(self, point: Point, data: ChartData) -> list[Section]:
        return [point_section(point, self.document.get("currency"))]

    def drawing(self, data: ChartData) -> Drawing:
        drawing = curve_drawing(data.models, [self.document["points"]], self.baseline)
        add_signals(drawing, data.signals)
        if explanation := self.document.get("explanation"):
            of_slices = Drawing(rows=drawing.rows)
            add_slice_days(of_slices, explanation)
            drawing.trends = of_slices.charts
        add_trends(drawing, data.trends)
        return drawing

    def _failure_parts(self) -> list[Part]:
        return failure_parts(self.document, self.eval_arguments)

    def _verdict_section(self, checks: Section) -> Section:
        return replace(checks, parts=[*self._failure_parts(), *checks.parts])

    def _explanation_sections(self) -> Iterator[Section]:
        if explanation := self.document.get("explanation"):
            section = slices_section(explanation, self.document.get("currency"))
            yield replace(section, parts=[*section.parts, *explanation["warnings"]])


def gate_sections(checks: Sequence[RequirementEntry], most: int) -> Iterator[Section]:
    """Yield a table for each gate. Together they have at most so many rows, the worst of all."""
    kept = {id(check) for check in sorted(checks, key=_urgency)[:most]}
    checks_by_gate: dict[str, list[RequirementEntry]] = {}
    for check in checks:
        checks_by_gate.setdefault(check["requirement"], []).append(check)
    for number, (gate, gate_checks) in enumerate(checks_by_gate.items()):
        shown = [check for check in gate_checks if id(check) in kept]
        parts: list[Part] = [_gate_table(shown)] if shown else []
        if len(shown) < len(gate_checks):
            parts.append(f"result.json has {len(gate_checks) - len(shown):,} more.")
        yield Section(f"Gate: {gate}", parts, "gates", link="Gates" if number == 0 else "")


def _urgency(check: RequirementEntry) -> tuple[bool, bool, bool]:
    """Sort all rows before groups, then failures, and then whatever has a reason to give."""
    return "key" in check, check["passed"] is not False, not check.get("reason")


def _gate_table(checks: Sequence[RequirementEntry]) -> Table:
    rows = [
        [
            group_name(check.get("key") or {}) or "all rows",
            verdict(check),
            "" if check["baseline"] is None else figure(check["metric"], check["baseline"]),
            "" if check["value"] is None else figure(check["metric"], check["value"]),
            "" if check["change"] is None else signed(check["metric"], check["change"]),
            "" if check.get("p_value") is None else p_value(check["p_value"]),
            extra_missed(check),
            failing_for(check),
            remark(check),
        ]
        for check in checks
    ]
    header = [
        "group",
        "verdict",
        "baseline",
        "this run",
        "change",
        "p",
        "extra missed",
        "failing",
        "why",
    ]
    past_limit = {
        number
        for number, check in enumerate(checks)
        if check["passed"] is False or check.get("within_chance")
    }
    table = Table("llrrrrrrn", rows, header, past_limit, key_figures=("change",))
    return table.without_blank_columns()


def _baseline_section(document: EvaluationDocument, baseline: ShownBaseline) -> Section:
    origin = f"It is the folder {baseline.folder}, written by scoresweep {baseline.version}."
    if baseline.days:
        origin += f" Its days are {baseline.days}."
        if window := document.get("window"):
            origin += f" This run's are {window['start']} to {window['end']}."
    before = baseline.figures.get(ALL_ROWS, {})
    now = figures_of(document, document)
    rows = [
        [
            name,
            figure(name, before[name]) if name in before else "",
            figure(name, value),
            _change(name, before, now),
        ]
        for name, value in now.items()
    ]
    table = Table.of_figures(rows, ["", "baseline", "this run", "change"])
    return Section("All rows beside the baseline", [origin, table], "gates", "Baseline")


def approval_section(
    folder: str, before: ShownBaseline | None, after: ShownBaseline, failures: Sequence[str]
) -> Section:
    """Return how a baseline has changed. `before` is None for a job's first."""
    old = before.figures[ALL_ROWS] if before else {}
    new = after.figures[ALL_ROWS]
    rows = [
        [
            name,
            figure(name, old[name]) if name in old else "",
            figure(name, value),
            _change(name, old, new),
        ]
        for name, value in new.items()
    ]
    parts: list[Part] = []
    if after.days:
        earlier = f", in place of {before.days}" if before and before.days else ""
        parts.append(f"Its days are {after.days}{earlier}.")
    parts.append(Table.of_figures(rows, ["", "before", "now", "change"]).without_blank_columns())
    parts += [f"Accepted, though it failed: {name}" for name in failures]
    title = f"APPROVED: the run in {after.folder} is now the baseline {folder}"
    return Section(title, parts, "warning" if failures else "passed")


def _baseline_groups_section(
    document: EvaluationDocument, baseline: ShownBaseline, most: int
) -> Section:
    """Return each group's main figures and their changes, with the groups that failed first."""
    names = _group_figure_names(document, baseline)
    failed = {key_of(check) for check in document["requirements"] if check["passed"] is False}
    groups = sorted(
        document["groups"], key=lambda group: (key_of(group) not in failed, -group["positives"])
    )
    header = ["group"]
    for name in names:
        header += [name, "change"]
    rows = []
    for group in groups[:most]:
        before = baseline.figures.get(key_of(group), {})
        now = figures_of(group, document)
        row = [group_name(group["key"])]
        for name in names:
            row += [figure(name, now[name]), _change(name, before, now)]
        rows.append([*row, "" if before else "the group is new"])
    marked = {number for number, group in enumerate(groups[:most]) if key_of(group) in failed}
    table = Table("l" + "rr" * len(names) + "n", rows, [*header, ""], marked)

    parts: list[Part] = [table.without_blank_columns()]
    if marked:
        parts.append("A marked group failed a check.")
    if gone := baseline.figures.keys() - {ALL_ROWS, *map(key_of, groups)}:
        parts.append(f"The baseline has {counted(len(gone), 'more group')}, with no rows now.")
    if len(groups) > most:
        parts.append(f"These are the first {most:,} groups. result.json has all {len(groups):,}.")
    return Section("Each group in this run, and its change from the baseline", parts, "gates")


def _group_figure_names(document: EvaluationDocument, baseline: ShownBaseline) -> list[str]:
    """Return the few figures that both runs have and that say most about a group."""
    before = baseline.figures.get(ALL_ROWS, {})
    shared = [name for name in figures_of(document, document) if name in before]
    if document["positives"] or document["negatives"]:
        names = [name for name in shared if name.partition("(")[0] not in _NOT_PER_GROUP]
    else:
        names = [name for name in shared if name.partition("(")[0] in _WITHOUT_LABELS]
    return names[:_FIGURES_PER_GROUP]


def _change(name: str, before: Figures, now: Figures) -> str:
    """Return a figure's change from the baseline, or nothing if either run lacks the figure."""
    change = now[name] - before.get(name, math.nan)
    if math.isnan(change):
        return ""
    is_rounding = isinstance(change, float) and abs(change) <= _SUMMING_ERROR * abs(now[name])
    if is_rounding and math.isfinite(change):
        change = 0.0
    return signed(name, change)
