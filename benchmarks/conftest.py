"""The `race` fixture: time one contender at one piece of work, and check its answer.

A target is a ratio of two medians in one run. `benchmarks/table.py` judges and prints them.
"""

import pytest

from benchmarks import table

_answers = {}


@pytest.fixture
def race(benchmark):
    def run(work, who, call, *, answer=lambda result: result, targets=None, rounds=7, rel=1e-9):
        """Return `call()`, having timed it. Its `answer` must agree with the others' for `work`.

        An answer is a dict of numbers, and contenders are compared on the keys that they share.
        `targets` maps another contender, or "peers" for the fastest, to the least speed-up over
        it; one below 1 allows that much slower.
        """
        benchmark.group = work
        benchmark.extra_info.update(who=who, targets=targets or {})
        result = benchmark.pedantic(call, rounds=rounds, warmup_rounds=1 if rounds > 1 else 0)
        known = _answers.setdefault(work, {})
        for name, value in answer(result).items():
            assert value == pytest.approx(known.setdefault(name, value), rel=rel, abs=0), name
        return result

    return run


def pytest_terminal_summary(terminalreporter, config):
    timed = [
        each.as_dict(include_data=False) for each in config._benchmarksession.benchmarks if each
    ]
    if text := table.markdown(timed):
        terminalreporter.section("ratios")
        terminalreporter.write_line(text)
