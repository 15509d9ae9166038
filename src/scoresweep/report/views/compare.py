"""Models side by side, and which of them wins.

What a team asks before it swaps models: thresholds, cases, money, and the groups that lose.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scoresweep.report.layout import Section, Table
from scoresweep.report.schema import (
    ComparisonDocument,
    DifferenceEntry,
    Point,
    RequirementEntry,
)
from scoresweep.report.text import counted, figure, group_name, p_value, percent, signed, threshold
from scoresweep.report.views.checks import requirements_section
from scoresweep.report.views.evaluate import bounds
from scoresweep.report.views.operating_point import as_typed, side_by_side
from scoresweep.report.views.rows import rows_section
from scoresweep.report.views.view import View, warning_sections

_STAKES = {"recall": "cases", "amount_recall": "money", "cost": "money"}


def thresholds_section(document: ComparisonDocument) -> Section:
    """Return each model's threshold. It is exact, to be pasted elsewhere."""
    points = {name: each["points"][0] for name, each in document["models"].items()}
    shown = [n for n in ("alerts", "alerts_per_day", "tp") if all(n in p for p in points.values())]
    rows = [
        [model, threshold(point["threshold"]), *(figure(name, point[name]) for name in shown)]
        for model, point in points.items()
    ]
    header = ["", "threshold", *("caught (tp)" if name == "tp" else name for name in shown)]
    table = Table("l" + "r" * (len(header) - 1), rows, header)
    return Section(f"With {document['at']}", [table], "summary")


def stakes(differences: list[DifferenceEntry]) -> dict[str, str]:
    """Say, by metric, who wins on cases and who on money."""
    sentences, words = {}, dict(_STAKES)
    if any(each["metric"].startswith("amount_recall") for each in differences):
        words["cost"] = "cost"
    for each in differences:
        name = each["metric"]
        if (stake := words.get(name.partition("(")[0].strip())) and each["p_value"] is not None:
            who = each["winner"] or "The data cannot tell who"
            old, new = (figure(name, value) for value in (each["baseline_value"], each["value"]))
            sentences[name] = f"{who} wins on {stake}: {name} goes from {old} to {new}."
    return sentences


def worse_groups_section(
    differences: list[DifferenceEntry], requirements: list[RequirementEntry], most: int
) -> Section:
    """Return the groups in which one model loses or fails a requirement, the surest first."""
    model, groups = differences[0]["model"], {str(each["key"]) for each in differences}
    failed = {
        (each["metric"], str(each.get("key")))
        for each in requirements
        if each["passed"] is False and each["model"] == model and each.get("p_value") is not None
    }
    worse = [
        each
        for each in differences
        if each["winner"] == each["baseline"] or (each["metric"], str(each["key"])) in failed
    ]
    if not worse:
        title = f"{model} is not shown to be worse in any of {counted(len(groups), 'group')}"
        return Section(title, (), "summary")
    rows = [
        [
            group_name(each["key"]),
            name := each["metric"],
            figure(name, each["baseline_value"]),
            figure(name, each["value"]),
            signed(name, each["difference"]),
            bounds(name, each),
            p_value(each["p_value"]),
        ]
        for each in sorted(worse, key=lambda each: each["p_value"] or 0)[:most]
    ]
    header = ["group", "", worse[0]["baseline"], model, "difference", "interval", "two-sided p"]
    parts: list[str | Table] = [Table("llrrrrr", rows, header)]
    if len(worse) > most:
        parts.append(f"The JSON has {len(worse) - most:,} more.")
    count = len({str(each["key"]) for each in worse})
    return Section(
        f"{model} is worse in {count:,} of {counted(len(groups), 'group')}", parts, "warning"
    )


