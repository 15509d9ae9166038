"""What a team asks before it swaps models: thresholds, cases, money, and the groups that lose."""

from scoresweep.documents.schema import ComparisonDocument, DifferenceEntry, RequirementEntry
from scoresweep.report.layout import Section, Table
from scoresweep.report.sections.metric_table import bounds
from scoresweep.report.text import counted, figure, group_name, p_value, signed, threshold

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
