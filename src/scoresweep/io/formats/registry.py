"""The table of file formats, and how to tell which one a file has.

A file's name, or the option `format`, chooses its reader, whose module is imported only then. The
file's first bytes word the refusal when that reader fails, and show whether a file with an unknown
ending may be data.
"""

import posixpath
import re
from pkgutil import resolve_name
from typing import NamedTuple

import pyarrow as pa

from scoresweep.core.errors import InputError, missing_extra
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.protocol import Format, with_article
from scoresweep.io.formats.text_blocks import CODECS, open_bytes
from scoresweep.io.source import ReadOptions

_COMPRESSED = r"(\.(gz|gzip|bz2|zst|zstd|lz4|snappy|br|brotli|zlib|deflate|lzo|xz|zip|7z))?"
"""The codec may be one inside the file, as in pandas' a.parquet.gzip. A file that is packed with
one that we cannot unpack is data all the same, and so is refused and not passed over."""


class FormatEntry(NamedTuple):
    endings: str | None
    """A pattern for the end of a file's name, in any letter case."""
    reader: str
    """The class that implements `Format`, as module:name."""
    loose_endings: str | None = None
    """Endings that count only for a file that is named outright, and not found in a folder."""
    choice: str | None = None
    """The value of `format` that asks for it, where that is not its name in lower case."""
    signature: bytes | None = None
    """A pattern for the first bytes of its files."""
    gives_way: bool = False
    """Whether its files may be mere notes, in a folder that also has those of another format."""
    is_text: bool = False
    """Whether its files may be compressed, and may have rows appended while they are read."""
    is_table: bool = False
    """Whether one path stands for many files, at a version. Its extra has the same name."""


FORMATS = {
    "Parquet": FormatEntry(
        rf"\.(parquet|parq|pq|pqt){_COMPRESSED}|^[^.]*",  # Hive writes no ending.
        "scoresweep.io.formats.parquet:ParquetFormat",
        signature=rb"PAR1",
    ),
    "CSV": FormatEntry(
        rf"\.(csv|tsv){_COMPRESSED}",
        "scoresweep.io.formats.csv:CsvFormat",
        loose_endings=rf"\.(txt|tab|psv){_COMPRESSED}",
        is_text=True,
    ),
    "Arrow": FormatEntry(
        rf"\.(arrow|arrows|feather|ipc){_COMPRESSED}",
        "scoresweep.io.formats.ipc:IpcFormat",
        signature=rb"ARROW1|\xff{4}",
    ),
    "Delta": FormatEntry(
        None,  # It is a folder with a _delta_log.
        "scoresweep.io.tables.delta:DeltaFormat",
        is_table=True,
    ),
    "Iceberg": FormatEntry(
        None,
        "scoresweep.io.tables.iceberg:IcebergFormat",
        loose_endings=r"\.metadata\.json(\.gz)?",
        is_table=True,
    ),
    "JSON Lines": FormatEntry(
        rf"\.(jsonl|ndjson){_COMPRESSED}",
        "scoresweep.io.formats.json_lines:JsonLinesFormat",
        loose_endings=rf"\.json{_COMPRESSED}",
        choice="jsonl",
        signature=rb'(\xef\xbb\xbf)?\s*\{\s*"',
        gives_way=True,
        is_text=True,
    ),
    "ORC": FormatEntry(
        rf"\.orc{_COMPRESSED}",
        "scoresweep.io.formats.orc:OrcFormat",
        signature=rb"ORC[\0-\x1f]",
        gives_way=True,
    ),
}
DEFAULT_FORMAT = "Parquet"
"""The format of a single file whose name tells nothing."""


def format_of(file_name: str, named: bool, delimited: bool) -> str | None:
    """Tell a file's format by its name.

    A file that is `named` outright, where a delimiter was given, is CSV unless its ending says
    otherwise.
    """
    if named and delimited and "." not in file_name:
        return "CSV"
    for name, entry in FORMATS.items():
        if _ends_in(file_name, entry.endings):
            return name
        if named and _ends_in(file_name, entry.loose_endings):
            return name
    return "CSV" if named and delimited else None


def _ends_in(file_name: str, endings: str | None) -> bool:
    return endings is not None and re.search(f"(?i)({endings})$", file_name) is not None


def has_no_ending(file_name: str) -> bool:
    """Tell whether a name has no ending, or only that of a codec that we unpack."""
    _, dot, ending = file_name.partition(".")
    return not dot or ending.lower() in CODECS


def without_compression(path: str) -> str:
    """Return a path without the ending that names a codec, if it has one."""
    stem, ending = posixpath.splitext(path)
    return stem if re.fullmatch(_COMPRESSED, ending.lower()) else path


