"""Folders that keep files which are no longer part of their table, or never were."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from urllib.parse import unquote

from scoresweep.core.errors import InputError, some_of
from scoresweep.io.filesystem import DataFile, FileSystem

_SPARK_LOG = "_spark_metadata"
_MARKS = ("_delta_log", "metadata", ".hoodie", _SPARK_LOG)
_REMEDIES = {
    "Delta": "Name that folder itself, with no other format, and choose rows with where (--where).",
    "Iceberg": "Name its current metadata file, which its catalog gives as metadata_location.",
    "Hudi": "From Python, pass the Arrow stream or table that a Hudi reader returns.",
}
# Hive pads the numbers of its writes to seven digits, which tells them from dates.
_HIVE_WRITES = re.compile(
    r"(?P<table>.*)/(?P<name>(?:base|(?P<deletes>delete_)?delta_(?P<first>0\d{6}))_(?P<last>0\d{6})"
    r"(?P<statement>_\d{4})?(?:_v\d+)?)/"
)


class TableFolders:
    """Looks at the folders that a walk passes, and those above where it starts."""

    def __init__(self) -> None:
        self._checked: set[str] = set()
        self._committed: dict[str, set[str]] = {}
        """For each output of a Spark stream, the names of the files that its log lists."""

    def check_above(self, filesystem: FileSystem, folder: str) -> None:
        """Look for a table's log beside the folder, and beside the partitions that it lies in."""
        while folder not in self._checked:
            self._checked.add(folder)
            with suppress(OSError):  # one may read a folder without the right to look around it
                marks = [m for m in _MARKS if filesystem.look(posixpath.join(folder, m))]
                self.check(filesystem, folder, marks)
            folder, name = posixpath.split(folder)
            if not folder or not ("=" in name or name == "data"):
                break

    def check(self, filesystem: FileSystem, folder: str, names: Sequence[str]) -> None:
        """Refuse a lakehouse table's folder, given the names in it; note a Spark stream's."""
        kind = "Delta" if "_delta_log" in names else "Hudi" if ".hoodie" in names else None
        example = ""
        if "metadata" in names:
            entry = filesystem.look(posixpath.join(folder, "metadata"))
            inside = filesystem.names(entry.path) if entry and entry.is_folder else []
            if files := [f"metadata/{name}" for name in inside if ".metadata.json" in name]:
                kind, example = "Iceberg", f" It has {some_of(sorted(files, reverse=True))}."
        if kind:
            raise InputError(
                f"{filesystem.shown(folder)} is a table in the {kind} format. Its folder keeps "
                f"replaced and deleted rows, so its files cannot be read as a log. "
                f"{_REMEDIES[kind]}{example}"
            )
        if _SPARK_LOG in names and folder not in self._committed:
            self._committed[folder] = _committed(filesystem, posixpath.join(folder, _SPARK_LOG))

    def orphans(self, files: Sequence[DataFile]) -> tuple[set[str], list[str]]:
        """Return the paths of the files that are no part of their tables, and a warning."""
        _check_hive_writes(files)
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


def _committed(filesystem: FileSystem, log: str) -> set[str]:
    """Read Spark's file sink log: a file for each batch, where a compact one repeats all before."""
    batches = [name for name in filesystem.names(log) if re.fullmatch(r"\d+(\.compact)?", name)]
    batches.sort(key=lambda name: int(name.partition(".")[0]))
    start = max((at for at, name in enumerate(batches) if "." in name), default=0)
    names = set()
    for path in (posixpath.join(log, name) for name in batches[start:]):
        with filesystem.open(path) as handle:
            _, *lines = handle.read().splitlines() or [b""]  # the first is the log's version
        try:
            entries = [json.loads(line) for line in lines if line.strip()]
            names |= {unquote(posixpath.basename(entry["path"])) for entry in entries}
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(
                f"{filesystem.shown(path)} is damaged, so it is not known which of the Spark "
                "stream's files are complete. Restore it."
            ) from None
    return names


def _check_hive_writes(files: Sequence[DataFile]) -> None:
    """Refuse the folders of a transactional Hive table, if some rows are in two, or deleted."""
    folders = {posixpath.dirname(file.path): file for file in files}
    tables: dict[str, dict[str, re.Match[str]]] = {}
    for folder in folders:
        if found := _HIVE_WRITES.match(f"{folder}/"):
            tables.setdefault(found["table"], {})[found["name"]] = found
    for table, writes in tables.items():
        spans = sorted(
            (int(each["first"] or 0), int(each["last"]), each["statement"] or "")
            for each in writes.values()
        )
        spans[:0] = [(0, 0, "")] * (table in folders)  # files from before it had transactions
        overlap = any(
            late[0] <= early[1] and not (late[:2] == early[:2] and "" < early[2] < late[2])
            for early, late in pairwise(spans)
        )
        if overlap or any(each["deletes"] for each in writes.values()):
            raise InputError(
                f"{files[0].filesystem.shown(table)} is a transactional Hive table, and its "
                f"folders keep replaced or deleted rows: {some_of(sorted(writes))}. Export the "
                "table; or run a major compaction, and name only the newest base folder."
            )
