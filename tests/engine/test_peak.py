"""The whole process stays within its limit."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import scoresweep as ss
from benchmarks import logs
from benchmarks.processes import evaluation, measure
from scoresweep.engine.budget import LEAST_LIMIT, parse_size
from tests.logs import COLUMNS, fraud_log, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the budget is measured on Linux"),
]


def test_grouping_saving_and_merging(tmp_path):
    path = write(tmp_path / "log.parquet", fraud_log(5_000_000), 1 << 20)
    saved = tmp_path / "log.sweep"
    flags = ["--weight=weight", "--amount=amount", "--by=shop", f"--save={saved}"]
    flags.append(f"--curve={tmp_path}/curve.parquet")
    merge = [sys.executable, "-m", "scoresweep", "merge", saved, f"--save={saved}2", "--json"]
    for command, limit in [(evaluation(path, *flags), "512MiB"), (merge, "320MiB")]:
        done = measure([*command, "--threads=16", f"--memory-limit={limit}"])
        assert done.json["rows"] == 5_000_000
        assert done.peak_bytes < parse_size(limit)


def test_ids_keep_to_the_least_limit_with_a_giant_tie_and_a_giant_cluster(tmp_path):
    log, numbers = fraud_log(4_000_000, rate=0.0005), np.arange(4_000_000)
    log |= {"hard": 1.0 * (log["score"] > 0.2), "card": np.where(numbers % 4, -1, numbers)}
    path = write(tmp_path / "log.parquet", log, 1 << 19)
    shared = [path, "--label=label", "--amount=amount", "--json", f"--memory-limit={LEAST_LIMIT}"]
    for command in (
        ["compare", "--score=score", "--score=hard"],
        ["eval", "--score=hard", "--cluster=card", "--intervals"],
    ):
        done = measure([sys.executable, "-m", "scoresweep", *command, *shared])
        assert done.peak_bytes < LEAST_LIMIT


def test_one_huge_row_group_stays_under_the_limit(tmp_path):
    rows = 16_000_000
    log = logs.table(rows)
    path = write(tmp_path / "log.parquet", log, rows)
    done = measure(evaluation(path, "--memory-limit", LEAST_LIMIT, "--save", tmp_path / "saved"))
    assert done.peak_bytes < LEAST_LIMIT
    assert done.json["metrics"]["roc_auc"] == ss.evaluate(log, **COLUMNS).roc_auc


@pytest.fixture(scope="module")
def long_text(tmp_path_factory):
    """A folder with a log whose texts have 1 KB: `key` is unique, and the others repeat."""
    folder = tmp_path_factory.mktemp("long_text")
    numbers = np.arange(250_000)

    def texts(values):
        return pc.binary_join_element_wise(pa.array(values).cast(pa.string()), "X" * 1000, "")

    log = fraud_log(len(numbers))
    log |= {"key": texts(numbers), "few": texts(numbers % 50), "many": texts(numbers % 900)}
    write(folder / "log.parquet", log, len(numbers))
    write(folder / "labels.parquet", {"key": log["key"], "label": log["label"]}, len(numbers))
    return folder


@pytest.mark.parametrize(
    "flags",
    [
        "--threshold=0 --outcomes=out.csv --keep=few",
        "--per=key --where=many!=a",
        "--by=many --cluster=few",
        "--label-from=labels.parquet --key=key",
    ],
)
def test_long_text_keeps_to_the_least_limit(long_text, monkeypatch, flags):
    monkeypatch.chdir(long_text)
    done = measure(evaluation("log.parquet", *flags.split(), "--memory-limit", LEAST_LIMIT))
    (long_text / "out.csv").unlink(missing_ok=True)
    assert done.json["rows"] == 250_000
    assert done.peak_bytes < LEAST_LIMIT
