"""No file of a folder that has the log's rows is left out in silence, and none is read twice."""

import gzip
import json
import pickle

import pyarrow.csv as arrow_csv
import pytest

from tests.io.formats.test_choice import TABLE, WRITERS
from tests.scan.reading import SCORES, read, refusal, says, write

CSV = b"s,y\n0.9,1\n0.7,0\n0.4,1\n0.2,0\n"
MANIFEST = json.dumps({"entries": [{"url": "s3://fraud/0000_part_00"}]}, indent=2)


def assert_read_quietly(source, copies, **options):
    rows = read(source, **options)
    assert (rows.scores, rows.provenance.warnings) == (SCORES * copies, ())


@pytest.mark.parametrize("name", ["b.parquet.gzip", "b.parquet.gz", "b.pq.snappy", "b.PARQUET.zst"])
def test_parquet_whose_name_tells_its_codec(tmp_path, name):
    write(tmp_path / "a.parquet")
    write(tmp_path / name, compression="gzip")
    assert_read_quietly(tmp_path, 2)


def test_packed_csv_is_read_or_refused(tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    (tmp_path / "b.csv.gzip").write_bytes(gzip.compress(CSV))
    assert_read_quietly(tmp_path, 2)
    (tmp_path / "c.csv.xz").write_bytes(b"\xfd7zXZ\0")
    says(refusal(tmp_path), "c.csv.xz", "Unpack")


def test_a_file_beside_its_packed_twin(tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CSV))
    says(refusal(tmp_path), "a.csv and", "a.csv.gz", "copies")
    assert_read_quietly(tmp_path / "*.csv", 1)
    assert_read_quietly([tmp_path / "*.csv", tmp_path / "*.gz"], 2)


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("a.parquet.1", "parquet"),
        ("b.c000", "parquet"),
        ("b.txt", "csv"),
        ("b.json", "jsonl"),
        ("b.jsonl", "jsonl"),
        ("b.orc", "orc"),
    ],
)
def test_the_logs_columns_under_another_ending_are_refused(tmp_path, name, choice):
    (folder := tmp_path / "day=1").mkdir()
    write(folder / "a.parquet")
    WRITERS[choice](TABLE, folder / name)
    write(tmp_path / "day=2/a.parquet")
    says(refusal(tmp_path, where="day=1"), name, "same columns", "glob")
    assert_read_quietly(tmp_path, 1, where="day=2")
    assert_read_quietly(folder / "*.parquet", 1)
    assert read([folder, folder / name]).scores == SCORES * 2


def test_a_rotated_log(tmp_path):
    (tmp_path / "log.csv").write_bytes(CSV)
    (tmp_path / "log.csv.2.gz").write_bytes(gzip.compress(CSV))
    says(refusal(tmp_path), "log.csv.2.gz")
    says(refusal(tmp_path, format="csv"), "log.csv.2.gz")
    assert_read_quietly(tmp_path / "log.*[vz]", 2, format="csv")


def test_notes_and_backups_are_ignored(tmp_path):
    data = write(tmp_path / "a.parquet").read_bytes()
    others = {
        "a.parquet.bak": data,
        "a.parquet~": data,
        "a.parquet.md5": b"0cc175b9  a.parquet\n",
        "README.md": b"The columns:\ns,y\n",
        "notes.txt": b"Exported by hand, in March.\n",
        "settings.json": b'{"s": "the score", "y": "the label"}\n',
        "schema.json": b'{\n  "s": "double",\n  "y": "int"\n}\n',
        "audit.jsonl": b'{"user": "a"}\n{"user": "b"}\n',
        "model.pkl": pickle.dumps(SCORES),
        "cut.gz": gzip.compress(CSV)[:12],
        "export.done": b"",
    }
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
    assert_read_quietly(tmp_path, 1)
    assert_read_quietly(tmp_path / "a.parquet.bak", 1)


@pytest.mark.parametrize("name", ["b.parquet.bak", "b.parquet.tmp", "b.avro"])
def test_a_file_that_may_hold_other_rows_gives_a_warning(tmp_path, name):
    write(tmp_path / "a.parquet")
    write(tmp_path / name)
    rows = read(tmp_path)
    assert rows.scores == SCORES
    says(*rows.provenance.warnings, "Not read", name)


def test_format_chooses_among_formats_and_reads_no_backup(tmp_path):
    for name in ("a.dat", "a.dat.bak"):
        arrow_csv.write_csv(TABLE, tmp_path / name)
    says(refusal(tmp_path), "a.dat", "--format")
    assert_read_quietly(tmp_path, 1, format="csv")
    write(tmp_path / "both/a.parquet")
    WRITERS["jsonl"](TABLE, tmp_path / "both/a.jsonl")
    assert_read_quietly(tmp_path / "both", 1, format="jsonl")


@pytest.mark.parametrize("manifest", ["manifest", "orders_manifest"])
def test_only_redshifts_manifest_is_ignored(tmp_path, manifest):
    (tmp_path / "0000_part_00").write_bytes(CSV)
    (tmp_path / "0001_part_00.gz").write_bytes(gzip.compress(CSV))
    (tmp_path / "shipping_manifest").write_bytes(CSV)
    (tmp_path / manifest).write_text(MANIFEST)
    assert_read_quietly(tmp_path, 3, format="csv")
    assert_read_quietly(sorted(tmp_path.iterdir()), 3, format="csv")
    says(refusal([tmp_path / manifest] * 2), "manifests")


def test_a_manifest_beside_parquet(tmp_path):
    write(tmp_path / "0000_part_00.parquet")
    (tmp_path / "manifest").write_text(MANIFEST)
    assert_read_quietly(tmp_path, 1)
