"""Everything runs without the calls that Windows lacks, and within any container's limits."""

import subprocess
import sys

import pytest

from scoresweep.engine.budget import container_limits

WITHOUT_POSIX = """
import ctypes, mmap, os, pickle, sys
import numba, numpy as np, pyarrow
from concurrent.futures import ThreadPoolExecutor  # Python's own choose as they are imported

for name in ("register_at_fork", "sysconf", "preadv", "pwritev", "pread", "sched_getaffinity"):
    delattr(os, name)
del mmap.MAP_PRIVATE, mmap.MADV_HUGEPAGE
library = ctypes.CDLL
ctypes.CDLL = lambda name, *more, **named: library(name + "", *more, **named)

import scoresweep as ss
from scoresweep.engine import budget
from scoresweep.io.spill_file import SpillFile

rng = np.random.default_rng(0)
log = {"score": rng.random(1_200_000), "label": rng.random(1_200_000) < 0.1}
whole, transfers, in_turn = ss.evaluate(**log), [], SpillFile._in_turn
budget._overhead = lambda threads: budget.Budget.of(budget.Resources()).limit - (8 << 20)
SpillFile._in_turn = lambda *given: transfers.append(1) or in_turn(*given)
spilled = ss.evaluate(**log, threads=2)
assert transfers and spilled.curve() == whole.curve()
assert pickle.loads(pickle.dumps(spilled)).curve() == whole.curve()
"""


@pytest.mark.slow
def test_a_spilled_run_without_posix_calls():
    done = subprocess.run([sys.executable, "-c", WITHOUT_POSIX], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_controllers_in_another_order_and_a_soft_limit(tmp_path):
    files = {
        "proc/self/cgroup": "3:cpuacct,cpu:/job\n0::/job\n",
        "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "250000",
        "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000",
        "sys/fs/cgroup/job/memory.max": "max",
        "sys/fs/cgroup/job/memory.high": "1000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert container_limits(tmp_path) == (3, 1000)
