"""Machine code on disk, which is used only if it is whole, and of this very source.

Numba finds the folder, and turns code into bytes and back. Its own files have no checksum, and an
index that is written first, so that a failed write leaves the index pointing at older code. Each of
ours stands alone. All this uses private names of Numba: if they change, nothing is cached.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from scoresweep.core.outputs import whole_file


class _CodeFiles:
    """Takes the place of Numba's `IndexDataCacheFile`."""

    def __init__(self, folder: str, function: Callable[..., Any]) -> None:
        self._stem = Path(folder, f"{function.__module__}.{function.__qualname__}")
        self._source = _digest_of_source(function.__code__.co_filename)

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            if stored[:32] == self._digest(code := stored[32:]):
                own_key, data = pickle.loads(code)
                return data if own_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        code = numba.core.serialize.dumps((key, data))
        with whole_file(self._path(key)) as draft:
            draft.write_bytes(self._digest(code) + code)

    def flush(self) -> None:
        """There is no index."""

    def _digest(self, code: bytes) -> bytes:
        return hashlib.sha256(self._source + code).digest()

    def _path(self, key: Any) -> Path:
        """One file for each signature, processor and Python. Newer source writes over it."""
        name = hashlib.sha256(repr((key[:2], sys.version_info[:2])).encode()).hexdigest()[:16]
        return Path(f"{self._stem}-{name}.code")


@cache
def _digest_of_source(path: str) -> bytes:
    """A kernel's code depends on its own file, on jit.py and on Numba."""
    texts = (each.read_bytes() for each in (Path(path), Path(__file__).with_name("jit.py")))
    return hashlib.sha256(b"".join([*texts, numba.__version__.encode()])).digest()


def enable_cache(compiled: Any, quick: bool) -> None:
    """Cache a kernel, if any folder is writable. With `quick`, it uses none of Numba's runtime."""
    with suppress(AttributeError):
        none = compiled._cache  # noqa: SLF001
        try:
            compiled.enable_caching()
            _take_over(compiled._cache, compiled.py_func, quick)  # noqa: SLF001
        except (AttributeError, OSError, RuntimeError):
            compiled._cache = none  # noqa: SLF001


def _take_over(own: Any, function: Callable[..., Any], quick: bool) -> None:
    own._cache_file  # noqa: B018, SLF001  (it must exist)
    own._cache_file = _CodeFiles(own.cache_path, function)  # noqa: SLF001
    # The usual loader first imports the whole compiler, and SciPy with it: 0.6 s of each process.
    loaders = [getattr(own, "_load_overload", None) if quick else None, own.load_overload]
    own.load_overload = _first_that_works(*filter(None, loaders))
    own.save_overload = _first_that_works(own.save_overload)


def _first_that_works(*functions: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        for function in functions:
            with suppress(Exception):
                return function(*arguments)
        return None

    return call
