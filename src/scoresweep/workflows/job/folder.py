"""A job's `out` folder, whose files change together or not at all. Other files are left alone."""

import errno
import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from scoresweep.core import output_kinds
from scoresweep.core.errors import InputError, ResourceError
from scoresweep.core.outputs import check_output, check_outside_inputs, copy_access
from scoresweep.core.uris import local_path
from scoresweep.report.text import plain
from scoresweep.workflows.job.manifest import GROUPS, RESULT, SWEEP_NAME, read_manifest, sweep_name

REPORT = "report.html"
JUNIT = "junit.xml"
SUMMARY = "summary.md"
PAGES = (RESULT, REPORT, JUNIT, SUMMARY)
LOCK = ".scoresweep.lock"

_LOCKS_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def check_apart_from_baseline(out: Path, baseline: Path) -> None:
    """Refuse an `out` through which the baseline would be written to."""
    real_baseline = os.path.realpath(baseline)
    for written in (out, out / GROUPS):
        if Path(os.path.realpath(written)).is_relative_to(real_baseline):
            raise InputError(
                f"Writing to {out} would change the baseline {baseline}, which is never written "
                "to. Choose another `out` (--out), and then run `scoresweep approve`."
            )


def check_apart_from_inputs(out: Path, saves_groups: bool, sources: Iterable[str]) -> None:
    """Refuse an `out` whose files would replace an input, or be read by the next run."""
    inputs = [local_path(source) for source in sources]
    names = [*PAGES, sweep_name(0)]
    if saves_groups:
        names.append(sweep_name(1))
    for name in names:
        if os.path.isfile(out / name):
            check_output(out / name, inputs, output_kinds.PRIVATE_FILE)  # `drafting` checks kinds
        check_outside_inputs(os.fspath(out / name), inputs)


