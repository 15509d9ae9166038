"""The `out` folder, whose files change together or not at all. Other files in it are left alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from scoresweep.errors import InputError, ResourceError
from scoresweep.job.file_swap import FileSwap
from scoresweep.job.folder_lock import locked
from scoresweep.job.manifest import GROUPS, RESULT, SWEEP_NAME, read_manifest, sweep_name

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
