"""Delta tables give what deltalake's own scan of them gives."""

import json
import pickle
import struct
import subprocess
import sys
import uuid
import zlib
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.io import source
from scoresweep.scan.scanner import Scanner
from tests.io.tables.lakehouse import (
    QUESTIONS,
    commit_to_delta,
    delta_actions,
    figures,
    generated,
    inline_vector,
    vector_bytes,
    z85,
)
from tests.scan.reading import drain, read, refusal, says, select


def scanned(folder, version=None):
    return pa.table(DeltaTable(folder, version).scan())


@pytest.fixture(scope="module", params=["none", "name", "id"])
def table(request, tmp_path_factory):
    """Two appends, a delete and an update, under each mode of column mapping."""
    folder = tmp_path_factory.mktemp("delta") / "fraud log"
    mapping = None if request.param == "none" else {"delta.columnMapping.mode": request.param}
    write_deltalake(folder, generated(), partition_by=["shop"], configuration=mapping)
    write_deltalake(folder, generated(seed=1), mode="append")
    DeltaTable(folder).delete("id % 7 = 0")
    DeltaTable(folder).update({"y": "true"}, predicate="id % 11 = 0")
    return folder


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("version", [None, 0, 2])
def test_each_version_has_the_rows_of_the_librarys_scan(table, version, question):
    expected = figures(scanned(table, version), **question)
    assert figures(table, table_version=version, **question) == expected


def test_the_version_is_recorded_and_saved(table, tmp_path, capsys):
    saved = tmp_path / "sweep.parquet"
    line = ["eval", str(table), "--score", "s", "--label", "y", "--json"]
    assert execute([*line, "--table-version", "1", "--save", str(saved)]) == 0
    assert json.loads(capsys.readouterr().out)["table_version"] == 1
    assert ss.load(saved).to_dict()["table_version"] == 1
    assert read(table).provenance.table_version == 3


def test_a_job_reads_a_version(table, tmp_path):
    job = tmp_path / "job.toml"
    job.write_text(f'source = "{table}"\nscore = "s"\nlabel = "y"\ntable_version = 0\nout = "out"')
    assert execute(["run", str(job)]) == 0
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (result["rows"], result["table_version"]) == (600, 0)


def test_files_are_ruled_out_by_the_log_unopened(tmp_path):
    for day in range(6):
        write_deltalake(tmp_path, generated().slice(day * 100, 100), mode="append")
    first = min(tmp_path.glob("*.parquet"), key=lambda path: path.stat().st_mtime_ns)
    first.unlink()
    assert read(tmp_path, where="id>=250").provenance.unread_files == {"where": 2}
    window = read(tmp_path, time="ts", as_of="2026-03-07", last="2d").provenance
    assert window.unread_files["before_window"] >= 3
    says(refusal(tmp_path), first.name, "No such file")


def test_the_logs_times_are_rounded_down(tmp_path):
    times = pa.array([100, 999], pa.timestamp("us", "UTC"))
    write_deltalake(tmp_path, pa.table({"s": [0.1, 0.9], "y": [0, 1], "ts": times}))
    assert read(tmp_path, where="ts>1970-01-01T00:00:00.0005Z").scores == [0.9]


@pytest.mark.parametrize("question", QUESTIONS)
def test_deletion_vectors(tmp_path, monkeypatch, question):
    monkeypatch.setattr(source, "BATCH_ROWS", 16)
    enabled = {"delta.enableDeletionVectors": "true"}
    write_deltalake(tmp_path, generated(), partition_by=["shop"], configuration=enabled)
    actions = []
    for add, places in zip(delta_actions(tmp_path, "add"), [range(70), [0, 5, 69]], strict=False):
        actions.append({"remove": {"path": add["path"], "dataChange": True}})
        actions.append({"add": add | {"deletionVector": inline_vector(places)}})
    commit_to_delta(tmp_path, *actions)
    assert len(left := scanned(tmp_path)) == 600 - 73
    assert figures(tmp_path, **question) == figures(left, **question)


def test_a_column_that_was_added_renamed_or_widened(tmp_path):
    narrow = pa.table({"old": pa.array([0.1, 0.7], pa.float32()), "y": [0, 1]})
    write_deltalake(tmp_path, narrow, configuration={"delta.columnMapping.mode": "name"})
    [metadata] = delta_actions(tmp_path, "metaData")
    schema = json.loads(metadata["schemaString"])
    schema["fields"][0] |= {"name": "s", "type": "double"}
    notes = {"delta.columnMapping.id": 3, "delta.columnMapping.physicalName": "col-3"}
    schema["fields"].append({"name": "old", "type": "double", "nullable": True, "metadata": notes})
    metadata["configuration"]["delta.columnMapping.maxColumnId"] = "3"
    commit_to_delta(tmp_path, {"metaData": metadata | {"schemaString": json.dumps(schema)}})
    rows = read(tmp_path, where="s>0.1")  # as a float64, the first is just above 0.1
    assert (rows.scores, rows.provenance.score_type) == (narrow["old"].to_pylist(), "float64")
    says(refusal(tmp_path, score="old"), "2 missing values")


