"""Replace many files of a folder in one step, whenever the process is killed.

Each name first becomes a link, through one hidden link, to its old file. Turning that one link to
the new files is the commit. Then the files take the places of their links.

Where the filesystem has no links, the old files are moved aside instead. The folder then lacks its
`manifest` until `finish` has run, and so is never taken for a whole one.
"""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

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
