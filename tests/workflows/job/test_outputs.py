import errno
import json
import os
import re
import shlex
import shutil
import signal
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from pyarrow import fs

import scoresweep as ss
from scoresweep.report.text import plain
from scoresweep.workflows.job import runner
from tests.logs import write
from tests.workflows.job.shops import FIRST, JOB, columns, contents, gate, log

DATA = Path(__file__).resolve().parents[3] / "data"
ALONE = JOB.replace('baseline = "approved"', "sweeps = true")
SCHEDULED = f"""
source = '{DATA / "fraud_log.parquet"}'
score = "p_fraud"
time = "ts"
maturity = "60d"
last = "30d"
by = ["country", "channel"]
thresholds = [0.31]
sweeps = true
metrics = ["recall(alerts_per_day<=5)"]
require = ["roc_auc >= 0.9", "empty_days <= 0", "event_age_days <= 2"]

[events]
source = '{DATA / "chargebacks.parquet"}'
key = "txn_id"
time = "reported_at"
"""


def test_a_run_writes_what_it_found_and_what_from(run_in_full):
    outcome = run_in_full(SCHEDULED, "--as-of 2026-04-01")
    result = outcome.result
    assert outcome.code == 0
    assert json.loads(Path("out/result.json").read_text()) == result
    with ss.evaluate(
        DATA / "fraud_log.parquet", score="p_fraud", label="is_fraud", where="ts<2026-01-31"
    ) as january:
        expected = january.to_dict(0.31)
    assert (result["rows"], result["positives"]) == (expected["rows"], expected["positives"])
    assert result["metrics"].items() > expected["metrics"].items()
    assert (result["window"]["start"], result["window"]["end"]) == ("2026-01-01", "2026-01-30")
    provenance = result["provenance"]
    assert provenance["version"] == ss.__version__
    assert provenance["files"] == [str(DATA / f"{n}.parquet") for n in ("fraud_log", "chargebacks")]
    options = {"score": "p_fraud", "maturity": "60d", "last": "30d", "as_of": "2026-04-01"}
    assert provenance["options"].items() > options.items()
    assert ss.load("out/sweep.parquet").roc_auc == january.roc_auc
    assert ss.merge(sorted(Path("out/groups").iterdir())).roc_auc == january.roc_auc
    for name in ("report.html", "summary.md"):
        assert "PASSED: 3 requirements met" in Path("out", name).read_text(encoding="utf-8")


def test_the_same_input_and_day_give_the_same_files(run):
    run(SCHEDULED, "--as-of 2026-04-20 --out a")
    run("as_of = 2026-01-01\nthreads = 1\n" + SCHEDULED, "--as-of 2026-04-20 --out b")
    assert contents("a") == contents("b")


def test_a_run_without_a_day_records_today(run):
    log({"a": (4, 10)}, start=-9000)
    write("events.parquet", {"row": [1, 2], "at": ["2002-01-01"] * 2})
    events = '[events]\nsource = "events.parquet"\nkey = "row"\ntime = "at"'
    start = datetime.now(UTC).date().isoformat()
    result = run(ALONE.replace('label = "label"', "") + events).result
    assert start <= result["provenance"]["options"]["as_of"] <= datetime.now(UTC).isoformat()


def test_no_credential_reaches_an_output(run, monkeypatch):
    real = fs.FileSystem

    class Disk:
        """Stands in for a bucket, so that no connection is made."""

        @staticmethod
        def from_uri(uri):
            return real.from_uri(os.path.abspath("log.parquet" if "://" in uri else uri))

    monkeypatch.setattr(fs, "FileSystem", Disk)
    log({"a": (4, 10)})
    uri = "s3://KEYID:HUSH1@bucket/log.parquet?session_token=HUSH2"
    outcome = run(ALONE.replace("log.parquet", uri))
    assert outcome.result["provenance"]["files"][0].startswith("s3://")
    refusal = run(f'source = [["{uri}"]]').refusal
    everything = b"".join(filter(None, contents("out").values())) + (outcome.out + refusal).encode()
    assert [secret for secret in (b"KEYID", b"HUSH") if secret in everything] == []


@pytest.fixture
def last_output(run):
    """Leave a good output in `out`, and another log to be read."""
    log({"a": (4, 10), "b": (8, 20), "c": (1, 2)})
    assert run(ALONE).code == 0
    log({"a": (5, 10), "b": (9, 20)})
    return contents("out")


