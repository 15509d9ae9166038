"""What every kind of source has in common: it yields the named columns, a chunk at a time."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.time_zone import Zone
from scoresweep.io.arrow.convert import Mask, to_arrow, to_numpy, wrap
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.io.arrow.types import kind_of, value_type
from scoresweep.io.column_paths import ColumnPath, extract
from scoresweep.io.pins import Pins

BATCH_ROWS = 1 << 18
"""The rows in a chunk, which bound a thread's memory. A narrow Parquet row group of up to four
times as many rows is read as one chunk, so that less time is spent in Python."""
BATCH_VALUES = 1 << 23
"""The most values in a chunk of wide rows, such as those with a score for each class."""
BATCH_TEXT_BYTES = 12 << 20
"""About the most text in a chunk. Checking a key or keeping a column copies it a few times."""

_MOST_JOINED_CHUNKS = 1 << 10
_SHORT_TEXT_BYTES = 48
_OFFSET_TYPES = {
    pa.string(): np.int32,
    pa.binary(): np.int32,
    pa.large_string(): np.int64,
    pa.large_binary(): np.int64,
}


def batch_rows(width: int) -> int:
    """Return the number of rows in a chunk, if each row has `width` values."""
    return max(1, min(BATCH_ROWS, BATCH_VALUES // max(1, width)))


def rows_of_text(rows: int, size: int) -> int:
    """Return how many rows go in a chunk, as far as text limits it, if `rows` have `size` bytes."""
    return max(1, rows * BATCH_TEXT_BYTES // max(1, size))


def text_bytes(arrays: Iterable[pa.Array | pa.ChunkedArray]) -> int:
    """Return about how much text some columns hold, with that of dictionaries written out."""
    size = 0
    for array in arrays:
        if isinstance(array, pa.ChunkedArray):
            size += text_bytes(array.chunks)
        elif isinstance(array, pa.DictionaryArray) and _has_text(array.type):
            size += _decoded_bytes(array)
        elif _has_text(array.type):
            size += _stored_bytes(array)
    return size


def _stored_bytes(array: pa.Array) -> int:
    """Return an array's size. PyArrow 23's `nbytes` fails on views of text, which Polars gives."""
    if len(array) and array.type in (pa.string_view(), pa.binary_view()):
        # A view is four 32-bit words, of which the first is its text's length.
        words = np.frombuffer(array.buffers()[1], np.int32, 4 * (array.offset + len(array)))
        return 16 * len(array) + int(words[4 * array.offset :: 4].sum())
    try:
        return int(array.nbytes)
    except pa.ArrowTypeError:  # It has such views inside.
        return int(array.get_total_buffer_size())


def _has_text(kind: pa.DataType) -> bool:
    if pa.types.is_primitive(kind):
        return False
    fields = (kind.field(number) for number in range(kind.num_fields))
    return kind_of(kind) in ("text", "binary") or any(_has_text(part.type) for part in fields)


def _decoded_bytes(array: pa.DictionaryArray) -> int:
    values = array.dictionary
    if not len(values) or values.type not in _OFFSET_TYPES:
        return len(array) * _stored_bytes(values) // max(1, len(values))
    offsets = np.frombuffer(values.buffers()[1], _OFFSET_TYPES[values.type])
    lengths = np.diff(offsets[values.offset : values.offset + len(values) + 1])
    longest = int(lengths.max())
    if longest <= _SHORT_TEXT_BYTES:  # An estimate will do, and spares a pass over the rows.
        return len(array) * int(lengths.mean())
    return int(lengths.take(to_numpy(array.indices), mode="clip").sum())


class ColumnStatistics(NamedTuple):
    """What a file says of some rows of a column, before they are read."""

    type: pa.DataType
    extremes: pa.Array
    """The least and the greatest value."""
    complete: bool
    """Whether it is certain that no row is null."""


class Pruner(Protocol):
    """Tells why rows need not be read. It answers None if some of them may be wanted."""

    def rules_out_partition(self, keys: Mapping[str, str | None], source_name: str) -> str | None:
        """Decide by a file's partition keys."""

    def rules_out_rows(
        self, statistics: Callable[[str], ColumnStatistics | None], source_name: str
    ) -> str | None:
        """Decide by the statistics of the columns, which are asked for by name."""

    def comparisons(self, name: str, kind: pa.DataType) -> list[tuple[str, pa.Array]]:
        """Return tests that every wanted row of a column passes, for a query to apply.

        Each is "in", ">=" or "<=", with values of the column's type.
        """


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What to read from a source, and how its files are written."""

    names: tuple[str, ...]
    pruner: Pruner | None = None
    numbers: frozenset[str] = frozenset()
    """The names whose CSV cells must be numbers."""
    labels: frozenset[str] = frozenset()
    """The names whose CSV cells are labels."""
    lists: frozenset[str] = frozenset()
    """The names that may have a list in each row, and so be an array of two dimensions."""
    convertible: frozenset[str] = frozenset()
    """The numbers and labels that have no other role, so that their spelling is not needed."""
    null_labels: tuple[str, ...] = ()
    """The cells that are missing labels. In other text, "NA" may be Namibia."""
    format: str | None = None
    format_flag: str = "--format"
    """The flag that sets `format` for this source, which messages name."""
    table_version: int | None = None
    sql: str | None = field(default=None, repr=False)
    window: tuple[date | None, date | None] = (None, None)
    """The window's first day and the day after its last, which a query may ask for."""
    query_limit: SpillLimit | None = None
    """The memory and the spill folder of a query that runs in this process."""
    header: bool = True
    escape: str | None = None
    delimiter: str | None = None
    decimal: str = "."
    encoding: str = "utf-8"
    zone: Zone = None
    """The zone of the times that have none."""
    threads: int = 1
    pins: Pins = field(default_factory=Pins)


