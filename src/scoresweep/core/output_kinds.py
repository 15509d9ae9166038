"""The kinds of file that scoresweep writes, and how to know an earlier one from a user's file.

Each is known by its contents, as any release wrote them, and never by its name.
"""

import csv
import io
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import IO, Any, NamedTuple

MARKDOWN_MARK = "[//]: # (Written by scoresweep)"
"""The last line of a report in Markdown. It does not show when the report is rendered."""
OUTCOME_NAMES = ("tp", "fp", "unknown", "fn")
"""The values in the last column of a list of outcomes, in the order of their codes."""

_HEAD_BYTES = 1 << 20
_PAGE = re.compile(rb"\s*<!doctype html>.*? - scoresweep</title>", re.DOTALL)
_JUNIT = re.compile(
    rb'<\?xml [^>]*>\s+<testsuites tests="\d+" failures="\d+" errors="0">\s+<testsuite [^>]*>'
    rb'\s+<testcase classname="[^"]*\.[a-z]+" name="[^"]*"( /)?>'
)
_UNMARKED_SUMMARY = re.compile(rb"^### [\d,]+ rows?\b.*: [\d,]+ positives? \(", re.MULTILINE)
"""A job's summary.md in format 2 has no mark, but always has this heading."""


class OutputKind(NamedTuple):
    """What an output may replace."""

    name: str
    recognises: Callable[[IO[bytes]], bool]


def _is_report(file: IO[bytes]) -> bool:
    head = file.read(_HEAD_BYTES)
    if not head.startswith(b"### "):
        return bool(_PAGE.match(head) or _JUNIT.match(head))
    mark = MARKDOWN_MARK.encode()
    if mark not in head and _UNMARKED_SUMMARY.search(head):
        return True
    file.seek(max(0, file.seek(0, io.SEEK_END) - 2 * len(mark)))
    return file.read().rstrip().endswith(mark)


def _is_sweep(file: IO[bytes]) -> bool:
    parquet = _as_parquet(file)
    if parquet is None or parquet.schema.names[:2] != ["score", "positive_rows"]:
        return False
    return b"scoresweep" in (parquet.metadata.metadata or {})


def _is_curve(typed_names: Collection[str], file: IO[bytes]) -> bool:
    from scoresweep.core.quantities import QUANTITIES

    parquet = _as_parquet(file)
    names = next(iter(_first_csv_rows(file)), []) if parquet is None else parquet.schema_arrow.names
    return bool(names) and {"threshold", *QUANTITIES, *typed_names}.issuperset(names)


def _is_outcomes(file: IO[bytes]) -> bool:
    """A log may end in a column named "outcome" too, so its first values are read as well."""
    parquet = _as_parquet(file)
    if parquet is None:
        cells = [row[-1] for row in _first_csv_rows(file) if row]
        return cells[:1] == ["outcome"] and set(OUTCOME_NAMES).issuperset(cells[1:])
    schema = parquet.schema_arrow
    if schema.names[-1:] != ["outcome"] or schema.types[-1] != "string":
        return False
    batch = next(parquet.iter_batches(columns=["outcome"], use_threads=False), None)
    return batch is None or set(OUTCOME_NAMES).issuperset(batch[0].to_pylist())


def _as_parquet(file: IO[bytes]) -> Any:
    """Return a reader of a Parquet file, or None for any other file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(file, pre_buffer=False)
    except pa.ArrowInvalid:
        return None


def _first_csv_rows(file: IO[bytes]) -> list[list[str]]:
    """Return the header and the first rows, or none if the file is not CSV as it is written."""
    file.seek(0)
    # This much cannot pass the csv module's limit on the length of a cell.
    size = csv.field_size_limit()
    head = file.read(min(size, _HEAD_BYTES))
    if not head.startswith(b'"'):
        return []
    try:
        rows = list(csv.reader(io.StringIO(head.decode(errors="replace"), newline="")))
    except csv.Error:
        return []
    is_cut_short = bool(file.read(1))
    return rows[:-1] if is_cut_short else rows


def curve_with(typed_names: Collection[str]) -> OutputKind:
    """Return the kind of a curve, whose columns are quantities by their own names or by these."""
    return OutputKind("a curve", partial(_is_curve, typed_names))


REPORT = OutputKind("a report", _is_report)
SWEEP = OutputKind("a saved sweep", _is_sweep)
CURVE = curve_with(())
OUTCOMES = OutputKind("a list of outcomes", _is_outcomes)
NEW_FILE = OutputKind("an output", lambda _: False)
"""It replaces only an empty file."""
PRIVATE_FILE = OutputKind("a file", lambda _: True)
"""It has a place that only scoresweep writes to, such as the cache."""
