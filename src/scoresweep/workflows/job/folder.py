"""The `out` folder, whose files change together or not at all. Other files in it are left alone.

Replace many files of a folder in one step, whenever the process is killed.

Each name first becomes a link, through one hidden link, to its old file. Turning that one link to
the new files is the commit. Then the files take the places of their links.

Where the filesystem has no links, the old files are moved aside instead. The folder then lacks its
`manifest` until `finish` has run, and so is never taken for a whole one.

One job at a time in a folder. The system releases a killed job's lock.
"""

import errno
import os
import shutil
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from scoresweep.core.errors import InputError, ResourceError
from scoresweep.workflows.job.manifest import GROUPS, RESULT, SWEEP_NAME, read_manifest, sweep_name

_OLD, _NEW = "old", "new"


class FileSwap:
    """Only one may work on a folder at a time."""

    def __init__(self, folder: Path, manifest: str) -> None:
        self._folder, self._manifest = folder, manifest
        self._hidden = folder / ".scoresweep.tmp"
        self._current, self._spare = self._hidden / "current", self._hidden / "spare"
        self.draft = self._hidden / _NEW

    def commit(self, replaced: Collection[str]) -> None:
        """Show the draft's files, in place of those `replaced`."""
        old = [name for name in replaced if (self._folder / name).exists()]
        old.sort(key=lambda name: name != self._manifest)
        for parent in {(self._hidden / _OLD / name).parent for name in old}:
            parent.mkdir(parents=True, exist_ok=True)
        if self._link_aside(old):
            for name in dict.fromkeys([*old, *self._names(_NEW)]):
                self._link(self._folder / name, self._current / name)
            self._link(self._current, self.draft)
            return
        self._current.unlink(missing_ok=True)
        for name in old:
            (self._hidden / _OLD / name).unlink(missing_ok=True)
            (self._folder / name).replace(self._hidden / _OLD / name)
        self._current.touch()

    def finish(self) -> None:
        """Put the new files in place if they were committed, and else the old; then clean up."""
        if self._current.is_symlink():
            committed = os.readlink(self._current) == _NEW
        else:
            committed = self._current.exists()
        kept, other = (_NEW, _OLD) if committed else (_OLD, _NEW)
        for name in self._names(kept):
            (self._folder / name).parent.mkdir(exist_ok=True)
            (self._hidden / kept / name).replace(self._folder / name)
        for path in (self._folder / name for name in self._names(other)):
            if path.is_symlink() and self._hidden.name in os.readlink(path):
                path.unlink()
        # Whichever files are left when `current` goes would be taken for old ones.
        for folder in (self._hidden / other, self._hidden):
            if folder.exists():
                shutil.rmtree(folder)

    def _names(self, side: str) -> list[str]:
        """Return the files of a side, with the manifest last."""
        top = self._hidden / side
        found = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
        names = sorted(path.relative_to(top).as_posix() for path in found)
        return sorted(names, key=lambda name: name == self._manifest)

    def _link_aside(self, names: Collection[str]) -> bool:
        try:
            self._link(self._current, self._hidden / _OLD)
            for name in names:
                os.link((self._folder / name).resolve(), self._hidden / _OLD / name)
        except OSError:
            return False
        return True

    def _link(self, path: Path, target: Path) -> None:
        """Make a path a link, in one step. It is relative, so that the folder can be moved."""
        place = self._hidden.resolve() / target.relative_to(self._hidden)
        self._spare.symlink_to(os.path.relpath(place, path.parent.resolve()))
        self._spare.replace(path)


_PAUSE_SECONDS = 0.05


@contextmanager
def locked(folder: Path, on_wait: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Make the folder, and wait for its lock."""
    path = folder / ".scoresweep.lock"
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            file = path.open("ab")
        except FileNotFoundError:  # a job that failed has just removed the folder
            if folder.is_dir():
                raise
            continue
        with file:
            if not _take(file.fileno()):
                on_wait()
                while not _take(file.fileno()):
                    time.sleep(_PAUSE_SECONDS)
            if not _is_at(file.fileno(), path):  # its holder removed it
                continue
            try:
                yield
            finally:
                with suppress(OSError):  # Windows removes no open file
                    path.unlink()
            return


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _take(descriptor: int) -> bool:
    """Return False if another process has the lock. On a filesystem with no locks, none has."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)
    return True


REPORT, JUNIT, SUMMARY = "report.html", "junit.xml", "summary.md"
PAGES = (RESULT, REPORT, JUNIT, SUMMARY)


def check_apart(out: Path, baseline: Path) -> None:
    """Refuse an `out` through which the baseline would be written to."""
    pinned = Path(os.path.realpath(baseline))
    written = [Path(os.path.realpath(each)) for each in (out, out / GROUPS)]
    if any(each.is_relative_to(pinned) for each in written):
        raise InputError(
            f"Writing to {out} would change the baseline {baseline}, which is never written to. "
            "Choose another `out` (--out), and copy it over the baseline to approve it."
        )


@contextmanager
def drafting(
    out: Path, grouped: bool, on_wait: Callable[[], object] = lambda: None
) -> Iterator[Path]:
    """Yield a hidden folder to write in, and move its files to `out` if the block succeeds.

    It first waits for any other job on `out`, and finishes what a killed one left.
    """
    wanted, swap = out / GROUPS if grouped else out, FileSwap(out, RESULT)
    created = [each for each in (wanted, *wanted.parents) if not os.path.lexists(each)]
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, created)
        with _writing_in(out):
            stack.enter_context(locked(out, on_wait))
            swap.finish()
            stack.callback(_finish, swap, out)
            _check_own(out, grouped)
            for folder in (wanted, swap.draft / GROUPS):
                folder.mkdir(parents=True, exist_ok=True)
        yield swap.draft
        with _writing_in(out):
            replaced = _check_own(out, grouped)
            swap.commit(replaced)
            created[:0] = [out / GROUPS] * any(name.startswith(GROUPS) for name in replaced)


def _finish(swap: FileSwap, out: Path) -> None:
    with _writing_in(out):
        try:
            swap.finish()
        except BaseException:  # such as a signal, which must leave no link behind
            swap.finish()
            raise


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _check_own(out: Path, grouped: bool) -> list[str]:
    """Return the files that the last run wrote, and refuse any other that this one may replace."""
    manifest = read_manifest(out, values=False)
    own = [*PAGES, *(entry.file for entry in manifest.entries if entry.file)] if manifest else []
    at_risk = {*PAGES, sweep_name(0), *(_sweeps(out) if grouped else ())}
    for name in sorted(at_risk.difference(own)):
        if os.path.lexists(out / name):
            raise InputError(
                f"{out / name} is in the way, and no {RESULT} of an earlier run claims it. "
                "Move it, or choose another `out` (--out)."
            )
    for name in own:
        if (out / name).is_dir():
            raise InputError(f"Cannot write {out / name}: it is a folder. Move it.")
    return own


def _sweeps(folder: Path) -> list[str]:
    names = (f"{GROUPS}/{path.name}" for path in (folder / GROUPS).glob("*"))
    return [name for name in names if SWEEP_NAME.fullmatch(name)]


@contextmanager
def _writing_in(out: Path) -> Iterator[None]:
    try:
        yield
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"Cannot write in {out}: {reason}. Choose another `out` (--out)."
        ) from None
    except OSError as error:
        raise ResourceError(f"Cannot write in {out}: {error.strerror}. Check the disk.") from None