def comparison_summary(document: ComparisonDocument, most: int) -> Iterator[Section]:
    """Yield, for each challenger, the metrics that it wins and loses, in words."""
    if "at" in document:
        yield thresholds_section(document)
    for (model, baseline), differences in _pairs(document).items():
        told = stakes(differences)
        others = [each for each in differences if each["metric"] not in told]
        tested = [each for each in others if each["p_value"] is not None]
        outcomes = {
            f"{model} wins": [each for each in tested if each["winner"] == model],
            f"{baseline} wins": [each for each in tested if each["winner"] == baseline],
            "The data cannot tell which is better": [e for e in tested if e["winner"] is None],
            "They cannot be compared": [each for each in others if each not in tested],
        }
        sentences = [
            f"{outcome} on {', '.join(each['metric'] for each in found)}."
            for outcome, found in outcomes.items()
            if found
        ]
        yield Section(f"{model} against {baseline}", [*told.values(), *sentences], "summary")
        if groups := [e for e in document["differences"] if "key" in e and e["model"] == model]:
            yield worse_groups_section(groups, document.get("requirements", []), most)


def comparison_details(document: ComparisonDocument) -> Iterator[Section]:
    """Yield the rows, the models side by side, and each difference with its interval."""
    names, models = list(document["models"]), list(document["models"].values())
    yield rows_section(document, models[0]["points"])
    metrics = [
        [name, *(figure(name, model["metrics"][name]) for model in models)]
        for name in models[0]["metrics"]
    ]
    if any(rates := [model.get("missing_score_rate", 0) for model in models]):
        when = document["missing_score"].removesuffix("_flag")
        metrics.append([f"no score, {when} flagged", *map(percent, rates)])
    reasons = {
        f"{name} is undefined: {reason}.": None
        for model in models
        for name, reason in model.get("undefined", {}).items()
    }
    table = Table("l" + "r" * len(names), metrics, ["", *names])
    yield Section("Metrics", [table, *reasons], link="Metrics")
    for (model, baseline), differences in _pairs(document).items():
        header = ["", "difference", f"{100 * document['level']:g}% interval", "p", "method"]
        parts: list[str | Table] = [Table("lrrrn", list(map(_row, differences)), header)]
        if any("top=" in each["metric"] for each in differences):
            parts.append("With top=, both models raise the same number of alerts.")
        yield Section(f"{model} minus {baseline}", parts)
    if all(model["points"] for model in models):
        for number, points in enumerate(zip(*map(as_typed, models), strict=True)):
            title, parts = (
                f"At threshold {threshold(points[0]['threshold'])}",
                [side_by_side(points, names)],
            )
            if "at" not in document and not number:
                parts.append(
                    "One threshold means something else to each model. For equal alerts, give --at."
                )
            elif not number:
                title = "At each model's threshold"
            yield Section(title, parts, "figures" if number else "point")


def _pairs(document: ComparisonDocument) -> dict[tuple[str, str], list[DifferenceEntry]]:
    pairs: dict[tuple[str, str], list[DifferenceEntry]] = {}
    for each in document["differences"]:
        if "key" not in each:
            pairs.setdefault((each["model"], each["baseline"]), []).append(each)
    return pairs


def _row(difference: DifferenceEntry) -> list[str]:
    name = difference["metric"]
    return [
        name,
        signed(name, difference["difference"]),
        bounds(name, difference),
        p_value(difference["p_value"]),
        difference["method"] or "",
    ]


@dataclass(frozen=True)
class ComparisonView(View):
    document: ComparisonDocument

    @property
    def points(self) -> list[list[Point]]:
        return [each["points"] for each in self.document["models"].values()]

    def title(self, models: Sequence[str]) -> str:
        return f"Comparison of {', '.join(models[:-1])} and {models[-1]}"

    def sections(self, most: int) -> Iterator[Section]:
        if self.document["requirements"]:
            yield requirements_section(self.document["requirements"], most)
        yield from comparison_summary(self.document, most)
        yield from warning_sections(self.document["warnings"], most)
        yield from comparison_details(self.document)
