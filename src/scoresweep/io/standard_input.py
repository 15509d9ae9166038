"""Standard input, as a filesystem with one file.

Its first bytes are kept in a temporary file, so that a format can plan and then read. The others
stream by, unless the format asks for the end first, as Parquet does: then all are kept.
"""

import io
import os
import sys
import tempfile
import threading
from typing import IO
from weakref import WeakSet, finalize

import pyarrow as pa

from scoresweep.errors import InputError, ResourceError, read_twice
from scoresweep.io.filesystem import FileSystem, PathInfo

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
