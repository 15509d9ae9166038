"""A set of files, read as one table whose partition keys are columns."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.io import source
from scoresweep.io.arrow.convert import texts, wrap
from scoresweep.io.column_paths import match_field
from scoresweep.io.discovery import Listing, identified_files
from scoresweep.io.file_state import FileState
from scoresweep.io.filesystem import REMOTE_REQUESTS, DataFile, PartitionKeys
from scoresweep.io.formats.protocol import FilePlan, explained
from scoresweep.io.formats.registry import FORMATS, open_format, wrong_format_error
from scoresweep.io.passed_over import check_passed_over
from scoresweep.io.source import Chunk, Fragment, ReadOptions, Source, coalesced, refuse_version


class _PlannedFile(NamedTuple):
    keys: PartitionKeys
    """The value of each wanted name that is a partition key."""
    state: FileState | None
    plan: FilePlan
    ruled_out: str | None = None
    """The pruner's reason, if the keys show that no row is wanted. The plan is then empty."""


class _FilePart(NamedTuple):
    """A file, or a part of one, with all that it takes to read it."""

    file: DataFile
    keys: PartitionKeys
    state: FileState | None
    """The file's state when it was planned."""
    locator: Any
    """What to read, in its format's terms."""


class Dataset(Source):
    """The files that some paths name. A fragment's locator is a list of `_FilePart`."""

    def __init__(self, paths: Sequence[str], options: ReadOptions) -> None:
        super().__init__()
        listing = _pinned_listing(paths, options)
        self.warnings += listing.warnings
        files = list(listing.files.values())
        if not FORMATS[files[0].format].is_table:
            refuse_version(options, files[0].shown)

        filesystem = files[0].filesystem
        self.name = filesystem.shown(filesystem.root) if len(paths) == 1 else "the files"
        self.files = tuple(file.filesystem.recorded(file.path) for file in files)
        self.formats = frozenset(file.format for file in files)
        self.portable = all(file.filesystem.portable for file in files)
        self.types = {name: {} for name in options.names}
        # The caller's threads share out the files. A format may use those that are left over.
        self._options = replace(options, threads=max(1, options.threads // len(files)))
        self._readers = {name: open_format(name, self._options) for name in self.formats}

        for file, planned in zip(files, self._plan_all(files), strict=True):
            plan = planned.plan
            if len(files) == 1 and not (plan.types or plan.fragments or planned.ruled_out):
                raise InputError(f"{file.shown} is empty: it has no header and no rows.")
            self._add_file(file, planned)
        passed_over = [
            file
            for file in listing.passed_over
            if not self._ruled_out(file, self._wanted_keys(options.names, file.keys, file))
        ]
        if passed_over:
            self.warnings += check_passed_over(passed_over, {file.path for file in files}, options)

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        parts: list[_FilePart] = fragment.locator
        if len(parts) == 1:
            return self._read(parts[0])
        return coalesced((chunk for part in parts for chunk in self._read(part)), self.name)

    def _plan_all(self, files: Sequence[DataFile]) -> Iterator[_PlannedFile]:
        # A local file takes less time to plan than to hand to a thread.
        if len(files) == 1 or not any(file.filesystem.remote for file in files):
            yield from map(self._plan, files)
            return
        with ThreadPoolExecutor(REMOTE_REQUESTS) as pool:
            yield from pool.map(self._plan, files)

    def _plan(self, file: DataFile) -> _PlannedFile:
        keys = self._wanted_keys(self._options.names, file.keys, file)
        if reason := self._ruled_out(file, keys):
            return _PlannedFile(keys, None, FilePlan({}, []), ruled_out=reason)

        names = [name for name in self._options.names if name not in keys]
        outer_keys = self._wanted_keys(names, file.outer_keys, file)
        try:
            with explained(file):
                state = FileState.of(file)
                pinned = self._options.pins.states.get(file.filesystem.recorded(file.path))
                _check_unchanged(file, pinned)
                plan = self._readers[file.format].plan(file, names, outer_keys)
        except InputError as error:
            raise wrong_format_error(file, self._options.format_flag) or error from None
        keys |= {name: value for name, value in outer_keys.items() if name not in plan.types}
        return _PlannedFile(keys, state, plan)

    def _ruled_out(self, file: DataFile, keys: PartitionKeys) -> str | None:
        """Return the reason, if a file's wanted keys show that none of its rows is wanted."""
        pruner = self._options.pruner
        return pruner.rules_out_partition(keys, file.shown) if pruner and keys else None

    def _wanted_keys(
        self, names: Sequence[str], keys: PartitionKeys, file: DataFile
    ) -> PartitionKeys:
        """Return the value of each of the names that is one of these partition keys."""
        wanted: PartitionKeys = {}
        if not keys:
            return wanted
        for name in names:
            key = match_field(name, list(keys), file.shown)
            if key is None:
                continue
            is_text = name not in self._options.labels and name not in self._options.numbers
            wanted[name] = None if keys[key] == "NULL" and not is_text else keys[key]
        return wanted

    def _add_file(self, file: DataFile, planned: _PlannedFile) -> None:
        keys, state, plan, ruled_out = planned
        if ruled_out:
            self.skipped_files[ruled_out] += 1
            return
        for name in keys:
            self.note_type(name, None, file.shown)
        for name, kind in plan.types.items():
            self.note_type(name, kind, file.shown)
        self.version = plan.version
        self.warnings += plan.warnings
        self.skipped_files.update(plan.skipped_files)
        for reason, rows in plan.skipped_rows:
            self.skipped_rows[reason] += rows
        if state and plan.fragments:
            self._options.pins.states.setdefault(file.filesystem.recorded(file.path), state)
        for fragment in plan.fragments:
            self._add_part(_FilePart(file, keys, state, fragment.locator), fragment.rows)

    def _add_part(self, part: _FilePart, rows: int | None) -> None:
        """Put small parts together in one fragment, so that each fragment is worth a task."""
        if self.fragments and rows is not None:
            last_rows, last_parts = self.fragments[-1]
            if last_rows is not None and last_rows + rows <= source.BATCH_ROWS:
                last_parts.append(part)
                self.fragments[-1] = Fragment(last_rows + rows, last_parts)
                return
        self.fragments.append(Fragment(rows, [part]))

    def _read(self, part: _FilePart) -> Iterator[Chunk]:
        file = part.file
        with explained(file), _unchanged(file, part.state):
            for chunk in self._readers[file.format].read(file, part.locator):
                for name, value in part.keys.items():
                    chunk.columns[name] = _key_column(value, chunk.rows)
                yield chunk


def _pinned_listing(paths: Sequence[str], options: ReadOptions) -> Listing:
    """Return the files that the paths name, or that they named in an earlier read."""
    listings = options.pins.listings
    request = (tuple(paths), options.delimiter is not None, options.format)
    if request not in listings or "-" in paths:  # Standard input refuses to be opened again.
        listings[request] = identified_files(*request)
    listing: Listing = listings[request]
    return listing


@contextmanager
def _unchanged(file: DataFile, planned: FileState | None) -> Iterator[None]:
    """Refuse a file whose rows may blend two versions, whether or not its reader failed."""
    if not file.filesystem.remote:  # In an object store, each check is a request.
        _check_unchanged(file, planned)
    try:
        yield
    except Exception:
        _check_unchanged(file, planned)
        raise
    _check_unchanged(file, planned)


def _check_unchanged(file: DataFile, earlier: FileState | None) -> None:
    if earlier is not None and not earlier.still_holds(file):
        raise InputError(
            f"{file.shown} changed while it was being read, or between two reads of it. Run again "
            "once nothing is writing to it."
        )


def _key_column(value: str | None, rows: int) -> pa.Array:
    """Return a partition key as a column that has its value in every row."""
    null = np.ones(rows, bool) if value is None else None
    indices = wrap(np.zeros(rows, np.int32), null)
    return pa.DictionaryArray.from_arrays(indices, texts([value or ""]), safe=False)
