"""Which format a file is read in, and what a file of another kind is called."""

import json
import zipfile

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import pytest
from pyarrow import feather, orc

import scoresweep as ss
from scoresweep.cli import execute
from tests.scan.reading import LABELS, SCORES, read, refusal, says, write

TABLE = pa.table({"s": SCORES, "y": LABELS, "id": [1, 2, 3, 4]})


def write_json_lines(table, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))


WRITERS = {
    "parquet": pq.write_table,
    "csv": arrow_csv.write_csv,
    "jsonl": write_json_lines,
    "arrow": feather.write_feather,
    "orc": orc.write_table,
}


@pytest.mark.parametrize("choice", WRITERS)
@pytest.mark.parametrize("name", ["0000_part_00", "log.dat", "log.feather"])
def test_format_overrules_the_name(tmp_path, choice, name):
    WRITERS[choice](TABLE, tmp_path / name)
    for source in (tmp_path, tmp_path / name, tmp_path / "*"):
        rows = read(source, format=choice)
        assert (rows.scores, rows.labels, rows.provenance.warnings) == (SCORES, LABELS, ())


@pytest.mark.parametrize("choice", ["csv", "jsonl", "arrow", "orc"])
def test_a_file_of_another_format_names_the_option(tmp_path, choice):
    WRITERS[choice](TABLE, tmp_path / "000")
    says(message := refusal(tmp_path), "000 is not a Parquet file", f"--format {choice}")
    assert "damaged" not in message
    events = ss.Events(tmp_path, "id")
    says(refusal(TABLE, events=events), f"--event-format {choice}")


def test_joined_tables_have_a_format_of_their_own(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_json_lines(TABLE.drop_columns("y"), tmp_path / "log")
    arrow_csv.write_csv(TABLE, tmp_path / "truth")
    write(tmp_path / "events", {"id": [1, 3]})
    for flags in (
        "--events events",
        "--events truth --event-format csv --event-where y=1",
        "--label y --label-from truth --label-format csv",
    ):
        assert execute(f"eval log --format jsonl --score s --key id {flags} --json".split()) == 0
        assert json.loads(capsys.readouterr().out)["metrics"]["roc_auc"] == 0.75


def test_bad_choices(tmp_path):
    says(refusal(tmp_path, format="xml"), "format must be", "jsonl")
    says(refusal(TABLE, events=ss.Events(tmp_path, "id", format="xml")), "format must be", "jsonl")
    says(refusal(TABLE, format="csv"), "format is for files")


def zipped(member):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(member, "s,y\n1,1\n")

    return write


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("a.xlsx", zipped("xl/workbook.xml"), "an Excel workbook"),
        ("a.csv", zipped("xl/workbook.xml"), "an Excel workbook"),
        ("a.csv.zip", zipped("a.csv"), "a zip archive"),
        ("a.feather", lambda path: path.write_bytes(b"FEA1" + bytes(60) + b"FEA1"), "Feather V1"),
        ("a.pkl", lambda path: TABLE.to_pandas().to_pickle(path), "pickle"),
        ("a.csv", lambda path: pq.write_table(TABLE, path), "--format parquet"),
    ],
)
def test_a_healthy_file_is_not_called_damaged(tmp_path, name, write, words):
    write(tmp_path / name)
    says(message := refusal(tmp_path / name), name, words)
    assert "damaged" not in message


def test_orc_stripes_with_nested_and_dotted_names(tmp_path):
    rows = 5000
    scores = [None if row == 4000 else row / rows for row in range(rows)]
    table = pa.table({"m": [{"p": s} for s in scores], "a.y": [0, 1] * (rows // 2), "s": scores})
    (tmp_path / "k=1/k2=1").mkdir(parents=True)
    orc.write_table(table, path := tmp_path / "k=1/k2=1/a.orc", stripe_size=1024)
    striped = read(tmp_path, score="m.p", label="a.y", missing="drop", where="k=1")
    assert len(striped.scan.fragments) > 1
    assert striped.scores == [score for score in scores if score is not None]
    assert len(read(tmp_path, score="k", label="k2").scores) == rows
    says(refusal(path, label="a.y"), "row 929 of stripe 4 of")
    path.write_bytes(path.read_bytes()[:-30])
    says(refusal(path), "a.orc", "truncated")
