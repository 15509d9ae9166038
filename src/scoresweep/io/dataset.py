"""A set of files, read as one table whose partition keys are columns."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from platform import node
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io import source
from scoresweep.io.arrow.convert import texts, wrap
from scoresweep.io.column_paths import match
from scoresweep.io.discovery import NULL_KEY, identified_files
from scoresweep.io.filesystem import REMOTE_REQUESTS, DataFile, Stamp
from scoresweep.io.formats.protocol import FilePlan, explained
from scoresweep.io.formats.registry import FORMATS, open_format
from scoresweep.io.source import Chunk, Fragment, ReadOptions, Source, joined, refuse_version

PartitionKeys = dict[str, str | None]
_Planned = tuple[PartitionKeys, Stamp | None, FilePlan | str]


class FileFragment(NamedTuple):
    """A file, or a part of one, with all that it takes to read it."""

    file: DataFile
    keys: PartitionKeys
    """The value of each wanted name that is a partition key."""
    stamp: Stamp | None
    """That of the file when it was planned."""
    locator: Any
    """What to read, in its format's terms."""


class Dataset(Source):
    def __init__(self, paths: Sequence[str], options: ReadOptions) -> None:
        super().__init__()
        delimited = options.delimiter is not None
        found, self.warnings = identified_files(paths, delimited, options.format)
        files = list(found.values())
        self.portable = all(file.filesystem.portable for file in files)
        if not FORMATS[files[0].format].is_table:
            refuse_version(options, files[0].shown)
        # The caller's threads share out the files; a format may use those that are left over.
        self._options = options = replace(options, threads=max(1, options.threads // len(files)))
        self._formats = {name: open_format(name, options) for name in {f.format for f in files}}
        self.files = tuple(file.filesystem.recorded(file.path) for file in files)
        first = files[0].filesystem
        self.name = first.shown(first.root) if len(paths) == 1 else "the files"
        self.types = {name: {} for name in options.names}
        self.formats, self._host = frozenset(self._formats), node()
        for file, (keys, stamp, plan) in zip(files, self._plan_all(files), strict=True):
            self._warn_of_null(keys)
            if isinstance(plan, str):
                self.skipped_files[plan] += 1
                continue
            if len(files) == 1 and not (plan.types or plan.fragments):
                raise InputError(f"{file.shown} is empty: it has no header and no rows.")
            for name, kind in {**dict.fromkeys(keys), **plan.types}.items():
                self.note_type(name, kind, file.shown)
            self.version = plan.version
            self.warnings += plan.warnings
            self.skipped_files.update(plan.skipped_files)
            for reason, rows in plan.skipped_rows:
                self.skipped_rows[reason] += rows
            for fragment in plan.fragments:
                self._append(fragment.rows, FileFragment(file, keys, stamp, fragment.locator))

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        chunks = (chunk for each in fragment.locator for chunk in self._read(*each))
        return chunks if len(fragment.locator) == 1 else iter(joined(list(chunks), self.name))

    def _read(
        self, file: DataFile, keys: PartitionKeys, stamp: Stamp | None, locator: Any
    ) -> Iterator[Chunk]:
        with explained(file), self._unchanged(file, stamp):
            for chunk in self._formats[file.format].read(file, locator):
                for name, value in keys.items():
                    null = np.ones(chunk.rows, bool) if value is None else None
                    zeros = wrap(np.zeros(chunk.rows, np.int32), null)
                    chunk.columns[name] = pa.DictionaryArray.from_arrays(
                        zeros, texts([value or ""]), safe=False
                    )
                yield chunk

    @contextmanager
    def _unchanged(self, file: DataFile, planned: Stamp | None) -> Iterator[None]:
        """Refuse a file whose rows may be a blend of two, whether or not its reader failed."""

        def check() -> None:
            if planned is None or (now := file.filesystem.stamp(file.path)) in (None, planned):
                return
            assert now is not None
            grown = now.inode and now.inode == planned.inode and now.size > planned.size
            # A worker on another machine may have a copy of its own.
            copy = now.inode and now.size == planned.size and node() != self._host
            if not (copy or (grown and FORMATS[file.format].may_grow)):
                raise InputError(f"{file.shown} changed while it was being read. Run again.")

        if not file.filesystem.remote:  # there, each check is a request
            check()
        try:
            yield
        except Exception:
            check()
            raise
        check()

    def _warn_of_null(self, keys: PartitionKeys) -> None:
        for name in (name for name, value in keys.items() if value == "NULL"):
            self.warnings.append(
                f"The partition {name}=NULL of {self.name} is read as the text 'NULL'. If it holds "
                f"the rows with no {name!r}, rename it to {name}={NULL_KEY}."
            )

    def _append(self, rows: int | None, new: FileFragment) -> None:
        """Put small fragments together, so that each is worth a task."""
        before, others = self.fragments[-1] if self.fragments else (None, [])
        if rows is not None and before is not None and before + rows <= source.BATCH_ROWS:
            others.append(new)
            self.fragments[-1] = Fragment(before + rows, others)
        else:
            self.fragments.append(Fragment(rows, [new]))

    def _plan_all(self, files: Sequence[DataFile]) -> Iterator[_Planned]:
        # A local file takes less time to plan than to hand to a thread.
        if len(files) == 1 or not any(file.filesystem.remote for file in files):
            yield from map(self._plan, files)
            return
        with ThreadPoolExecutor(REMOTE_REQUESTS) as pool:
            yield from pool.map(self._plan, files)

    def _plan(self, file: DataFile) -> _Planned:
        """Return the keys that stand for columns, and a plan or the reason to skip the file."""
        pruner, keys = self._options.pruner, self._wanted_keys(self._options.names, file.keys, file)
        if pruner and keys and (reason := pruner.rules_out_partition(keys, file.shown)):
            return keys, None, reason
        names = [name for name in self._options.names if name not in keys]
        outer = self._wanted_keys(names, file.outer_keys, file)
        try:
            with explained(file):
                # A table's files never change, though its folder does.
                stamp = None if FORMATS[file.format].is_table else file.filesystem.stamp(file.path)
                plan = self._formats[file.format].plan(file, names, outer)
        except InputError as error:
            from scoresweep.io.formats.registry import of_another_kind

            raise of_another_kind(file, self._options.format_flag) or error from None
        keys |= {name: key for name, key in outer.items() if name not in plan.types}
        return keys, stamp, plan

    def _wanted_keys(
        self, names: Sequence[str], keys: PartitionKeys, file: DataFile
    ) -> PartitionKeys:
        if not keys:
            return {}
        found = {name: match(name, list(keys), file.shown) for name in names}
        wanted = {name: keys[key] for name, key in found.items() if key is not None}
        figures = self._options.labels | self._options.numbers
        return {n: None if v == "NULL" and n in figures else v for n, v in wanted.items()}
