"""What each kind of document says, in order. Every medium shows these same sections."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from scoresweep.documents.of_baseline import ShownBaseline
from scoresweep.documents.schema import (
    ChoiceDocument,
    ClassesDocument,
    ComparisonDocument,
    EvaluationDocument,
    Number,
    Point,
    WatchDocument,
)
from scoresweep.documents.verdicts import any_failed
from scoresweep.report.layout import Section
from scoresweep.report.sections.chosen_threshold import choice_details, choice_summary, slider_note
from scoresweep.report.sections.class_tables import class_sections
from scoresweep.report.sections.daily_signals import alarms_section, days_section, unjudged_section
from scoresweep.report.sections.group_table import groups_section
from scoresweep.report.sections.metric_table import metrics_section
from scoresweep.report.sections.models import comparison_details, comparison_summary
from scoresweep.report.sections.night import baseline_sections, gate_sections
from scoresweep.report.sections.operating_point import as_typed, ceiling_section, point_sections
from scoresweep.report.sections.requirements import requirements_section
from scoresweep.report.sections.row_counts import rows_section

_IN_THE_VERDICT, _GATE_ROWS = 5, 1000


class View(ABC):
    """A document of a known kind, and all that the media need to know about that kind."""

    document: Mapping[str, object]

    @property
    @abstractmethod
    def points(self) -> list[list[Point]]:
        """Each model's reported points."""

    @property
    def failed(self) -> bool:
        """Whether the command that prints it exits with 1."""
        return False

    @property
    def slider_note(self) -> str:
        """Which rows the report's slider counts, where that is not plain."""
        return ""

    def page_sections(self, most: int) -> Iterator[Section]:
        """Yield the sections of the report, which has room for more than a terminal."""
        return self.sections(most)

    @abstractmethod
    def title(self, models: Sequence[str]) -> str: ...

    @abstractmethod
    def sections(self, most: int) -> Iterator[Section]:
        """Yield the outcome, any warnings, and then the figures, with at most so many groups."""


@dataclass(frozen=True)
class EvaluationView(View):
    document: EvaluationDocument

    @property
    def points(self) -> list[list[Point]]:
        return [self.document["points"]]

    @property
    def failed(self) -> bool:
        return any_failed(self.document["requirements"])

    def title(self, models: Sequence[str]) -> str:
        return f"Evaluation of {models[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        document = self.document
        if document["requirements"]:
            yield requirements_section(document["requirements"], most)
        yield from _warnings(document["warnings"], most)
        if "at" in document:
            yield ceiling_section(document["at"], document["points"][0])
        yield rows_section(document, document["points"])
        yield from point_sections(as_typed(document))
        yield metrics_section(document)
        if document.get("groups"):
            yield groups_section(document, most)


@dataclass(frozen=True)
class NightView(EvaluationView):
    """A job's run, with what only its report shows."""

    baseline: ShownBaseline | None = None
    watched: WatchDocument | None = None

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


@dataclass(frozen=True)
class ComparisonView(View):
    document: ComparisonDocument

    @property
    def points(self) -> list[list[Point]]:
        return [each["points"] for each in self.document["models"].values()]

    @property
    def failed(self) -> bool:
        return any_failed(self.document["requirements"])

    def title(self, models: Sequence[str]) -> str:
        return f"Comparison of {', '.join(models[:-1])} and {models[-1]}"

    def sections(self, most: int) -> Iterator[Section]:
        if self.document["requirements"]:
            yield requirements_section(self.document["requirements"], most)
        yield from comparison_summary(self.document, most)
        yield from _warnings(self.document["warnings"], most)
        yield from comparison_details(self.document)


@dataclass(frozen=True)
class ChoiceView(View):
    document: ChoiceDocument
    require_holdout: bool = False

    @property
    def failed(self) -> bool:
        tried = self.document.get("holdout_constraints", ())
        return self.require_holdout and not all(each["passed"] for each in tried)

    @property
    def slider_note(self) -> str:
        return slider_note(self.document)

    @property
    def points(self) -> list[list[Point]]:
        return [[self.document["point"]]]

    def title(self, models: Sequence[str]) -> str:
        return f"A threshold for {models[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        yield from choice_summary(self.document)
        yield from _warnings(self.document["warnings"], most)
        yield from choice_details(self.document)


@dataclass(frozen=True)
class WatchView(View):
    document: WatchDocument
    strict: bool = False

    @property
    def points(self) -> list[list[Point]]:
        return []

    @property
    def failed(self) -> bool:
        return bool(self.document["alarms"]) or self._fails_strictly

    @property
    def _fails_strictly(self) -> bool:
        return self.strict and bool(self.document["not_judged"] or "cannot_fail" in self.document)

    def title(self, models: Sequence[str]) -> str:
        return f"The morning check of {models[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        if self._fails_strictly:
            yield unjudged_section(self.document, most)
        yield alarms_section(self.document, most)
        yield from _warnings(self.document["warnings"], most)
        yield days_section(self.document)


@dataclass(frozen=True)
class ClassesView(View):
    document: ClassesDocument
    precisions: Mapping[int, list[Number]] = field(default_factory=dict)
    """Some classes' curves, for a medium that cannot draw them."""

    @property
    def points(self) -> list[list[Point]]:
        return []

    @property
    def failed(self) -> bool:
        return any_failed(self.document["requirements"])

    def title(self, models: Sequence[str]) -> str:
        return f"The classes of {models[0]}"

    def sections(self, most: int) -> Iterator[Section]:
        if self.document["requirements"]:
            yield requirements_section(self.document["requirements"], most)
        yield from _warnings(self.document["warnings"], most)
        yield from class_sections(self.document, self.precisions, most)


def _warnings(warnings: list[str], most: int) -> Iterator[Section]:
    if warnings:
        more = [f"The JSON has {len(warnings) - most:,} more."] if len(warnings) > most else []
        yield Section("Warnings" if warnings[1:] else "Warning", warnings[:most] + more, "warning")
