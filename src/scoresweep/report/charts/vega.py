"""Vega, Vega-Lite and Vega-Embed as one script.

Bundling takes seconds and holds Python's lock, so the script is cached on disk, and a command that
finds none there has a child process make it during the evaluation.
"""

import os
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scoresweep.core.errors import Error
from scoresweep.core.outputs import whole_file

_BUNDLE = """
import sys
sys.path[:] = sys.argv[1:]
import vl_convert
sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())
"""
_children: list["subprocess.Popen[bytes]"] = []
_scripts: list[str] = []


def script() -> str:
    """Return the script, which a process gets only once."""
    if not _scripts:
        _scripts.append(_cached() or _saved(_from_child() or _bundled()))
    return _scripts[0]


@contextmanager
def bundling_ahead() -> Iterator[None]:
    """Start on the script now, if it is not at hand. The child process ends with the block."""
    if not (_scripts or _cached()):
        with suppress(OSError):
            command = [sys.executable, "-c", _BUNDLE, *sys.path]
            child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            _children.append(child)
    try:
        yield
    finally:
        while _children:
            with _children.pop() as child:
                child.kill()


def _from_child() -> str | None:
    if not _children:
        return None
    output, _ = _children[0].communicate()
    return None if _children[0].returncode else output.decode()


def _bundled() -> str:
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def _cache_file() -> Path:
    """The version fixes the script. Whoever keeps the compiled kernels keeps this with them."""
    from vl_convert import __version__  # type: ignore[attr-defined]

    folder = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(folder or Path.home() / ".cache", "scoresweep", f"vega-{__version__}.js.zlib")


def _cached() -> str | None:
    # zlib's checksum catches a damaged file. RuntimeError means that there is no home folder.
    with suppress(OSError, RuntimeError, zlib.error):
        return zlib.decompress(_cache_file().read_bytes()).decode()
    return None


def _saved(text: str) -> str:
    with suppress(OSError, RuntimeError, Error):
        (path := _cache_file()).parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as draft:
            draft.write_bytes(zlib.compress(text.encode(), 1))
    return text
