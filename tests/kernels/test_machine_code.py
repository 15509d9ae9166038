"""Stored machine code runs only if it is whole, of this very source, and for this processor."""

import runpy

import numpy as np
import pytest
from numba.core.errors import TypingError

from scoresweep.core import cache
from scoresweep.kernels import compiler, jit, processors
from scoresweep.kernels.processors import LEVELS, Processor

SOURCE = """
import numpy as np
from scoresweep.kernels.jit import kernel

@kernel("int64[]")
def answer(values):
    {body}
"""
LINUX = "x86_64-unknown-linux-gnu"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A function that calls a new kernel as a new process would, and tells if that compiled."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "SHIPPED", tmp_path / "prebuilt")
    monkeypatch.setattr(jit, "KERNELS", [])
    compilations = []
    object_file = compiler.object_file

    def counted(*arguments):
        compilations.append(arguments)
        return object_file(*arguments)

    monkeypatch.setattr(compiler, "object_file", counted)

    def run(body):
        compilations.clear()
        path = tmp_path / "source.py"
        path.write_text(SOURCE.format(body=body))
        answer = runpy.run_path(str(path), run_name="source")["answer"]
        return answer(np.array([10])), "compiled" if compilations else "loaded"

    return run


def test_each_source_has_its_own_code(run):
    assert run("return values[0] + 1") == (11, "compiled")
    assert run("return values[0] + 2") == (12, "compiled")
    assert run("return values[0] + 1") == (11, "loaded")
    assert run("return values[0] + 2") == (12, "loaded")


def test_code_that_is_damaged_or_under_another_name_is_compiled_again(run, tmp_path):
    run("return 1")
    (file,) = (tmp_path / "scoresweep").iterdir()
    whole = file.read_bytes()
    run("return 2")
    (other,) = set((tmp_path / "scoresweep").iterdir()) - {file}
    flipped = whole[:100] + bytes([whole[100] ^ 1]) + whole[101:]
    for damaged in (b"", whole[:-1], flipped, other.read_bytes()):
        file.write_bytes(damaged)
        assert run("return 1") == (1, "compiled")
    assert run("return 1") == (1, "loaded")


def test_a_cache_that_cannot_be_written_costs_only_time(run, tmp_path):
    (tmp_path / "scoresweep").touch()
    assert run("return 1") == run("return 1") == (1, "compiled")


def test_cached_code_is_not_run_on_another_processor(run, monkeypatch):
    run("return 1")
    other = processors.host()._replace(cpu="generic", features="")
    monkeypatch.setattr(processors, "host", lambda: other)
    monkeypatch.setattr(processors, "runnable_levels", list)
    assert run("return 1") == (1, "compiled")


def test_shipped_code_is_used_if_it_is_whole_and_of_this_source(run, tmp_path):
    if not processors.runnable_levels():
        pytest.skip("a wheel has code only for x86-64 Linux")
    (tmp_path / "scoresweep").touch()  # so that nothing is cached
    run("return 1")
    (kernel,) = jit.KERNELS
    (signature,) = kernel.signatures
    level = Processor.of_level("x86-64-v2")
    file = cache.SHIPPED / kernel.file_name(signature, level)
    cache.write(file, kernel.cached_or_compiled(signature, level))

    assert run("return 1") == (1, "loaded")
    assert run("return 2") == (2, "compiled")
    file.write_bytes(file.read_bytes()[:-1])
    assert run("return 1") == (1, "compiled")


def runnable(monkeypatch, triple, present, absent=()):
    flags = [f"+{name}" for name in present] + [f"-{name}" for name in absent]
    monkeypatch.setattr(processors, "host", lambda: Processor(triple, "any", ",".join(flags)))
    return [level.cpu for level in processors.runnable_levels.__wrapped__()]


def test_a_level_needs_each_of_its_instructions(monkeypatch):
    everything = LEVELS["x86-64-v4"]
    assert runnable(monkeypatch, LINUX, everything) == ["x86-64-v4", "x86-64-v3", "x86-64-v2"]
    for missing, expected in [
        ("avx512vl", ["x86-64-v3", "x86-64-v2"]),
        ("bmi2", ["x86-64-v2"]),
        ("popcnt", []),
    ]:
        assert runnable(monkeypatch, LINUX, everything - {missing}, [missing]) == expected


@pytest.mark.parametrize(
    "triple", ["aarch64-unknown-linux-gnu", "x86_64-apple-darwin22.6.0", "x86_64-pc-windows-msvc"]
)
def test_other_platforms_run_no_shipped_code(monkeypatch, triple):
    assert runnable(monkeypatch, triple, LEVELS["x86-64-v4"]) == []


def test_a_kernel_that_writes_to_an_input_does_not_compile(run):
    with pytest.raises(TypingError, match="readonly"):
        run("values[0] = 1; return 1")


def test_a_kernel_that_may_raise_warns(run):
    with pytest.warns(RuntimeWarning, match="may allocate, raise or call a library"):
        assert run("assert values[0] > 0; return 1") == (1, "compiled")
