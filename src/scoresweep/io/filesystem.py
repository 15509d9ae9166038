"""Where files live: on a local disk, or in an object store behind one of Arrow's filesystems.

Standard input, as a filesystem with one file.

Its first bytes are kept in a temporary file, so that a format can plan and then read. The others
stream by, unless the format asks for the end first, as Parquet does: then all are kept.
"""

import io
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Hashable
from typing import IO, Any, NamedTuple
from urllib.parse import unquote
from weakref import WeakSet, finalize

import pyarrow as pa

from scoresweep.core.errors import Error, InputError, ResourceError, read_twice
from scoresweep.core.uris import Uri, is_remote, local_path

REMOTE_REQUESTS = 16
"""How many files of an object store are planned at once."""


class PathInfo(NamedTuple):
    path: str
    is_folder: bool
    identity: Hashable
    """The same for two paths to one file."""


class Stamp(NamedTuple):
    """What differs once a file has been written to or replaced."""

    size: int
    written: Hashable
    inode: int | None = None


class FileSystem:
    """A local disk, seen from the path that the caller typed."""

    remote = False
    portable = True
    """Whether another process can read its files."""

    def __init__(self, typed: str) -> None:
        path = os.path.expanduser(typed)
        self._base = "" if os.path.isabs(path) else os.path.join(os.getcwd(), "")
        self._base = self._base.replace(os.sep, "/")
        self.root = (self._base + path.replace(os.sep, "/")).rstrip("/") or "/"

    def roots(self) -> list[str]:
        """Return what the caller's path may mean, the likeliest first."""
        return [self.root]

    def shown(self, path: str) -> str:
        """Spell a path for a message, as the caller did and without credentials."""
        return path.removeprefix(self._base) or "."

    def recorded(self, path: str) -> str:
        """Spell a path for a result, so that it means the same file from any folder."""
        return path if ".." in path else os.path.normpath(path)

    def look(self, path: str) -> PathInfo | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        is_folder = stat.S_ISDIR(status.st_mode)
        if not (is_folder or stat.S_ISREG(status.st_mode)):
            raise OSError(
                "it is a pipe or a device. Name the source -, and send it to standard input"
            )
        return PathInfo(path, is_folder, (status.st_dev, status.st_ino or os.path.realpath(path)))

    def stamp(self, path: str) -> Stamp | None:
        status = os.stat(path)
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ino)

    def names(self, folder: str) -> list[str]:
        return sorted(os.listdir(folder))

    def prefetch(self, folder: str) -> None:
        """Prepare for a walk over all that lies under a folder."""

    def open(self, path: str) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(path))

    def failure(self, path: str, error: Exception) -> Error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        return InputError(f"Cannot read {self.shown(path)}: {self.scrub(str(reason))}.")

    def scrub(self, message: str) -> str:
        """Make a library's message fit to show."""
        return " ".join(message.split()).rstrip(".")


class ObjectStore(FileSystem):
    """A bucket, or a container of an account."""

    remote = True

    def __init__(self, uri: Uri) -> None:
        self.uri = uri
        self.store, self.root = uri.connect()
        self._base = self.root.removesuffix(uri.key).rstrip("/")
        self._account = _account(self.store), uri.settings.get("endpoint_override")
        self._listed: dict[str, dict[str, bool]] = {}
        self._beside: dict[tuple[str, str], ObjectStore] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_listed": {}}

    def roots(self) -> list[str]:
        return list(dict.fromkeys([self.root, unquote(self.root)]))

    def shown(self, path: str) -> str:
        return f"{self.uri.origin}/{path.removeprefix(self._base).lstrip('/')}".rstrip("/")

    def recorded(self, path: str) -> str:
        return self.shown(path)

    def look(self, path: str) -> PathInfo | None:
        from pyarrow.fs import FileType

        folder, _, name = path.rpartition("/")
        if folder in self._listed:
            is_folder = self._listed[folder].get(name)
        else:
            kind = self.store.get_file_info(path).type
            is_folder = None if kind == FileType.NotFound else kind == FileType.Directory
        identity = (self.store.type_name, self._account, path)
        return None if is_folder is None else PathInfo(path, is_folder, identity)

    def stamp(self, path: str) -> Stamp | None:
        with self.open(path) as handle:
            notes = handle.metadata()
            return Stamp(handle.size(), notes.get("ETag") or notes.get("generation"))

    def beside(self, other: Uri) -> "ObjectStore":
        """Return the store of a URI that has no credentials. Of this kind, it takes ours."""
        if (other.scheme, other.host) == (self.uri.scheme, self.uri.host):
            return self
        if (place := (other.scheme, other.host)) not in self._beside:
            self._beside[place] = ObjectStore(self.uri.lent_to(other))
        return self._beside[place]

    def path_of(self, key: str) -> str:
        """Return the path of another key in this bucket."""
        return f"{self._base}/{key}"

    def names(self, folder: str) -> list[str]:
        if folder not in self._listed:
            self._list(folder, recursive=False)
        return sorted(self._listed[folder])

    def prefetch(self, folder: str) -> None:
        # One listing of the whole prefix spares a request for each partition.
        if folder not in self._listed:
            self._list(folder, recursive=True)

    def _list(self, folder: str, recursive: bool) -> None:
        from pyarrow.fs import FileSelector

        infos = self.store.get_file_info(FileSelector(folder, recursive=recursive))
        self._listed[folder] = {}
        for info in infos:
            parent, _, name = info.path.rpartition("/")
            self._listed.setdefault(parent, {})[name] = not info.is_file

    def open(self, path: str) -> pa.NativeFile:
        return self.store.open_input_file(path)

    def failure(self, path: str, error: Exception) -> Error:
        return self.uri.failure(f"read {self.shown(path)}", error)

    def scrub(self, message: str) -> str:
        return self.uri.scrub(message)


