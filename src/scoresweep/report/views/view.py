"""What every medium may ask of a result. A new command needs only its own `View`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scoresweep.report.charts.drawing import Drawing
from scoresweep.report.layout import Section, list_length
from scoresweep.report.schema import ChartData, Point, RequirementEntry
from scoresweep.report.views.operating_point import point_section
from scoresweep.report.views.rows import inputs_section


class View(ABC):
    """A JSON document of a known kind, as sections of text and as charts."""

    document: Mapping[str, Any]

    @property
    def name(self) -> str:
        """What a CI server calls the suite of its checks."""
        return "scoresweep"

    @property
    def checks(self) -> Sequence[RequirementEntry]:
        """The entry of each check that was asked for."""
        entries: Sequence[RequirementEntry] = self.document.get("requirements", ())
        return entries

    @property
    def findings(self) -> Sequence[str]:
        """What a CI server shows beside the checks, as sentences."""
        return ()

    @property
    def passed(self) -> bool | None:
        """Whether the run passed, or None if it has no checks."""
        passed: bool | None = self.document["passed"]
        return passed

    @abstractmethod
    def sections(self, most: int) -> Iterator[Section]:
        """Yield the outcome, any warnings, and then the figures, with at most so many groups."""

    def page_sections(self, most: int) -> Iterator[Section]:
        """Yield the sections of the page, which has room for more than a terminal."""
        return self.sections(most)

    @abstractmethod
    def title(self, subjects: Sequence[str]) -> str:
        """Return the page's title, given the columns that the drawing is of."""

    @abstractmethod
    def drawing(self, data: ChartData) -> Drawing:
        """Return the charts, for the page and for `charts()`."""

    def inputs(self, data: ChartData) -> Section:
        """Return the page's last section, which says what the result was computed from."""
        return inputs_section(data.provenance)

    def slider_sections(self, point: Point, data: ChartData) -> list[Section]:
        """Return what the page shows with a slider at this point. The first is its own card."""
        return [point_section(point)]

    @property
    def slider_note(self) -> str:
        """Which rows the page's slider counts, where that is not plain."""
        return ""


def warning_sections(warnings: Sequence[str], most: int) -> Iterator[Section]:
    """Yield a section with the first warnings, if there are any."""
    if not warnings:
        return
    paragraphs = list(warnings[: list_length(most)])
    if left_out := len(warnings) - len(paragraphs):
        paragraphs.append(f"The JSON has {left_out:,} more.")
    yield Section("Warning" if len(warnings) == 1 else "Warnings", paragraphs, "warning")
