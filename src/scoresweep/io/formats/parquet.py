"""Parquet files: their footers, and their row groups in bounded memory."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import pyarrow as pa

from scoresweep.arrow.types import kind_of
from scoresweep.io import source
from scoresweep.io.column_paths import ColumnPath, resolve_all
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.parquet_reader import read_batches, read_footer
from scoresweep.io.formats.parquet_statistics import column_statistics
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.source import Chunk, ColumnStatistics, Fragment, Pruner, ReadOptions, to_chunks

_WIDE_ROW_BITS = 8 * 52
_KEPT_FOOTER_BYTES = 1 << 22
"""How much footer, as stored, is kept between planning and reading; in memory it is larger."""


class Projection(NamedTuple):
    """Where the wanted columns lie, in all files of one schema."""

    columns: tuple[ColumnPath, ...]
    leaves: dict[int, str]
    """The index and path of each of Parquet's own columns that must be read."""
    flat: dict[str, tuple[int, pa.DataType]]
    """The leaf and type of each name that has one value in each row, and so has statistics."""
    text_leaves: list[int]

    def statistics(self, footer: Any, row_group: Any, name: str) -> ColumnStatistics | None:
        if name not in self.flat:
            return None
        leaf, kind = self.flat[name]
        return column_statistics(row_group.column(leaf), kind, footer.created_by)


class RowGroupRange(NamedTuple):
    """Consecutive row groups of a file."""

    projection: Projection
    groups: range
    start: int
    rows: int


class ParquetFormat:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._footers: dict[tuple[object, str], Any] = {}
        self._footer_bytes = 0
        self._projections: list[tuple[object, Projection]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._options,)  # without the caches

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        with file.open() as handle:
            footer, schema = read_footer(handle, file)
        question = (tuple(names), tuple(optional), schema)
        projection = next((p for known, p in self._projections[-8:] if known == question), None)
        if projection is None:
            projection = project(resolve_all(names, optional, schema, file), footer.schema)
            self._projections.append((question, projection))
        return self.plan_row_groups(file, footer, projection, self._options.pruner)

    def plan_row_groups(
        self, file: DataFile, footer: Any, projection: Projection, pruner: Pruner | None
    ) -> FilePlan:
        self._keep_footer(file, footer)
        ranges: list[RowGroupRange] = []
        skipped = []
        start = 0
        for index in range(footer.num_row_groups):
            group = footer.row_group(index)
            rows, statistics = group.num_rows, partial(projection.statistics, footer, group)
            last = ranges[-1] if ranges else None
            if rows and pruner and (reason := pruner.rules_out_rows(statistics, file.shown)):
                skipped.append((reason, rows))
            elif last and last.groups.stop == index and last.rows + rows <= source.BATCH_ROWS:
                groups = range(last.groups.start, index + 1)
                ranges[-1] = last._replace(groups=groups, rows=last.rows + rows)
            elif rows:
                ranges.append(RowGroupRange(projection, range(index, index + 1), start, rows))
            start += rows
        types = {column.name: column.type for column in projection.columns}
        return FilePlan(types, [Fragment(each.rows, each) for each in ranges], skipped)

    def read(self, file: DataFile, locator: RowGroupRange) -> Iterator[Chunk]:
        projection, groups, start, rows = locator
        with file.open() as handle:
            if (footer := self._footers.get((file.filesystem, file.path))) is None:
                footer, _ = read_footer(handle, file)
                self._keep_footer(file, footer, evict=rows < footer.num_rows)
            coded = [leaf for leaf in projection.text_leaves if _is_coded(footer, locator, leaf)]
            size = rows if rows <= _whole_rows(projection, len(coded)) else source.BATCH_ROWS
            if (most := source.batch_rows(_width(footer, locator))) < source.BATCH_ROWS:
                size = most
            which = {"batch_size": size, "row_groups": list(groups)}
            batches = read_batches(handle, file, footer, projection.leaves, coded, **which)
            found = 0
            for chunk in to_chunks(batches, projection.columns, file.shown, start, size):
                found += chunk.rows
                yield chunk
        if found != rows:
            raise pa.ArrowInvalid(f"it holds {found:,} of {rows:,} promised rows")

    def _keep_footer(self, file: DataFile, footer: Any, evict: bool = False) -> None:
        """Keep a footer if it fits; with `evict`, in place of the others.

        To parse it again for each of a file's row groups would be quadratic.
        """
        if self._footer_bytes + footer.serialized_size > _KEPT_FOOTER_BYTES:
            if not evict:
                return
            self._footers, self._footer_bytes = {}, 0
        self._footers[file.filesystem, file.path] = footer
        self._footer_bytes += footer.serialized_size


def _whole_rows(projection: Projection, coded: int) -> int:
    """Return the most rows to read at once: of narrow ones, as many bytes as a wide batch has."""
    kinds = [kind for _, kind in projection.flat.values() if pa.types.is_primitive(kind)]
    kinds += [pa.int32()] * coded
    if len(kinds) < max(1, len(projection.leaves)):
        return source.BATCH_ROWS
    return source.BATCH_ROWS * max(1, min(4, _WIDE_ROW_BITS // sum(k.bit_width for k in kinds)))


def _width(footer: Any, where: RowGroupRange) -> int:
    """Return about how many values are read of each row, counting the items of lists."""
    leaves, group = where.projection.leaves, footer.row_group(where.groups.start)
    if len(leaves) == len(where.projection.flat):
        return len(leaves)
    return int(sum(group.column(leaf).num_values for leaf in leaves) // max(1, group.num_rows))


def project(columns: tuple[ColumnPath, ...], parquet_schema: Any) -> Projection:
    paths = [leaf.path for leaf in parquet_schema]
    leaves: dict[int, str] = {}
    flat, text_leaves = {}, []
    for column in columns:
        fields = [column.field, *takewhile(lambda step: isinstance(step, str), column.steps)]
        wanted = ".".join(map(str, fields))
        # A name may hold a dot, so a path may match that is not the column's. It is read in vain.
        leaves |= {i: path for i, path in enumerate(paths) if f"{path}.".startswith(f"{wanted}.")}
        plain = len(fields) > len(column.steps) and kind_of(column.type) != "other"
        if plain and not column.extension and paths.count(wanted) == 1:
            flat[column.name] = (paths.index(wanted), column.type)
            if not column.steps and kind_of(column.type) == "text":
                text_leaves.append(paths.index(wanted))
    return Projection(columns, dict(sorted(leaves.items())), flat, text_leaves)


def _is_coded(footer: Any, where: RowGroupRange, leaf: int) -> bool:
    """Tell whether text is stored mostly as dictionary codes, which are then far faster to read.

    A writer gives up its dictionary when it grows; a plain value then takes over four bytes. Asked
    for codes, Arrow would build a dictionary of the whole row group.
    """
    chunks = [footer.row_group(group).column(leaf) for group in where.groups]
    stored = sum(chunk.total_uncompressed_size for chunk in chunks)
    return all(c.has_dictionary_page for c in chunks) and stored < 3 * where.rows + (1 << 16)
