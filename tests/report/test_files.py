"""Every command's result as HTML, Markdown and JUnit."""

import re
import shlex
from html import unescape
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt

import scoresweep as ss
from scoresweep.cli import execute

MODEL = "log.parquet --score good --label y"
WATCH = "watch log.parquet --score good --time ts --threshold 0.5"
JOB = """
source = "log.parquet"
score = "good"
label = "y"
by = ["shop"]
require = ["rows > 1"]
[[gate]]
metric = "roc_auc"
max_drop = 0.05
per_group = true
"""


class Case(NamedTuple):
    command: str
    failed: list[str]
    """The names of JUnit's failed tests."""
    tests: int


CASES = {
    "eval without checks": Case(f"eval {MODEL}", [], 1),
    "eval": Case(f"eval {MODEL} --require 'ks > 0.999' --require 'rows > 1'", ["ks > 0.999"], 2),
    "groups": Case(f"eval {MODEL} --by shop --require 'roc_auc > 0.6'", [], 1),
    "compare": Case(
        f"compare {MODEL} --score bad --score worse --metric roc_auc "
        "--require 'change(roc_auc) >= -0.01'",
        ["bad: change(roc_auc) >= -0.01", "worse: change(roc_auc) >= -0.01"],
        2,
    ),
    "choose": Case(
        f"choose {MODEL} --best recall --subject-to 'precision>=0.9' --holdout noise.parquet "
        "--require-holdout",
        ["precision>=0.9"],
        1,
    ),
    "classes": Case(
        "classes log.parquet --label shop --predicted guess --require 'accuracy > 0.9'",
        ["accuracy > 0.9"],
        1,
    ),
    "watch": Case(f"{WATCH} --as-of 2026-03-30", [], 4),
    "watch with an alarm": Case(
        f"{WATCH} --as-of 2026-03-31", ["volume must be in its usual range"], 4
    ),
}


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    """Write a generated log of 29 days, and one in which the good score is noise."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "1000")
    random = np.random.default_rng(0)
    rows = 29 * 60
    labels = random.random(rows) < 0.3
    log = {
        "y": labels,
        "good": np.round(0.4 * labels + 0.6 * random.random(rows), 2),
        "bad": np.round(random.random(rows), 2),
        "worse": np.round(random.random(rows) * ~labels, 2),
        "shop": random.choice(["a", "b"], rows),
        "guess": random.choice(["a", "b"], rows),
        "ts": np.datetime64("2026-03-01") + np.arange(rows) // 60,
    }
    pq.write_table(pa.table(log), "log.parquet")
    pq.write_table(pa.table(log | {"good": log["bad"]}), "noise.parquet")


def run(command):
    return execute(shlex.split(command))


def junit_tests(path):
    """Return the names of all tests and of the failed ones, once the suite's counts are checked."""
    suite = ElementTree.parse(path).find("testsuite")
    names = [case.get("name") for case in suite.iter("testcase")]
    failed = [case.get("name") for case in suite.findall("testcase[failure]")]
    assert (int(suite.get("tests")), int(suite.get("failures"))) == (len(names), len(failed))
    assert len(set(names)) == len(names)
    return names, failed


def markdown_words(path):
    tokens = MarkdownIt("commonmark").enable("table").parse(Path(path).read_text(encoding="utf-8"))
    texts = (
        "".join(child.content for child in token.children) if token.children else token.content
        for token in tokens
    )
    return " ".join(texts).split()


def first_heading(path):
    return unescape(re.search("<h2>(.*?)</h2>", Path(path).read_text(encoding="utf-8"))[1])


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_junit_fails_exactly_when_the_command_does(case):
    code = run(f"{case.command} --report out.xml")
    names, failed = junit_tests("out.xml")
    assert (len(names), sorted(failed)) == (case.tests, case.failed)
    assert code == (1 if case.failed else 0)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_markdown_says_what_the_terminal_does(case, capsys):
    run(f"{case.command} --report out.md")
    assert capsys.readouterr().out.split() == [*markdown_words("out.md"), "Wrote", "out.md"]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_page_starts_as_the_terminal_does(case, capsys):
    pytest.importorskip("altair")
    run(f"{case.command} --report out.HTML")
    assert capsys.readouterr().out.startswith(first_heading("out.HTML"))


