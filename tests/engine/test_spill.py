"""Past the memory limit, answers stay the same and no exit leaves a file behind."""

import errno
import gc
import json
import os
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.core.options import Resources
from scoresweep.engine import threads
from scoresweep.engine.budget import Budget
from tests.logs import (
    COLUMNS,
    assert_same,
    assert_same_tables,
    fraud_log,
    is_spilled,
    shrunk,
    write,
)

ROOT = Path(__file__).resolve().parents[2]
FLAGS = ["--score", "score", "--label", "label"]
MONEY = {"weight": "weight", "amount": "amount"}
linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks at open files in /proc")


def short_of_memory():
    return shrunk(range_rows=200, span_rows=500, memory_bytes=60_000)


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "log.parquet", fraud_log(10_000), 700)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "spill").mkdir()
    return tmp_path / "spill"


def open_in(folder, pid="self"):
    links = Path(f"/proc/{pid}/fd").iterdir()
    return [link for link in links if link.exists() and str(folder) in os.readlink(link)]


@pytest.mark.parametrize("options", [{}, MONEY], ids=["plain", "money"])
@pytest.mark.parametrize("shape", ["usual", "sorted", "drifting", "one score in 90%"])
def test_spilled_results_are_those_in_memory(tmp_path, shape, options):
    log = fraud_log(10_000)
    if shape == "sorted":
        log["score"].sort()
    elif shape == "drifting":
        log["score"] += np.linspace(0, 3, 10_000)
    elif shape != "usual":
        log["score"][np.arange(10_000) % 10 > 0] = 0.02
    path = write(tmp_path / "log.parquet", log)
    expected = ss.evaluate_by(path, "shop", **COLUMNS, **options)
    with short_of_memory():
        groups = ss.evaluate_by(path, "shop", **COLUMNS, **options)
        results = dict(groups)
    assert is_spilled(groups.overall)
    assert_same(groups.overall, expected.overall)
    for key in expected:
        assert_same(results[key], expected[key])
    assert_same_tables(groups.table(0.02), expected.table(0.02))


def test_the_command_writes_the_same_from_spill_files(path, tmp_path, capsys):
    def outputs(name):
        files = [tmp_path / f"{name}.{kind}" for kind in ("csv", "sweep")]
        wanted = ["--metric", "recall(precision>=0.5)", "--curve", files[0], "--save", files[1]]
        assert execute(list(map(str, ["eval", path, *FLAGS, "--json", *wanted]))) == 0
        document = json.loads(capsys.readouterr().out)
        document["metrics"] = {key: round(x, 12) for key, x in document["metrics"].items()}
        return document, files[0].read_text(), ss.load(files[1]).curve()

    with short_of_memory():
        spilled = outputs("spilled")
    assert spilled == outputs("held")


@linux
def let_the_workers_finish():
    """A task that the caller took over stays in the pool's queue until a worker discards it."""
    workers = Budget.of(Resources()).threads - 1
    if workers:
        barrier = threading.Barrier(workers)
        list(threads._pool(workers).map(lambda _: barrier.wait(30), range(workers)))


def test_spill_files_are_nameless_private_and_freed(path, folder):
    with short_of_memory():
        closed, dropped = (ss.evaluate(path, spill_dir=folder, **COLUMNS) for _ in range(2))
    let_the_workers_finish()
    assert not list(folder.iterdir())
    assert [stat.S_IMODE(link.stat().st_mode) for link in open_in(folder)] == [0o600, 0o600]
    with closed:
        pass
    let_the_workers_finish()
    assert len(open_in(folder)) == 1
    assert closed.roc_auc == dropped.roc_auc
    with pytest.raises(ss.InputError, match="has been closed"):
        closed.curve()
    del dropped
    let_the_workers_finish()
    gc.collect()
    assert not open_in(folder)


def test_two_runs_share_a_spill_folder(tmp_path, folder):
    paths = [write(tmp_path / f"{i}.parquet", fraud_log(10_000, i), 700) for i in range(2)]
    with short_of_memory(), ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda p: ss.evaluate(p, spill_dir=folder, **COLUMNS), paths))
    for result, path in zip(results, paths, strict=True):
        assert is_spilled(result)
        assert_same(result, ss.evaluate(path, **COLUMNS))


@pytest.mark.parametrize("room", [0, 30_000, 120_000], ids=["at once", "spilling", "merging"])
def test_a_full_disk(path, folder, tmp_path, monkeypatch, capsys, room):
    def filling(file, buffers, offset):
        if sum(written) >= room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        written.append(os.pwrite(file, buffers[0][: room - sum(written)], offset))
        return written[-1]

    earlier_curve = '"threshold","tp"\n0.5,1\n'
    written = []
    monkeypatch.setattr(os, "pwritev", filling)
    (older := tmp_path / "curve.csv").write_text(earlier_curve)
    with short_of_memory():
        code = execute(["eval", str(path), *FLAGS, f"--spill-dir={folder}", f"--curve={older}"])
    out, err = capsys.readouterr()
    assert (code, out, older.read_text()) == (3, "", earlier_curve), err
    assert f"{folder}: No space left on device" in err


STOPPING = """
import sys, time
from scoresweep.core import progress
from scoresweep.cli import main
from tests.engine.test_spill import short_of_memory

def wait(stage, done, total, wanted=sys.argv.pop(1)):
    if stage == wanted:
        print(flush=True)
        time.sleep(100)

progress.report = wait
with short_of_memory():
    main()
"""


@linux
@pytest.mark.parametrize("stage", ["merging", "saving"])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.slow
def test_a_signal_in_mid_run(path, folder, tmp_path, name, stage):
    (out := tmp_path / "out").mkdir()
    older = out / "day.sweep"
    ss.evaluate(score=[0.9, 0.1], label=[1, 0]).save(older)
    earlier_sweep = older.read_bytes()
    arguments = [stage, "eval", path, *FLAGS, "--spill-dir", folder, "--save", older]
    with psutil.Popen(
        [sys.executable, "-c", STOPPING, *arguments],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"\n", process.stderr.read()
        assert open_in(folder, process.pid)
        process.send_signal(number := signal.Signals[name])
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode in (-number, 128 + number)
    assert (older.read_bytes(), list(folder.iterdir())) == (earlier_sweep, [])
    if name != "SIGKILL":
        assert list(out.iterdir()) == [older]
