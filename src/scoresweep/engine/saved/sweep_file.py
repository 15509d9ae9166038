"""Write a sweep to Parquet and read it back, a span to a row group.

The columns of a saved sweep: a row for each distinct score, with each class's sums there.
"""

import errno
import os
import re
import shutil
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoresweep.core import progress
from scoresweep.core.errors import Error, InputError
from scoresweep.core.outputs import StrPath, as_path, whole_file, writing
from scoresweep.core.provenance import Provenance
from scoresweep.core.score_scale import ScoreScale
from scoresweep.core.uris import is_remote, local_path, without_secrets
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs, measures_in_use
from scoresweep.engine.saved import footer
from scoresweep.engine.span import Ends, Span, find_corners
from scoresweep.engine.span_store import LocalSpans
from scoresweep.engine.sweep import Sweep
from scoresweep.io.arrow.convert import to_numpy, wrap
from scoresweep.io.filesystem import filesystem_for

SIDES = ("positive", "negative", "unknown")
"""The prefix of the columns of each of `Runs`."""


class ScoreTable(NamedTuple):
    """Two runs with one entry for each score, and the rows of the table that they fill."""

    runs: Runs
    """The first is the sparser. Their columns have their names in the file."""
    of_first: Array
    """The row of each entry of the first."""
    only_first: Array
    """The rows that have no entry of the second."""
    ends: Array
    """Where each group's rows end."""

    def filled(self) -> Run:
        """Fill in the zeros. They can double the size, so no span waits its turn with them."""
        (first, second), rows = self.runs, int(self.ends[-1])
        of_second = np.ones(rows, bool)
        of_second[self.only_first] = False

        def spread(values: Array, places: Array, others: Array | slice, fill: Any = 0) -> Array:
            column = alloc.empty(rows, values.dtype)
            column[others] = fill
            column[places] = values
            return column

        sparse = {n: spread(each, self.of_first, slice(None)) for n, each in first.columns.items()}
        dense = {n: spread(each, of_second, self.only_first) for n, each in second.columns.items()}
        return Run(spread(second.scores, of_second, self.of_first, first.scores), sparse | dense)


def of_groups(runs: Runs, ends: Ends) -> ScoreTable:
    """Return the tables of loaded runs whose groups end at these indices, one after another."""
    sides = []
    for side, run, own in zip(SIDES, runs, ends, strict=False):
        run, own = run.folded_groups(own)
        columns = {f"{side}_{name}": values for name, values in run.columns.items()}
        sides.append((Run(run.scores, columns), own))
    table = _joined(*sides[0], *sides[1])
    return _joined(*sides[2], table.filled(), table.ends) if len(sides) > 2 else table


def of_span(span: Span) -> ScoreTable:
    return of_groups(span.runs, span.ends)


def _joined(first: Run, first_ends: Array, second: Run, second_ends: Array) -> ScoreTable:
    runs = Runs(first, second).load()
    _, before, level, _, distinct = find_corners(runs, first_ends, second_ends)
    alone = level == before
    rows = before + np.cumsum(alone) - alone
    return ScoreTable(runs, rows, rows[alone], np.cumsum(distinct))


_KEY = b"scoresweep"
_MALFORMED = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)


def save(path: StrPath, result: Result) -> None:
    """Write a result. The file appears whole or not at all."""
    with whole_file(path, result.provenance.files) as draft:
        write(draft, result)


def write(path: Path, result: Result) -> None:
    """Write a result straight to a file."""
    sweep, provenance = result.sweep, result.provenance
    with _writer(path, footer.Footer(provenance, *sweep.counts)) as writer:
        for done, table in enumerate(sweep.map(of_span)):
            writer.write_batch(_record_batch(table, provenance), int(table.ends[-1]))
            progress.report("saving", done + 1, len(sweep))