def test_a_job_writes_all_three(capsys):
    pytest.importorskip("altair")
    Path("job.toml").write_text(JOB)
    assert run("run job.toml --out old --no-baseline") == 0
    Path("noise.parquet").replace("log.parquet")
    capsys.readouterr()
    assert run("run job.toml --out new --baseline old") == 1
    printed = capsys.readouterr().out
    gate = "roc_auc drops by at most 0.05"
    names, failed = junit_tests("new/junit.xml")
    assert sorted(failed) == [gate, f"{gate} [shop=a]", f"{gate} [shop=b]"]
    assert "rows > 1" in names
    assert printed.partition("Wrote")[0].split() == markdown_words("new/summary.md")
    assert printed.startswith(first_heading("new/report.html"))


def test_a_choice_that_is_infeasible_replaces_its_earlier_reports(capsys):
    pytest.importorskip("altair")
    command = f"choose {MODEL} --best f1 --report out.html --report out.md --report out.xml"
    assert run(command) == 0
    capsys.readouterr()
    assert run(f"{command} --subject-to 'recall>=0.9' --subject-to 'alerts<=5'") == 1
    message = capsys.readouterr().err
    nearest_miss = message[message.index("No threshold meets") :].strip()
    assert first_heading("out.html") == "FAILED: the constraints cannot be met"
    assert nearest_miss in unescape(Path("out.html").read_text(encoding="utf-8"))
    assert nearest_miss in " ".join(markdown_words("out.md"))
    assert junit_tests("out.xml")[1] == ["a threshold meets the constraints"]


@pytest.mark.parametrize("command", ["eval", "compare --score q", "explain --over shop"])
def test_a_budget_that_cannot_be_met_replaces_the_earlier_report(command):
    Path("gaps.csv").write_text("p,q,y,shop\n,,1,a\n,,0,a\n0.9,0.8,1,b\n0.2,0.1,0,b\n")
    command += " gaps.csv --score p --label y --missing-score always_flag --report out.xml"
    assert run(f"{command} --at 'alerts<=3'") == 0
    assert run(f"{command} --at 'alerts<=1'") == 1
    assert junit_tests("out.xml")[1] == ["a threshold meets the constraints"]


def test_a_job_whose_budget_cannot_be_met_exits_as_one_that_wrote_nothing(capsys):
    pytest.importorskip("altair")
    Path("gaps.csv").write_text("p,y\n,1\n,0\n0.9,1\n0.2,0\n")
    keys = 'source = "gaps.csv"\nscore = "p"\nlabel = "y"\nmissing_score = "always_flag"\n'
    Path("gaps.toml").write_text(keys + 'at = "alerts<=1"\n')
    assert run("run gaps.toml --out gaps") == 2
    assert "No threshold meets alerts<=1" in capsys.readouterr().err


def test_an_error_keeps_the_earlier_report_and_says_so(capsys):
    assert run(f"eval {MODEL} --report out.md") == 0
    earlier = Path("out.md").read_bytes()
    assert run(f"eval {MODEL} --by nowhere --report out.md --report new.xml") == 2
    assert Path("out.md").read_bytes() == earlier
    _, note = capsys.readouterr().err.splitlines()
    assert note == "out.md was not replaced, so it does not describe this run."


def test_junit_gives_the_change_that_a_comparison_judged():
    run(f"{CASES['compare'].command} --report out.xml")
    message = ElementTree.parse("out.xml").find(".//testcase[failure]/failure").get("message")
    shown = re.match(r"value (\S+), baseline (\S+), change (\S+), bound ([^;]+)", message)
    value, baseline, change, bound = map(float, shown.groups())
    assert bound < change == pytest.approx(value - baseline, abs=2e-4)


@pytest.mark.parametrize("name", ["report", "report.txt", "report.html.gz"])
def test_another_ending_is_refused(name, capsys):
    with pytest.raises(ss.InputError, match=r"End its name in \.html"):
        ss.evaluate(score=[0.9, 0.1], label=[1, 0]).report(name)
    assert run(f"eval absent.parquet --score s --label y --report {name}") == 2
    assert "End its name in .html" in capsys.readouterr().err
    assert not Path(name).exists()
