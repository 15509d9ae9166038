"""Events that outgrow the memory limit label the same rows as events in memory."""

import json
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.core.options import Events
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.scan.scanner import Scanner
from tests.logs import assert_same, shrunk
from tests.scan.reading import drain, select, write

AS_OF = datetime(2026, 3, 31)
MATURITY = timedelta(3)
TIMES = st.builds(
    lambda days, micros: AS_OF - timedelta(days, microseconds=micros),
    st.integers(-1, 8),
    st.sampled_from([-1, 0, 1, 43_200_000_000]),
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    log=st.lists(st.tuples(st.integers(0, 9), TIMES), max_size=20),
    events=st.lists(st.tuples(st.none() | st.integers(0, 9), st.none() | TIMES), max_size=20),
    kind=st.sampled_from([pa.int64(), pa.string()]),
    spill=st.booleans(),
)
def test_late_events_against_a_loop(tmp_path_factory, log, events, kind, spill):
    log, events = ([(10, AS_OF - timedelta(9)), *rows] for rows in (log, events))
    log_table, event_table = (
        pa.table({"id": pa.array(keys).cast(kind), "ts": times, "s": range(len(keys))})
        for keys, times in (zip(*rows, strict=True) for rows in (log, events))
    )
    window = {"time": "ts", "as_of": AS_OF, "maturity": MATURITY, "missing": "drop"}
    options = select(
        log_table, events=Events(event_table, "id", "ts"), repeated_keys="keep", **window
    )
    limit = SpillLimit(1, tmp_path_factory.getbasetemp()) if spill else None
    with shrunk():
        rows = drain(Scanner(options, key_limit=limit))
    known = [(key, time) for key, time in events if time is not None and time < AS_OF]
    assert rows.labels == [
        any(key == row_key and time <= paid + MATURITY for key, time in known)
        for row_key, paid in log
        if paid < AS_OF - MATURITY
    ]
    assert rows.provenance.event_age_days == min((AS_OF - time).days for _, time in known)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_millions_of_events_keep_to_the_least_memory_limit(tmp_path):
    keys = np.random.default_rng(0).permutation(6_000_000) * 7919
    log = write(tmp_path / "log.parquet", {"s": np.arange(300_000.0), "id": keys[::20]})
    events = write(tmp_path / "events.parquet", {"id": keys[:4_500_000]})
    script = f"""
import json, re, scoresweep as ss
events = ss.Events({str(events)!r}, key="id")
result = ss.evaluate({str(log)!r}, score="s", events=events, memory_limit="320MiB")
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([result.positives, result.roc_auc, int(peak) >> 10]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert not done.stderr
    positives, roc_auc, peak = json.loads(done.stdout)
    assert (positives, roc_auc) == (225_000, 0)
    assert peak < 320


def test_spilled_events_with_spilled_rows(tmp_path):
    rng = np.random.default_rng(1)
    log = {"s": rng.random(200), "id": np.arange(200), "y": np.arange(200) % 3 == 0}
    with shrunk(memory_bytes=1000):
        events = ss.Events({"id": np.arange(0, 300, 3)}, key="id")
        spilled = ss.evaluate(log, score="s", events=events, spill_dir=tmp_path)
    assert_same(spilled, ss.evaluate(log, score="s", label="y"))
