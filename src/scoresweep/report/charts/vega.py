"""Vega, Vega-Lite and Vega-Embed as one script.

Bundling them takes seconds and holds Python's lock. So the wheel brings the script, and any other
install caches it. A command that finds it in neither place has a child process bundle it during the
evaluation.
"""

import functools
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scoresweep.core import cache

_SHIPPED_NAME = "vega.js"
_BUNDLING_PROGRAM = """
import sys
sys.path[:] = sys.argv[1:]
import vl_convert
sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())
"""
_children: list["subprocess.Popen[bytes]"] = []


@functools.cache
def script() -> str:
    """Return the script."""
    bundle = _stored()
    if bundle is None:
        bundle = _from_child() or _bundle()
        cache.write_cached(_cached_name(), bundle)
    return bundle.decode()


@contextmanager
def bundling_ahead() -> Iterator[None]:
    """Start on the script now, if it is not at hand. The child process ends with the block."""
    if _stored() is None:
        with suppress(OSError):
            command = [sys.executable, "-c", _BUNDLING_PROGRAM, *sys.path]
            child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            _children.append(child)
    try:
        yield
    finally:
        while _children:
            with _children.pop() as child:
                child.kill()


def prebuild(folder: Path) -> None:
    """Write the script to a folder, for a wheel."""
    cache.write(folder / _SHIPPED_NAME, script().encode())


def _stored() -> bytes | None:
    return cache.read_shipped(_SHIPPED_NAME) or cache.read_cached(_cached_name())


def _cached_name() -> str:
    from vl_convert import __version__  # type: ignore[attr-defined]

    return f"vega-{__version__}.js"


def _from_child() -> bytes | None:
    if not _children:
        return None
    output, _ = _children[0].communicate()
    return None if _children[0].returncode else output


def _bundle() -> bytes:
    import vl_convert

    return vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]
