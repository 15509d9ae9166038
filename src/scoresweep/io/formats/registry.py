"""The table of file formats. A format's module is imported when a file needs it."""

import re
from pkgutil import resolve_name
from typing import NamedTuple

from scoresweep.errors import InputError, missing_extra
from scoresweep.io.formats.protocol import Format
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
