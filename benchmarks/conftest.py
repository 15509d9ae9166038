"""The `race` fixture: time one contender at one piece of work, and check its answer.

A target is a ratio of two medians in one run. `tables/targets.py` judges and prints them.
"""

import compileall
from pathlib import Path

import pytest

import scoresweep
from benchmarks.tables import targets as target_tables

_answers = {}


def pytest_sessionstart():
    # As an install would. Otherwise each timed process may compile our source again.
    compileall.compile_dir(Path(scoresweep.__file__).parent, quiet=2)


@pytest.fixture
def race(benchmark):
    def run(work, who, call, answer=dict, *, targets=None, most_bytes=None, rounds=7, rel=1e-9):
        """Return `call()`, having timed it. Its `answer` must agree with the others' for `work`.

        An answer is a dict of numbers, and contenders are compared on the keys that they share.
        `targets` maps another contender, or "peers" for the fastest, to the least speed-up over
        it. One below 1 allows that much slower, and "+5" allows five seconds more.
        """
        benchmark.group = work
        benchmark.extra_info.update(who=who, targets=targets or {})
        # The median of three slow runs leaves out a cold one by itself.
        result = benchmark.pedantic(call, rounds=rounds, warmup_rounds=0 if rounds in (1, 3) else 1)
        if hasattr(result, "peak_bytes"):
            benchmark.extra_info.update(peak_bytes=result.peak_bytes, most_bytes=most_bytes)
        known = _answers.setdefault(work, {})
        for name, value in answer(result).items():
            assert value == pytest.approx(known.setdefault(name, value), rel=rel, abs=0), name
        return result

    return run


def pytest_terminal_summary(terminalreporter, config):
    session = config._benchmarksession
    timed = [run.as_dict(include_data=False) for run in session.benchmarks if run]
    text = target_tables.summary(timed)
    if text:
        terminalreporter.section("ratios")
        terminalreporter.write_line(text)
