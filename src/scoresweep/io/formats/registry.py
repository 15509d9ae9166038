"""The table of file formats. A format's module is imported when a file needs it.

What a file is, by its first bytes. This only words a refusal, and never chooses a reader.
"""

import re
from contextlib import suppress
from pkgutil import resolve_name
from typing import NamedTuple

import pyarrow as pa

from scoresweep.core.errors import InputError, missing_extra
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.protocol import Format, with_article
from scoresweep.io.source import ReadOptions

_COMPRESSED = r"(\.(gz|bz2|zst|lz4))?"
_NEVER = "(?!)"


class FormatEntry(NamedTuple):
    endings: str
    """A pattern for the end of a file's name, in any letter case."""
    reader: str
    """The class that implements `Format`, as module:name."""
    loose_endings: str | None = None
    """Endings that count only for a file that is named outright, and not found in a folder."""
    choice: str | None = None
    """The value of `format` that asks for it, where that is not its name."""
    gives_way: bool = False
    """Whether its files are left unread in a folder that also has those of another format."""
    may_grow: bool = False
    """Whether rows that are appended to a file leave those before them as they were."""
    is_table: bool = False
    """Whether one path stands for many files, at a version. Its extra has its name."""


FORMATS = {
    "Parquet": FormatEntry(
        r"\.(parquet|parq|pq|pqt)|^[^.]*",  # Hive writes no ending
        "scoresweep.io.formats.parquet:ParquetFormat",
    ),
    "CSV": FormatEntry(
        rf"\.(csv|tsv){_COMPRESSED}",
        "scoresweep.io.formats.csv:CsvFormat",
        loose_endings=rf"\.(txt|tab|psv){_COMPRESSED}",
        may_grow=True,
    ),
    "Arrow": FormatEntry(r"\.(arrow|arrows|feather|ipc)", "scoresweep.io.formats.ipc:IpcFormat"),
    "Delta": FormatEntry(
        _NEVER,  # a folder with a _delta_log
        "scoresweep.io.tables.delta:DeltaFormat",
        is_table=True,
    ),
    "Iceberg": FormatEntry(
        _NEVER,
        "scoresweep.io.tables.iceberg:IcebergFormat",
        loose_endings=r"\.metadata\.json(\.gz)?",
        is_table=True,
    ),
    "JSON Lines": FormatEntry(
        rf"\.(jsonl|ndjson){_COMPRESSED}",
        "scoresweep.io.formats.json_lines:JsonLinesFormat",
        loose_endings=rf"\.json{_COMPRESSED}",
        choice="jsonl",
        may_grow=True,
        gives_way=True,
    ),
    "ORC": FormatEntry(r"\.orc", "scoresweep.io.formats.orc:OrcFormat", gives_way=True),
}
DEFAULT_FORMAT = "Parquet"
"""That of a single file whose name tells nothing."""


def format_of(file_name: str, named: bool, delimited: bool) -> str | None:
    """Tell a file's format. A file that is `named` outright may be text with a delimiter."""
    if named and delimited and "." not in file_name:
        return "CSV"
    for name, entry in FORMATS.items():
        patterns = filter(None, [entry.endings, entry.loose_endings if named else None])
        if any(re.search(f"(?i)({pattern})$", file_name) for pattern in patterns):
            return name
    return "CSV" if named and delimited else None


def has_no_ending(file_name: str) -> bool:
    return re.fullmatch(f"(?i)[^.]*{_COMPRESSED}", file_name) is not None


def chosen_format(choice: str | None) -> str | None:
    """Return the format that a value of the option `format` asks for."""
    names = {entry.choice or name.lower(): name for name, entry in FORMATS.items()}
    if choice is not None and not (isinstance(choice, str) and choice in names):
        raise InputError(f"format must be one of {', '.join(names)}, not {choice!r}.")
    return None if choice is None else names[choice]


def open_format(name: str, options: ReadOptions) -> Format:
    try:
        reader: type[Format] = resolve_name(FORMATS[name].reader)
    except ImportError as error:
        if not FORMATS[name].is_table:
            raise
        raise missing_extra(name.lower(), f"A table in the {name} format") from error
    return reader(options)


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