def refuse_version(options: ReadOptions, source_name: str) -> None:
    """Refuse `table_version` for a source that has no versions."""
    if options.table_version is not None:
        raise InputError(
            f"table_version (--table-version) is for a Delta or Iceberg table, and {source_name} "
            "is neither. Leave it out."
        )


class Fragment(NamedTuple):
    """A unit of work that can be read on its own."""

    rows: int | None
    """The number of rows, if it is known before they are read."""
    locator: Any
    """What to read, in the terms of its source or format."""


class Chunk(NamedTuple):
    """Rows as they are stored, not yet checked."""

    columns: dict[str, pa.Array]
    rows: int
    source_name: str
    start: int
    """The index in its source of the first row, before any was left out."""
    kept: NDArray[np.intp] | None = None
    """If rows were left out, the offset from `start` of each row that remains."""
    has_header: bool = False
    joined_from: tuple["Chunk", ...] = ()
    """The chunks that were joined into this one, without their columns."""

    def place(self, row: int) -> str:
        """Say where a row is, counting from 1."""
        offset = row if self.kept is None else int(self.kept[row])
        for chunk in self.joined_from:
            if offset < chunk.rows:
                return chunk.place(offset)
            offset -= chunk.rows
        below = " below the header" if self.has_header else ""
        return f"row {self.start + offset + 1:,}{below} of {self.source_name}"

    def only(self, keep: Mask, names: Sequence[str]) -> "Chunk":
        """Return some rows of some columns."""
        rows = np.flatnonzero(keep)
        columns = {name: self.columns[name].take(wrap(rows)) for name in names}
        kept = rows if self.kept is None else self.kept[rows]
        return self._replace(columns=columns, rows=len(rows), kept=kept)

    def slices(self, size: int) -> Iterator["Chunk"]:
        """Yield the rows in chunks of at most `size`."""
        if self.rows <= size:
            yield self
            return
        offsets = np.arange(self.rows) if self.kept is None else self.kept
        for start in range(0, self.rows, size):
            part = slice(start, start + size)
            columns = {name: array[part] for name, array in self.columns.items()}
            yield self._replace(columns=columns, rows=len(offsets[part]), kept=offsets[part])

    @property
    def text_bytes(self) -> int:
        return text_bytes(self.columns.values())


class Source(ABC):
    """An opened source: its columns are found, and its rows are cut into fragments."""

    portable = False
    """Whether another process can read the fragments of a pickled copy."""

    def __init__(self) -> None:
        self.fragments: list[Fragment] = []
        self.types: dict[str, dict[pa.DataType, str]] = {}
        """For each name, every type that it has, and the first file that has it."""
        self.untyped: set[str] = set()
        """The names that come as text from a CSV file or a folder's name, and so have no type."""
        self.name = "the table"
        self.files: tuple[str, ...] = ()
        self.formats: frozenset[str] = frozenset()
        self.version: int | None = None
        """The version that is read, if the source is a Delta or Iceberg table."""
        self.query_digest: str | None = None
        """For a query, a digest of its text and its database."""
        self.held_bytes = 0
        """The memory that it may hold while it is read, apart from its chunks."""
        self.warnings: list[str] = []
        self.skipped_rows: Counter[str] = Counter()
        """The rows that the pruner ruled out, by its reason."""
        self.skipped_files: Counter[str] = Counter()
        """The files that the pruner ruled out unopened, by its reason."""

    @abstractmethod
    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        """Read a fragment, in chunks of at least one row and at most 4 * `BATCH_ROWS`."""

    def note_type(self, name: str, kind: pa.DataType | None, source_name: str) -> None:
        """Record a column's type. None stands for text that has no type of its own."""
        types = self.types.setdefault(name, {})
        if kind is None:
            self.untyped.add(name)
            return
        if isinstance(kind, pa.OpaqueType):
            extension = kind.type_name
            kind = kind.storage_type
            if kind not in types and kind_of(kind) != "text":
                self.warnings.append(
                    f"Column {name!r} of {source_name} has the extension type {extension}, and is "
                    f"read as the {kind} that stores it. If that is not what it means, convert it."
                )
        types.setdefault(kind, source_name)

    def all_types(self, name: str) -> list[pa.DataType]:
        """Return every type that a column has, with `string` for untyped text."""
        types = list(self.types.get(name, ()))
        if name in self.untyped:
            types.append(pa.string())
        return types


