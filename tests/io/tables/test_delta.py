"""Delta tables give what deltalake's own scan of them gives."""

import json
import pickle
import subprocess
import sys

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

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
