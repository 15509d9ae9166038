"""What a file is, by its first bytes. This only words a refusal, and never chooses a reader."""

import re
from contextlib import suppress

import pyarrow as pa

from scoresweep.errors import InputError
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.protocol import with_article
from scoresweep.io.formats.registry import FORMATS

_HEAD_BYTES = 1 << 16
_TEXT_FORMATS = ("CSV", "JSON Lines")
_EXPORT = "Save its table as Parquet or CSV."

# The pattern, what it marks, and the value of `format` that reads it.
_READABLE = {
    "Parquet": (rb"PAR1", "a Parquet file", "parquet"),
    "Arrow": (rb"ARROW1|\xff{4}", "an Arrow file", "arrow"),
    "ORC": (rb"ORC[\0-\x1f]", "an ORC file", "orc"),
    "JSON Lines": (rb'(\xef\xbb\xbf)?\s*\{\s*"', "JSON", "jsonl"),
    "CSV": (rb"[^\0-\x08\r\n]*[\r\n][^\0-\x08]*$", "text, such as CSV", "csv"),
}
_OTHERS = {
    rb"(?s)PK\x03\x04.*xl/": ("an Excel workbook", _EXPORT),
    rb"\xd0\xcf\x11\xe0": ("an Excel 97-2003 workbook or the like", _EXPORT),
    rb"PK\x03\x04": ("a zip archive", "Unpack it first."),
    rb"FEA1": ("a Feather V1 file", "Write it again as Feather V2, which is Arrow's own format."),
    rb"Obj\x01": ("an Avro file", _EXPORT),
    rb"SQLite format 3": ("an SQLite database", _EXPORT),
    rb"\x89HDF": ("an HDF5 file", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", "Load it in Python, and pass its columns as arrays."),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"\xfd7zXZ": ("compressed with xz", "Unpack it first."),
}
_COMPRESSIONS = {
    rb"\x1f\x8b": ("gzip", ".gz"),
    rb"BZh[1-9]1AY": ("bzip2", ".bz2"),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", ".zst"),
    rb"\x04\x22\x4d\x18": ("LZ4", ".lz4"),
}


def of_another_kind(file: DataFile, flag: str) -> InputError | None:
    """Return the refusal of a file that failed to be read, if it is not of its format at all.

    `flag` is the one that names this source's format.
    """
    if FORMATS[file.format].is_table:
        return None
    with suppress(pa.ArrowException, OSError, InputError), file.open() as handle:
        if found := _kind(handle.read(_HEAD_BYTES), file, flag):
            what, remedy = found
            return InputError(
                f"{file.shown} is not {with_article(file.format)}, but {what}. {remedy}"
            )
    return None


def _kind(head: bytes, file: DataFile, flag: str) -> tuple[str, str] | None:
    for pattern, found in _OTHERS.items():
        if re.match(pattern, head):
            return found
    for pattern, (codec, ending) in _COMPRESSIONS.items():
        if re.match(pattern, head):
            if file.format in _TEXT_FORMATS and file.path.lower().endswith(ending):
                return None
            return f"compressed with {codec}", (
                "Unpack it first. CSV and JSON Lines may stay packed, if the name ends in "
                f"{ending} and format ({flag}) says which it is."
            )
    for name, (pattern, what, choice) in _READABLE.items():
        if re.match(pattern, head):
            same = name == file.format or (name == "CSV" and file.format in _TEXT_FORMATS)
            return (
                None if same else (what, f'To read it, give format="{choice}" ({flag} {choice}).')
            )
    return None
