"""The view of `compare`: who wins on cases and on money, where it loses, and by how much."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from scoresweep.core.errors import counted
from scoresweep.report.charts.curves import curve_drawing
from scoresweep.report.charts.drawing import Drawing
from scoresweep.report.layout import Part, Section, Table, list_length
from scoresweep.report.schema import ChartData, ComparisonDocument, DifferenceEntry
from scoresweep.report.text import figure, group_name, interval, p_value, percent, signed, threshold
from scoresweep.report.views.checks import checks_section, remark, verdict
from scoresweep.report.views.operating_point import cell_label, points_as_typed, side_by_side
from scoresweep.report.views.rows import rows_section
from scoresweep.report.views.view import View, warning_sections

_STAKES = {"recall": "cases", "amount_recall": "money", "cost": "money"}


@dataclass(frozen=True)
class ComparisonView(View):
    document: ComparisonDocument

    def title(self, subjects: Sequence[str]) -> str:
        return f"Comparison of {', '.join(subjects[:-1])} and {subjects[-1]}"

    def sections(self, most: int) -> Iterator[Section]:
        document = self.document
        overall = _differences_by_model(document, of_groups=False)
        of_groups = _differences_by_model(document, of_groups=True)
        if document["requirements"]:
            yield checks_section(document["requirements"], most)
        if "at" in document:
            yield _thresholds_section(document)
        for model, differences in overall.items():
            yield _winners_section(differences)
            if model in of_groups:
                yield _worse_groups_section(document, of_groups[model], list_length(most))
        yield from warning_sections(document["warnings"], most)

        first_model = next(iter(document["models"].values()))
        yield rows_section(document, first_model["points"])
        yield _metrics_section(document)
        for differences in overall.values():
            yield _differences_section(differences, document["level"])
        yield from _point_sections(document)

    def page_sections(self, most: int) -> Iterator[Section]:
        yield from self.sections(most)
        of_groups = _differences_by_model(self.document, of_groups=True)
        for number, differences in enumerate(of_groups.values()):
            link = "Groups" if number == 0 else ""
            yield _every_group_section(self.document, differences, most, link)

    def drawing(self, data: ChartData) -> Drawing:
        reported = [model["points"] for model in self.document["models"].values()]
        return curve_drawing(data.models, reported)


def _differences_by_model(
    document: ComparisonDocument, *, of_groups: bool
) -> dict[str, list[DifferenceEntry]]:
    """Return each challenger's differences from the baseline, of all rows or of the groups."""
    by_model: dict[str, list[DifferenceEntry]] = {}
    for difference in document["differences"]:
        if ("key" in difference) == of_groups:
            by_model.setdefault(difference["model"], []).append(difference)
    return by_model


def _thresholds_section(document: ComparisonDocument) -> Section:
    """Return each model's threshold. It is exact, to be pasted elsewhere."""
    points = {name: model["points"][0] for name, model in document["models"].items()}
    quantities = [
        name
        for name in ("alerts", "alerts_per_day", "tp")
        if all(name in point for point in points.values())
    ]
    rows = [
        [model, threshold(point["threshold"]), *(figure(name, point[name]) for name in quantities)]
        for model, point in points.items()
    ]
    table = Table.of_figures(rows, ["", "threshold", *map(cell_label, quantities)])
    return Section(f"With {document['at']}", [table], "summary")


def _winners_section(differences: Sequence[DifferenceEntry]) -> Section:
    """Return the metrics that one challenger wins and loses, in words."""
    model = differences[0]["model"]
    baseline = differences[0]["baseline"]
    stakes = dict(_STAKES)
    if any(difference["metric"].startswith("amount_recall") for difference in differences):
        stakes["cost"] = "cost"

    outcomes = {
        model: f"{model} wins",
        baseline: f"{baseline} wins",
        None: "The data cannot tell which is better",
    }
    untested = "They cannot be compared"
    metrics_by_outcome: dict[str, list[str]] = {text: [] for text in (*outcomes.values(), untested)}
    sentences = []
    for difference in differences:
        metric = difference["metric"]
        stake = stakes.get(metric.partition("(")[0].strip())
        if difference["p_value"] is None:
            metrics_by_outcome[untested].append(metric)
        elif stake is None:
            metrics_by_outcome[outcomes[difference["winner"]]].append(metric)
        else:
            winner = difference["winner"] or "The data cannot tell who"
            before = figure(metric, difference["baseline_value"])
            after = figure(metric, difference["value"])
            sentences.append(f"{winner} wins on {stake}: {metric} goes from {before} to {after}.")
    for outcome, metrics in metrics_by_outcome.items():
        if metrics:
            sentences.append(f"{outcome} on {', '.join(metrics)}.")
    return Section(f"{model} against {baseline}", sentences, "summary")


def _worse_groups_section(
    document: ComparisonDocument, differences: Sequence[DifferenceEntry], most: int
) -> Section:
    """Return the groups in which one challenger loses or fails a requirement, the surest first."""
    model = differences[0]["model"]
    all_groups = counted(_group_count(differences), "group")
    worse = _worse(document, differences)
    if not worse:
        return Section(f"{model} is not shown to be worse in any of {all_groups}", style="summary")
    parts: list[Part] = [_groups_table(worse[:most])]
    if len(worse) > most:
        parts.append(f"The JSON has {len(worse) - most:,} more.")
    return Section(f"{model} is worse in {_group_count(worse):,} of {all_groups}", parts, "warning")


