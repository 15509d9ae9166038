"""Paths, folders and globs, turned into a list of files with their partition keys."""

import os
import posixpath
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import unquote

from scoresweep.core.errors import InputError, did_you_mean, some_of
from scoresweep.io.filesystem import DataFile, FileSystem, PathInfo, filesystem_for
from scoresweep.io.formats.registry import (
    DEFAULT_FORMAT,
    FORMATS,
    chosen_format,
    format_of,
    has_no_ending,
)
from scoresweep.io.superseded import TableFolders

_WILDCARD = re.compile(r"[*?\[]")
NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


def identified_files(
    sources: Sequence[str], delimited: bool, choice: str | None = None
) -> tuple[dict[Hashable, DataFile], list[str]]:
    """Return the files in a fixed order, by their identities, and warnings about those passed over.

    `choice` is the option `format`.
    """
    files: dict[Hashable, DataFile] = {}
    repeated: list[str] = []
    foreign: list[str] = []
    folders = TableFolders()
    for source in sources:
        if not source or "\0" in source:
            raise InputError(f"{source!r} is not a path. Name a file, a folder or a glob.")
        walk = _Walk(_filesystem(source), delimited, chosen_format(choice), foreign, folders)
        for identity, file in walk.files(alone=len(sources) == 1):
            if files.setdefault(identity, file) is not file:
                repeated.append(file.shown)
    if len(files) > 1 and (tables := [f for f in files.values() if FORMATS[f.format].is_table]):
        raise InputError(
            f"{tables[0].shown} is a table in the {tables[0].format} format, and must be the only "
            "source. Name it alone; to unite tables, save a sweep of each, and merge those."
        )
    orphans, warnings = folders.orphans(list(files.values()))
    if foreign := [name for name in foreign if all(name != f.shown for f in files.values())]:
        warnings.append(f"Not read, since the name is not that of a data file: {some_of(foreign)}.")
    if repeated:
        warnings.append(f"Named or linked more than once, and counted once: {some_of(repeated)}.")
    return {own: file for own, file in files.items() if file.path not in orphans}, warnings


def _filesystem(source: str) -> FileSystem:
    if source != "-":
        return filesystem_for(source)
    from scoresweep.io.filesystem import StandardInput

    return StandardInput()


class _NoFilesError(InputError):
    """Another meaning of the path may have some."""


