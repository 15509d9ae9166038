"""A job's history: a folder with one small Parquet file for each run, `as_of=DATE/metrics.parquet`.

The first row group has the metrics of all rows, and a second one those of the groups. The footer
holds the format's version and the checks that failed, so that a long series of failures is traced
without reading a row. A run's file rests on no other, so any date may be run again.
"""

import json
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoresweep.core.errors import InputError
from scoresweep.core.output_kinds import OutputKind
from scoresweep.core.outputs import DRAFTS, check_output, check_outside_inputs, whole_file, writing
from scoresweep.core.uris import Uri, is_remote, is_store_failure
from scoresweep.engine.threads import stream
from scoresweep.io.arrow.convert import compute, texts, to_arrow, wrap
from scoresweep.io.arrow.text import fold
from scoresweep.io.filesystem import REMOTE_REQUESTS, filesystem_for
from scoresweep.report.baseline import ALL_ROWS, GroupKey, key_of
from scoresweep.report.schema import RequirementEntry
from scoresweep.scan.columns.temporal import day_number
from scoresweep.workflows.evaluate.document import json_key

FORMAT = 1
"""It rises if an earlier release would misread a file. A new column or key needs no rise."""

_FILE = "metrics.parquet"
_RUN_FOLDER = re.compile(r"as_of=(\d{4}-\d\d-\d\d)")
_FOOTER_KEY = b"scoresweep_history"
_COLUMNS = ("overall", "metric", "value", "baseline", "passed", "approved_as_of")
_MOST_RUNS_DRAWN = 90
_MOST_GROUP_ROWS = 2_000_000
"""The earlier values of groups are sought among at most so many rows."""
_DRAFT_SECONDS = 600
"""Another date's draft that is younger may be that of a run in progress."""

CheckId = tuple[str, GroupKey]
"""What makes two runs' checks the same one: the requirement's words, and the group."""
SeriesId = tuple[str, GroupKey]
"""A metric as typed, and the group."""


class Figure(NamedTuple):
    """One metric of one run, of all rows or of a group. NaN is no value."""

    value: float
    baseline: float
    passed: bool | None
    """None if no check judged it."""


class FailingSeries(NamedTuple):
    since: date
    runs: int


def check_id(check: Mapping[str, Any]) -> CheckId:
    return check["requirement"], key_of(check)


def _is_run_file(file: IO[bytes]) -> bool:
    try:
        return _FOOTER_KEY in (pq.read_metadata(file).metadata or {})
    except pa.ArrowInvalid:
        return False


_RUN_FILE = OutputKind("a run's history", _is_run_file)


