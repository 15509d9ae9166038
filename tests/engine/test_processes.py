"""Threads, forks, read-only installs and bounds checks."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import scoresweep as ss
from scoresweep.engine import threads
from tests.logs import COLUMNS, fraud_log, write

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    return [write(folder / f"{i}.parquet", fraud_log(700_000, i), 100_000) for i in range(2)]


def roc_auc(path):
    return ss.evaluate(path, threads=2, **COLUMNS).roc_auc


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )


def test_two_threads_at_once(paths):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(roc_auc, paths * 3)) == list(map(roc_auc, paths)) * 3


def test_a_thread_that_outlives_the_main_one(paths):
    code = f"""
import threading
from scoresweep import evaluate

def work():
    return evaluate({str(paths[0])!r}, score="score", label="label", threads=2).roc_auc

work()
threading.Thread(target=lambda: threading.main_thread().join() or print(work())).start()
"""
    done = python("-c", code)
    assert (done.stdout, done.stderr) == (f"{roc_auc(paths[0])}\n", "")


def test_a_process_that_may_start_no_threads(paths, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    expected = roc_auc(paths[0])
    threads._pool.cache_clear()
    monkeypatch.setattr("threading.Thread.start", refuse)
    assert roc_auc(paths[0]) == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child(paths):
    expected = roc_auc(paths[0])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(roc_auc, [paths[0]]).get(timeout=120) == expected


@pytest.mark.slow
def test_a_first_run_where_no_folder_is_writable(tmp_path):
    # Root ignores permissions, so a file stands where the cache's folder would be made.
    blocked = tmp_path / "file"
    blocked.touch()
    code = (
        "import scoresweep as ss; "
        "print(ss.evaluate(score=[0.9, 0.7, 0.4, 0.2], label=[1, 0, 1, 0]).roc_auc)"
    )
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    done = python("-c", code, **folders)
    assert (done.stdout, done.stderr) == ("0.75\n", "")


def test_the_plain_path_imports_nothing_heavy(paths):
    ss.evaluate(paths[0], **COLUMNS).curve()  # fills the kernel cache
    code = (
        "import sys, scoresweep as ss; "
        f"ss.evaluate({str(paths[0])!r}, score='score', label='label').curve(); "
        "print(*sys.modules)"
    )
    loaded = set(python("-c", code).stdout.split())
    assert "scoresweep.kernels.sorting" in loaded
    assert not loaded & {"numba", "pandas", "pyarrow.dataset", "pyarrow.compute", "dask", "altair"}
    assert not loaded & {"scipy", "numpy.ma", "numpy.random"}


@pytest.mark.slow
def test_kernels_stay_in_bounds():
    overrun = (
        "import numpy as np; from scoresweep.kernels.sorting import count; "
        "count(np.array([3], np.int32), np.zeros(3, np.uint64))"
    )
    assert "IndexError" in python("-c", overrun, NUMBA_BOUNDSCHECK="1").stderr
    tests = [
        "engine/test_properties.py::test_against_a_naive_counter",
        "engine/test_properties.py::test_a_group_is_its_rows_alone",
        "engine/test_shapes.py::test_counts_match_numpy",
        "engine/test_shapes.py::test_any_share_of_positives_and_of_ties",
        "engine/test_shapes.py::test_the_paths_of_a_large_log",
        "io/arrow/test_key_encoder.py",
        "stats/inference/test_intervals.py",
        "kernels/test_sorting.py",
    ]
    paths = [f"{HERE.parent}/{test}" for test in tests]
    flags = ["-q", "-x", "-p", "no:cacheprovider"]
    done = python("-m", "pytest", *flags, *paths, NUMBA_BOUNDSCHECK="1")
    assert done.returncode == 0, done.stdout
