"""Iceberg tables give what pyiceberg's own scan of them gives."""

import gzip
import json
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFileContent
from pyiceberg.transforms import DayTransform
from pyiceberg.types import DoubleType

import scoresweep as ss
from scoresweep.io import source
from tests.io.tables.lakehouse import QUESTIONS, add_deletes, figures, generated, iceberg_table
from tests.scan.reading import read, refusal, says

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")  # the catalog's database


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """An append, then a new partitioning, another append and a delete."""
    table = iceberg_table(tmp_path_factory.mktemp("iceberg"), generated().schema)
    with table.update_spec() as spec:
        spec.add_field("ts", DayTransform())
    table.append(generated())
    with table.update_spec() as spec:
        spec.add_identity("shop")
    table.append(generated(seed=1))
    table.delete("s > 1.5")
    return table


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("snapshot", [None, 0, 1])
def test_each_snapshot_has_the_rows_of_the_librarys_scan(table, snapshot, question):
    version = None if snapshot is None else table.snapshots()[snapshot].snapshot_id
    expected = figures(table.scan(snapshot_id=version).to_arrow(), **question)
    assert figures(table.metadata_location, table_version=version, **question) == expected


def test_the_snapshot_is_recorded_and_files_are_ruled_out(table):
    provenance = read(table.metadata_location, time="ts", as_of="2026-03-07", last="1d").provenance
    assert provenance.table_version == table.current_snapshot().snapshot_id
    files = [task.file for task in table.scan().plan_files()]
    last_day = max(file.partition[0] for file in files)
    assert provenance.unread_files == {
        "before_window": sum(f.partition[0] < last_day for f in files)
    }


@pytest.mark.parametrize("question", QUESTIONS)
def test_position_deletes(tmp_path, monkeypatch, question):
    monkeypatch.setattr(source, "BATCH_ROWS", 16)
    table = iceberg_table(tmp_path, generated().schema, None, {"write.parquet.row-group-limit": 64})
    table.append(generated())
    table.append(generated(seed=1))
    first, second = sorted(task.file.file_path for task in table.scan().plan_files())
    places = [*range(130), 599, 3]
    add_deletes(table, pa.table({"file_path": [first] * 131 + [second], "pos": places}))
    add_deletes(table, pa.table({"file_path": [first, second], "pos": [0, 4]}))
    assert len(left := table.scan().to_arrow()) == 1200 - 133
    assert figures(table.metadata_location, **question) == figures(left, **question)


def test_columns_are_found_by_id_through_renames(tmp_path):
    rows = pa.table({"a": pa.array([0.5, 0.25], "f4"), "b": [7.0, 8.0], "y": [1, 0]})
    table = iceberg_table(tmp_path, rows.schema)
    table.append(rows)
    with table.update_schema() as schema:
        schema.update_column("a", DoubleType())
        schema.delete_column("b")
    with table.update_schema() as schema:
        schema.rename_column("a", "s")
        schema.add_column("b", DoubleType())
    table.append(pa.table({"s": [0.1], "y": [0], "b": [9.0]}))
    evolved = read(table.metadata_location)
    assert (sorted(evolved.scores), evolved.provenance.warnings) == ([0.1, 0.25, 0.5], ())
    assert read(table.metadata_location, score="b", missing="drop").scores == [9.0]


def test_files_that_were_added_with_no_ids(tmp_path):
    pq.write_table(rows := pa.table({"p": [0.9, 0.2], "y": [1, 0]}), tmp_path / "old.parquet")
    table = iceberg_table(tmp_path, rows.schema)
    table.add_files([str(tmp_path / "old.parquet")])
    with table.update_schema() as schema:
        schema.rename_column("p", "s")
    assert read(table.metadata_location).scores == [0.9, 0.2]


def test_a_uuid_is_its_text(tmp_path):
    ids = [uuid.UUID(int=1), uuid.UUID(int=2)]
    keys = pa.array([key.bytes for key in ids], pa.uuid())
    rows = pa.table({"s": [0.9, 0.2], "y": [1, 0], "id": keys})
    (table := iceberg_table(tmp_path, rows.schema)).append(rows)
    assert read(table.metadata_location, where=f"id={ids[1]}").scores == [0.2]