def _account(store: Any) -> str | None:
    """Azure's containers are named within an account, which Arrow tells only to pickle."""
    return store.__reduce__()[1][0]["account_name"] if store.type_name == "abfs" else None


def filesystem_for(typed: str) -> FileSystem:
    """Return the filesystem that a path or URI lies in; its `root` is that path."""
    return ObjectStore(Uri(typed)) if is_remote(typed) else FileSystem(local_path(typed))


class DataFile(NamedTuple):
    filesystem: FileSystem
    path: str
    format: str
    keys: dict[str, str | None]
    """Partition keys found below the folder that was named. They stand in for a stored column."""
    outer_keys: dict[str, str | None]
    """Keys in the part of the path that was typed. A stored column of that name comes first."""

    @property
    def shown(self) -> str:
        return self.filesystem.shown(self.path)

    def open(self) -> pa.NativeFile:
        return self.filesystem.open(self.path)


KEPT_BYTES = 1 << 27
_STEP_BYTES = 1 << 20
_NAME = "standard input"
_taken: WeakSet[IO[bytes]] = WeakSet()


class StandardInput(FileSystem):
    portable = False

    def __init__(self) -> None:
        self.root = "-"
        self._pipe: _Pipe | None = None

    def shown(self, path: str) -> str:
        return _NAME

    def recorded(self, path: str) -> str:
        return _NAME

    def look(self, path: str) -> PathInfo | None:
        return PathInfo(path, False, _NAME) if path == self.root else None

    def stamp(self, path: str) -> None:
        return None

    def open(self, path: str) -> pa.NativeFile:
        self._pipe = self._pipe or _Pipe()
        return pa.PythonFile(_PipeCursor(self._pipe), mode="r")


class _Pipe:
    def __init__(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("The source - is standard input, but nothing is piped into it.")
        self._stream = sys.stdin.buffer
        if self._stream in _taken:
            raise read_twice("Standard input")
        _taken.add(self._stream)
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        finalize(self, self._file.close)
        self._kept = self._passed = 0
        self._lock = threading.Lock()
        self._take(1, keep=True)
        if not self._kept:
            raise InputError("Standard input is empty. Check the command that feeds it.")

    def size(self) -> int:
        with self._lock:
            while self._take(_STEP_BYTES, keep=True):
                pass
            return self._passed

    def read_at(self, place: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(min(place, self._kept))
            data = self._file.read(size)
            self._file.seek(self._kept)
            if len(data) == size or place > self._passed:
                return data
            if place + len(data) < self._passed:
                raise read_twice("Standard input")
            return data + self._take(size - len(data), keep=self._passed < KEPT_BYTES)

    def _take(self, size: int, keep: bool) -> bytes:
        data = rest = self._stream.read(size)
        self._passed += len(data)
        try:
            while keep and rest and self._kept + len(rest) == self._passed:
                written = self._file.write(rest)
                self._kept, rest = self._kept + written, rest[written:]
        except OSError as error:
            raise ResourceError(
                f"Cannot keep standard input in {tempfile.gettempdir()}: {error.strerror}. Set "
                "TMPDIR to a folder with room, or name a file."
            ) from None
        return data


class _PipeCursor(io.RawIOBase):
    def __init__(self, pipe: _Pipe) -> None:
        self._pipe, self._place = pipe, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._place

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        start = self._pipe.size() if whence == os.SEEK_END else whence * self._place
        self._place = start + offset
        return self._place

    def read(self, size: int = -1) -> bytes:
        data = self._pipe.read_at(self._place, self._pipe.size() if size < 0 else size)
        self._place += len(data)
        return data