def test_classes_in_a_map_and_events_in_a_table(tmp_path):
    probs = pa.array([[("ok", 0.1), ("fraud", 0.9)], [("fraud", 0.2)]], pa.map_("string", "f8"))
    write_deltalake(tmp_path / "log", pa.table({"id": [1, 2], "probs": probs}))
    write_deltalake(tmp_path / "events", pa.table({"id": [1, 2]}))
    DeltaTable(tmp_path / "events").delete("id = 2")
    rows = read(tmp_path / "log", score="probs[fraud]", events=ss.Events(tmp_path / "events", "id"))
    assert (rows.scores, rows.labels) == ([0.9, 0.2], [1, 0])


def test_a_worker_needs_no_library(table):
    scan = pickle.dumps(Scanner(select(table)))
    assert b"tables.delta" not in scan
    assert b"deltalake" not in scan
    assert len(drain(pickle.loads(scan)).scores) == len(scanned(table))


def test_refusals(table, tmp_path):
    says(refusal(table, table_version=99), str(table), "--table-version")
    says(refusal(table, table_version=-1), "whole number")
    says(refusal(f"{table}/**/*.parquet"), "Name that folder itself")
    says(refusal(table, format="parquet"), "Delta")
    says(refusal(table, score="nope"), "no column 'nope'")
    write_deltalake(tmp_path, generated()[:0])
    says(refusal(tmp_path), "no rows")


@pytest.mark.slow
def test_a_missing_extra_names_its_command(table):
    code = "import sys; sys.modules['deltalake'] = None; from scoresweep.cli import main; main()"
    line = [sys.executable, "-c", code, "eval", table, "--score", "s", "--label", "y"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 3
    says(done.stderr, 'pip install ".[delta]"')


def test_a_table_may_be_a_holdout_or_have_one(table, tmp_path):
    write_deltalake(tmp_path / "later", generated(seed=5))
    asked = {"score": "s", "label": "y", "best": "f1"}
    choice = ss.choose(table, holdout=tmp_path / "later", table_version=1, **asked)
    assert (
        choice.holdout == ss.choose(scanned(table, 1), holdout=generated(seed=5), **asked).holdout
    )
    with pytest.raises(ss.InputError, match="shares a file or a table"):
        ss.choose(table, holdout=f"{table}/", **asked)
    says(refusal((tmp_path / "later").rename(tmp_path / "a%41")), "decodes the %")


def small_table(folder, **options):
    write_deltalake(folder, pa.table({"s": [0.9, 0.5, 0.1], "y": [1, 0, 0]}), **options)
    [add] = delta_actions(folder, "add")
    return add


def replace_file(folder, add, **changes):
    remove = {"path": add["path"], "dataChange": True}
    commit_to_delta(folder, {"remove": remove}, {"add": add | changes})


def test_a_deletion_vector_in_a_file(tmp_path):
    add = small_table(tmp_path, configuration={"delta.enableDeletionVectors": "true"})
    data = vector_bytes([1])
    framed = b"\1" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))
    name = uuid.UUID(int=12345 << 70)
    stored = tmp_path / "ab" / f"deletion_vector_{name}.bin"
    stored.parent.mkdir()
    stored.write_bytes(framed)
    for kind, path in (("u", f"ab{z85(name.bytes)}"), ("p", stored.as_uri())):
        vector = inline_vector([1]) | {"storageType": kind, "pathOrInlineDv": path, "offset": 1}
        remove = {key: add[key] for key in ("path", "dataChange", "deletionVector") if key in add}
        add = add | {"deletionVector": vector}
        commit_to_delta(tmp_path, {"remove": remove}, {"add": add})
        assert read(tmp_path).scores == scanned(tmp_path)["s"].to_pylist() == [0.9, 0.1]
    stored.write_bytes(framed[:-6] + b"\2" + framed[-5:])
    says(refusal(tmp_path), stored.name, "damaged")


