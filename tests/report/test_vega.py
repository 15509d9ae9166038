"""The cached script, and the child process that makes it. A quick bundler stands in for Vega's."""

import os
import sys

import pytest

from scoresweep.core import cache
from scoresweep.report.charts import vega

BUNDLER = """
import os
__version__ = "1.0"
def javascript_bundle():
    exec(os.environ.get("BEFORE_BUNDLING", ""))
    return f"é {os.getpid()} " + "x" * 200_000
"""


@pytest.fixture(autouse=True)
def bundler(tmp_path, monkeypatch):
    (tmp_path / "vl_convert.py").write_text(BUNDLER, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SHIPPED", tmp_path / "prebuilt")
    monkeypatch.setitem(sys.modules, "vl_convert", None)  # so that it is put back afterwards
    del sys.modules["vl_convert"]
    yield
    vega.script.cache_clear()


def maker():
    """Return the process that bundled the script that a new run would get."""
    vega.script.cache_clear()
    with vega.bundling_ahead():
        accent, pid, rest = vega.script().split()
    assert (accent, rest) == ("é", "x" * 200_000)
    return int(pid)


def test_a_child_bundles_once_for_each_version():
    first = maker()
    assert maker() == first != os.getpid()
    sys.modules["vl_convert"].__version__ = "1.1"
    assert maker() != first


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:20] + bytes([b[20] ^ 1]) + b[21:]]
)
def test_a_damaged_cache_is_replaced(tmp_path, damage):
    first = maker()
    (file,) = (tmp_path / "cache" / "scoresweep").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert first != maker() == maker()


def test_the_script_of_a_wheel_needs_no_bundler(monkeypatch):
    first = maker()
    vega.prebuild(cache.SHIPPED)
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    assert maker() == first


def test_no_cache_folder_is_needed(tmp_path):
    (tmp_path / "cache").touch()
    assert maker() != maker()


def test_a_failed_child_is_not_believed(monkeypatch):
    failure = f"if os.getpid() != {os.getpid()}: print('half', flush=True); os._exit(1)"
    monkeypatch.setenv("BEFORE_BUNDLING", failure)
    assert maker() == os.getpid()


def test_a_run_that_fails_does_not_wait_for_the_child(monkeypatch):
    monkeypatch.setenv("BEFORE_BUNDLING", "import time; time.sleep(30)")
    with vega.bundling_ahead():
        (child,) = vega._children
    assert child.returncode not in (None, 0)
