"""Labels that are a column of another table. A row that is not there has a missing label."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError, counted
from scoresweep.core.options import LabelTable
from scoresweep.io.arrow.convert import Mask, factorize, spread, wrap
from scoresweep.io.arrow.key_map import SpillLimit, Values
from scoresweep.io.source import Chunk, ReadOptions, Source
from scoresweep.scan.columns.joined_table import JoinedRows, JoinedTable
from scoresweep.scan.columns.label_text import canonical
from scoresweep.scan.columns.labels import LabelReader, check_label_type
from scoresweep.scan.stats import ScanStats

# One bit for each, so that a key's labels combine by "or". A null label has none.
_NEGATIVE, _POSITIVE, _UNNAMED, _IGNORED = np.array([1, 2, 4, 8], np.uint8)


class TableLabels:
    """Holds each key once, with the class of its label."""

    def __init__(
        self,
        label_from: LabelTable,
        name: str,
        reader: LabelReader,
        log: Source,
        options: ReadOptions,
        limit: SpillLimit | None = None,
    ) -> None:
        self._name = name
        self._table_stats = ScanStats()
        wanted = replace(options, names=(name,), labels=frozenset([name]))
        table = JoinedTable(label_from, "labels", log, wanted)
        self.table = table
        check_label_type(name, table.source)
        classes = table.load(self._load(reader), np.bitwise_or, limit)
        if not len(classes):
            meeting = " that meet the conditions" if table.row_filter else ""
            message = (
                f"There are no labels{meeting} in {table.name}. Check label_from (--label-from) "
                "and its where (--label-where)."
            )
            raise InputError(" ".join([message, *table.warnings]))
        reader.check(self._table_stats, table.name)
        if count := classes.count_where(_has_several_bits):
            raise InputError(
                f"Column {name!r} of {table.name} has two different labels for "
                f"{counted(count, 'key')} of {table.key}. Keep one row for each key, such as the "
                "latest, or choose among them with the table's where (--label-where)."
            )

    def _load(self, reader: LabelReader) -> Iterator[tuple[pa.Array, Values]]:
        """Yield the table's keys, each with the bit of its label."""
        for chunk, keys in self.table.chunks():
            column = chunk.columns[self._name]
            ignored = reader.ignored.rows(column, self._name) if reader.ignored else None
            positive, gap = reader.read(column, self._name, self._table_stats, ignored)
            bits = positive + _NEGATIVE  # 0 becomes _NEGATIVE, and 1 becomes _POSITIVE
            if gap is not None and gap.any():
                values, indices, used = factorize(column.filter(wrap(gap)))
                unnamed = np.array([canonical(value) is not None for value in values.to_pylist()])
                bits[gap] = np.where(spread(unnamed, indices, used), _UNNAMED, 0)
            if ignored is not None:
                bits[ignored] = _IGNORED
            yield keys, bits

    def ignored_rows(self, chunk: Chunk) -> Mask:
        """Return which of the log's rows have a label that is to be ignored."""
        joined = self.table.find(chunk, ScanStats())
        ignored = np.zeros(chunk.rows, bool)
        ignored[joined.rows] = joined.values == _IGNORED
        return ignored

    def read(
        self, chunk: Chunk, joined: JoinedRows, stats: ScanStats
    ) -> tuple[NDArray[np.uint8], Mask | None]:
        """Return 1 for each positive row and 0 for each negative one, and where neither is."""
        for value, spelling in self._table_stats.labels.items():
            stats.note_label(value, spelling, self._name)
        bits = np.zeros(chunk.rows, np.uint8)
        bits[joined.rows] = joined.values
        gap = bits & (_NEGATIVE | _POSITIVE) == 0
        return (bits == _POSITIVE).view(np.uint8), gap if gap.any() else None


def _has_several_bits(bits: Values) -> Mask:
    several: Mask = bits & (bits - np.uint8(1)) != 0  # this clears the lowest bit
    return several
