"""Where files live: on a local disk, in an object store, or on standard input."""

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
_KEPT_BYTES = 1 << 27
"""How much of standard input is kept, so that it can be read again."""
_PIPE_READ_BYTES = 1 << 20
_STANDARD_INPUT = "standard input"

PartitionKeys = dict[str, str | None]


class PathInfo(NamedTuple):
    path: str
    is_folder: bool
    identity: Hashable
    """A value that is the same for two paths to one file."""


class Stamp(NamedTuple):
    """What differs once a file has been written to or replaced."""

    size: int
    written: Hashable
    """The time of the last write, or an object store's tag for the content."""
    inode: int | None = None
    changed_ns: int = 0
    """When a local file was last written or renamed. Unlike `written`, no program can set it."""


class DataFile(NamedTuple):
    """A file to read, or the path that stands for a whole Delta or Iceberg table."""

    filesystem: "FileSystem"
    path: str
    format: str
    """Its name in the table of formats. It is empty for a file that was passed over."""
    keys: PartitionKeys
    """Partition keys found below the folder that was named. They stand in for a stored column."""
    outer_keys: PartitionKeys
    """Keys in the part of the path that was typed. A stored column of that name comes first."""

    @property
    def shown(self) -> str:
        return self.filesystem.shown(self.path)

    def open(self) -> pa.NativeFile:
        return self.filesystem.open(self.path)


def filesystem_for(typed: str) -> "FileSystem":
    """Return the filesystem that a path or URI lies in. Its `root` is that path."""
    return ObjectStore(Uri(typed)) if is_remote(typed) else FileSystem(local_path(typed))


class FileSystem:
    """A local disk, seen from the path that the caller typed. Paths are absolute, with slashes."""

    remote = False
    portable = True
    """Whether another process can read its files."""

    def __init__(self, typed: str) -> None:
        path = os.path.expanduser(typed)
        base = "" if os.path.isabs(path) else os.path.join(os.getcwd(), "")
        self._base = base.replace(os.sep, "/")
        """The start of each path that the caller did not type."""
        self.root = (self._base + path.replace(os.sep, "/")).rstrip("/") or "/"

    def roots(self) -> list[str]:
        """Return what the caller's path may mean, the likeliest first."""
        return [self.root]

    def shown(self, path: str) -> str:
        """Spell a path for a message, as the caller did and without credentials."""
        return path.removeprefix(self._base) or "."

    def recorded(self, path: str) -> str:
        """Spell a path for a result, so that it means the same file from any folder."""
        # After a link, ".." leads elsewhere than `normpath` assumes.
        return path if ".." in path else os.path.normpath(path)

    def look(self, path: str) -> PathInfo | None:
        """Describe a file or folder, or return None if there is none at this path."""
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
        """Return a file's stamp, or None if the file cannot change."""
        status = os.stat(path)
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)

    def names(self, folder: str) -> list[str]:
        """Return the names in a folder, in order."""
        return sorted(os.listdir(folder))

    def prefetch(self, folder: str) -> None:
        """Prepare for a walk over all that lies under a folder."""

    def open(self, path: str) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(path))

    def failure(self, path: str, error: Exception) -> Error:
        """Return our error for the system's failure to read a path."""
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        return InputError(f"Cannot read {self.shown(path)}: {self.scrub(str(reason))}.")

    def scrub(self, message: str) -> str:
        """Make a library's message fit to show."""
        return " ".join(message.split()).rstrip(".")


class ObjectStore(FileSystem):
    """A bucket, or a container of an account, behind one of Arrow's filesystems."""

    remote = True

    def __init__(self, uri: Uri) -> None:
        self.uri = uri
        self.store, self.root = uri.connect()
        self._base = self.root.removesuffix(uri.key).rstrip("/")
        self._account = (_azure_account(self.store), uri.settings.get("endpoint_override"))
        self._listings: dict[str, dict[str, bool]] = {}
        """For each folder that was listed, whether each name in it is a folder."""
        self._other_stores: dict[tuple[str, str], ObjectStore] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_listings": {}}  # Workers list nothing.

    def roots(self) -> list[str]:
        return list(dict.fromkeys([self.root, unquote(self.root)]))

    def shown(self, path: str) -> str:
        return f"{self.uri.origin}/{path.removeprefix(self._base).lstrip('/')}".rstrip("/")

    def recorded(self, path: str) -> str:
        return self.shown(path)

    def look(self, path: str) -> PathInfo | None:
        from pyarrow.fs import FileType

        folder, _, name = path.rpartition("/")
        if folder in self._listings:
            if name not in self._listings[folder]:
                return None
            is_folder = self._listings[folder][name]
        else:
            file_type = self.store.get_file_info(path).type
            if file_type == FileType.NotFound:
                return None
            is_folder = file_type == FileType.Directory
        return PathInfo(path, is_folder, (self.store.type_name, self._account, path))

    def stamp(self, path: str) -> Stamp | None:
        with self.open(path) as handle:
            metadata = handle.metadata()
            return Stamp(handle.size(), metadata.get("ETag") or metadata.get("generation"))

    def names(self, folder: str) -> list[str]:
        if folder not in self._listings:
            self._list(folder, recursive=False)
        return sorted(self._listings[folder])

    def prefetch(self, folder: str) -> None:
        # One listing of the whole prefix spares a request for each partition.
        if folder not in self._listings:
            self._list(folder, recursive=True)

    def open(self, path: str) -> pa.NativeFile:
        return self.store.open_input_file(path)

    def failure(self, path: str, error: Exception) -> Error:
        return self.uri.failure(f"read {self.shown(path)}", error)

    def scrub(self, message: str) -> str:
        return self.uri.scrub(message)

    def path_of(self, key: str) -> str:
        """Return the path of another key in this bucket."""
        return f"{self._base}/{key}"

    def store_of(self, other: Uri) -> "ObjectStore":
        """Return the store of a URI that has no credentials. One of the same kind gets ours."""
        bucket = (other.scheme, other.host)
        if bucket == (self.uri.scheme, self.uri.host):
            return self
        if bucket not in self._other_stores:
            self._other_stores[bucket] = ObjectStore(self.uri.lent_to(other))
        return self._other_stores[bucket]

    def _list(self, folder: str, recursive: bool) -> None:
        from pyarrow.fs import FileSelector

        infos = self.store.get_file_info(FileSelector(folder, recursive=recursive))
        self._listings[folder] = {}
        for info in infos:
            parent, _, name = info.path.rpartition("/")
            self._listings.setdefault(parent, {})[name] = not info.is_file


