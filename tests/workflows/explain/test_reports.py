"""The sentences of an explanation, its command, and the log's values in every medium."""

import os
import subprocess
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.csv
import pytest
from markdown_it import MarkdownIt

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.report.views.explain import rows_command, slice_sentence
from tests.logs import write
from tests.workflows.explain.generated import DATED, MODEL, OVER, SINCE, broken_log, one_weak_value

ENTRY = {
    "conditions": ["country=DE", "channel=app"],
    "value": 0.2213,
    "expected": 0.6102,
    "excess": 96.2,
    "excess_amount": 41_000.4,
    "onset": "2026-03-14",
}
NEWLINES = pyarrow.csv.ParseOptions(newlines_in_values=True)
HOSTILE = "<img src=x onerror=alert(1)>  `$(touch made)` '|*a*\n\x1b[2J"


@pytest.mark.parametrize(
    ("metric", "since", "changes", "sentence"),
    [
        (
            "recall",
            "2026-03-14",
            {},
            "recall in country=DE, channel=app fell from 0.61 to 0.22 on 14 March: 96 more "
            "positives missed, worth 41,000",
        ),
        (
            "precision",
            None,
            {"onset": None, "excess_amount": None},
            "precision in country=DE, channel=app is 0.22, against 0.61 in the other rows: 96 more "
            "false alerts",
        ),
        (
            "alert_rate",
            "2026-03-10",
            {"conditions": [], "value": 0.0012, "expected": 0.0104, "excess": -1.2},
            "alert_rate in all rows fell from 0.0104 to 0.00120 since 10 March, most likely on 14 "
            "March: 1 fewer alert",
        ),
    ],
)
def test_a_slice_as_a_sentence(metric, since, changes, sentence):
    assert slice_sentence(ENTRY | changes, {"metric": metric, "since": since}) == sentence


def words_after_a_shell(command, folder):
    script = "scoresweep() { printf '%s\\0' \"$@\"; }; " + command
    printed = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, check=True)
    return printed.stdout.decode().split("\0")[:-1]


def test_the_command_lists_the_slices_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = pa.table(broken_log())
    log = log.append_column("id", pa.array(range(len(log))))
    write("my log.parquet", log)
    write("events.parquet", log.filter(log["label"]).select(["id"]))
    document = ss.explain(
        "my log.parquet",
        score="score",
        events=ss.Events("events.parquet", key="id"),
        time="day",
        as_of="2026-03-25",
        maturity=1,
        last=20,
        where="hour>=2",
        over=OVER,
        since=SINCE,
    ).to_dict()
    (entry,) = document["slices"]
    assert execute(words_after_a_shell(rows_command(entry, document), tmp_path)) == 0
    outcomes = pyarrow.csv.read_csv("rows.csv")["outcome"].to_pylist()
    assert outcomes.count("fn") + outcomes.count("tp") == entry["positives"]
    assert outcomes.count("tp") / entry["positives"] == pytest.approx(entry["value"])


def test_a_value_stays_text_in_every_medium(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("log.parquet", one_weak_value(pa.array(["a", "b", HOSTILE]), 2))
    reports = [f"--report=r.{ending}" for ending in ("html", "md", "xml")]
    flags = ["--score=score", "--label=label", "--over=shop", *reports]
    assert execute(["explain", "log.parquet", *flags]) == 0
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    (command,) = [line.strip() for line in printed.splitlines() if "scoresweep eval" in line]
    assert execute(words_after_a_shell(command, tmp_path)) == 0
    assert pyarrow.csv.read_csv("rows.csv", parse_options=NEWLINES).num_rows == 60
    assert not os.path.exists("made")

    assert "<img src=x" not in (tmp_path / "r.html").read_text()
    markdown = MarkdownIt("commonmark").enable("table")
    text = (tmp_path / "r.md").read_text()
    assert not any(tag in markdown.render(text) for tag in ("<img", "<em>"))
    code = [token.content for token in markdown.parse(text) if token.type == "code_block"]
    assert code == [command + "\n"]
    assert "<img src=x" in ElementTree.parse("r.xml").find("testsuite/system-out").text


def test_the_charts_show_each_slice_by_day():
    charts = ss.explain(broken_log(), over=OVER, since=SINCE, **DATED).charts()
    assert list(charts) == ["slices", "recall [country=DE, channel=app]"]
    assert all(chart.to_dict() for chart in charts.values())


def test_a_log_in_memory_gets_the_conditions_for_python():
    result = ss.explain(one_weak_value(pa.array(["a", "b"]), 0), over="shop", **MODEL)
    assert "where=[&#x27;shop=a&#x27;]" in result._repr_html_()