class History:
    """The runs before one date, and the place of that date's run."""

    def __init__(self, folder: str, as_of: date, inputs: Sequence[str]) -> None:
        """Refuse, before the log is read, a history that this run could not add to."""
        self._as_of = as_of
        self._files = filesystem_for(folder)
        self._threads = REMOTE_REQUESTS if self._files.remote else 1
        name = f"as_of={as_of}/{_FILE}"
        self._target = Uri(folder).below(name) if is_remote(folder) else os.path.join(folder, name)
        check_outside_inputs(self._target, inputs)
        days = self._days_with_runs()
        self._earlier = [day for day in reversed(days) if day < as_of]
        """The newest comes first."""
        if self._files.remote or as_of in days:
            check_output(self._target, inputs, _RUN_FILE)
        for day in days[-1:]:
            if day != as_of:
                self._failures(day)  # A newer release would have written the newest run.
        if as_of in days and self._size(as_of):
            self._failures(as_of)

    def failing_series(self, failed: Collection[CheckId]) -> dict[CheckId, FailingSeries]:
        """Return the unbroken series of failures that each of these checks ends today."""
        series = dict.fromkeys(failed, FailingSeries(self._as_of, runs=1))
        unbroken = set(failed)
        if not unbroken:
            return series
        with closing(stream(self._failures, self._earlier, self._threads)) as earlier_failures:  # type: ignore[type-var]
            for day, failures in zip(self._earlier, earlier_failures, strict=True):
                unbroken &= failures
                if not unbroken:
                    break
                for check in unbroken:
                    series[check] = FailingSeries(day, series[check].runs + 1)
        return series

    def earlier_figures(self, wanted: Collection[SeriesId]) -> dict[SeriesId, dict[date, Figure]]:
        """Return some metrics in the last runs before this one, from the oldest on."""
        days = self._earlier[:_MOST_RUNS_DRAWN][::-1] if wanted else []
        figures: dict[SeriesId, dict[date, Figure]] = {series: {} for series in wanted}
        of_runs = stream(lambda day: self._figures(day, wanted), days, self._threads)
        for day, of_run in zip(days, of_runs, strict=True):
            for series, figure in of_run.items():
                figures[series][day] = figure
        return figures

    def add(
        self,
        figures: Sequence[Mapping[str, Figure]],
        keys: pa.Table | None,
        checks: Sequence[RequirementEntry],
        approved_as_of: date | None,
    ) -> None:
        """Write this date's run. `figures` are those of all rows, and then of each of `keys`."""
        failures = [
            {"requirement": check["requirement"], "key": check.get("key", {})}
            for check in checks
            if check["passed"] is False
        ]
        by = [] if keys is None else keys.column_names
        footer = json.dumps({"format": FORMAT, "by": by, "failures": failures})
        table = _table(figures, keys, approved_as_of).replace_schema_metadata({_FOOTER_KEY: footer})
        if not self._files.remote:
            with writing(self._target):
                Path(self._target).parent.mkdir(parents=True, exist_ok=True)
            self._remove_drafts_of_killed_runs()
        overall_rows = len(figures[0])
        with (
            whole_file(self._target, (), _RUN_FILE) as draft,
            pq.ParquetWriter(draft, table.schema, write_page_checksum=True) as writer,
        ):
            writer.write_table(table[:overall_rows])
            if len(table) > overall_rows:
                writer.write_table(table[overall_rows:], row_group_size=len(table))

    def _remove_drafts_of_killed_runs(self) -> None:
        """Polars refuses a folder that has one, though it is hidden."""
        run_folder = Path(self._target).parent
        for draft in run_folder.parent.glob(f"as_of=*/{DRAFTS}"):
            with suppress(OSError):
                age = time.time() - draft.stat().st_mtime
                if draft.parent == run_folder or age > _DRAFT_SECONDS:
                    draft.unlink()

    def _days_with_runs(self) -> list[date]:
        files = self._files
        try:
            root = files.look(files.root)
            if root is None:
                return []
            if not root.is_folder:
                raise InputError(f"`history` must be a folder, and {self._shown()} is a file.")
            files.prefetch(files.root)
            matches = filter(None, map(_RUN_FOLDER.fullmatch, files.names(files.root)))
            # A run that was killed may have left its folder with no file.
            names = [match[1] for match in matches if files.look(self._path(match[1]))]
            return list(map(date.fromisoformat, names))
        except (OSError, ValueError) as error:
            raise files.failure(files.root, error) from None

    def _path(self, day: date | str) -> str:
        return f"{self._files.root}/as_of={day}/{_FILE}"

    def _shown(self, day: date | None = None) -> str:
        return self._files.shown(self._files.root if day is None else self._path(day))

    def _size(self, day: date) -> int:
        with self._files.open(self._path(day)) as file:
            return int(file.size())

    @contextmanager
    def _opened(self, day: date) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
        """Yield a run's file and its footer, or refuse one that this release cannot read."""
        try:
            with self._files.open(self._path(day)) as file:
                parquet = pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
                footer = json.loads(parquet.metadata.metadata[_FOOTER_KEY])
                if footer["format"] > FORMAT:
                    raise InputError(
                        f"{self._shown(day)} is a history of format {footer['format']}, and this "
                        "version of scoresweep cannot read that. Upgrade scoresweep."
                    )
                yield parquet, footer
        except InputError:
            raise
        except (pa.ArrowException, OSError, LookupError, TypeError, ValueError) as error:
            if getattr(error, "errno", None) or is_store_failure(error):
                raise self._files.failure(self._path(day), error) from None
            raise InputError(
                f"{self._shown(day)} is damaged, or was not written by `scoresweep run`. Remove "
                f"it. To put it back, run the job with --as-of {day}."
            ) from None

    def _failures(self, day: date) -> set[CheckId]:
        with self._opened(day) as (_, footer):
            return set(map(check_id, footer["failures"]))

    def _figures(self, day: date, wanted: Collection[SeriesId]) -> dict[SeriesId, Figure]:
        of_groups = {metric for metric, key in wanted if key != ALL_ROWS}
        with self._opened(day) as (parquet, footer):
            rows = parquet.read_row_group(0, use_threads=False).to_pylist()
            is_small = parquet.metadata.num_rows <= _MOST_GROUP_ROWS / _MOST_RUNS_DRAWN
            if of_groups and parquet.num_row_groups > 1 and is_small:
                table = parquet.read_row_group(1, use_threads=False)
                is_wanted = compute().is_in(table["metric"], value_set=texts(sorted(of_groups)))
                rows += table.filter(is_wanted).to_pylist()
            figures = {}
            for row in rows:
                by = [] if row["overall"] else footer["by"]
                key = {name: json_key(row[_column_name(name)]) for name in by}
                series = row["metric"], key_of({"key": key})
                if series in wanted:
                    value, baseline = (_or_nan(row[name]) for name in ("value", "baseline"))
                    figures[series] = Figure(value, baseline, row["passed"])
            return figures


def _or_nan(value: float | None) -> float:
    return np.nan if value is None else value


def _column_name(by_column: str) -> str:
    """Keep a column of `by` apart from ours and from the folder's key, in any letter case."""
    return f"by.{by_column}" if fold(by_column) in (*_COLUMNS, "as_of") else by_column


def _table(
    figures: Sequence[Mapping[str, Figure]], keys: pa.Table | None, approved_as_of: date | None
) -> pa.Table:
    # All rows have the number -1, and so a null key.
    group_numbers = np.repeat(np.arange(len(figures)) - 1, [len(part) for part in figures])
    is_overall = group_numbers < 0
    columns = {}
    if keys is not None:
        keys = keys.take(wrap(group_numbers, is_overall))
        columns = dict(zip(map(_column_name, keys.column_names), keys.columns, strict=True))
    rows = [figure for part in figures for figure in part.values()]
    approved = np.full(len(rows), day_number(approved_as_of) if approved_as_of else 0, np.int32)
    figure_columns = (
        wrap(is_overall),
        texts([metric for part in figures for metric in part]),
        to_arrow(np.array([row.value for row in rows], np.float64)),
        to_arrow(np.array([row.baseline for row in rows], np.float64)),
        wrap(
            np.array([row.passed is True for row in rows]),
            np.array([row.passed is None for row in rows]),
        ),
        wrap(approved, np.full(len(rows), approved_as_of is None), pa.date32()),
    )
    columns |= dict(zip(_COLUMNS, figure_columns, strict=True))
    return pa.Table.from_arrays(list(columns.values()), list(columns))