def chosen_format(choice: str | None) -> str | None:
    """Return the format that a value of the option `format` asks for."""
    if choice is None:
        return None
    by_choice = {_choice_of(name): name for name in FORMATS}
    if not isinstance(choice, str) or choice not in by_choice:
        raise InputError(f"format must be one of {', '.join(by_choice)}, not {choice!r}.")
    return by_choice[choice]


def _choice_of(format_name: str) -> str:
    return FORMATS[format_name].choice or format_name.lower()


def open_format(name: str, options: ReadOptions) -> Format:
    try:
        reader: type[Format] = resolve_name(FORMATS[name].reader)
    except ImportError as error:
        if not FORMATS[name].is_table:
            raise
        raise missing_extra(name.lower(), f"A table in the {name} format") from error
    return reader(options)


# These signatures are ours because the libraries for file types know few data formats. Of Parquet,
# Arrow files and streams, ORC, Avro, NumPy, pickle and HDF5, puremagic 1.30 named only pickle,
# and filetype 1.2 none.
_EXPORT = "Save its table as Parquet or CSV."
_UNPACK = "Unpack it first."
_UNREADABLE_KINDS = {
    rb"(?s)PK\x03\x04.*xl/": ("an Excel workbook", _EXPORT),
    rb"\xd0\xcf\x11\xe0": ("an Excel 97-2003 workbook or the like", _EXPORT),
    rb"PK\x03\x04": ("a zip archive", _UNPACK),
    rb"FEA1": ("a Feather V1 file", "Write it again as Feather V2, which is Arrow's own format."),
    rb"Obj\x01": ("an Avro file", _EXPORT),
    rb"SQLite format 3": ("an SQLite database", _EXPORT),
    rb"\x89HDF": ("an HDF5 file", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", "Load it in Python, and pass its columns as arrays."),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"\xfd7zXZ": ("compressed with xz", _UNPACK),
}
_COMPRESSIONS = {
    rb"\x1f\x8b": ("gzip", (".gz", ".gzip")),
    rb"BZh[1-9]1AY": ("bzip2", (".bz2",)),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", (".zst", ".zstd")),
    rb"\x04\x22\x4d\x18": ("LZ4", (".lz4",)),
}
_LINES_OF_TEXT = rb"[^\0-\x08\r\n]*[\r\n][^\0-\x08]*$"
_HEAD_BYTES = 1 << 16


def apparent_format(file: DataFile) -> str | None:
    """Tell a format by a file's first bytes, unpacked. Return None if they are of none of ours."""
    with open_bytes(file) as stream:
        head = stream.read(_HEAD_BYTES)
    if re.fullmatch(rb"\s*\{.*\s*", head) and file.path.lower().endswith(".json"):
        return None  # One object is a document, such as a run's settings.
    for name, entry in FORMATS.items():
        if entry.signature and re.match(entry.signature, head):
            return name
    return "CSV" if re.match(_LINES_OF_TEXT, head) else None


def wrong_format_error(file: DataFile, flag: str) -> InputError | None:
    """Return the refusal of a file that failed to be read, if it is not in its format at all.

    `flag` is the one that sets the format of this source.
    """
    if FORMATS[file.format].is_table:
        return None
    try:
        with file.open() as handle:
            head = handle.read(_HEAD_BYTES)
    except (pa.ArrowException, OSError, InputError):
        return None
    diagnosis = _diagnose(head, file, flag)
    if diagnosis is None:
        return None
    description, remedy = diagnosis
    return InputError(
        f"{file.shown} is not {with_article(file.format)}, but {description}. {remedy}"
    )


def _diagnose(head: bytes, file: DataFile, flag: str) -> tuple[str, str] | None:
    """Say what a file's first bytes show it to be, and the remedy, unless they fit its format."""
    read_as_text = FORMATS[file.format].is_text
    for signature, diagnosis in _UNREADABLE_KINDS.items():
        if re.match(signature, head):
            return diagnosis
    for signature, (codec, endings) in _COMPRESSIONS.items():
        if re.match(signature, head):
            if read_as_text and file.path.lower().endswith(endings):
                return None
            return f"compressed with {codec}", (
                f"{_UNPACK} CSV and JSON Lines may stay packed, if the name ends in {endings[0]} "
                f"and format ({flag}) says which it is."
            )
    for name, entry in FORMATS.items():
        if entry.signature and re.match(entry.signature, head):
            return None if name == file.format else (with_article(name), _how_to_read(name, flag))
    if not read_as_text and re.match(_LINES_OF_TEXT, head):
        return "text, such as CSV", _how_to_read("CSV", flag)
    return None


def _how_to_read(format_name: str, flag: str) -> str:
    choice = _choice_of(format_name)
    return f'To read it, give format="{choice}" ({flag} {choice}).'
