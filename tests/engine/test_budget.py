"""Threads and memory: what the container allows, and what the caller asks for."""

import numpy as np
import pyarrow as pa
import pytest

import scoresweep as ss
from scoresweep.core.options import Resources
from scoresweep.engine import budget
from scoresweep.engine.budget import Budget, container_limits, parse_size, size_text
from tests.logs import COLUMNS, fraud_log, is_spilled, shrunk

GIB = 1 << 30
CONTAINERS = {
    "v2": ("0::/", {"memory.max": f"{GIB}\n", "cpu.max": "150000 100000\n"}, (2, GIB)),
    "v2 without limits": ("0::/", {"memory.max": "max\n", "cpu.max": "max 100000\n"}, (None, None)),
    "v2 with a tighter parent": (
        "0::/pod/job",
        {"pod/memory.max": f"{GIB}", "pod/job/memory.max": f"{4 * GIB}"},
        (None, GIB),
    ),
    "v1, seen from inside": (
        "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
        {
            "memory/memory.limit_in_bytes": f"{2 * GIB}",
            "cpu,cpuacct/cpu.cfs_quota_us": "300000",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
        (3, 2 * GIB),
    ),
    "v1 without a quota": (
        "3:cpu:/",
        {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
        (None, None),
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_container_limits(tmp_path, name):
    listing, files, expected = CONTAINERS[name]
    paths = {f"sys/fs/cgroup/{path}": text for path, text in files.items()}
    for path, text in (paths | {"proc/self/cgroup": listing}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert container_limits(tmp_path) == expected


def test_the_default_is_the_containers_cores_and_half_its_memory(monkeypatch):
    monkeypatch.setattr(budget, "container_limits", lambda: (1, 2 * GIB))
    assert Budget.of(Resources()) == Budget(threads=1, limit=GIB)


@pytest.mark.parametrize(
    ("text", "size"),
    [("2GiB", 2 * GIB), (" 2 gib ", 2 * GIB), ("1.5G", 1.5 * GIB), ("2GB", 2e9), (GIB, GIB)],
)
def test_sizes(text, size):
    assert parse_size(text) == size
    assert size <= parse_size(size_text(parse_size(text))) < 1.01 * size


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memory_limit": "64MiB"}, r"'64MiB' is too small.*at least \d+MiB"),
        ({"memory_limit": "lots"}, "'lots'.*512MiB"),
        ({"memory_limit": 10**400}, "Cannot read the memory limit"),
        ({"spill_dir": 3}, "spill_dir must be a path"),
        ({"weight_kind": np.ones(2)}, "weight_kind must be"),
        ({"threads": 0}, "threads is 0"),
        ({"threads": 1.5}, "threads is 1.5"),
        ({"spill_dir": "/no/such/folder"}, "/no/such/folder is not a folder"),
    ],
)
def test_bad_resources_are_refused_before_the_source_is_opened(options, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate("absent.parquet", **COLUMNS, **options)


@pytest.mark.parametrize(
    "work",
    [
        lambda log, **limit: ss.compare(log, ["score", "amount"], ["ks"], label="label", **limit),
        lambda log, **limit: ss.evaluate(log, cluster="shop", **COLUMNS, **limit),
    ],
    ids=["paired", "clusters"],
)
@pytest.mark.slow
def test_ids_spill_at_the_least_limit(work):
    log = fraud_log(1_500_000, rate=0.0001)
    spilled, held = work(log, memory_limit=budget.LEAST_LIMIT), work(log)
    if isinstance(held, ss.Comparison):
        assert all(map(is_spilled, spilled.models.values()))
        assert spilled.differences == held.differences
    else:
        assert is_spilled(spilled)
        assert spilled.interval("ks") == held.interval("ks")


def test_a_stream_of_clusters_spills_when_it_gets_too_long():
    log = pa.table(fraud_log(5000))
    with shrunk(span_rows=100, memory_bytes=50_000):
        result = ss.evaluate(log.to_reader(100), cluster="shop", **COLUMNS)
    assert is_spilled(result)
    assert result.interval("ks") == ss.evaluate(log, cluster="shop", **COLUMNS).interval("ks")
