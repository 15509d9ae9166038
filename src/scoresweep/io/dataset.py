"""A set of files, read as one table whose partition keys are columns."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.arrow.convert import texts, wrap
from scoresweep.errors import InputError
from scoresweep.io import source
from scoresweep.io.column_paths import match
from scoresweep.io.discovery import list_files
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.formats.registry import FORMATS, open_format, with_article
from scoresweep.io.source import Chunk, Fragment, ReadOptions, Source, joined, refuse_version
from scoresweep.uris import is_store_failure

_REMOTE_REQUESTS = 16

PartitionKeys = dict[str, str | None]


class FileFragment(NamedTuple):
    """A file, or a part of one, with all that it takes to read it."""

    file: DataFile
    keys: PartitionKeys
    """The value of each wanted name that is a partition key."""
    locator: Any
    """What to read, in its format's terms."""


class Dataset(Source):
    def __init__(self, paths: Sequence[str], options: ReadOptions) -> None:
        super().__init__()
        files, self.warnings = list_files(paths, options.delimiter is not None, options.format)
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
        for file, (keys, plan) in zip(files, self._plan_all(files), strict=True):
            if isinstance(plan, str):
                self.skipped_files[plan] += 1
                continue
            for name, kind in {**dict.fromkeys(keys), **plan.types}.items():
                self.note_type(name, kind, file.shown)
            self.version = plan.version
            self.skipped_files.update(plan.skipped_files)
            for reason, rows in plan.skipped_rows:
                self.skipped_rows[reason] += rows
            for fragment in plan.fragments:
                self._append(fragment.rows, FileFragment(file, keys, fragment.locator))

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        chunks = (chunk for each in fragment.locator for chunk in self._read(*each))
        return chunks if len(fragment.locator) == 1 else iter(joined(list(chunks), self.name))

    def _read(self, file: DataFile, keys: PartitionKeys, locator: Any) -> Iterator[Chunk]:
        with _explained(file):
            for chunk in self._formats[file.format].read(file, locator):
                for name, value in keys.items():
                    null = np.ones(chunk.rows, bool) if value is None else None
                    zeros = wrap(np.zeros(chunk.rows, np.int32), null)
                    chunk.columns[name] = pa.DictionaryArray.from_arrays(
                        zeros, texts([value or ""]), safe=False
                    )
                yield chunk

    def _append(self, rows: int | None, new: FileFragment) -> None:
        """Put small fragments together, so that each is worth a task."""
        before, others = self.fragments[-1] if self.fragments else (None, [])
        if rows is not None and before is not None and before + rows <= source.BATCH_ROWS:
            others.append(new)
            self.fragments[-1] = Fragment(before + rows, others)
        else:
            self.fragments.append(Fragment(rows, [new]))

    def _plan_all(
        self, files: Sequence[DataFile]
    ) -> Iterator[tuple[PartitionKeys, FilePlan | str]]:
        # A local file takes less time to plan than to hand to a thread.
        if len(files) == 1 or not any(file.filesystem.remote for file in files):
            yield from map(self._plan, files)
            return
        with ThreadPoolExecutor(_REMOTE_REQUESTS) as pool:
            yield from pool.map(self._plan, files)

    def _plan(self, file: DataFile) -> tuple[PartitionKeys, FilePlan | str]:
        """Return the keys that stand for columns, and a plan or the reason to skip the file."""
        pruner, keys = self._options.pruner, _wanted_keys(self._options.names, file.keys, file)
        if pruner and keys and (reason := pruner.rules_out_partition(keys, file.shown)):
            return keys, reason
        names = [name for name in self._options.names if name not in keys]
        outer = _wanted_keys(names, file.outer_keys, file)
        try:
            with _explained(file):
                plan = self._formats[file.format].plan(file, names, outer)
        except InputError as error:
            from scoresweep.io.formats.signatures import of_another_kind

            raise of_another_kind(file, self._options.format_flag) or error from None
        return keys | {name: key for name, key in outer.items() if name not in plan.types}, plan


def _wanted_keys(names: Sequence[str], keys: PartitionKeys, file: DataFile) -> PartitionKeys:
    if not keys:
        return {}
    found = {name: match(name, list(keys), file.shown) for name in names}
    return {name: keys[key] for name, key in found.items() if key is not None}


@contextmanager
def _explained(file: DataFile) -> Iterator[None]:
    """Turn a library's failure into a message that names the file, which Arrow's do not."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None) or (file.filesystem.remote and is_store_failure(error)):
            raise file.filesystem.failure(file.path, error) from None
        raise InputError(
            f"{file.shown} is not {with_article(file.format)}, or is truncated or damaged "
            f"({file.filesystem.scrub(str(error))}). Restore it, or leave it out."
        ) from None