def write_groups(groups: GroupedResult, paths: Mapping[int, Path]) -> None:
    """Write groups by their rising numbers. All from the first to the last must fit in memory."""
    first, *_, stop = *paths, max(paths) + 1
    while first < stop:
        runs, ends, _ = groups.batch(first, stop)
        table = of_groups(runs, ends)
        rows = _record_batch(table, groups.overall.provenance)
        for number, (start, end) in enumerate(pairwise([0, *table.ends.tolist()]), first):
            if number in paths:
                counts = (each[number] for each in groups.figures[:3])
                own = footer.Footer(groups.provenance_of(number), *map(int, counts))
                with _writer(paths[number], own) as writer:
                    writer.write_batch(rows[start:end], end - start)
        first += len(table.ends)


@contextmanager
def _writer(path: Path, contents: footer.Footer) -> Iterator[pq.ParquetWriter]:
    schema = _schema(contents.provenance).with_metadata({_KEY: footer.encode(contents)})
    with (
        pa.OSFile(str(path), "wb") as file,
        pa.BufferedOutputStream(file, 1 << 16) as buffered,
        pq.ParquetWriter(buffered, schema, **_encodings(schema.names)) as writer,
    ):
        yield writer


def _record_batch(table: ScoreTable, provenance: Provenance) -> pa.RecordBatch:
    rows, schema = table.filled(), _schema(provenance)
    sums = [rows.columns[name] for name in schema.names[1:]]
    # A merge widens the scores.
    scores = provenance.scale.turned(rows.scores).astype(
        f"f{schema.field(0).type.byte_width}", copy=False
    )
    return pa.RecordBatch.from_arrays(list(map(wrap, [scores, *sums])), schema=schema)


def _encodings(names: list[str]) -> dict[str, Any]:
    """Sorted scores share their leading bytes, and counts and the positives' columns are mostly
    one value. Compressing the negatives' sums would take longer than all the rest together."""
    dense = [name for name in names if re.match("negative_(?!rows|volume)", name)]
    return {
        "compression": {name: "none" if name in dense else "zstd" for name in names},
        "compression_level": {name: -5 for name in names if name not in dense},
        "use_dictionary": False,
        "use_byte_stream_split": ["score"],
        "write_statistics": ["score"],
        "write_batch_size": 1 << 14,
        "write_page_checksum": True,
    }


def load(path: StrPath, threads: int, room: int = 0) -> Result:
    """Open a saved sweep and check all of it. The file stays open.

    Its rows stay in the file, but for as many as take `room` bytes once they are decoded.
    """
    typed = as_path(path, "A saved sweep")
    path = without_secrets(local_path(typed))
    with _damage(path):
        if (opened := _downloaded(typed) if is_remote(typed) else _opened(path)) is None:
            raise InputError(f"There is no file {path}. Give a file that `save` (--save) wrote.")
        file, identity = opened
        parquet = pq.ParquetFile(file)
        text = (parquet.metadata.metadata or {}).get(_KEY)
        if text is None:
            raise InputError(
                f"{path} is a Parquet file, but not a saved sweep. Evaluate it first, and keep "
                "the result with `save` (--save)."
            )
        head = footer.decode(text, path)
        if parquet.schema_arrow != _schema(head.provenance):
            raise ValueError("its columns are not those of its format")
        sweep = Sweep(
            LocalSpans(
                _RowGroups(path, file, parquet.metadata, head.provenance.scale, room), threads
            )
        )
        if (sweep.highest[1:] >= sweep.lowest[:-1]).any():
            raise ValueError("its scores are out of order")
        if sweep.counts != head[1:]:
            raise ValueError("its rows do not add up to the counts in its footer")
        sweep.identity = identity
        return Result(sweep, head.provenance, threads)


def _opened(path: str) -> tuple[pa.NativeFile, Hashable] | None:
    """Return a file, and what is the same for two paths to it."""
    if not os.path.isfile(path):
        return None
    return pa.OSFile(path), (os.path.realpath(path), os.stat(path).st_ino)


