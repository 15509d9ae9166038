"""Turns paths, folders and globs into a list of files with their partition keys.

The walk is ours because `glob` knows no object store, and Arrow's dataset discovery has no globs,
reads copies such as `part.parquet.bak`, and merges the partitions `007` and `7`.
"""

import os
import posixpath
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from scoresweep.core.errors import InputError, did_you_mean, some_of
from scoresweep.io.filesystem import (
    DataFile,
    FileSystem,
    PartitionKeys,
    PathInfo,
    StandardInput,
    filesystem_for,
)
from scoresweep.io.formats.registry import (
    DEFAULT_FORMAT,
    FORMATS,
    chosen_format,
    format_of,
    has_no_ending,
    without_compression,
)
from scoresweep.io.passed_over import is_set_aside
from scoresweep.io.superseded import TableFolders

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_WILDCARD = re.compile(r"[*?\[]")
_REDSHIFT_MANIFEST = re.compile(rb'\s*\{\s*"entries"\s*:\s*\[')

_IdentifiedFile = tuple[Hashable, DataFile]


class Listing(NamedTuple):
    files: dict[Hashable, DataFile]
    """The files to read, in a fixed order, by their identities."""
    passed_over: list[DataFile]
    """The others in their folders, whose names are not those of such data files."""
    warnings: list[str]


def identified_files(sources: Sequence[str], delimited: bool, choice: str | None = None) -> Listing:
    """Find the files that the sources name.

    `delimited` says whether the option `delimiter` was given, and `choice` is the option `format`.
    """
    files: dict[Hashable, DataFile] = {}
    passed_over: dict[Hashable, DataFile] = {}
    repeated: list[str] = []
    table_folders = TableFolders()
    for source in sources:
        if not source or "\0" in source:
            raise InputError(f"{source!r} is not a path. Name a file, a folder or a glob.")
        filesystem = StandardInput() if source == "-" else filesystem_for(source)
        walk = _Walk(filesystem, delimited, chosen_format(choice), table_folders)
        for identity, file in walk.files(is_only_source=len(sources) == 1):
            first = files.setdefault(identity, file)
            # A link within one source, such as `latest`, leaves no doubt, unless it has other keys.
            has_other_keys = bool(file.keys) and file.keys != first.keys
            if first.filesystem is not filesystem or has_other_keys:
                repeated.append(file.shown)
        passed_over.update(walk.passed_over)
    if not files:
        raise InputError("The sources are manifests, and hold no rows. Name the export's folder.")

    _check_tables_are_alone(list(files.values()))
    orphans, warnings = table_folders.orphans(list(files.values()))
    if repeated:
        warnings.append(f"Named or linked more than once, and counted once: {some_of(repeated)}.")
    return Listing(
        {identity: file for identity, file in files.items() if file.path not in orphans},
        # A file that one source passes over may be named by another.
        [file for identity, file in passed_over.items() if identity not in files],
        warnings,
    )


def _check_tables_are_alone(files: Sequence[DataFile]) -> None:
    tables = [file for file in files if FORMATS[file.format].is_table]
    if tables and len(files) > 1:
        raise InputError(
            f"{tables[0].shown} is a table in the {tables[0].format} format, and must be the only "
            "source. Name it alone; to combine tables, save the result of each (--save), and "
            "merge those."
        )


class _NoFilesError(InputError):
    """A path names no data file. Another reading of the same path may still name some."""


