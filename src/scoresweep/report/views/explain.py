"""The view of `explain`: each slice as a sentence, and the command that lists its rows.

A job's view takes its sentences and sections from here.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from scoresweep.core.errors import counted
from scoresweep.report.charts.drawing import Drawing
from scoresweep.report.charts.slices import add_slices
from scoresweep.report.layout import Code, Part, Section, Table
from scoresweep.report.schema import ChartData, ExplanationDocument, SliceEntry
from scoresweep.report.text import figure, p_value, signed, slice_name, threshold
from scoresweep.report.views.rows import rows_section
from scoresweep.report.views.view import View, warning_sections

OUTCOMES_FILE = "rows.csv"

_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
"""In English, as the rest of a report is, whereas `strftime` follows the locale."""
_ERRORS = {
    "recall": ("positive missed", "positives missed"),
    "precision": ("false alert", "false alerts"),
    "fpr": ("false alert", "false alerts"),
    "alert_rate": ("alert", "alerts"),
}
_NOTABLE_MIX = 0.25
"""The share of a change from which its mix is worth a sentence."""


@dataclass(frozen=True)
class ExplanationView(View):
    document: ExplanationDocument

    @property
    def findings(self) -> Sequence[str]:
        return [slice_sentence(entry, self.document) for entry in self.document["slices"]]

    def title(self, subjects: Sequence[str]) -> str:
        return f"What accounts for the {self.document['metric']} of {subjects[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        yield findings_section(self.document)
        yield from warning_sections(self.document["warnings"], most)
        yield rows_section(self.document, [])
        yield slices_section(self.document)

    def drawing(self, data: ChartData) -> Drawing:
        drawing = Drawing(subjects=[data.provenance.score])
        add_slices(drawing, self.document)
        return drawing


def slice_sentence(
    entry: SliceEntry, document: ExplanationDocument, currency: str | None = None
) -> str:
    """Say what happened in a slice, since when, and what it costs. There is no full stop."""
    metric = document["metric"]
    value, expected = rates_apart(metric, entry["value"], entry["expected"])
    subject = f"{metric} in {slice_name(entry['conditions'])}"
    if (since := document["since"]) is not None:
        verb = "rose" if entry["value"] > entry["expected"] else "fell"
        change = f"{subject} {verb} from {expected} to {value}"
        if entry["onset"] is None:
            change += f" since {day_in_words(since)}"
        elif entry["onset"] == since:
            change += f" on {day_in_words(since)}"
        else:  # The figures are those before and from `since`, whatever the onset.
            change += f" since {day_in_words(since)}, most likely on {day_in_words(entry['onset'])}"
    else:
        change = f"{subject} is {value}, against {expected} in the other rows"
        if entry["onset"] is not None:
            change += f", and changed on {day_in_words(entry['onset'])}"
    one, many = _ERRORS[metric]
    count = round(abs(entry["excess"]))
    more = "more" if entry["excess"] > 0 else "fewer"
    cost = f"{count:,} {more} {one if count == 1 else many}"
    amount = entry["excess_amount"]
    if amount is not None and amount * entry["excess"] > 0:
        cost += f", worth {_money(abs(amount), currency)}"
    return f"{change}: {cost}"


def rows_command(entry: SliceEntry, document: ExplanationDocument) -> str | None:
    """Return the shell command that lists a slice's rows, or None if the log is not in files."""
    if document["eval_arguments"] is None:
        return None
    words = ["scoresweep", "eval", *document["eval_arguments"]]
    for condition in entry["conditions"]:
        words += ["--where", condition]
    words += ["--outcomes", OUTCOMES_FILE]
    for column in document["over"]:
        if ("--keep", column) not in pairwise(words):
            words += ["--keep", column]
    return shlex.join(words)