def test_metadata_that_is_packed_or_has_another_name(table, tmp_path):
    text = Path(table.metadata_location.removeprefix("file://")).read_bytes()
    (tmp_path / "a.gz.metadata.json").write_bytes(gzip.compress(text))
    (tmp_path / "current").write_bytes(text)
    expected = read(table.metadata_location).scores
    assert read(tmp_path / "a.gz.metadata.json").scores == expected
    assert read(tmp_path / "current", format="iceberg").scores == expected


def test_an_earlier_metadata_file_warns(table):
    [warning] = read(table.metadata.metadata_log[-1].metadata_file).provenance.warnings
    says(warning, Path(table.metadata_location).name, "--table-version")


def test_refusals(table, tmp_path):
    says(refusal(table.location()), "Iceberg", Path(table.metadata_location).name)
    current = str(table.current_snapshot().snapshot_id)
    says(refusal(table.metadata_location, table_version=0), "no snapshot 0", current)
    (tmp_path / "cut.metadata.json").write_text("{")
    says(refusal(tmp_path / "cut.metadata.json"), "cut.metadata.json", "Iceberg")
    other = iceberg_table(tmp_path, generated().schema)
    says(refusal(other.metadata_location), "no rows")
    other.append(generated())
    add_deletes(other, pa.table({"id": [1]}), DataFileContent.EQUALITY_DELETES)
    says(refusal(other.metadata_location), "equality deletes", "Rewrite")


def test_a_name_that_has_moved_since_the_snapshot(tmp_path):
    log = generated()
    log = log.append_column("next", [-log["s"].to_numpy()])
    table = iceberg_table(tmp_path, log.schema)
    table.append(log)
    with table.update_schema() as schema:
        schema.rename_column("s", "previous")
    with table.update_schema() as schema:
        schema.rename_column("next", "s")
    columns = {"label": "y", "time": "ts"}
    result = ss.evaluate(table.metadata_location, score="s", **columns)
    top = "precision(top_per_day=9)"
    assert result.metric(top) == ss.evaluate(log, score="next", **columns).metric(top)
    assert any("'s' names another column" in warning for warning in result.warnings)
    renamed = ss.evaluate(table.metadata_location, score="previous", **columns)
    assert not any("another column" in warning for warning in renamed.warnings)


def test_a_struct_of_scores_has_the_tables_fields(tmp_path):
    log = pa.table({"y": ["a", "b"], "p": [{"a": 0.9, "b": 0.1}, {"a": 0.2, "b": 0.8}]})
    table = iceberg_table(tmp_path, log.schema)
    table.append(log)
    for old, new in (("a", "spare"), ("b", "a"), ("spare", "b")):
        with table.update_schema() as schema:
            schema.rename_column(("p", old), new)
    classes = ss.evaluate_classes(table.metadata_location, label="y", scores="p")
    assert classes.metric("accuracy") == 0
    with table.update_schema() as schema:
        schema.add_column(("p", "c"), DoubleType())
    with pytest.raises(ss.InputError, match="2 missing values"):
        ss.evaluate_classes(table.metadata_location, label="y", scores="p")


def test_a_field_has_its_default_only_where_its_struct_is_not_null(tmp_path):
    log = pa.table({"s": [0.9, 0.1], "y": [1, 0], "card": [{"kind": "debit"}, None]})
    table = iceberg_table(tmp_path, log.schema)
    table.append(log)
    path = Path(table.metadata_location.removeprefix("file://"))
    metadata = json.loads(path.read_text())

    def country(field_id):
        field = {"id": field_id, "name": "country", "type": "string", "required": False}
        return field | {"initial-default": "DE"}

    def struct(field_id, name):
        kind = {"type": "struct", "fields": [country(field_id + 1)]}
        return {"id": field_id, "name": name, "type": kind, "required": False}

    fields = metadata["schemas"][0]["fields"]
    fields[2]["type"]["fields"].append(country(10))
    fields += [struct(11, "shop"), struct(13, "bank") | {"initial-default": {}}]
    path.write_text(json.dumps(metadata))
    rows = read(path, by=("card.country", "shop.country", "bank.country"))
    assert rows.groups == [("DE", None, "DE"), (None, None, "DE")]
    assert read(path, where="card.country=DE").scores == [0.9]
