"""The time zone of an ORC file's writer, which Arrow uses and does not tell.

It is `writerTimezone` in the footer of each stripe. The field numbers are those of the ORC
specification's messages `Footer`, `StripeInformation` and `StripeFooter`.
"""

import zlib
from bisect import bisect_left
from io import BytesIO
from typing import Any

import pyarrow as pa
from pyarrow.orc import ORCFile

_STRIPES = 3
_STRIPE_FOOTER_LENGTH = 4
_STRIPE_FOOTER_OFFSET_PARTS = (1, 2, 3)
"""A stripe's offset, and the lengths of the index and the data that come before its footer."""
_WRITER_TIMEZONE = 3
_VARINT = 0
_FIXED_WIDTHS = {1: 8, 5: 4}
_CHUNK_HEADER_BYTES = 3


def writer_zone(handle: pa.NativeFile, reader: ORCFile) -> str:
    """Return the zone that the last stripe names, or an empty text if there is none."""
    footer_end = reader.file_length - 1 - reader.file_postscript_length
    length = reader.file_footer_length
    footer = _fields(_unpacked(handle.read_at(length, footer_end - length), reader))
    if _STRIPES not in footer:
        return ""
    stripe = _fields(footer[_STRIPES])
    offset = sum(stripe.get(field, 0) for field in _STRIPE_FOOTER_OFFSET_PARTS)
    stored = handle.read_at(stripe.get(_STRIPE_FOOTER_LENGTH, 0), offset)
    return str(_fields(_unpacked(stored, reader)).get(_WRITER_TIMEZONE, b"").decode())


def _fields(message: bytes) -> dict[int, Any]:
    """Return the last value of each field of a Protocol Buffers message: a number, or bytes."""
    stream = BytesIO(message)
    fields: dict[int, Any] = {}
    while stream.tell() < len(message):
        number, wire_type = divmod(_varint(stream), 8)
        if wire_type == _VARINT:
            fields[number] = _varint(stream)
        else:
            fields[number] = stream.read(_FIXED_WIDTHS.get(wire_type) or _varint(stream))
    return fields


def _varint(stream: BytesIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = int.from_bytes(stream.read(1))
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _unpacked(stored: bytes, reader: ORCFile) -> bytes:
    """Join the chunks in which ORC compresses its messages."""
    if reader.compression == "UNCOMPRESSED":
        return stored
    stream = BytesIO(stored)
    chunks = []
    while header := stream.read(_CHUNK_HEADER_BYTES):
        length, is_original = divmod(int.from_bytes(header, "little"), 2)
        chunk = stream.read(length)
        chunks.append(chunk if is_original else _decompressed(chunk, reader))
    return b"".join(chunks)


def _decompressed(chunk: bytes, reader: ORCFile) -> bytes:
    if reader.compression in ("ZLIB", "GZIP"):
        return zlib.decompress(chunk, -zlib.MAX_WBITS)
    if reader.compression == "ZSTD":
        return bytes(pa.input_stream(pa.py_buffer(chunk), compression="zstd").read())
    codec = pa.Codec("lz4_raw" if reader.compression == "LZ4" else reader.compression)

    def fits_in(size: int) -> bool:
        try:
            codec.decompress(chunk, size)
        except (pa.ArrowException, OSError):
            return False
        return True

    # Arrow must be told the size, which ORC does not store.
    size = bisect_left(range(reader.compression_size), True, key=fits_in)
    return bytes(codec.decompress(chunk, size))