class _Walk:
    """Finds the files that one source names."""

    def __init__(
        self,
        filesystem: FileSystem,
        delimited: bool,
        chosen: str | None,
        foreign: list[str],
        tables: TableFolders,
    ):
        self._filesystem = filesystem
        self._delimited, self._chosen = delimited, chosen
        self._foreign = foreign
        self._tables = tables
        self._at = filesystem.root

    def files(self, alone: bool) -> list[tuple[Hashable, DataFile]]:
        refusals = []
        for root in self._filesystem.roots():
            try:
                return self._files(root, alone)
            except OSError as error:
                raise self._filesystem.failure(self._at, error) from None
            except _NoFilesError as error:
                refusals.append(error)
        raise InputError(*refusals[0].args)

    def _files(self, root: str, alone: bool) -> list[tuple[Hashable, DataFile]]:
        filesystem = self._filesystem
        entry = filesystem.look(root)
        if entry and self._is_delta_table(entry):
            return [(entry.identity, DataFile(filesystem, root, "Delta", {}, {}))]
        if entry and not entry.is_folder:
            if not alone:  # a shell may have expanded a glob
                self._tables.check_above(filesystem, posixpath.dirname(root))
            [own] = self._formats([root], named=True)
            own = own or DEFAULT_FORMAT
            return [
                (
                    entry.identity,
                    DataFile(filesystem, root, own, {}, _keys(posixpath.dirname(root))),
                )
            ]
        pattern: list[str] = []
        while entry is None and _WILDCARD.search(root):
            root, last = posixpath.split(root)
            pattern.insert(0, last)
            entry = filesystem.look(root)
        if entry is None or not entry.is_folder:
            raise self._not_found(root)
        self._tables.check_above(filesystem, root)
        outer_keys, passed_over = _keys(root), len(self._foreign)
        found, named = [], bool(pattern) and pattern[-1][-1] != "*"
        matches = list(self._matches(entry, pattern, ()))
        if self._chosen:  # Redshift lists an export's parts in it
            matches = [match for match in matches if not match.path.endswith("manifest")]
        formats = self._formats([match.path for match in matches], named)
        for match, kind in zip(matches, formats, strict=True):
            if kind:
                keys = _keys(posixpath.dirname(match.path[len(root) :]))
                found.append(
                    (match.identity, DataFile(filesystem, match.path, kind, keys, outer_keys))
                )
            else:
                self._foreign.append(filesystem.shown(match.path))
        self._check(found, self._foreign[passed_over:])
        return found

    def _is_delta_table(self, entry: PathInfo) -> bool:
        if self._chosen not in (None, "Delta"):
            return False
        log = entry.is_folder and self._filesystem.look(posixpath.join(entry.path, "_delta_log"))
        if self._chosen and not log:
            raise InputError(
                f"{self._filesystem.shown(entry.path)} is not a Delta table, which is a folder "
                "with a _delta_log in it. Name that folder, or leave out format (--format)."
            )
        return bool(log)

    def _formats(self, paths: Sequence[str], named: bool) -> list[str | None]:
        """Return the format of each file, or None for one that is to be left unread."""
        names, chosen = list(map(posixpath.basename, paths)), self._chosen
        if chosen is None:
            own = [format_of(name, named, self._delimited) for name in names]
            first = {kind for kind in set(own) if kind and not FORMATS[kind].gives_way}
            return [kind if kind in first else None for kind in own] if first and not named else own
        wanted = [named or has_no_ending(n) or format_of(n, True, False) == chosen for n in names]
        if not any(wanted):  # then all are, but for copies such as part.dat.bak
            present = set(paths)
            wanted = [posixpath.splitext(path)[0] not in present for path in paths]
        return [chosen if each else None for each in wanted]

    def _check(self, found: list[tuple[Hashable, DataFile]], foreign: list[str]) -> None:
        shown = self._filesystem.shown(self._filesystem.root)
        if not found:
            only = f" It has {some_of(foreign)}: if those are data, give their format (--format)."
            raise _NoFilesError(
                f"There is no Parquet, CSV or Arrow file in {shown}, nor one of JSON Lines or ORC."
                + only * bool(foreign)
            )
        if len(examples := {file.format: file.shown for _, file in found}) > 1:
            listed = " and ".join(f"{kind} ({name})" for kind, name in examples.items())
            raise InputError(
                f"{shown} mixes {listed}, which may be copies of the same rows. "
                "Choose with a glob, such as '**/*.parquet', or list a glob for each format."
            )

    def _matches(
        self, entry: PathInfo, pattern: Sequence[str], above: tuple[Hashable, ...]
    ) -> Iterator[PathInfo]:
        """Yield the files that the rest of a glob matches, and those in the folders it matches."""
        if not entry.is_folder:
            if not pattern:
                yield entry
            return
        if entry.identity in above:  # a link back up the tree
            return
        self._at = entry.path
        deep = bool(pattern) and pattern[0] == "**"
        if deep or not pattern:
            self._filesystem.prefetch(entry.path)
        names = self._filesystem.names(entry.path)
        self._tables.check(self._filesystem, entry.path, names)
        head, *tail = (pattern[1:] if deep else pattern) or ["*"]
        for name in names:
            matched = name == head or (fnmatchcase(name, head) and not _is_hidden(name))
            if not matched and (not deep or _is_hidden(name)):
                continue
            self._at = posixpath.join(entry.path, name)
            if (child := self._filesystem.look(self._at)) is None:
                raise OSError("it is a broken link, or has just been removed")
            if matched:
                yield from self._matches(child, tail, (*above, entry.identity))
            if deep and child.is_folder and not (matched and not tail):
                yield from self._matches(child, pattern, (*above, entry.identity))

    def _not_found(self, path: str) -> InputError:
        folder, name = posixpath.split(path)
        near = ""
        with suppress(OSError):
            near = "" if self._filesystem.remote else did_you_mean(name, os.listdir(folder))
        return _NoFilesError(f"There is no file or folder {self._filesystem.shown(path)}.{near}")


def _is_hidden(name: str) -> bool:
    marker = name.startswith("_") and "=" not in name  # `_c0=1` is a partition
    return marker or name.startswith(".") or name.endswith(("_$folder$", ".crc"))


def _keys(folder: str) -> dict[str, str | None]:
    """Read Hive's `key=value` folder names. Values stay text, so that 007 is not 7."""
    pairs = (name.split("=", 1) for name in folder.split("/") if "=" in name[1:])
    return {unquote(key): None if v in (NULL_KEY, "") else unquote(v) for key, v in pairs}