def _every_group_section(
    document: ComparisonDocument, differences: Sequence[DifferenceEntry], most: int, link: str
) -> Section:
    """Return one challenger's figures and verdicts in each group, with those that lose first."""
    model = differences[0]["model"]
    worse = _worse(document, differences)
    keys = list(dict.fromkeys(str(difference["key"]) for difference in (*worse, *differences)))
    places = {key: place for place, key in enumerate(keys[:most])}
    shown = [difference for difference in differences if str(difference["key"]) in places]
    shown.sort(key=lambda difference: places[str(difference["key"])])

    verdicts: dict[tuple[str, str], list[str]] = {}
    for check in document["requirements"]:
        if check["model"] == model and "key" in check:
            text = f"{verdict(check)}: {remark(check)}" if remark(check) else verdict(check)
            verdicts.setdefault((check["metric"], str(check["key"])), []).append(text)
    figures = _groups_table(shown)
    rows = [
        [*row, "; ".join(verdicts.get((difference["metric"], str(difference["key"])), ()))]
        for row, difference in zip(figures.rows, shown, strict=True)
    ]
    worse_ids = set(map(id, worse))
    table = replace(
        figures,
        align=f"{figures.align}n",
        rows=rows,
        header=[*figures.header, "verdict"],
        marked={number for number, difference in enumerate(shown) if id(difference) in worse_ids},
    )
    parts: list[Part] = [table.without_blank_columns()]
    if len(keys) > most:
        parts.append(f"These are the first {most:,} groups. The JSON has all {len(keys):,}.")
    title = f"{model} against {differences[0]['baseline']} in each group"
    return Section(
        title, parts, "groups", link, f"In a marked row, {model} is worse." if worse else ""
    )


def _worse(
    document: ComparisonDocument, differences: Sequence[DifferenceEntry]
) -> list[DifferenceEntry]:
    failed = {
        (check["model"], check["metric"], str(check.get("key")))
        for check in document["requirements"]
        if check["passed"] is False and check.get("p_value") is not None
    }
    worse = [
        difference
        for difference in differences
        if difference["winner"] == difference["baseline"]
        or (difference["model"], difference["metric"], str(difference["key"])) in failed
    ]
    return sorted(worse, key=lambda difference: difference["p_value"] or 0)


def _group_count(differences: Sequence[DifferenceEntry]) -> int:
    return len({str(difference["key"]) for difference in differences})


def _groups_table(differences: Sequence[DifferenceEntry]) -> Table:
    rows = [
        [
            group_name(difference["key"]),
            difference["metric"],
            figure(difference["metric"], difference["baseline_value"]),
            figure(difference["metric"], difference["value"]),
            *_test_cells(difference),
        ]
        for difference in differences
    ]
    models = [differences[0]["baseline"], differences[0]["model"]]
    header = ["group", "", *models, "difference", "interval", "two-sided p"]
    return Table("llrrrrr", rows, header, key_figures=("difference",))


def _test_cells(difference: DifferenceEntry) -> list[str]:
    """Return a difference, its interval and its p-value."""
    metric = difference["metric"]
    return [
        signed(metric, difference["difference"]),
        interval(metric, difference["low"], difference["high"]),
        p_value(difference["p_value"]),
    ]


def _metrics_section(document: ComparisonDocument) -> Section:
    models = list(document["models"].values())
    rows = [
        [name, *(figure(name, model["metrics"][name]) for model in models)]
        for name in models[0]["metrics"]
    ]
    missing_rates = [model.get("missing_score_rate", 0) for model in models]
    if any(missing_rates):
        when = document["missing_score"].removesuffix("_flag")
        rows.append([f"no score, {when} flagged", *map(percent, missing_rates)])
    reasons = dict.fromkeys(
        f"{name} is undefined: {reason}."
        for model in models
        for name, reason in model.get("undefined", {}).items()
    )
    table = Table.of_figures(rows, ["", *document["models"]])
    return Section("Metrics", [table, *reasons], link="Metrics")


def _differences_section(differences: Sequence[DifferenceEntry], level: float) -> Section:
    rows = [
        [difference["metric"], *_test_cells(difference), difference["method"] or ""]
        for difference in differences
    ]
    header = ["", "difference", f"{100 * level:g}% interval", "p", "method"]
    parts: list[Part] = [Table("lrrrn", rows, header)]
    if any("top=" in difference["metric"] for difference in differences):
        parts.append("With top=, both models raise the same number of alerts.")
    return Section(f"{differences[0]['model']} minus {differences[0]['baseline']}", parts)


def _point_sections(document: ComparisonDocument) -> Iterator[Section]:
    """Yield the models side by side at each threshold."""
    models = document["models"]
    if not all(model["points"] for model in models.values()):
        return
    for number, points in enumerate(zip(*map(points_as_typed, models.values()), strict=True)):
        title = f"At threshold {threshold(points[0]['threshold'])}"
        table = side_by_side(points, list(models))
        if number > 0:
            yield Section(title, [table])
        elif "at" in document:
            yield Section("At each model's threshold", [table], "point")
        else:
            hint = "One threshold means something else to each model. For equal alerts, give --at."
            yield Section(title, [table, hint], "point")