def _downloaded(typed: str) -> tuple[pa.NativeFile, Hashable] | None:
    """Copy an object to a file with no name: a sweep is read many times, in small parts."""
    store = filesystem_for(typed)
    with writing("a temporary file"), NamedTemporaryFile(prefix="scoresweep-") as copy:
        try:
            entry = next(filter(None, map(store.look, store.roots())), None)
            if entry is None or entry.is_folder:
                return None
            with store.open(entry.path) as stream:
                shutil.copyfileobj(stream, copy, 1 << 24)
        except (OSError, pa.ArrowException) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            raise store.failure(store.root, error) from None
        copy.flush()
        return pa.OSFile(copy.name), entry.identity


def _schema(provenance: Provenance) -> pa.Schema:
    scores = {"float16": pa.float32(), "float32": pa.float32(), "float64": pa.float64()}
    fields = [pa.field("score", scores[provenance.score_type], nullable=False)]
    weighted = provenance.weight_kind is not None
    labelled = (
        measures_in_use(weighted, provenance.has_amount) + ["volume"] * provenance.has_control
    )
    unknown = measures_in_use(weighted, False) * provenance.has_unknown
    for side, names in zip(SIDES, (labelled, labelled, unknown), strict=True):
        for name in names:
            kind = pa.int64() if name == "rows" else pa.float64()
            fields.append(pa.field(f"{side}_{name}", kind, nullable=False))
    return pa.schema(fields)


class _RowGroups(Sequence[Runs]):
    def __init__(
        self,
        path: str,
        file: pa.NativeFile,
        metadata: pq.FileMetaData,
        scale: ScoreScale,
        room: int,
    ) -> None:
        self._kept: dict[int, Runs] = {}
        self._scale, self._room = scale, room
        self._path, self._file, self._metadata = path, file, metadata
        self._measures: dict[str, list[str]] = {}
        for side, _, name in (each.partition("_") for each in metadata.schema.names[1:]):
            self._measures.setdefault(side, []).append(name)

    def __len__(self) -> int:
        return int(self._metadata.num_row_groups)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([self[index] for index in range(len(self))],)  # a pickle holds the rows

    def __getitem__(self, index: Any) -> Any:
        if (runs := self._kept.get(index)) is None:
            runs = self._decoded(index)
            if (size := sum(run.__sizeof__() for run in runs)) <= self._room:
                self._kept[index], self._room = runs, self._room - size
        return runs

    def _decoded(self, index: int) -> Runs:
        with _damage(self._path):
            parquet = pq.ParquetFile(
                self._file,
                metadata=self._metadata,
                pre_buffer=False,
                page_checksum_verification=True,
            )

            def read(name: str) -> Array:
                values = to_numpy(parquet.read_row_group(index, [name], use_threads=False)[0])
                if name != "score" and not values.min() >= 0:
                    raise ValueError("it has a count or a sum below zero")
                return values

            scores = self._scale.turned(read("score"))
            if not (scores[1:] < scores[:-1]).all() or np.isnan(scores[0]):
                raise ValueError("its scores are out of order")
            # A column at a time, since most of a row group is the zeros of the absent class.
            runs = []
            for side, names in self._measures.items():
                present = np.flatnonzero(rows := read(f"{side}_rows"))
                columns = {"rows": _taken(rows, present)}
                for name in names[1:]:
                    columns[name] = _taken(read(f"{side}_{name}"), present)
                runs.append(Run(_taken(scores, present), columns))
        return Runs(*runs)


def _taken(values: Array, indices: Array) -> Array:
    # In any other mode, `take` goes through a buffer.
    return values.take(indices, out=alloc.empty(len(indices), values.dtype), mode="clip")


@contextmanager
def _damage(path: str) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except (*_MALFORMED, OSError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {path} as a saved sweep; it is cut short, damaged or another kind of "
            f"file ({error}). Restore it, or save it again from its log."
        ) from error
