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
)
from scoresweep.io.superseded import TableFolders

NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_WILDCARD = re.compile(r"[*?\[]")

_IdentifiedFile = tuple[Hashable, DataFile]


def identified_files(
    sources: Sequence[str], delimited: bool, choice: str | None = None
) -> tuple[dict[Hashable, DataFile], list[str]]:
    """Return the files in a fixed order, by their identities, and warnings about those passed over.

    `delimited` says whether the option `delimiter` was given, and `choice` is the option `format`.
    """
    files: dict[Hashable, DataFile] = {}
    repeated: list[str] = []
    unread: list[str] = []
    table_folders = TableFolders()
    for source in sources:
        if not source or "\0" in source:
            raise InputError(f"{source!r} is not a path. Name a file, a folder or a glob.")
        filesystem = StandardInput() if source == "-" else filesystem_for(source)
        walk = _Walk(filesystem, delimited, chosen_format(choice), table_folders)
        for identity, file in walk.files(is_only_source=len(sources) == 1):
            if identity in files:
                repeated.append(file.shown)
            else:
                files[identity] = file
        unread += walk.unread

    _check_tables_are_alone(list(files.values()))
    orphans, warnings = table_folders.orphans(list(files.values()))
    if unread:
        # A file that one source passes over may be named by another.
        read = {file.shown for file in files.values()}
        unread = [name for name in unread if name not in read]
    if unread:
        warnings.append(f"Not read, since the name is not that of a data file: {some_of(unread)}.")
    if repeated:
        warnings.append(f"Named or linked more than once, and counted once: {some_of(repeated)}.")
    current = {identity: file for identity, file in files.items() if file.path not in orphans}
    return current, warnings


def _check_tables_are_alone(files: Sequence[DataFile]) -> None:
    tables = [file for file in files if FORMATS[file.format].is_table]
    if tables and len(files) > 1:
        raise InputError(
            f"{tables[0].shown} is a table in the {tables[0].format} format, and must be the only "
            "source. Name it alone; to unite tables, save a sweep of each, and merge those."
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
        self.unread: list[str] = []
        """The files that were passed over for their names, as messages show them."""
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
        if self._chosen:  # Redshift lists an export's parts in a manifest.
            entries = [entry for entry in entries if not entry.path.endswith("manifest")]
        named = bool(pattern) and not pattern[-1].endswith("*")
        formats = self._formats([entry.path for entry in entries], named)

        outer_keys = _partition_keys(folder.path)
        files = []
        unread = []
        for entry, file_format in zip(entries, formats, strict=True):
            if file_format is None:
                unread.append(filesystem.shown(entry.path))
                continue
            keys = _partition_keys(posixpath.dirname(entry.path[len(folder.path) :]))
            file = DataFile(filesystem, entry.path, file_format, keys, outer_keys)
            files.append((entry.identity, file))
        self.unread += unread
        self._check_one_format([file for _, file in files], unread)
        return files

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
        if not any(wanted):
            # The export has an ending of its own. Read all but copies, such as part.dat.bak.
            present = set(paths)
            wanted = [posixpath.splitext(path)[0] not in present for path in paths]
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


def _is_hidden(name: str) -> bool:
    is_marker = name.startswith("_") and "=" not in name  # `_c0=1` is a partition.
    return is_marker or name.startswith(".") or name.endswith(("_$folder$", ".crc"))


def _partition_keys(folder: str) -> PartitionKeys:
    """Read Hive's `key=value` folder names. Values stay text, so that 007 is not 7."""
    keys: PartitionKeys = {}
    for name in folder.split("/"):
        if "=" in name[1:]:
            key, value = name.split("=", 1)
            keys[unquote(key)] = None if value in (NULL_KEY, "") else unquote(value)
    return keys