@contextmanager
def drafting(out: Path, saves_groups: bool, key: str = "out") -> Iterator[Path]:
    """Yield a hidden folder to write in, and move its files to `out` if the block succeeds.

    It first waits for any other job on `out`, and finishes what a killed one left. `key` is the
    job's key that names the folder.
    """
    swap = FileSwap(out, RESULT)
    with ExitStack() as stack:
        with _writing_in(out, key):
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(out))
            swap.finish()
            # An empty folder of groups that was there before is the user's.
            if not os.path.isdir(out / GROUPS) or os.listdir(out / GROUPS):
                stack.callback(_remove_if_empty, out / GROUPS)
            stack.callback(_finish, swap, out)
            _check_kinds(out, _files_to_replace(out, saves_groups, key))
            (swap.draft / GROUPS).mkdir(parents=True, exist_ok=True)
            if saves_groups:
                (out / GROUPS).mkdir(exist_ok=True)
        yield swap.draft
        with _writing_in(out, key):
            swap.commit(_files_to_replace(out, saves_groups, key))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other job writes to a folder. The system frees the lock of a killed job."""
    # If the file were removed, a waiting job and a new one could each lock a file of its own.
    lock = FileLock(folder / LOCK, preserve_lock_file=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except Timeout:
            logging.getLogger("scoresweep").warning(
                "Waiting for another job that writes to %s.", plain(os.fspath(folder))
            )
            stack.enter_context(lock)
        except OSError as error:
            # A job still runs on a filesystem that has no locks.
            if error.errno not in _LOCKS_UNSUPPORTED:
                raise
        yield


def _files_to_replace(out: Path, saves_groups: bool, key: str) -> list[str]:
    """Return the files that the last run wrote, and refuse any other that this one may replace."""
    last_run = []
    if manifest := read_manifest(out, values=False):
        last_run = [*PAGES, *(entry.file for entry in manifest.entries if entry.file)]
    at_risk = {*PAGES, sweep_name(0)}
    if saves_groups:
        in_groups = (f"{GROUPS}/{path.name}" for path in (out / GROUPS).glob("*"))
        at_risk.update(name for name in in_groups if SWEEP_NAME.fullmatch(name))
    for name in sorted(at_risk.difference(last_run)):
        if os.path.lexists(out / name):
            raise InputError(
                f"{out / name} is in the way, and no {RESULT} says that an earlier run wrote it. "
                f"Move it, or choose another `{key}` (--{key})."
            )
    for name in last_run:
        if (out / name).is_dir():
            raise InputError(f"Cannot write {out / name}: it is a folder. Move it.")
    return last_run


def _check_kinds(out: Path, last_run: Iterable[str]) -> None:
    """Refuse to replace a user's file that has taken the place of one of the last run's."""
    for name in last_run:
        if name != RESULT and (out / name).is_file():
            kind = output_kinds.REPORT if name in PAGES else output_kinds.SWEEP
            check_output(out / name, (), kind)


def _finish(swap: "FileSwap", out: Path) -> None:
    with _writing_in(out):
        try:
            swap.finish()
        except BaseException:  # Even a signal must leave no link behind.
            swap.finish()
            raise


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _writing_in(out: Path, key: str = "out") -> Iterator[None]:
    """Turn a failure to write into an error that names the folder."""
    try:
        yield
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"Cannot write in {out}: {reason}. Choose another `{key}` (--{key})."
        ) from None
    except OSError as error:
        raise ResourceError(f"Cannot write in {out}: {error.strerror}. Check the disk.") from None


class FileSwap:
    """Replaces many files of a folder in one step, at whatever moment the process is killed.

    Each name first becomes a link, through the one hidden link `current`, to its old file. Turning
    that link to the new files is the commit. Then the files take the places of their links.

    Where the filesystem has no links, the old files are moved aside instead. The folder then lacks
    its `manifest` until `finish` has run, and so is never taken for a whole one.

    Only one swap may work on a folder at a time.
    """

    def __init__(self, folder: Path, manifest: str) -> None:
        self._folder = folder
        self._manifest = manifest
        self._hidden = folder / ".scoresweep.tmp"
        self._current = self._hidden / "current"
        self._old = self._hidden / "old"
        self.draft = self._hidden / "new"

    def commit(self, replaced: Collection[str]) -> None:
        """Show the draft's files, in place of those `replaced`."""
        old_names = [name for name in replaced if (self._folder / name).exists()]
        old_names.sort(key=lambda name: name != self._manifest)  # The manifest goes first.
        for name in old_names:
            copy_access(self._folder / name, self.draft / name)
        for parent in {(self._old / name).parent for name in old_names}:
            parent.mkdir(parents=True, exist_ok=True)
        if self._link_aside(old_names):
            for name in dict.fromkeys([*old_names, *self._names_in(self.draft)]):
                self._link(self._folder / name, self._current / name)
            self._link(self._current, self.draft)
            return
        self._current.unlink(missing_ok=True)
        for name in old_names:
            (self._old / name).unlink(missing_ok=True)
            (self._folder / name).replace(self._old / name)
        self._current.touch()

    def finish(self) -> None:
        """Put the new files in place if they were committed, and else the old; then clean up."""
        if self._current.is_symlink():
            committed = os.readlink(self._current) == self.draft.name
        else:
            committed = self._current.exists()
        kept, discarded = (self.draft, self._old) if committed else (self._old, self.draft)
        for name in self._names_in(kept):
            (self._folder / name).parent.mkdir(exist_ok=True)
            (kept / name).replace(self._folder / name)
        for name in self._names_in(discarded):
            path = self._folder / name
            if path.is_symlink() and self._hidden.name in os.readlink(path):
                path.unlink()
        # These go before `current` does, or they could be taken for old files to put back.
        for folder in (discarded, self._hidden):
            if folder.exists():
                shutil.rmtree(folder)

    def _names_in(self, top: Path) -> list[str]:
        """Return the relative names of the files under a folder, with the manifest last."""
        paths = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
        names = sorted(path.relative_to(top).as_posix() for path in paths)
        return sorted(names, key=lambda name: name == self._manifest)

    def _link_aside(self, names: Collection[str]) -> bool:
        """Give the old files second names under `current`. Return False if there are no links."""
        try:
            self._link(self._current, self._old)
            for name in names:
                os.link((self._folder / name).resolve(), self._old / name)
        except OSError:
            return False
        return True

    def _link(self, path: Path, target: Path) -> None:
        """Make a path a link, in one step. It is relative, so that the folder can be moved."""
        real_target = self._hidden.resolve() / target.relative_to(self._hidden)
        spare = self._hidden / "spare"
        spare.symlink_to(os.path.relpath(real_target, path.parent.resolve()))
        spare.replace(path)