def to_chunks(
    batches: Iterable[pa.RecordBatch],
    columns: Sequence[ColumnPath],
    source_name: str,
    start: int = 0,
    size: int | None = None,
) -> Iterator[Chunk]:
    """Turn consecutive record batches of any size into chunks of `size` rows, or `BATCH_ROWS`.

    Chunks of long text have fewer.
    """
    size = size or BATCH_ROWS
    for batch in batches:
        rows = batch.num_rows
        step = min(size, _rows_per_part(rows, text_bytes(batch.columns)))
        for offset in range(0, rows, step):
            part = batch if rows <= step else batch.slice(offset, step)
            arrays = {
                column.name: extract(column, part.column(column.field), source_name)
                for column in columns
            }
            yield Chunk(arrays, part.num_rows, source_name, start + offset)
        start += rows


def _rows_per_part(rows: int, size: int) -> int:
    """Return the length of the equal parts into which rows with so much text are cut."""
    parts = max(1, round(size / BATCH_TEXT_BYTES))
    return max(1, math.ceil(rows / parts))


def coalesced(chunks: Iterable[Chunk], source_name: str) -> Iterator[Chunk]:
    """Join small chunks, since checking a chunk costs the same whatever its size."""
    waiting: list[Chunk] = []
    rows = 0
    size = 0
    for chunk in chunks:
        chunk_size = chunk.text_bytes
        is_full = rows + chunk.rows > BATCH_ROWS or size + chunk_size > BATCH_TEXT_BYTES
        if is_full or len(waiting) == _MOST_JOINED_CHUNKS:
            yield from joined(waiting, source_name)
            waiting = []
            rows = 0
            size = 0
        waiting.append(chunk)
        rows += chunk.rows
        size += chunk_size
    yield from joined(waiting, source_name)


def joined(chunks: Sequence[Chunk], source_name: str) -> Sequence[Chunk]:
    """Make one chunk of several, unless their types differ."""
    if len(chunks) < 2:
        return chunks
    try:
        columns = {
            name: pa.concat_arrays([chunk.columns[name] for chunk in chunks])
            for name in chunks[0].columns
        }
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Their types differ.
        return chunks
    rows = sum(chunk.rows for chunk in chunks)
    origins = tuple(chunk._replace(columns={}) for chunk in chunks)
    return [Chunk(columns, rows, source_name, 0, joined_from=origins)]


def has_values(array: pa.Array) -> bool:
    """Tell whether any value is present. pandas gives an empty column as floats that are NaN."""
    if pa.types.is_floating(array.type):
        return not np.isnan(to_numpy(array)).all()
    return bool(array.null_count < len(array))


def conform_to_first(
    chunk: Chunk, first_types: Mapping[str, pa.DataType], options: ReadOptions
) -> None:
    """Fit later rows of a source that has no schema to the types of its first rows, or refuse."""
    for name, array in chunk.columns.items():
        first_type = first_types[name]
        later_type = value_type(array.type)
        if not _types_agree(first_type, later_type, name in options.convertible):
            if has_values(array):
                raise InputError(
                    f"Column {name!r} starts as {first_type}, but holds {later_type} from "
                    f"{chunk.place(0)}. Give all its values one type."
                )
            chunk.columns[name] = pa.nulls(len(array), first_type)
        elif kind_of(first_type) == "integer" and pa.types.is_floating(array.type):
            # pandas turns integers with gaps into floats with NaN, which stands for null.
            chunk.columns[name] = to_arrow(to_numpy(array))


def _types_agree(first_type: pa.DataType, later_type: pa.DataType, convertible: bool) -> bool:
    if first_type == later_type:
        return True
    if first_type in (pa.float16(), pa.float32()):
        return False  # Scores are held in that type, which would round the later ones.
    kinds = {kind_of(first_type), kind_of(later_type)}
    if convertible:
        return kinds.isdisjoint({"other", "date", "timestamp"})
    return len(kinds) == 1 or kinds == {"integer", "float"}
