"""What each kind of document says, in order. Every medium shows these same sections."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scoresweep.report.layout import Section
from scoresweep.report.schema import (
    Point,
    RequirementEntry,
)


class View(ABC):
    """A document of a known kind, and all that the media need to know about that kind."""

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
    def passed(self) -> bool | None:
        """Whether the run passed, or None if it has no checks."""
        passed: bool | None = self.document["passed"]
        return passed

    @property
    @abstractmethod
    def points(self) -> list[list[Point]]:
        """Each model's reported points."""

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


def warning_sections(warnings: list[str], most: int) -> Iterator[Section]:
    if warnings:
        more = [f"The JSON has {len(warnings) - most:,} more."] if len(warnings) > most else []
        yield Section("Warnings" if warnings[1:] else "Warning", warnings[:most] + more, "warning")
