"""Where files live: on a local disk, or in an object store behind one of Arrow's filesystems."""

import os
import re
import stat
from collections.abc import Hashable
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from scoresweep.errors import Error, InputError, ResourceError

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)", re.DOTALL)
# "key:secret@", even where the secret holds a "/" that should have been escaped; not "host:port/".
_CREDENTIALS = re.compile(r"[^/?]*:[^/?]*@|[^/?:]*:(?!\d+/)[^@]*@")


class PathInfo(NamedTuple):
    path: str
    is_folder: bool
    identity: Hashable
    """The same for two paths to one file."""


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
    """A bucket. The URI's user, password and query may be secret, and are never shown."""

    remote = True

    def __init__(self, uri: str, scheme: str, rest: str) -> None:
        from pyarrow import fs

        signed = _CREDENTIALS.match(rest)
        user = signed[0][:-1] if signed else ""
        address, _, query = rest[signed.end() if signed else 0 :].partition("?")
        values = re.findall(r"(?:^|&)(?!scheme=|region=|endpoint_override=)[^=&]*=([^&]+)", query)
        secrets = {form for s in [*user.split(":", 1), *values] for form in (s, unquote(s))}
        self._secrets = sorted((s for s in secrets if len(s) > 3), key=len, reverse=True)
        self._uri, self._shown_uri, self._scheme = uri, f"{scheme}://{address}", scheme
        self._endpoint = "".join(re.findall(r"endpoint_override=([^&]*)", query))
        self._listed: dict[str, dict[str, bool]] = {}
        if re.search("[/?#@]", user):
            raise InputError(
                f"The credentials in the URI of {self._shown_uri} hold one of / ? # @. "
                "Percent-encode it (/ is %2F), or set the credentials in the environment."
            )
        try:
            self._filesystem, root = fs.FileSystem.from_uri(uri)
        except (pa.ArrowException, OSError, ValueError, ImportError) as error:
            raise self._failure(self._shown_uri, error) from None
        self.root = root.rstrip("/")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_listed": {}}

    def shown(self, path: str) -> str:
        return f"{self._scheme}://{path}"

    def recorded(self, path: str) -> str:
        return self.shown(path)

    def look(self, path: str) -> PathInfo | None:
        from pyarrow.fs import FileType

        folder, _, name = path.rpartition("/")
        if folder in self._listed:
            is_folder = self._listed[folder].get(name)
        else:
            kind = self._filesystem.get_file_info(path).type
            is_folder = None if kind == FileType.NotFound else kind == FileType.Directory
        identity = (self._filesystem.type_name, self._endpoint, path)
        return None if is_folder is None else PathInfo(path, is_folder, identity)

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

        infos = self._filesystem.get_file_info(FileSelector(folder, recursive=recursive))
        self._listed[folder] = {}
        for info in infos:
            parent, _, name = info.path.rpartition("/")
            self._listed.setdefault(parent, {})[name] = not info.is_file

    def open(self, path: str) -> pa.NativeFile:
        return self._filesystem.open_input_file(path)

    def failure(self, path: str, error: Exception) -> Error:
        return self._failure(self.shown(path), error)

    def _failure(self, shown: str, error: Exception) -> Error:
        kind = ResourceError if "NETWORK_CONNECTION" in str(error) else InputError
        return kind(f"Cannot read {shown}: {self.scrub(str(error))}.")

    def scrub(self, message: str) -> str:
        message = message.replace(self._uri, self._shown_uri)
        for secret in self._secrets:
            message = message.replace(secret, "***")
        return super().scrub(message)


def filesystem_for(typed: str) -> FileSystem:
    """Return the filesystem that a path or URI lies in; its `root` is that path."""
    if (uri := _URI.fullmatch(typed)) is None:
        return FileSystem(typed)
    if uri[1].lower() == "file":
        return FileSystem(unquote(uri[2].removeprefix("localhost")))
    return ObjectStore(typed, uri[1], uri[2])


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
