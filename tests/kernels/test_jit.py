"""Kernels give the same answers as plain Python, and without Numba's private names."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

LOSSES = {
    "nothing": "",
    "the runtime's option": """
for base in numba.core.cpu.CPUTargetOptions.__mro__:
    if "_nrt" in vars(base):
        delattr(base, "_nrt")
""",
    "the loader": """
Cache = numba.core.caching.Cache
loader = Cache._load_overload
del Cache._load_overload
Cache.load_overload = lambda self, sig, context: context.refresh() or loader(self, sig, context)
""",
    "the loader's arguments": """
Cache = numba.core.caching.Cache
loader = Cache._load_overload
Cache._load_overload = lambda self: None
Cache.load_overload = lambda self, sig, context: context.refresh() or loader(self, sig, context)
""",
    "the dispatcher's cache": """
def renamed(self):
    if "scoresweep" in sys._getframe(1).f_globals["__name__"]:
        raise AttributeError("_cache")
    return self.renamed
numba.core.dispatcher.Dispatcher._cache = property(renamed, lambda s, v: setattr(s, "renamed", v))
""",
}
ONE_KERNEL = """
import numpy as np
from scoresweep.kernels.counting import running_sums
running_sums(np.array([0.5, 2]), np.array([2]), sums := np.empty(3))
hits = sum(running_sums.stats.cache_hits.values())
print(sums.tolist(), hits, "numba.np.linalg" in sys.modules)
"""


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-W", "error", *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def numbers(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [each for item in items for each in numbers(item)]
    return [value] if isinstance(value, int | float) else []


def test_every_kernel_gives_the_same_with_the_jit_off():
    compiled, plain = (
        json.loads(python("-m", "tests.kernels.workload", NUMBA_DISABLE_JIT=off)) for off in "01"
    )
    assert compiled["unused"] == []
    # Python's lgamma is not the C library's.
    expected = pytest.approx(numbers(compiled["figures"]), rel=1e-11, abs=0, nan_ok=True)
    assert numbers(plain["figures"]) == expected


@pytest.mark.parametrize("lost", LOSSES)
def test_a_private_name_that_is_gone_costs_only_time(tmp_path, lost):
    code = f"import sys, numba\n{LOSSES[lost]}\n{ONE_KERNEL}"
    cold, warm = (python("-c", code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert cold == "[0.0, 0.5, 2.5] 0 True\n"
    hits = int("cache" not in lost)  # Numba's own files could serve old code, so none are used
    assert warm == f"[0.0, 0.5, 2.5] {hits} {lost != 'nothing'}\n"


OWN_KERNEL = """
from scoresweep.kernels.jit import kernel

@kernel
def answer(x):
    return x + CONSTANT

CONSTANT = {}
print(answer(0), sum(answer.stats.cache_hits.values()))
"""
FULL_DISK = (
    "import pathlib\ndef fail(*_): raise OSError(28, 'full')\npathlib.Path.write_bytes = fail\n"
)


def test_a_damaged_stale_or_unwritable_cache_never_runs_old_code(tmp_path):
    script = tmp_path / "own.py"

    def run(constant, before=""):
        script.write_text(OWN_KERNEL.format(constant))
        os.utime(script, (1, 1))  # as in a container's image
        code = f"{before}import sys; sys.path.append({str(tmp_path)!r}); import own"
        return python("-B", "-c", code, NUMBA_CACHE_DIR=str(tmp_path / "cache")).split()

    assert (run(1), run(1)) == (["1", "0"], ["1", "1"])
    [file] = [each for each in (tmp_path / "cache").rglob("*") if each.is_file()]
    whole = file.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:-200] + b"\xff" + whole[-199:]):
        file.write_bytes(damaged)
        assert run(1) == ["1", "0"]
    assert run(1) == ["1", "1"]
    assert (run(2, FULL_DISK), run(2), run(2)) == (["2", "0"], ["2", "0"], ["2", "1"])
