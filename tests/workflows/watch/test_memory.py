"""Many groups keep to the memory limit, or are refused with the limit that they need."""

import re
import sys

import numpy as np
import pytest

import scoresweep as ss
from benchmarks.processes import measure
from scoresweep.engine.budget import parse_size
from tests.logs import write
from tests.workflows.watch.days import AS_OF, NEWEST, watch


def many_groups(groups, rows):
    rng = np.random.default_rng(0)
    days = np.datetime64(NEWEST) - rng.integers(0, 29, rows)
    return {
        "ts": days.astype("datetime64[s]"),
        "shop": np.arange(rows) % groups,
        "p": rng.random(rows),
        "y": rng.random(rows) < 0.1,
    }


def test_too_many_groups_are_refused():
    words = "Judging 30,000 groups over 29 days needs about .* the limit is 512MiB"
    with pytest.raises(ss.InputError, match=words):
        watch(many_groups(30_000, 60_000), by="shop", memory_limit="512MiB")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the budget is measured on Linux")
def test_the_limit_that_a_refusal_names_is_enough(tmp_path):
    path = write(tmp_path / "log.parquet", many_groups(30_000, 60_000))
    with pytest.raises(ss.InputError) as refusal:
        watch(path, by="shop", memory_limit="512MiB")
    limit = re.search(r"needs about (\S+)", str(refusal.value))[1]
    options = f"score='p', time='ts', by='shop', as_of='{AS_OF}', memory_limit='{limit}'"
    call = f"ss.watch('{path}', {options})"
    done = measure([sys.executable, "-c", f"import scoresweep as ss; print(len({call}.alarms))"])
    assert done.peak_bytes < parse_size(limit)