class _Walk:
    """Finds the files that one source names."""

    def __init__(
        self,
        filesystem: FileSystem,
        delimited: bool,
        chosen: str | None,
        table_folders: TableFolders,
    ) -> None:
        self.passed_over: list[_IdentifiedFile] = []
        self._filesystem = filesystem
        self._delimited = delimited
        self._chosen = chosen
        self._table_folders = table_folders
        self._current_path = filesystem.root
        """The path to blame if the system reports a failure."""

    def files(self, is_only_source: bool) -> list[_IdentifiedFile]:
        refusals = []
        for root in self._filesystem.roots():
            try:
                return self._files_at(root, is_only_source)
            except OSError as error:
                raise self._filesystem.failure(self._current_path, error) from None
            except _NoFilesError as error:
                refusals.append(error)
        raise InputError(str(refusals[0]))

    def _files_at(self, path: str, is_only_source: bool) -> list[_IdentifiedFile]:
        filesystem = self._filesystem
        entry = filesystem.look(path)
        if entry and self._is_delta_table(entry):
            return [(entry.identity, DataFile(filesystem, path, "Delta", {}, {}))]
        if entry and not entry.is_folder:
            folder = posixpath.dirname(path)
            if not is_only_source:  # A shell may have expanded a glob.
                self._table_folders.check_above(filesystem, folder)
                if self._is_manifest(path):
                    return []
            file_format = self._formats([path], named=True)[0] or DEFAULT_FORMAT
            file = DataFile(filesystem, path, file_format, {}, _partition_keys(folder))
            return [(entry.identity, file)]

        # A name that looks like a glob is one only if no folder has that very name.
        pattern: list[str] = []
        while entry is None and _WILDCARD.search(path):
            path, last_name = posixpath.split(path)
            pattern.insert(0, last_name)
            entry = filesystem.look(path)
        if entry is None or not entry.is_folder:
            raise self._not_found(path)
        return self._files_in(entry, pattern)

    def _files_in(self, folder: PathInfo, pattern: Sequence[str]) -> list[_IdentifiedFile]:
        """Return the data files under a folder that a glob's parts match, or all if it has none."""
        filesystem = self._filesystem
        self._table_folders.check_above(filesystem, folder.path)
        entries = list(self._matches(folder, pattern, ()))
        entries = [entry for entry in entries if not self._is_manifest(entry.path)]
        named = bool(pattern) and not pattern[-1].endswith("*")
        formats = self._formats([entry.path for entry in entries], named)

        outer_keys = _partition_keys(folder.path)
        files = []
        passed_over = []
        for entry, file_format in zip(entries, formats, strict=True):
            keys = _partition_keys(posixpath.dirname(entry.path[len(folder.path) :]))
            file = DataFile(filesystem, entry.path, file_format or "", keys, outer_keys)
            if file_format:
                files.append((entry.identity, file))
            else:
                passed_over.append((entry.identity, file))
        data_files = [file for _, file in files]
        self._check_one_format(data_files, [file.shown for _, file in passed_over])
        _check_no_packed_twins(data_files)
        self.passed_over = passed_over
        return files

    def _is_manifest(self, path: str) -> bool:
        """Tell whether this is Redshift's list of an export's parts. It has the export's prefix."""
        if not path.endswith("manifest"):
            return False
        self._current_path = path
        with self._filesystem.open(path) as handle:
            return _REDSHIFT_MANIFEST.match(handle.read(256)) is not None

    def _matches(
        self, entry: PathInfo, pattern: Sequence[str], ancestors: tuple[Hashable, ...]
    ) -> Iterator[PathInfo]:
        """Yield the files that the rest of a glob matches, and those in the folders it matches."""
        if not entry.is_folder:
            if not pattern:
                yield entry
            return
        if entry.identity in ancestors:  # A link leads back up the tree.
            return
        ancestors = (*ancestors, entry.identity)
        self._current_path = entry.path
        any_depth = bool(pattern) and pattern[0] == "**"
        if any_depth or not pattern:
            self._filesystem.prefetch(entry.path)
        names = self._filesystem.names(entry.path)
        self._table_folders.check(self._filesystem, entry.path, names)

        parts = pattern[1:] if any_depth else pattern
        name_pattern = parts[0] if parts else "*"
        rest = parts[1:]
        for name in names:
            hidden = _is_hidden(name)
            matched = name == name_pattern or (not hidden and fnmatchcase(name, name_pattern))
            if not matched and (hidden or not any_depth):
                continue
            self._current_path = posixpath.join(entry.path, name)
            child = self._filesystem.look(self._current_path)
            if child is None:
                raise OSError("it is a broken link, or has just been removed")
            if matched:
                yield from self._matches(child, rest, ancestors)
            matched_whole = matched and not rest
            if any_depth and child.is_folder and not matched_whole:
                yield from self._matches(child, pattern, ancestors)

    def _is_delta_table(self, entry: PathInfo) -> bool:
        if self._chosen not in (None, "Delta"):
            return False
        if entry.is_folder and self._filesystem.look(posixpath.join(entry.path, "_delta_log")):
            return True
        if self._chosen:
            raise InputError(
                f"{self._filesystem.shown(entry.path)} is not a Delta table, which is a folder "
                "with a _delta_log in it. Name that folder, or leave out format (--format)."
            )
        return False

    def _formats(self, paths: Sequence[str], named: bool) -> Sequence[str | None]:
        """Return the format of each file, or None for one that is to be left unread.

        Files are `named` if the caller typed their endings, and not only their folder.
        """
        if self._chosen is None:
            return self._formats_by_ending(paths, named)
        if named:
            return [self._chosen] * len(paths)
        wanted = [
            has_no_ending(name) or format_of(name, named=True, delimited=False) == self._chosen
            for name in map(posixpath.basename, paths)
        ]
        if not any(wanted):  # The export has an ending of its own.
            present = set(paths)
            wanted = [
                not is_set_aside(path) and posixpath.splitext(path)[0] not in present
                for path in paths
            ]
        return [self._chosen if is_wanted else None for is_wanted in wanted]

    def _formats_by_ending(self, paths: Sequence[str], named: bool) -> list[str | None]:
        formats = [format_of(posixpath.basename(path), named, self._delimited) for path in paths]
        preferred = {name for name in set(formats) if name and not FORMATS[name].gives_way}
        if named or not preferred:
            return formats
        return [name if name in preferred else None for name in formats]

    def _check_one_format(self, files: Sequence[DataFile], unread: Sequence[str]) -> None:
        """Refuse a folder or glob that has no data file, or has files of several formats."""
        source_name = self._filesystem.shown(self._filesystem.root)
        if not files:
            message = (
                f"There is no Parquet, CSV or Arrow file in {source_name}, nor one of JSON Lines "
                "or ORC."
            )
            if unread:
                message += (
                    f" It has {some_of(unread)}: if those are data, give their format (--format)."
                )
            raise _NoFilesError(message)
        examples = {file.format: file for file in files}
        if len(examples) > 1:
            listed = " and ".join(f"{name} ({file.shown})" for name, file in examples.items())
            raise InputError(
                f"{source_name} mixes {listed}, which may be copies of the same rows. "
                "Choose with a glob, such as '**/*.parquet', or list a glob for each format."
            )

    def _not_found(self, path: str) -> InputError:
        message = f"There is no file or folder {self._filesystem.shown(path)}."
        if not self._filesystem.remote:
            folder, name = posixpath.split(path)
            with suppress(OSError):
                message += did_you_mean(name, os.listdir(folder))
        return _NoFilesError(message)


def _check_no_packed_twins(files: Sequence[DataFile]) -> None:
    """Refuse a.csv beside a.csv.gz, as `gunzip --keep` leaves them."""
    by_stem: dict[str, DataFile] = {}
    for file in files:
        twin = by_stem.setdefault(without_compression(file.path), file)
        if twin is not file:
            raise InputError(
                f"{twin.shown} and {file.shown} may be copies of the same rows. Choose with a "
                "glob; or to read both, list a glob for each ending."
            )


def _is_hidden(name: str) -> bool:
    is_marker = name.startswith("_") and "=" not in name  # `_c0=1` is a partition.
    return is_marker or name.startswith(".") or name.endswith(("_$folder$", ".crc"))


def _partition_keys(folder: str) -> PartitionKeys:
    """Read Hive's `key=value` folder names. Values stay text, so that 007 is not 7."""
    keys: PartitionKeys = {}
    for name in folder.split("/"):
        if "=" in name[1:]:
            key, value = name.split("=", 1)
            keys[unquote(key)] = None if value in (_NULL_KEY, "") else unquote(value)
    return keys
