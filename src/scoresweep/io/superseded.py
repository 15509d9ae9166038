"""Folders that keep files which are no longer part of their table, or never were.

Lakehouse tables and transactional Hive tables keep replaced rows, and a Spark stream keeps the
files of failed tasks. Read as plain files, such a folder would count rows twice.
"""

import json
import posixpath
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from scoresweep.core.errors import InputError, some_of
from scoresweep.io.filesystem import DataFile, FileSystem

_SPARK_LOG = "_spark_metadata"
_LOG_FOLDERS = ("_delta_log", "metadata", ".hoodie", _SPARK_LOG)
_REMEDIES = {
    "Delta": "Name that folder itself, with no other format, and choose rows with where (--where).",
    "Iceberg": "Name its current metadata file, which its catalog gives as metadata_location.",
    "Hudi": "From Python, pass the Arrow stream or table that a Hudi reader returns.",
}
_DATED_BASE = re.compile(r"base_(19|20)\d\d((0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?|_\d{4})?")
_HIVE_FOLDER = re.compile(
    r"""(?P<table>.*)/
    (?P<name>
        (?: base | (?:delete_)?delta_(?P<first>\d+) )
        _(?P<last>\d+)
        (?P<statement>_\d{4})?
        (?:_v\d+)?
    )/""",
    re.VERBOSE,
)


class TableFolders:
    """Inspects the folders that a walk passes, and those above where it starts."""

    def __init__(self) -> None:
        self._checked: set[str] = set()
        self._committed: dict[str, set[str]] = {}
        """For each output folder of a Spark stream, the names of the files that its log lists."""

    def check_above(self, filesystem: FileSystem, folder: str) -> None:
        """Look for a table's log in the folder, and above the partitions that it lies in."""
        while folder not in self._checked:
            self._checked.add(folder)
            with suppress(OSError):  # One may read a folder without the right to look around it.
                logs = [log for log in _LOG_FOLDERS if filesystem.look(posixpath.join(folder, log))]
                self.check(filesystem, folder, logs)
            folder, name = posixpath.split(folder)
            may_be_in_a_table = "=" in name or name == "data"
            if not (folder and may_be_in_a_table):
                break

    def check(self, filesystem: FileSystem, folder: str, names: Sequence[str]) -> None:
        """Refuse a lakehouse table's folder, given the names in it. Note a Spark stream's log."""
        if "metadata" in names and (metadata_files := _iceberg_metadata(filesystem, folder)):
            examples = f" It has {some_of(metadata_files)}."
            raise _table_folder_error(filesystem.shown(folder), "Iceberg", examples)
        if "_delta_log" in names:
            raise _table_folder_error(filesystem.shown(folder), "Delta")
        if ".hoodie" in names:
            raise _table_folder_error(filesystem.shown(folder), "Hudi")
        if _SPARK_LOG in names and folder not in self._committed:
            log_folder = posixpath.join(folder, _SPARK_LOG)
            self._committed[folder] = _committed_by_spark(filesystem, log_folder)

    def orphans(self, files: Sequence[DataFile]) -> tuple[set[str], list[str]]:
        """Return the paths of the files that are no part of their tables, and a warning."""
        _check_hive_tables(files)
        orphans = {
            file.path: file.shown
            for folder, names in self._committed.items()
            for file in files
            if file.path.startswith(f"{folder}/") and posixpath.basename(file.path) not in names
        }
        if not orphans:
            return set(), []
        message = (
            f"Not read, since the log of their Spark stream, {_SPARK_LOG}, does not list them: "
            f"{some_of([*orphans.values()])}. A task that fails leaves such files. If they belong "
            "to the log, move them to a folder of their own, and name that too."
        )
        if len(orphans) == len(files):
            raise InputError(message)
        return set(orphans), [message]


def _iceberg_metadata(filesystem: FileSystem, folder: str) -> list[str]:
    """Return the Iceberg metadata files of a folder, the latest first."""
    entry = filesystem.look(posixpath.join(folder, "metadata"))
    if entry is None or not entry.is_folder:
        return []
    names = sorted(filesystem.names(entry.path), reverse=True)
    return [f"metadata/{name}" for name in names if ".metadata.json" in name]


def _table_folder_error(folder: str, table_format: str, examples: str = "") -> InputError:
    return InputError(
        f"{folder} is a table in the {table_format} format. Its folder keeps replaced and deleted "
        f"rows, so its files cannot be read as a log. {_REMEDIES[table_format]}{examples}"
    )


def _committed_by_spark(filesystem: FileSystem, log_folder: str) -> set[str]:
    """Return the names of the files that the log of a Spark stream lists.

    The log has a file for each batch. One that ends in `.compact` repeats all those before it.
    """
    batches = [
        name for name in filesystem.names(log_folder) if re.fullmatch(r"\d+(\.compact)?", name)
    ]
    batches.sort(key=lambda name: int(name.removesuffix(".compact")))
    compacted = [index for index, name in enumerate(batches) if name.endswith(".compact")]
    names = set()
    for batch in batches[max(compacted, default=0) :]:
        path = posixpath.join(log_folder, batch)
        with filesystem.open(path) as handle:
            lines = handle.read().splitlines()[1:]  # The first line is the log's version.
        try:
            entries = [json.loads(line) for line in lines if line.strip()]
            names |= {unquote(posixpath.basename(entry["path"])) for entry in entries}
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(
                f"{filesystem.shown(path)} is damaged, so it is not known which of the Spark "
                "stream's files are complete. Restore it."
            ) from None
    return names


class _HiveWrites(NamedTuple):
    """The range of a Hive table's numbered writes whose rows one folder holds."""

    first: int
    last: int
    statement: str
    """One write may have a folder for each of its statements. Otherwise this is empty."""


def _check_hive_tables(files: Sequence[DataFile]) -> None:
    """Refuse the folders of a transactional Hive table, if some rows are in two, or deleted."""
    folders = dict.fromkeys(posixpath.dirname(file.path) for file in files)
    tables: dict[str, dict[str, _HiveWrites]] = {}
    for folder in folders:
        if match := _HIVE_FOLDER.match(f"{folder}/"):
            first = int(match["first"] or 0)
            writes = _HiveWrites(first, int(match["last"]), match["statement"] or "")
            tables.setdefault(match["table"], {})[match["name"]] = writes

    for table, writes_by_name in tables.items():
        if all(map(_DATED_BASE.fullmatch, writes_by_name)):  # These are extracts, and not writes.
            continue
        ranges = list(writes_by_name.values())
        if table in folders:  # It has files from before it had transactions.
            ranges.append(_HiveWrites(0, 0, ""))
        has_deletes = any(name.startswith("delete_") for name in writes_by_name)
        if has_deletes or _overlap(ranges):
            raise InputError(
                f"{files[0].filesystem.shown(table)} is a transactional Hive table, and its "
                f"folders keep replaced or deleted rows: {some_of(sorted(writes_by_name))}. Export "
                "the table; or run a major compaction, and name only the newest base folder."
            )


def _overlap(ranges: Collection[_HiveWrites]) -> bool:
    for earlier, later in pairwise(sorted(ranges)):
        same_writes = (earlier.first, earlier.last) == (later.first, later.last)
        separate_statements = same_writes and earlier.statement not in ("", later.statement)
        if later.first <= earlier.last and not separate_statements:
            return True
    return False
