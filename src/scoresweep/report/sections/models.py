"""Models side by side, and which of them wins."""

from collections.abc import Iterator

from scoresweep.documents.schema import ComparisonDocument, DifferenceEntry
from scoresweep.report.layout import Section, Table
from scoresweep.report.sections.metric_table import bounds
from scoresweep.report.sections.operating_point import as_typed, side_by_side
from scoresweep.report.sections.release import stakes, thresholds_section, worse_groups_section
from scoresweep.report.sections.row_counts import rows_section
from scoresweep.report.text import figure, p_value, percent, signed, threshold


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
