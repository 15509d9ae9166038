"""One Parquet file whose row groups are encoded on many threads.

Arrow's writer uses one thread. So each batch becomes a small Parquet file of its own, in memory,
and these parts are joined: their pages are copied as they are, checksums included, and their
footers are merged. Arrow does all of that but for moving a footer's offsets to where the pages now
lie, which is done here on the footer's bytes.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

LONG_PAGES = {"max_rows_per_page": 1 << 16, "write_batch_size": 1 << 16}
"""Settings for columns of numbers, which take a quarter less time than with Arrow's defaults."""

_MOST_BYTES_PER_VALUE = 10
"""A number's eight bytes, its mark of being null, and what an encoding or a codec can add."""
_MOST_HEADER_BYTES = 1 << 14
"""Room for one column's page headers and its share of the footer."""

_MAGIC = b"PAR1"
_TRAILER_BYTES = 8
"""A file ends with its footer's length in four bytes, and the magic."""

_OFFSET_FIELDS = {
    (4, 5),  # row_groups, file_offset
    (4, 1, 3, 9),  # row_groups, columns, meta_data, data_page_offset
    (4, 1, 3, 11),  # row_groups, columns, meta_data, dictionary_page_offset
}
"""Where the footer of a file with no page index or Bloom filter has offsets, by parquet.thrift."""

# The types of Thrift's compact protocol that a footer has.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST = range(1, 10)
_STRUCT = 12
_FIXED_BYTES = {_TRUE: 0, _FALSE: 0, _BYTE: 1, _DOUBLE: 8}
_LONG_LIST = 15


def encode(batch: pa.RecordBatch, **settings: Any) -> pa.Buffer:
    """Return the part for a batch, which is one row group. `settings` are for Arrow's writer."""
    if not all(map(_is_number, batch.schema.types)):
        sink = pa.BufferOutputStream()
        _write(batch, sink, settings)
        return sink.getvalue()
    # A buffer that grew as it filled would leave each smaller one behind in Arrow's pool.
    most_bytes = batch.num_columns * (len(batch) * _MOST_BYTES_PER_VALUE + _MOST_HEADER_BYTES)
    buffer = pa.allocate_buffer(most_bytes)
    sink = pa.FixedSizeBufferWriter(buffer)
    _write(batch, sink, settings)
    return buffer.slice(0, sink.tell())


def _is_number(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(data_type) or pa.types.is_floating(data_type))


def _write(batch: pa.RecordBatch, sink: pa.NativeFile, settings: dict[str, Any]) -> None:
    with pq.ParquetWriter(
        sink,
        batch.schema,
        store_schema=False,
        write_page_checksum=True,
        write_page_index=False,
        # Our columns are nearly all distinct or in long runs, so a dictionary would only cost time.
        use_dictionary=False,
        **settings,
    ) as writer:
        if len(batch):
            writer.write_batch(batch, row_group_size=len(batch))


def joined(schema: pa.Schema, parts: Iterable[pa.Buffer]) -> Iterator[bytes | pa.Buffer]:
    """Yield the bytes of the file that has this schema, and these parts' rows in order."""
    without_rows = pa.BufferOutputStream()
    pq.ParquetWriter(without_rows, schema).close()
    metadata = pq.read_metadata(without_rows.getvalue())

    yield _MAGIC
    bytes_of_pages = 0
    for part in parts:
        pages, footer = _split(part)
        metadata.append_row_groups(_parsed(_moved(footer, bytes_of_pages)))
        yield pages
        bytes_of_pages += len(pages)
        del part, pages  # so that the next part can have their memory

    without_pages = pa.BufferOutputStream()
    metadata.write_metadata_file(without_pages)
    yield without_pages.getvalue()[len(_MAGIC) :]


def _split(part: pa.Buffer) -> tuple[pa.Buffer, bytes]:
    """Return a file's pages and its footer."""
    footer_end = len(part) - _TRAILER_BYTES
    footer_start = footer_end - int.from_bytes(part[footer_end : footer_end + 4], "little")
    return part[len(_MAGIC) : footer_start], part[footer_start:footer_end].to_pybytes()


def _parsed(footer: bytes) -> pq.FileMetaData:
    file = _MAGIC + footer + len(footer).to_bytes(4, "little") + _MAGIC
    return pq.read_metadata(pa.BufferReader(file))


def _moved(footer: bytes, distance: int) -> bytes:
    """Return a footer whose pages lie so many bytes later in the file."""
    pieces = []
    copied = 0
    for start in _OffsetFinder(footer).places:
        stored, end = _read_varint(footer, start)
        # Thrift stores a positive integer doubled, with its sign in the lowest bit.
        pieces += [footer[copied:start], _varint(stored + 2 * distance)]
        copied = end
    return b"".join([*pieces, footer[copied:]])


class _OffsetFinder:
    """Walks a footer, and notes where each of its offsets starts."""

    def __init__(self, footer: bytes) -> None:
        self._footer = footer
        self._position = 0
        self.places: list[int] = []
        self._pass_struct(())

    def _pass_struct(self, path: tuple[int, ...]) -> None:
        field = 0
        while header := self._byte():
            field_step, value_type = divmod(header, 16)
            field = field + field_step if field_step else self._number() // 2
            self._pass_value(value_type, (*path, field))

    def _pass_value(self, value_type: int, path: tuple[int, ...]) -> None:
        if value_type in (_I16, _I32, _I64):
            if path in _OFFSET_FIELDS:
                self.places.append(self._position)
            self._number()
        elif value_type == _STRUCT:
            self._pass_struct(path)
        elif value_type == _LIST:
            length, item_type = divmod(self._byte(), 16)
            for _ in range(self._number() if length == _LONG_LIST else length):
                self._pass_value(item_type, path)
        else:
            size = self._number() if value_type == _BINARY else _FIXED_BYTES[value_type]
            self._position += size

    def _byte(self) -> int:
        self._position += 1
        return self._footer[self._position - 1]

    def _number(self) -> int:
        number, self._position = _read_varint(self._footer, self._position)
        return number


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    """Return a number that is stored seven bits to a byte, lowest first, and where it ends."""
    number = shift = 0
    while data[position] >= 0x80:
        number |= (data[position] & 0x7F) << shift
        position += 1
        shift += 7
    return number | data[position] << shift, position + 1


def _varint(number: int) -> bytes:
    stored = bytearray()
    while number >= 0x80:
        stored.append(number & 0x7F | 0x80)
        number >>= 7
    stored.append(number)
    return bytes(stored)