def _azure_account(store: Any) -> str | None:
    """Return the account within which an Azure container is named."""
    if store.type_name != "abfs":
        return None
    _, (settings,) = store.__reduce__()  # Arrow has no attribute for it.
    return str(settings["account_name"])


class StandardInput(FileSystem):
    """Standard input, as a filesystem with one file."""

    portable = False

    def __init__(self) -> None:
        self.root = "-"
        self._pipe: _Pipe | None = None

    def shown(self, path: str) -> str:
        return _STANDARD_INPUT

    def recorded(self, path: str) -> str:
        return _STANDARD_INPUT

    def look(self, path: str) -> PathInfo | None:
        return PathInfo(path, False, _STANDARD_INPUT) if path == self.root else None

    def stamp(self, path: str) -> None:
        return None

    def open(self, path: str) -> pa.NativeFile:
        if self._pipe is None:
            self._pipe = _Pipe()
        return pa.PythonFile(_PipeCursor(self._pipe), mode="r")


_used_inputs: WeakSet[IO[bytes]] = WeakSet()


class _Pipe:
    """The bytes of standard input.

    The first ones are kept in a temporary file, so that a format can plan and then read. The others
    stream by, unless the format asks for the end first, as Parquet does. Then all are kept.
    """

    def __init__(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(
                "The source - is standard input, but nothing is piped into it. Pipe the log in, "
                "or name a file."
            )
        self._stream = sys.stdin.buffer
        if self._stream in _used_inputs:
            raise read_twice("Standard input")
        _used_inputs.add(self._stream)
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        finalize(self, self._file.close)
        self._bytes_read = 0
        self._bytes_kept = 0
        self._lock = threading.Lock()
        if not self._read_on(1, keep=True):
            raise InputError("Standard input is empty. Check the command that feeds it.")

    def size(self) -> int:
        """Read to the end, keeping every byte, and return their number."""
        with self._lock:
            while self._read_on(_PIPE_READ_BYTES, keep=True):
                pass
            return self._bytes_read

    def read_at(self, position: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(min(position, self._bytes_kept))
            kept = self._file.read(size)
            self._file.seek(self._bytes_kept)
            if len(kept) == size or position > self._bytes_read:
                return kept
            if position + len(kept) < self._bytes_read:  # The next bytes have streamed by.
                raise read_twice("Standard input")
            return kept + self._read_on(size - len(kept), keep=self._bytes_read < _KEPT_BYTES)

    def _read_on(self, size: int, keep: bool) -> bytes:
        """Read the stream's next bytes. They can be kept only if all earlier ones were."""
        has_no_gap = self._bytes_kept == self._bytes_read
        data = self._stream.read(size)
        self._bytes_read += len(data)
        if keep and has_no_gap:
            self._keep(data)
        return data

    def _keep(self, data: bytes) -> None:
        try:
            while data:  # An unbuffered file may take only some of the bytes.
                written = self._file.write(data)
                self._bytes_kept += written
                data = data[written:]
        except OSError as error:
            raise ResourceError(
                f"Cannot keep standard input in {tempfile.gettempdir()}: {error.strerror}. Set "
                "TMPDIR to a folder with room, or name a file."
            ) from None


class _PipeCursor(io.RawIOBase):
    """One reader's position in the pipe."""

    def __init__(self, pipe: _Pipe) -> None:
        self._pipe = pipe
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._position = self._pipe.size() + offset
        elif whence == os.SEEK_CUR:
            self._position += offset
        else:
            self._position = offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._pipe.read_at(self._position, self._pipe.size() if size < 0 else size)
        self._position += len(data)
        return data
