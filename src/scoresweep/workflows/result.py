"""What the public result of every workflow has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, Self

from scoresweep.core.outputs import StrPath
from scoresweep.core.provenance import Provenance
from scoresweep.report.schema import ChartData
from scoresweep.report.views.view import View

Thresholds = Iterable[float] | float | None


class WorkflowResult(ABC):
    """A result that can be judged, turned into JSON, reported and closed.

    A workflow supplies the view of its JSON document, and the data of its charts.
    """

    _provenance: Provenance

    @property
    @abstractmethod
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures, as sentences."""

    @property
    def passed(self) -> bool | None:
        """Whether its checks passed, or None if it has none. False makes a command exit with 1."""
        return self._view().passed

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`."""
        return deepcopy(dict(self._document()))

    @abstractmethod
    def to_flat(
        self, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the finite figures, under names that trackers such as MLflow accept."""

    def report(self, path: StrPath) -> None:
        """Write a report, in the format that the file's ending names.

        `.html` is one page that works offline, and needs the `report` extra. `.md` is Markdown
        for a pull request, and `.xml` is JUnit for a CI server.
        """
        self._write_report(path, self._view())

    def charts(self) -> dict[str, Any]:
        """Return the report's charts by name, as Altair objects. They need the `report` extra."""
        from scoresweep.report.charts.for_altair import charts

        return charts(self._view(), self._chart_data())

    @abstractmethod
    def close(self) -> None:
        """Free the rows, and any spill files."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _repr_html_(self) -> str:
        from scoresweep.report.markup import notebook_html

        return notebook_html(self._view())

    @abstractmethod
    def _view(self) -> View:
        """Return the view of the document. A command asks several times, so keep a costly one."""

    @abstractmethod
    def _chart_data(self) -> ChartData:
        """Return what the charts draw."""

    def _terminal_view(self) -> View:
        """Return the view that a command prints."""
        return self._view()

    def _document(self) -> Mapping[str, Any]:
        """Return the JSON document, which may hold more than the view shows."""
        return self._view().document

    def _input_files(self) -> Iterable[str]:
        """Return the files that were read, which a report must not replace."""
        return self._provenance.files

    def _write_report(self, path: StrPath, view: View) -> None:
        from scoresweep.report.files import write_report

        write_report(path, view, self._chart_data, self._input_files())


def view_of(result: WorkflowResult) -> View:
    """Return what a command prints of a result."""
    return result._terminal_view()  # noqa: SLF001


def document_of(result: WorkflowResult) -> Mapping[str, Any]:
    """Return what `to_dict` does, without the cost of a copy."""
    return result._document()  # noqa: SLF001


def files_read(result: WorkflowResult) -> Iterable[str]:
    """Return the files that no output of a result may replace."""
    return result._input_files()  # noqa: SLF001