def _full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_failed_run_leaves_the_last_output(run, last_output, monkeypatch):
    assert "absent" in run(ALONE.replace('"score"', '"absent"')).refusal
    assert contents("out") == last_output
    monkeypatch.setattr(runner, "_write_json", _full_disk)
    assert run(ALONE).code == 3
    assert contents("out") == last_output


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["disk", "signal"])
def test_a_fault_at_any_rename_leaves_one_whole_output(run, last_output, monkeypatch, fault):
    replace, left = Path.replace, [0]

    def faulty(source, target):
        left[0] -= 1
        if left[0] == 0 and fault == "disk":
            _full_disk()
        replace(source, target)
        if left[0] == 0:
            signal.raise_signal(signal.SIGTERM)

    run(ALONE, "--out expected")
    shutil.copytree("out", "kept")
    monkeypatch.setattr(Path, "replace", faulty)
    done = []
    for step in count(1):
        shutil.rmtree("out")
        shutil.copytree("kept", "out")
        left[0] = step
        code = run(ALONE).code
        if left[0] > 0:
            break
        # With no link to be had, the files are moved instead.
        assert code in ((0, 3) if fault == "disk" else [128 + signal.SIGTERM]), step
        done.append(contents("out") != last_output)
        assert contents("out") == (contents("expected") if done[-1] else last_output), step
    assert {*done} == {False, True}


def test_a_failed_first_run_leaves_only_the_lock(run):
    assert "log.parquet" in run(ALONE, "--out a/b").refusal
    assert os.listdir("a/b") == [".scoresweep.lock"]


def test_a_run_replaces_its_own_files_and_no_others(run, last_output):
    for name in ("notes.txt", "groups/mine.parquet"):
        Path("out", name).write_text("mine")
    run(ALONE)
    run(ALONE, "--out fresh")
    assert contents("out") == contents("fresh") | {
        "notes.txt": b"mine",
        "groups/mine.parquet": b"mine",
    }


@pytest.mark.parametrize("name", ["summary.md", "result.json", "sweep.parquet", "groups/7.parquet"])
def test_a_file_of_someone_else_is_not_replaced(run, forbid_reading, name):
    forbid_reading()
    Path("out/groups").mkdir(parents=True)
    Path("out", name).write_text("{}")
    assert f"{name} is in the way" in run(ALONE).refusal
    assert contents("out") == {".scoresweep.lock": b"", "groups": False, name: b"{}"}


@pytest.mark.parametrize(
    ("source", "out", "words"),
    [
        ("logs", "logs/out", "within the input"),
        ("logs/*.parquet", "logs", "within the input"),
        ("out/sweep.parquet", "out", "also an input"),
        ("logs", "logs/log.parquet", "Cannot write"),
    ],
)
def test_the_output_stays_out_of_the_input(run, last_output, source, out, words):
    Path("logs").mkdir()
    log({"a": (4, 10)}, "logs/log.parquet")
    before = contents("logs")
    assert words in run(ALONE.replace("log.parquet", source), f"--out {out}").refusal
    assert (contents("logs"), contents("out")) == (before, last_output)


HOSTILE = [
    '<b a="1">&amp;</b>]]>',
    "a|b\\|c\\",
    "[x](y) ![i](j) <http://x.test>",
    "*a* _b_ __c__ `d` ~~e~~ $f$",
    "two\nlines\x00\x1b[2J\uffff",
    "# 1. - @you :smile: www.x.test",
    "日本",
]


@pytest.fixture
def hostile(run):
    text = JOB.replace('"shop"', '"<i>|*s*"') + 'require = ["rows > 1"]\n'
    text += gate(max_drop=0.1, per_group=True)
    for caught, shops, flags in ((9, HOSTILE, FIRST), (1, [*HOSTILE, "new"], "")):
        rows = columns(dict.fromkeys(shops, (caught, 10)))
        write("log.parquet", rows | {"<i>|*s*": rows["shop"]})
        outcome = run(text, flags)
    assert outcome.code == 1


def test_junit_has_a_case_for_each_judgement_and_keeps_text_as_text(hostile):
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["10", "8", "1"]
    assert [case[0].tag for case in suite.iter("testcase")] == [
        "system-out",
        *["failure"] * 8,
        "skipped",
    ]
    names = {case.get("name") for case in suite.findall("testcase[failure]")[1:]}
    spelt = (plain(shop).replace("\uffff", "\\uffff") for shop in HOSTILE)
    assert names == {f"recall(threshold=0.5) drops by at most 0.1 [<i>|*s*={s}]" for s in spelt}
    message = suite.findall("testcase/failure")[1].get("message")
    assert message == "value 0.1000, baseline 0.9000, extra positives missed 8"


def test_markdown_keeps_text_as_text(hostile):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = parser.parse(Path("out/summary.md").read_text(encoding="utf-8"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text", "code_inline"}
    texts = [child.content for children in inline for child in children if child.type == "text"]
    assert not [text for text in texts if re.search(r"[@#]\w", text)]  # GitHub would link them
    blocks = {"heading", "paragraph", "inline", "table", "thead", "tbody", "tr", "th", "td"}
    (command,) = (token for token in tokens if token.type == "code_block")
    assert shlex.split(command.content)[:4] == ["scoresweep", "eval", "--job", "job.toml"]
    assert {token.type.partition("_")[0] for token in tokens if token is not command} == blocks
    cells = {"".join(child.content for child in children) for children in inline}
    assert cells >= {"<i>|*s*", *map(plain, HOSTILE), *(f"<i>|*s*={plain(s)}" for s in HOSTILE)}
