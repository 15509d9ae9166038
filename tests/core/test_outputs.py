"""An output replaces an empty file or an earlier output of its kind, and nothing else."""

import stat
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.cli import execute

LOG = {"s": [0.9, 0.7, 0.4, 0.2], "y": [1, 0, 1, 0], "outcome": ["unknown", "ok", "fraud", "ok"]}
OUTPUTS = [
    ("--curve", "out.parquet"),
    ("--curve", "out.csv"),
    ("--outcomes", "out.parquet"),
    ("--outcomes", "out.csv"),
    ("--save", "out.parquet"),
    ("--report", "out.md"),
    ("--report", "out.xml"),
    ("--report", "out.html"),
]
USERS_TEXTS = {
    ".md": "### Notes\n\nMine.\n",
    ".html": "<!doctype html><title>Mine</title>",
    ".xml": '<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest"/>',
}


@pytest.fixture(autouse=True)
def in_a_folder_with_a_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table(LOG), "log.parquet")


def write_output(*flags):
    return execute(["eval", "log.parquet", "--score", "s", "--label", "y", *flags])


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(("flag", "name"), OUTPUTS)
def test_a_users_file_is_kept(flag, name, capsys):
    path = Path(name)
    if path.suffix in USERS_TEXTS:
        path.write_text(USERS_TEXTS[path.suffix])
    else:
        write = pq.write_table if path.suffix == ".parquet" else pyarrow.csv.write_csv
        write(pa.table(LOG), name)
    before = path.read_bytes()
    assert write_output(flag, name) == 2
    assert "remove the file" in " ".join(capsys.readouterr().err.split())
    assert path.read_bytes() == before


@pytest.mark.parametrize(("flag", "name"), OUTPUTS)
def test_an_empty_file_and_an_earlier_output_are_replaced_with_their_mode(flag, name):
    Path(name).touch()
    for wanted in (0o640, 0o600):
        Path(name).chmod(wanted)
        assert write_output(flag, name) == 0
        assert Path(name).stat().st_size
        assert mode(name) == wanted


def test_an_output_of_another_kind_is_kept():
    assert write_output("--save", "sweep.parquet", "--curve", "curve.parquet") == 0
    assert write_output("--curve", "sweep.parquet") == 2
    assert write_output("--outcomes", "curve.parquet") == 2
    with pytest.raises(ss.InputError, match="not a saved sweep"):
        ss.evaluate(LOG, score="s", label="y").save("log.parquet")


@pytest.mark.parametrize("name", ["curve.csv", "curve.parquet"])
def test_a_curve_replaces_one_with_other_columns(name):
    result = ss.evaluate(LOG, score="s", label="y")
    for columns in (["f1", "tp"], None, ["threshold", "tpr"], ["threshold", "tpr"]):
        result.write_curve(name, columns)
    assert b"tpr" in Path(name).read_bytes()


def test_a_jobs_folder():
    Path("job.toml").write_text('source = "log.parquet"\nscore = "s"\nlabel = "y"\nout = "out"')
    ss.run("job.toml")
    Path("out/result.json").chmod(0o600)
    summary = Path("out/summary.md")
    summary.write_text(summary.read_text().partition("[//]")[0])  # as format 2 has it
    ss.run("job.toml")
    assert mode("out/result.json") == 0o600
    summary.write_text("My notes")
    with pytest.raises(ss.InputError, match=r"summary\.md.*not a report"):
        ss.run("job.toml")
    assert summary.read_text() == "My notes"


def test_the_home_folder_is_expanded(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert write_output("--curve=~/c.csv", "--save=~/s.parquet", "--spill-dir=~") == 0
    assert (tmp_path / "home" / "c.csv").exists()
    assert ss.load("~/s.parquet").rows == 4


@pytest.mark.parametrize("table", [ss.Events, ss.LabelTable])
def test_a_repr_shows_no_source(table):
    for source in ("s3://KEY:secret@bucket/x", ["s3://KEY:secret@bucket/x"], {"k": ["secret"]}):
        assert "secret" not in repr(table(source, key="k"))


def test_a_report_says_that_a_control_group_gives_estimates():
    control = {"unknown": "outcome=unknown", "control": "outcome=fraud", "control_rate": 0.5}
    result = ss.evaluate(LOG, score="s", label="y", **control)
    for name in ("r.html", "r.md"):
        result.report(name)
        text = Path(name).read_text()
        assert "estimates from the control group" in text
        assert "Every count is exact" not in text
