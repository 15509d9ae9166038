import io
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pytest

from scoresweep.core.errors import InputError
from scoresweep.core.options import Events
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats
from tests.scan.reading import LABELS, SCORES, drain, read, refusal, says, select, write

NOBODY = 65534


def one_row(path, score):
    return write(path, {"s": [score], "y": [1]})


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "logs"
    one_row(folder / "day=2026-01-01/store=007/a.parquet", 1)
    one_row(folder / "day=2026-01-01/store=7/a.parquet", 2)
    one_row(folder / "day=2026-01-02/store=a%2Fb/000000_0", 3)
    one_row(folder / "day=2026-01-03/store=__HIVE_DEFAULT_PARTITION__/b.snappy.parquet", 4)
    for ignored in ("_SUCCESS", ".a.parquet.crc", "day=2026-01-01_$folder$"):
        (folder / ignored).touch()
    one_row(folder / "_temporary/0/c.parquet", 99)
    return folder


def test_partition_keys_are_columns(logs):
    rows = read(logs, by=("store",), time="DAY")
    assert rows.scores == [1, 2, 3, 4]
    assert rows.groups == [("007",), ("7",), ("a/b",), (None,)]
    assert (rows.provenance.calendar.window.days, rows.provenance.warnings) == (3, ())
    assert len(rows.provenance.files) == 4
    says(refusal(logs, where="stor=7"), "no column 'stor'", "Did you mean 'store'?")


@pytest.mark.parametrize(
    ("pattern", "scores"),
    [
        ("**/*.parquet", [1, 2, 4]),
        ("**", [1, 2, 3, 4]),
        ("*", [1, 2, 3, 4]),
        ("day=2026-01-0[23]", [3, 4]),
        ("*/store=?/a.parquet", [2]),
        ("day=2026-01-01/", [1, 2]),
        ("day=2026-01-01/store=7/a.parquet", [2]),
    ],
)
def test_globs_and_parts_of_a_folder_keep_their_keys(logs, pattern, scores):
    rows = read(f"{logs}/{pattern}", where="day>=2026-01-01")
    assert (rows.scores, rows.provenance.warnings) == (scores, ())


def test_a_name_that_looks_like_a_glob(tmp_path):
    assert read(one_row(tmp_path / "run[1]/a*.parquet", 1)).scores == [1]
    assert read(f"{tmp_path}/run[1]/*.parquet").scores == [1]


def test_a_stored_column_comes_before_a_key_above_the_source(tmp_path):
    write(tmp_path / "s=5/a.parquet")
    assert read(tmp_path / "s=5", where="s<1").scores == SCORES


def test_the_label_and_the_score_may_be_partition_keys(tmp_path):
    write(tmp_path / "y=false/s=0.25/a.parquet", {"other": [1, 2]})
    write(tmp_path / "y=true/s=0.5/a.parquet", {"other": [3]})
    rows = read(tmp_path)
    assert (rows.scores, rows.labels) == ([0.25, 0.25, 0.5], [0, 0, 1])


def test_partitions_that_are_ruled_out_are_not_opened(logs):
    (logs / "day=2026-01-02/store=a%2Fb/000000_0").write_text("damaged")
    rows = read(logs, where="day!=2026-01-02")
    assert (rows.scores, rows.provenance.unread_files) == ([1, 2, 4], {"where": 1})
    rows = read(logs, time="day", as_of="2026-01-02")
    assert (rows.scores, rows.provenance.unread_files) == ([1, 2], {"immature": 2})
    says(refusal(logs, where="day>2027-01-01"), "4 files not meeting 'day>2027-01-01'")


def test_a_file_is_never_counted_twice(tmp_path, monkeypatch):
    path = write(tmp_path / "logs/a.parquet")
    (tmp_path / "logs/link.parquet").symlink_to(path)
    (tmp_path / "logs/loop").symlink_to(tmp_path / "logs")
    os.link(path, tmp_path / "logs/hard.parquet")
    monkeypatch.chdir(tmp_path)
    rows = read(["logs", path, "logs/../logs/*.parquet", path.as_uri()])
    assert (rows.scores, rows.provenance.files) == (SCORES, (str(path),))
    says(rows.provenance.warnings[0], "counted once")