@pytest.mark.parametrize("scheme", ["", "file://", "file:"])
def test_absolute_paths(tmp_path, scheme):
    add = small_table(tmp_path, configuration={"delta.enableDeletionVectors": "true"})
    path = f"{scheme}{tmp_path}/{add['path']}"
    replace_file(tmp_path, add, path=path, deletionVector=inline_vector([0]))
    assert read(tmp_path).scores == [0.5, 0.1]


def test_the_feature_of_widened_types(tmp_path):
    write_deltalake(tmp_path, pa.table({"s": pa.array([0.5, 0.25], pa.float32()), "y": [1, 0]}))
    [metadata] = delta_actions(tmp_path, "metaData")
    metadata["schemaString"] = metadata["schemaString"].replace("float", "double")
    features = ["typeWidening", "deletionVectors"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    protocol |= {"readerFeatures": features, "writerFeatures": features}
    commit_to_delta(tmp_path, {"protocol": protocol}, {"metaData": metadata})
    rows = read(tmp_path)
    assert (rows.scores, rows.provenance.score_type) == ([0.5, 0.25], "float64")
    replace_file(tmp_path, *delta_actions(tmp_path, "add"), deletionVector=inline_vector([0]))
    assert read(tmp_path).scores == [0.25]


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_a_spark_vector(tmp_path, has_checkpoint):
    dense = {"type": 1, "size": None, "indices": None, "values": [0.1, 0.9]}
    sparse = {"type": 0, "size": 2, "indices": [0], "values": [1.0]}
    fields = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32())}
    vector_type = pa.struct(fields | {"values": pa.list_(pa.float64())})
    log = pa.table({"probability": pa.array([dense, sparse], vector_type), "y": [1, 0]})
    write_deltalake(tmp_path, log)
    if has_checkpoint:
        DeltaTable(tmp_path).create_checkpoint()
    write_deltalake(tmp_path, log, mode="append")

    [metadata] = delta_actions(tmp_path, "metaData")
    schema = json.loads(metadata["schemaString"])
    vector = schema["fields"][0]
    vector["type"] = {"type": "udt", "class": "VectorUDT", "sqlType": vector["type"]}
    first_commit = tmp_path / "_delta_log" / f"{0:020}.json"
    spellings = json.dumps(metadata["schemaString"]), json.dumps(json.dumps(schema))
    first_commit.write_text(first_commit.read_text().replace(*spellings))
    for path in tmp_path.glob("_delta_log/*.checkpoint.parquet"):
        checkpoint = pq.read_table(path)
        actions = checkpoint.to_pylist()
        for action in actions:
            if action["metaData"]:
                action["metaData"]["schemaString"] = json.dumps(schema)
        pq.write_table(pa.Table.from_pylist(actions, checkpoint.schema), path)
        first_commit.unlink()
        (path.parent / "_last_checkpoint").unlink()

    with pytest.raises(DeltaError, match="udt"):
        DeltaTable(tmp_path)
    assert read(tmp_path, score="probability[1]").scores == [0.9, 0.0] * 2
    assert read(tmp_path, score="probability[1]", table_version=0).scores == [0.9, 0.0]
    classes = ss.evaluate_classes(tmp_path, label="y", scores="probability")
    assert classes.metric("accuracy") == 1


@pytest.mark.parametrize("mapping", [None, {"delta.columnMapping.mode": "name"}])
@pytest.mark.parametrize(("written", "day"), [("2026-03-01 23:30:00", 1), (None, 2)])
def test_a_partitions_time_with_no_offset_is_a_clock_time(tmp_path, mapping, written, day):
    log = pa.table({"s": [0.9], "y": [1], "ts": [datetime(2026, 3, 1, 23, 30, tzinfo=UTC)]})
    write_deltalake(tmp_path, log, partition_by=["ts"], configuration=mapping)
    if written:
        [add] = delta_actions(tmp_path, "add")
        values = dict.fromkeys(add["partitionValues"], written)
        commit_to_delta(tmp_path, {"add": add | {"partitionValues": values}})
    rows = read(tmp_path, where=f"ts=2026-03-0{day}", by=("day(ts)",), timezone="Asia/Tokyo")
    assert rows.groups == [(date(2026, 3, day),)]
    assert any("no offset" in warning for warning in rows.provenance.warnings) == bool(written)


def test_a_struct_of_scores_under_column_mapping(tmp_path):
    log = pa.table({"y": ["a", "b"], "p": [{"a": 0.9, "b": 0.1}, {"a": 0.2, "b": 0.8}]})
    write_deltalake(tmp_path, log, configuration={"delta.columnMapping.mode": "name"})
    assert ss.evaluate_classes(tmp_path, label="y", scores="p").metric("accuracy") == 1