def findings_section(document: ExplanationDocument) -> Section:
    """Return the sentences of the slices and of the mix, and how to list the first slice's rows."""
    slices = document["slices"]
    parts: list[Part] = [f"{slice_sentence(entry, document)}." for entry in slices]
    parts += _overall_sentences(document)
    if not slices:
        return Section(f"No slice stands out in {document['metric']}", parts, "summary")
    which = "its rows" if len(slices) == 1 else "the rows of the first"
    if command := rows_command(slices[0], document):
        parts += [f"To list {which}:", Code(command)]
    elif conditions := slices[0]["conditions"]:
        parts += [f"To list {which}, call `outcomes` after `evaluate` with:"]
        parts += [Code(f"where={conditions!r}")]
    stand_out = counted(len(slices), "slice stands", "slices stand")
    return Section(f"{stand_out} out in {document['metric']}", parts, "summary")


def slices_section(document: ExplanationDocument, currency: str | None = None) -> Section:
    """Return the figures of each slice, and what was searched."""
    metric = document["metric"]
    rows = [
        [
            slice_name(entry["conditions"]),
            f"{entry['rows']:,}",
            f"{entry['positives']:,}" if document["unknown"] < document["rows"] else "",
            figure(metric, entry["value"]),
            figure(metric, entry["expected"]),
            f"{entry['excess']:,.1f}",
            "" if entry["excess_amount"] is None else _money(entry["excess_amount"], currency),
            p_value(entry["p_value"]),
            entry["onset"] or "",
        ]
        for entry in document["slices"]
    ]
    header = ["slice", "rows", "positives", metric, "expected", "excess", "amount", "p", "onset"]
    parts: list[Part] = [Table.of_figures(rows, header).without_blank_columns()] if rows else []
    columns = ", ".join(document["over"])
    parts.append(
        f"Tested: {counted(document['slices_tested'], 'slice')} of {columns}. A healthy log has "
        f"one named at most {100 * (1 - document['level']):.3g}% of the time."
    )
    if not document["complete"]:
        parts.append("The search stopped at its limit, so there may be weaker slices too.")
    for column, count in document["values_in_pairs"].items():
        parts.append(f"Only the {count:,} most frequent values of {column} were searched in pairs.")
    title = f"Slices at threshold {threshold(document['threshold'])}"
    if "at" in document:
        title += f" ({document['at']})"
    if document["since"] is not None:
        title += f", from {document['since']} on"
    return Section(title, parts, "groups", "Slices")


def _overall_sentences(document: ExplanationDocument) -> Iterator[str]:
    metric, value = document["metric"], document["value"]
    change, mix, since = document["change"], document["mix"], document["since"]
    if change is None or since is None:
        yield f"In all rows, {metric} is {figure(metric, value)}."
        return
    later, earlier = rates_apart(metric, value, value - change)
    if all(entry["conditions"] for entry in document["slices"]):
        day = day_in_words(since)
        yield f"In all rows, {metric} was {earlier} before {day}, and {later} from then on."
    if mix is not None and change and mix / change >= _NOTABLE_MIX:
        sentence = (
            f"Of that change of {signed(metric, change)}, {signed(metric, mix)} comes from traffic "
            f"moving between the values of {document['mix_column']}"
        )
        condition = document["mix_condition"]
        yield f"{sentence}, above all {condition}." if condition else f"{sentence}."


def rates_apart(metric: str, first: float, second: float) -> tuple[str, str]:
    """Write two rates with two places, or with as many more as tell them apart."""
    for places in range(2, 9):
        texts = figure(metric, first, places), figure(metric, second, places)
        short = f"{first:.{places}f}", f"{second:.{places}f}"
        if all(0.1 <= rate <= 0.99 or rate in (0, 1) for rate in (first, second)):
            texts = short
        if texts[0] != texts[1] or first == second:
            break
    return texts


def day_in_words(iso_day: str) -> str:
    """Return a day as in "14 March"."""
    day = date.fromisoformat(iso_day)
    return f"{day.day} {_MONTHS[day.month - 1]}"


def _money(amount: float, currency: str | None) -> str:
    text = f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:,.2f}"
    return f"{text} {currency}" if currency else text