def test_a_link_to_the_latest_day_is_no_cause_for_doubt(tmp_path):
    path = write(tmp_path / "day=1/a.parquet")
    (tmp_path / "latest").symlink_to(path.parent)
    rows = read(tmp_path)
    assert (rows.scores, rows.provenance.warnings) == (SCORES, ())
    (tmp_path / "day=2").symlink_to(path.parent)
    says(*read(tmp_path).provenance.warnings, "counted once", "day=2")


def test_a_broken_link_is_refused(tmp_path):
    write(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").symlink_to(tmp_path / "gone")
    says(refusal(tmp_path), "b.parquet", "broken link")


def test_a_folder_of_mixed_formats_is_refused_and_a_list_is_not(tmp_path):
    write(tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text("s,y\n0.5,true\n")
    says(refusal(tmp_path), "mixes", "a.csv", "a.parquet", "glob")
    assert read([tmp_path / "a.parquet", tmp_path / "a.csv"]).scores == [*SCORES, 0.5]


def test_nothing_to_read(tmp_path):
    says(refusal(tmp_path), "no Parquet, CSV or Arrow file", str(tmp_path))
    write(tmp_path / "fraud.parquet")
    says(refusal(tmp_path / "frad.parquet"), "no file or folder", "mean 'fraud.parquet'")
    says(refusal([tmp_path, tmp_path / "*.pq"]), "*.pq")
    says(refusal(""), "not a path")
    os.mkfifo(tmp_path / "pipe")
    says(refusal(tmp_path / "pipe"), "pipe or a device")


@pytest.mark.parametrize(
    ("kind", "mark"), [("Delta", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json")]
)
@pytest.mark.parametrize("path", ["", "table", "table/data/day=1", "table/data/*/*.parquet"])
def test_a_tables_files_are_not_read_as_a_log(tmp_path, kind, mark, path):
    files = [write(tmp_path / f"table/data/day=1/{name}.parquet") for name in "ab"]
    (tmp_path / "table" / mark).parent.mkdir()
    (tmp_path / "table" / mark).touch()
    says(refusal(tmp_path / path), kind)
    says(refusal(files), kind)
    assert read(files[0]).scores == SCORES


def test_mixed_types_are_widened_exactly(tmp_path):
    for name, kind in (("a", "float32"), ("b", "float64"), ("c", "int16")):
        write(tmp_path / f"{name}.parquet", {"y": [1], "s": np.array([1.7]).astype(kind)})
    rows = read(tmp_path)
    assert rows.scores == [float(np.float32(1.7)), 1.7, 1]
    assert rows.provenance.score_type == "float64"
    says(rows.provenance.warnings[0], "'s'", "float32 in", "a.parquet", "widened")


def test_types_that_float64_holds_as_they_were_meant_give_no_warning(tmp_path):
    files = [
        write(tmp_path / "a.parquet", {"y": [1], "s": [0.7]}),
        write(tmp_path / "b.parquet", {"y": [1], "s": [1]}),
        tmp_path / "c.csv",
    ]
    files[-1].write_text("y,s\n0,0.7\n")
    rows = read(files)
    assert (rows.scores, rows.provenance.warnings) == ([0.7, 1, 0.7], ())


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    write(tmp_path / "a.parquet")
    write(tmp_path / "b.parquet", {"s": SCORES})
    says(refusal(tmp_path, missing="drop"), "no column 'y'", "b.parquet")


def test_empty_files_and_columns_of_nulls_beside_others(tmp_path):
    write(tmp_path / "a.parquet", {"s": np.array(SCORES, np.float32), "y": LABELS})
    write(tmp_path / "b.parquet", {"S": pa.nulls(0), "y": pa.nulls(0)})
    write(tmp_path / "c.parquet", {"y": pa.nulls(2), "s": pa.nulls(2)})
    rows = read(tmp_path, missing="drop")
    assert (rows.provenance.dropped, rows.provenance.score_type) == (2, "float32")
    says(refusal(tmp_path / "b.parquet"), "no rows", "b.parquet")


def test_the_first_missing_place_names_its_file_and_row(tmp_path):
    write(tmp_path / "a.parquet")
    write(tmp_path / "b.parquet", {"s": [1, 2, 3, 4], "y": [1, 0, 0, None]}, row_group_size=2)
    says(refusal(tmp_path, where="s>3"), f"row 4 of {tmp_path}/b.parquet")


@pytest.mark.parametrize("kept", [0, 3, 100, -1])
def test_a_truncated_file_among_many(tmp_path, kept):
    for number in range(20):
        write(tmp_path / f"{number}.parquet")
    path = tmp_path / "13.parquet"
    path.write_bytes(path.read_bytes()[:kept])
    says(refusal(tmp_path), "13.parquet", "truncated")


def test_a_damaged_page(tmp_path):
    columns = {"s": np.arange(1000.0), "y": np.arange(1000) % 2}
    path = write(tmp_path / "a.parquet", columns, compression=None, write_page_checksum=True)
    data = bytearray(path.read_bytes())
    data[4000] ^= 1
    path.write_bytes(data)
    says(refusal(path), "a.parquet", "damaged", "checksum")


@pytest.mark.parametrize("locked", ["sub", "sub/a.parquet"])
def test_an_unreadable_file_or_folder(locked):
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as name:  # only its owner can enter tmp_path
        folder = Path(name)
        folder.chmod(0o755)
        write(folder / "sub/a.parquet")
        assert read(folder).scores == SCORES
        (folder / locked).chmod(0)
        os.seteuid(user or NOBODY)  # root can read any file
        try:
            message = refusal(folder)
        finally:
            os.seteuid(user)
    says(message, locked, "Permission denied")


def test_a_link_to_itself_cannot_be_read(tmp_path):
    (tmp_path / "a.parquet").symlink_to(tmp_path / "a.parquet")
    says(refusal(tmp_path), "Cannot read", "a.parquet", "symbolic links")


def test_a_file_that_changes_or_goes_after_it_was_opened(tmp_path):
    path = write(tmp_path / "a.parquet")
    scan = Scanner(select(path))
    one_row(path, 1)
    with pytest.raises(InputError, match=r"a\.parquet changed"):
        drain(scan)
    path.unlink()
    with pytest.raises(InputError, match=r"a\.parquet: No such file"):
        drain(scan)


@pytest.mark.parametrize("writer", ["pandas", "polars", "duckdb"])
def test_partitioned_folders_of_other_writers(tmp_path, writer):
    countries = ["DE", "DE", "Côte d'Ivoire", "a=b/c"]
    table = pa.table({"s": SCORES, "y": list(map(bool, LABELS)), "country": countries})
    folder = tmp_path / "out"
    if writer == "pandas":
        table.to_pandas().to_parquet(folder, partition_cols=["country"])
    elif writer == "polars":
        pl.from_arrow(table).write_parquet(folder, partition_by="country")
    else:
        duckdb.connect().from_arrow(table).write_parquet(str(folder), partition_by=["country"])
    rows = read(folder, by=("country",))
    expected = zip(SCORES, LABELS, zip(countries), strict=True)
    assert set(zip(rows.scores, rows.labels, rows.groups, strict=True)) == set(expected)


def test_old_timestamps_do_not_wrap(tmp_path):
    times = pa.array(pd.to_datetime(["1500-01-01", "9999-12-31"]).as_unit("us"))
    columns = {"s": [1, 2], "y": [1, 0], "ts": times}
    path = write(tmp_path / "a.parquet", columns, use_deprecated_int96_timestamps=True)
    assert read(path, by=("month(ts)",)).groups == [("1500-01",), ("9999-12",)]
    assert read(path, where="ts>2300-01-01").scores == [2]


@pytest.mark.parametrize("name", ["a.feather", "a.arrows"])
def test_arrow_ipc_files(tmp_path, name):
    table = pa.table({"other": list("abcd"), "y": LABELS, "s": SCORES})
    path = tmp_path / "k=1" / name
    path.parent.mkdir()
    if name == "a.feather":
        feather.write_feather(table, path, chunksize=3)
    else:
        with pa.ipc.new_stream(path, table.schema) as stream:
            stream.write_table(table, max_chunksize=3)
    for source in (path, tmp_path):
        rows = read(source, where="k=1")
        assert (rows.scores, rows.labels) == (SCORES, LABELS)
    path.write_bytes(path.read_bytes()[:-20])
    says(refusal(path), name, "truncated")


def test_a_pickled_scan_reads_from_another_folder(logs, monkeypatch):
    monkeypatch.chdir(logs.parent)
    scan = Scanner(select("logs", by=("store",), where="s>1", time="day", as_of="2026-02-01"))
    assert (scan.portable, scan.rows, len(scan.fragments)) == (True, 3, 1)
    monkeypatch.chdir("/")
    on_worker = pickle.loads(pickle.dumps(scan))
    codes = [batch.columns["group"] for batch in on_worker.read(0, ScanStats())]
    stores = on_worker.groups.keys()["store"].take(np.concatenate(codes))
    assert stores.to_pylist() == ["7", "a/b", None]


def test_a_pickled_scan_reads_every_format_with_its_events(tmp_path):
    table = pa.table({"s": SCORES, "id": list("abcd")})
    paths = [write(tmp_path / "a.parquet", table), tmp_path / "a.csv", tmp_path / "a.feather"]
    table.to_pandas().to_csv(paths[1])
    feather.write_feather(table, paths[2])
    events = Events(duckdb.connect().sql("select unnest(['a', 'c']) as id"), "id")
    scan = pickle.loads(pickle.dumps(Scanner(select(paths, events=events, repeated_keys="keep"))))
    assert drain(scan).labels == LABELS * 3


def test_one_huge_row_group_is_read_in_bounded_memory(tmp_path):
    scores = np.random.default_rng(0).random(4_000_000)
    columns = {"s": scores, "y": scores > 0.5}
    path = write(tmp_path / "a.parquet", columns, row_group_size=len(scores), compression=None)
    scan = Scanner(select(path))
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in scan.read(0, ScanStats())]
    assert len(held) == 16
    assert max(held) < scores.nbytes / 3


def test_plain_parquet_imports_nothing_that_it_does_not_need(tmp_path):
    write(tmp_path / "a.parquet", {"s": SCORES, "y": ["yes", "no", None, "no"], "g": LABELS})
    script = f"""
import sys
import scoresweep as ss

def run(evaluate, **more):
    evaluate({str(tmp_path)!r}, score="s", label="y", missing="drop", **more).to_dict()
    print(*sorted({{"pandas", "pyarrow.compute", "pyarrow.csv", "pyarrow.dataset"}}
                  & set(sys.modules)), end=";")

run(ss.evaluate)
run(ss.evaluate_by, where=["s>0.3", "y!=x"], by=("y", "g"))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert output.stdout == ";pyarrow.compute;", output.stderr


@pytest.mark.parametrize("options", [{"label": "t"}, {"where": "b!=a"}, {"by": ("t",)}])
def test_text_that_is_not_utf8(tmp_path, options):
    texts = pa.array([b"a", b"\xff"] * 2).view(pa.string())
    path = write(
        tmp_path / "a.parquet", {"s": SCORES, "y": LABELS, "t": texts, "b": texts.cast("binary")}
    )
    says(refusal(path, **options), "'b'" if "where" in options else "'t'", "UTF-8")


def test_an_open_file_is_not_a_list_of_paths():
    says(refusal(io.StringIO("s,y\n1,1\n")), "cannot be this StringIO")
