"""What a report was computed from, for a reader who did not see the command."""

from collections.abc import Mapping, Sequence
from typing import Any

from scoresweep.provenance import Provenance
from scoresweep.report.layout import Section, Table

_FILES = 5


def inputs_section(provenance: Provenance, holdout: Sequence[str] = ()) -> Section:
    """Return the first few files, and the options that chose, labelled and priced the rows."""
    rows = _files("files", provenance.files) + _files("holdout", holdout)
    if provenance.table_version is not None:
        rows.append(["table_version", str(provenance.table_version)])
    others = {name: provenance.settings[name] for name in ("positive", "maturity", "costs")}
    options = {**provenance.options, **others}
    if options.get("no_labels"):
        del options["positive"]
    rows += [[name, _spelt(value)] for name, value in options.items() if value]
    return Section("Computed from", [Table("ll", rows)])


def _files(title: str, names: Sequence[str]) -> list[list[str]]:
    files = list(names[:_FILES])
    if more := len(names[_FILES:]):
        files.append(f"and {more:,} more")
    return [["" if number else title, name] for number, name in enumerate(files)]


def _spelt(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_spelt(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value)
