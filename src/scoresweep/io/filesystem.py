"""Where files live: on a local disk, or in an object store behind one of Arrow's filesystems."""

import os
import stat
from collections.abc import Hashable
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from scoresweep.errors import Error, InputError
from scoresweep.uris import Uri, is_remote, local_path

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
