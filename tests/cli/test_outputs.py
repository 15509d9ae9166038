import csv
import errno
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresweep as ss

SMALL = "--score s --label y"


def test_a_parquet_curve_is_the_whole_curve(cli, frame, tmp_path):
    assert "Wrote curve.parquet" in cli("eval $LOG --by country --curve curve.parquet").lines
    curve = pq.read_table("curve.parquet")
    assert curve == ss.evaluate(frame, score="p_fraud", label="is_fraud").curve()
    assert not pq.read_metadata("curve.parquet").row_group(0).column(0).has_dictionary_page
    assert [path.name for path in tmp_path.iterdir()] == ["curve.parquet"]


def test_a_parquet_curve_has_checksums(cli, write, tmp_path):
    scores = np.random.default_rng(0).random(500)
    write(s=scores, y=scores > 0.5)
    cli(f"eval log.parquet {SMALL} --curve curve.parquet")
    damaged = bytearray((tmp_path / "curve.parquet").read_bytes())
    damaged[1000] ^= 1
    with pytest.raises(OSError, match="checksum"):
        pq.read_table(pa.BufferReader(damaged), page_checksum_verification=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_csv_thresholds_read_back_exactly(cli, write, dtype):
    random = np.random.default_rng(0)
    spread = random.normal(size=500) * 10.0 ** random.integers(-30, 30, 500)
    scores = np.append(spread, [np.inf, -np.inf]).astype(dtype)
    write(s=scores, y=random.random(502) < 0.5)
    assert cli(f"eval log.parquet {SMALL} --curve CURVE.CSV").code == 0
    with open("CURVE.CSV", newline="") as file:
        thresholds = [float(row["threshold"]) for row in csv.DictReader(file)]
    assert thresholds == sorted(set(scores.tolist()), reverse=True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("logs/a.parquet --curve logs/a.parquet", "also an input"),
        ("logs/a.parquet --save link/a.parquet", "also an input"),
        ("logs --save logs/new.parquet", "next run"),
        ("logs --curve link/new.csv", "next run"),
        ("'logs/*.parquet' --curve logs/new.parquet", "next run"),
        ("'l*s' --curve logs/new.parquet", "next run"),
        ("'**/*.parquet' --curve new.parquet", "next run"),
        ("absent --events logs --key k --curve logs/new.parquet", "next run"),
        ("absent --curve x.parquet --save ./x.parquet", "--curve and --save"),
        ("absent --curve nowhere/x.csv", "folder does not exist"),
        ("absent --report logs", "not a regular file"),
        ("absent --curve x.xlsx", ".parquet or .csv"),
        ("absent --save file:///nowhere/x.parquet", "folder does not exist"),
    ],
)
def test_bad_outputs_are_refused_and_nothing_changes(cli, write, tmp_path, line, words):
    write("logs/a.parquet", s=[0.1, 0.9], y=[0, 1])
    (tmp_path / "link").symlink_to("logs")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert words in cli(f"eval {line} {SMALL}").refusal
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_an_output_beside_a_glob_is_fine(cli, write):
    write("logs/a.parquet", s=[0.1, 0.9], y=[0, 1])
    assert cli(f"eval 'logs/*.parquet' {SMALL} --curve logs/curve.csv").code == 0


def test_a_full_disk_leaves_the_older_output(cli, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "full")

    cli("eval $LOG --where country=DE --curve curve.parquet")
    older = (tmp_path / "curve.parquet").read_bytes()
    monkeypatch.setattr(pq.ParquetWriter, "write_batch", full)
    outcome = cli("eval $LOG --curve curve.parquet")
    assert (outcome.code, outcome.out) == (3, "")
    assert "No space left" in outcome.err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [older]


def test_a_missing_extra_is_named_before_any_reading(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "altair", None)
    outcome = cli(f"eval absent.parquet {SMALL} --report report.html")
    assert outcome.code == 3
    assert "pip install" in outcome.err
    assert "[report]" in outcome.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("demo", "6 groups"),
        ("eval $LOG --require 'ks > 0.99'", "FAILED"),
        ("choose $LOG --best f1", "best f1"),
        ("compare $LOG --score p_challenger --metric roc_auc", "p_challenger wins"),
        ("merge saved.parquet", "56,657 rows"),
    ],
)
def test_each_command_writes_a_report_and_says_where(cli, tmp_path, line, words):
    pytest.importorskip("altair")
    cli("eval $LOG --save saved.parquet")
    assert cli(f"{line} --report report.html").lines[-1] == "Wrote report.html"
    assert words in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("flag", ["--save", "--report"])
def test_a_folders_name_is_not_taken_for_a_files(cli, tmp_path, flag):
    assert "name of a file" in cli(f"eval $LOG {flag} results/").refusal
    assert not list(tmp_path.iterdir())
