"""Files that are no longer part of their table, and files that change as they are read."""

import json
import os
import time

import pytest

from scoresweep.core.errors import InputError
from scoresweep.io import source
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats
from tests.scan.reading import LABELS, SCORES, drain, read, refusal, says, select, write


def spark_log(folder, batch, *names):
    entries = [json.dumps({"path": f"s3a://b/elsewhere/{name}", "action": "add"}) for name in names]
    (folder / "_spark_metadata").mkdir(exist_ok=True)
    (folder / "_spark_metadata" / batch).write_text("\n".join(["v1", *entries]))


@pytest.mark.parametrize("typed", ["", "/day=1", "/*/*.parquet"])
def test_a_spark_stream_has_the_files_that_its_log_lists(tmp_path, typed):
    for name in ("a b", "b", "retry", "expired"):
        write(tmp_path / "day=1" / f"{name}.parquet")
    spark_log(tmp_path, "8", "day=1/expired.parquet")
    spark_log(tmp_path, "9.compact", "day=1/a%20b.parquet")
    spark_log(tmp_path, "10", "day=1/b.parquet")
    spark_log(tmp_path, ".11.tmp", "day=1/retry.parquet")
    rows = read(f"{tmp_path}{typed}")
    assert rows.scores == SCORES * 2
    says(*rows.provenance.warnings, "_spark_metadata", "retry.parquet", "expired.parquet")


def test_a_healthy_stream_is_quiet_and_a_damaged_log_is_named(tmp_path):
    write(tmp_path / "a.parquet")
    spark_log(tmp_path, "0", "a.parquet")
    assert read(tmp_path).provenance.warnings == ()
    (tmp_path / "_spark_metadata" / "1").write_text('v1\n{"pa')
    says(refusal(tmp_path), "_spark_metadata/1", "damaged")


@pytest.mark.parametrize(
    ("folders", "is_current"),
    [
        ("base_0000002 delta_0000001_0000001_0000", False),
        ("base_0000002 base_0000005_v0000009", False),
        ("delta_0000001_0000002 delta_0000002_0000002_0000", False),
        ("delta_0000001_0000001 delta_0000001_0000001_0000", False),
        ("base_0000002 delete_delta_0000003_0000003_0000", False),
        ("base_0000002 .", False),
        ("base_0000002 delta_0000003_0000003_0000 delta_0000003_0000003_0001", True),
        ("delta_0000001_0000001_0000 .", True),
        ("day=1/base_0000002 day=2/base_0000002", True),
        ("base_2025 base_20260301", True),
        ("base_20260301 delta_20260302_20260302 delta_20260303_20260304", True),
        ("base_2 delta_3_3", True),
        ("base_2 delta_1_1", False),
        ("base_2 base_5", False),
        ("base_10000002 delta_10000001_10000001", False),
        ("base_1000002 delete_delta_1000003_1000003_0000", False),
    ],
)
def test_a_transactional_hive_table_is_read_only_if_no_row_is_stale(tmp_path, folders, is_current):
    for folder in folders.split():
        write(tmp_path / folder / "000000_0")
    if is_current:
        assert read(tmp_path).scores == SCORES * len(folders.split())
    else:
        says(refusal(tmp_path), "transactional Hive table", "compaction")


def test_a_partition_named_null_is_text(tmp_path):
    for key in ("NULL", "__HIVE_DEFAULT_PARTITION__", "x"):
        write(tmp_path / f"shop={key}" / "a.parquet")
    rows = read(tmp_path, by=("shop",))
    assert set(rows.groups) == {("NULL",), (None,), ("x",)}
    assert rows.provenance.warnings == ()
    assert read(tmp_path, where="shop!=x").scores == SCORES


@pytest.mark.parametrize("renamed", [True, False])
def test_a_file_replaced_by_one_of_its_size(tmp_path, monkeypatch, renamed):
    monkeypatch.setattr(source, "BATCH_ROWS", 2)
    alike = {"row_group_size": 2, "compression": None, "write_statistics": False}
    path = write(tmp_path / "log.parquet", **alike)
    os.utime(path, (1, 1))
    other = write(tmp_path / "new", {"s": SCORES[::-1], "y": LABELS}, **alike)
    assert path.stat().st_size == other.stat().st_size
    scan = Scanner(select(path))
    list(scan.read(0, ScanStats()))
    if renamed:
        other.replace(path)
    else:
        path.write_bytes(other.read_bytes())
    with pytest.raises(InputError, match="changed while it was being read"):
        list(scan.read(1, ScanStats()))


def test_text_may_grow_but_not_be_rewritten(tmp_path):
    (path := tmp_path / "log.csv").write_text("s,y\n0.9,1\n")
    scan = Scanner(select(path))
    with path.open("a") as file:
        file.write("0.1,0\n")
    assert drain(scan).scores == [0.9, 0.1]
    scan = Scanner(select(path))
    (tmp_path / "new").write_text("y,s\n1,1\n0,0\n1,1\n0,0\n")
    (tmp_path / "new").replace(path)
    with pytest.raises(InputError, match="changed while it was being read"):
        drain(scan)


def test_text_rewritten_in_place_as_a_longer_file_has_not_grown(tmp_path):
    (path := tmp_path / "log.csv").write_text("s,y\n0.9,1\n")
    scan = Scanner(select(path))
    path.write_text("s,y\n0.2,1\n0.1,0\n")
    with pytest.raises(InputError, match="changed while it was being read"):
        drain(scan)


@pytest.mark.parametrize("replaced", [False, True])
def test_a_worker_on_another_machine_may_only_have_an_earlier_copy(tmp_path, monkeypatch, replaced):
    alike = {"compression": None, "write_statistics": False}
    for folder in ("driver", "worker"):
        (tmp_path / folder).mkdir()
        write(tmp_path / folder / "log.parquet", **alike)
    mount = tmp_path / "mount"
    mount.symlink_to("driver")
    scan = Scanner(select(mount / "log.parquet"))
    mount.unlink()
    mount.symlink_to("worker")
    monkeypatch.setattr("platform.node", lambda: "worker")
    if not replaced:
        assert drain(scan).scores == SCORES
        return
    time.sleep(0.02)  # The clock of files lags by a tick.
    write(mount / "log.parquet", {"s": SCORES[::-1], "y": LABELS}, **alike)
    with pytest.raises(InputError, match="changed while it was being read"):
        drain(scan)
