"""Write a sweep to Parquet and read it back, with one row group for each span."""

import errno
import os
import re
import shutil
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoresweep.core import progress
from scoresweep.core.errors import Error, InputError
from scoresweep.core.output_kinds import SWEEP
from scoresweep.core.outputs import StrPath, as_path, whole_file, writing
from scoresweep.core.score_scale import ScoreScale
from scoresweep.core.uris import is_remote, local_path, without_secrets
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.saved import footer
from scoresweep.engine.saved.score_table import ScoreTable, schema_of
from scoresweep.engine.span import Span
from scoresweep.engine.span_store import LocalSpans
from scoresweep.engine.sweep import Sweep
from scoresweep.io import parquet_parts
from scoresweep.io.arrow.convert import to_numpy
from scoresweep.io.filesystem import filesystem_for
from scoresweep.io.table_writer import write_parts

_FOOTER_KEY = b"scoresweep"
_MALFORMED = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)
"""What reading may raise on a footer or on columns that are not as they were written."""


def save(path: StrPath, result: Result) -> None:
    """Write a result. The file appears whole or not at all."""
    with whole_file(path, result.provenance.files, SWEEP) as draft:
        write(draft, result)


def write(path: Path, result: Result) -> None:
    """Write a result straight to a file."""
    sweep, provenance = result.sweep, result.provenance
    schema = schema_of(provenance)

    def parts() -> Iterator[pa.Buffer]:
        encoded = sweep.map(partial(_span_part, schema, provenance.scale))
        for done in range(1, len(sweep) + 1):
            yield next(encoded)  # it keeps no reference to a part that has been written
            progress.report("saving", done, len(sweep))

    _write_parts(path, footer.Footer(provenance, *sweep.counts), parts())


def write_groups(groups: GroupedResult, paths: Mapping[int, Path]) -> None:
    """Write some groups, given the path for each one's number.

    All groups from the first to the last of them must fit in memory together.
    """
    first, stop = min(paths), max(paths) + 1
    figures, provenance = groups.figures, groups.overall.provenance
    while first < stop:
        runs, ends, _ = groups.batch(first, stop)
        table = ScoreTable.of_groups(runs, ends)
        rows = table.record_batch(schema_of(provenance), provenance.scale)
        for number, (start, end) in enumerate(pairwise([0, *table.ends.tolist()]), first):
            if number not in paths:
                continue
            contents = footer.Footer(
                groups.provenance_of(number),
                positives=int(figures.positives[number]),
                negatives=int(figures.negatives[number]),
                unknown=int(figures.unknown[number]),
            )
            _write_parts(paths[number], contents, [_part(rows[start:end])])
        first += len(table.ends)


def _write_parts(path: Path, contents: footer.Footer, parts: Iterable[pa.Buffer]) -> None:
    schema = schema_of(contents.provenance).with_metadata({_FOOTER_KEY: footer.encode(contents)})
    write_parts(path, "parquet", schema, parts)


def _span_part(schema: pa.Schema, scale: ScoreScale, span: Span) -> pa.Buffer:
    return _part(ScoreTable.of_span(span).record_batch(schema, scale))


def _part(rows: pa.RecordBatch) -> pa.Buffer:
    """Encode one row group.

    Sorted scores share their leading bytes, and counts and the positives' columns are mostly one
    value, so they compress well. The negatives' sums would take longer than all the rest together.
    """
    names = rows.schema.names
    uncompressed = [name for name in names if re.match("negative_(?!rows|volume)", name)]
    return parquet_parts.encode(
        rows,
        compression={name: "none" if name in uncompressed else "zstd" for name in names},
        compression_level={name: -5 for name in names if name not in uncompressed},
        use_byte_stream_split=["score"],
        write_statistics=["score"],
        **parquet_parts.LONG_PAGES,
    )


def load(path: StrPath, threads: int, room: int = 0) -> Result:
    """Open a saved sweep and check all of it. The file stays open.

    Its rows stay in the file, apart from up to `room` bytes of them, which are kept decoded.
    """
    typed = as_path(path, "A saved sweep")
    path = without_secrets(local_path(typed))
    with _explaining_damage(path):
        opened = _downloaded(typed) if is_remote(typed) else _opened(path)
        if opened is None:
            raise InputError(f"There is no file {path}. Give a file that `save` (--save) wrote.")
        file, identity = opened
        parquet = pq.ParquetFile(file)
        text = (parquet.metadata.metadata or {}).get(_FOOTER_KEY)
        if text is None:
            raise InputError(
                f"{path} is a Parquet file, but not a saved sweep. Evaluate it first, and keep "
                "the result with `save` (--save)."
            )
        contents = footer.decode(text, path)
        if parquet.schema_arrow != schema_of(contents.provenance):
            raise ValueError("its columns are not those of its format")
        row_groups = _RowGroups(path, file, parquet.metadata, contents.provenance.scale, room)
        sweep = Sweep(LocalSpans(row_groups, threads))
        if (sweep.highest[1:] >= sweep.lowest[:-1]).any():
            raise ValueError("its scores are out of order")
        if sweep.counts != (contents.positives, contents.negatives, contents.unknown):
            raise ValueError("its rows do not add up to the counts in its footer")
        sweep.identity = identity
        return Result(sweep, contents.provenance, threads)


def _opened(path: str) -> tuple[pa.NativeFile, Hashable] | None:
    """Return a local file, and an identity that is the same for any path to it."""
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


class _RowGroups(Sequence[Runs]):
    """The spans of an open file, decoded and checked whenever they are asked for."""

    def __init__(
        self,
        path: str,
        file: pa.NativeFile,
        metadata: pq.FileMetaData,
        scale: ScoreScale,
        cache_bytes: int,
    ) -> None:
        self._path = path
        self._file = file
        self._metadata = metadata
        self._scale = scale
        self._cache: dict[int, Runs] = {}
        self._free_cache_bytes = cache_bytes
        self._measures_by_class: dict[str, list[str]] = {}
        for column in metadata.schema.names[1:]:
            class_name, _, measure = column.partition("_")
            self._measures_by_class.setdefault(class_name, []).append(measure)

    def __len__(self) -> int:
        return int(self._metadata.num_row_groups)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the rows, and not the file."""
        return list, ([self[index] for index in range(len(self))],)

    def __getitem__(self, index: Any) -> Any:
        if index in self._cache:
            return self._cache[index]
        runs = self._decoded(index)
        size = sum(run.__sizeof__() for run in runs)
        if size <= self._free_cache_bytes:
            self._cache[index] = runs
            self._free_cache_bytes -= size
        return runs

    def _decoded(self, index: int) -> Runs:
        with _explaining_damage(self._path):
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
            # Columns are read one at a time, since most of a row group is zeros that are not kept.
            runs = []
            for class_name, measures in self._measures_by_class.items():
                rows = read(f"{class_name}_rows")
                present = np.flatnonzero(rows)
                columns = {"rows": _taken(rows, present)}
                for measure in measures[1:]:
                    columns[measure] = _taken(read(f"{class_name}_{measure}"), present)
                runs.append(Run(_taken(scores, present), columns))
        return Runs(*runs)


def _taken(values: Array, indices: Array) -> Array:
    # In any other mode, `take` goes through a buffer.
    return values.take(indices, out=alloc.empty(len(indices), values.dtype), mode="clip")


@contextmanager
def _explaining_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except (*_MALFORMED, OSError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {path} as a saved sweep; it is cut short, damaged or another kind of "
            f"file ({error}). Restore it, or save it again from its log."
        ) from error
