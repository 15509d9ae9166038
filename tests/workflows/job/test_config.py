import inspect
import os
from pathlib import Path

import pytest

import scoresweep as ss
from scoresweep.report import page
from scoresweep.workflows.job import job_file as schema
from tests.workflows.job.shops import JOB, gate, log

PLAIN = 'source = "log.parquet"\nscore = "score"\nlabel = "label"\n'
EVENTS = 'source = "log.parquet"\nscore = "score"\n[events]\nsource = "events.parquet"\n'

BAD = [
    (PLAIN + "treshold = 0.5", ["'treshold'", "'thresholds'"]),
    (PLAIN + "zzz = 1", ["'zzz'", "maturity"]),
    ('score = "score"\nlabel = "label"', ["`source` is missing"]),
    ("source = []", ["`source` is missing"]),
    ('source = "log.parquet"\nlabel = "label"', ["score"]),
    ('source = "log.parquet"\nscore = "score"', ["label", "events"]),
    ('source = "log.parquet"\nscore = ["a", "b"]', ["`score`", "not a list"]),
    (PLAIN + 'thresholds = ["0.5"]', ["`thresholds`", "not a text"]),
    (PLAIN + "thresholds = [nan]", ["`thresholds`", "nan"]),
    (PLAIN + "thresholds = [true]", ["`thresholds`", "boolean"]),
    (PLAIN + 'one_vs_rest = "false"', ["`one_vs_rest`", "true or false"]),
    (PLAIN + 'out = ""', ["`out`", "empty"]),
    (PLAIN + 'out = "s3://bucket/out"', ["`out`", "local"]),
    (PLAIN + 'missing = "skip"', ["missing", "'skip'"]),
    (PLAIN + 'weight_kind = "count"', ["weight_kind", "'count'"]),
    (PLAIN + 'time = "day"\nmaturity = "2 months"', ["maturity", "60d"]),
    (PLAIN + 'last = "30d"', ["last needs time"]),
    (PLAIN + 'time = "day"\nas_of = "01/02/2026"', ["as_of"]),
    (PLAIN + "threads = 0", ["threads"]),
    (PLAIN + 'memory_limit = "lots"', ["`memory_limit`", "'lots'"]),
    (PLAIN + 'spill_dir = "nowhere"', ["spill_dir"]),
    (PLAIN + "costs = { fq = 1 }", ["cost", "'fq'"]),
    (PLAIN + 'where = ["shop"]', ["`where`", "shop"]),
    (PLAIN + 'metrics = ["auc"]', ["`metrics`", "'roc_auc'"]),
    (PLAIN + 'require = ["roc_auc"]', ["`require`", "comparison"]),
    (PLAIN + 'require = ["empty_days <= 0"]', ["`require`", "`time`"]),
    ('require = ["event_age_days <= 2"]\n' + EVENTS + 'key = "id"', ["`require`", "`time`"]),
    (EVENTS, ["[events]", "`key` is missing"]),
    (EVENTS + 'key = "id"\nlast = "30d"', ["[events]", "'last'", "above"]),
    (JOB + gate(max_drop=0.1) + gate(maxdrop=0.1), ["[[gate]] 2", "'max_drop'"]),
    (JOB + gate(), ["`max_drop` or `max_rise`"]),
    (JOB + gate(max_drop=-0.1), ["`max_drop`", "at least 0"]),
    (JOB + gate(max_drop=5), ["`max_drop`", "never fail", "0.05"]),
    (JOB + gate(max_drop=0.1, confidence=95), ["`confidence`", "0.95"]),
    (JOB + gate(max_drop=0.1, confidence=0.05), ["`confidence`", "0.95"]),
    (JOB + gate(max_drop=0.1, min_positives=1.5), ["`min_positives`", "whole"]),
    (JOB + gate("recall", max_drop=0.1), ["`metric`", "threshold"]),
    (JOB + gate("rows", max_drop=10, confidence=0.9), ["`metric`", "counted"]),
    (PLAIN + gate(max_drop=0.1, per_group=True), ["`per_group`", "`by`"]),
    (PLAIN + 'score = "again"\n', ["not valid TOML", "line 4"]),
]


@pytest.mark.parametrize(("text", "words"), BAD, ids=[" ".join(words) for _, words in BAD])
def test_a_bad_job_is_refused_before_any_data_is_read(run, forbid_reading, text, words):
    forbid_reading()
    message = run(text).refusal
    assert [word for word in ["job.toml", *words] if word not in message] == []
    assert os.listdir() == ["job.toml"]


def test_every_argument_of_evaluate_but_intervals_is_a_key():
    parameters = inspect.signature(ss.evaluate).parameters.values()
    names = {parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD}
    assert names - set(schema.TOP) == {"intervals"}
    assert set(schema.OF_EVALUATE) <= names


@pytest.mark.parametrize(
    ("data", "words"),
    [(None, "No such file"), (PLAIN.encode("utf-16"), "UTF-8"), (b"#" * 2**21, "1 MiB")],
    ids=["absent", "utf-16", "huge"],
)
def test_a_file_that_is_no_job_is_refused(run, data, words):
    if data:
        Path("job.toml").write_bytes(data)
    assert words in run(None).refusal


def test_a_job_as_people_save_it_gives_the_clean_result(run):
    log({"a": (4, 10)})
    common = PLAIN + 'time = "day"\n'
    clean = run(common + 'as_of = "2026-01-09"\nlast = "7d"\nby = ["shop"]\nthresholds = [0.5]')
    typed = common + 'as_of = 2026-01-09\nlast = "1w"\nby = "shop"\nthresholds = 0.5 # one'
    assert run("\ufeff" + typed.replace("\n", "\r\n")).result == clean.result
    assert clean.result["window"]["start"] == "2026-01-02"


def test_paths_are_relative_to_the_file_and_flags_to_the_caller(run):
    Path("jobs [1]/spill").mkdir(parents=True)
    log({"a": (4, 10)}, "jobs [1]/log.parquet")
    text = JOB.replace("log.parquet", "l*.parquet") + 'spill_dir = "spill"\n' + gate(max_drop=0)
    assert run(text, "--no-baseline --out first", "jobs [1]/job.toml").code == 0
    assert run(text, "--baseline first", "jobs [1]/job.toml").gates[None]["baseline"] == 0.4
    assert Path("jobs [1]/out/result.json").is_file()


def test_the_two_baseline_flags_exclude_each_other(run):
    assert "not both" in run(JOB, "--baseline a --no-baseline").refusal


def test_a_missing_extra_is_named_before_the_work(run, forbid_reading, monkeypatch):
    forbid_reading()
    monkeypatch.setattr(page, "find_spec", lambda _: None)
    outcome = run(PLAIN)
    assert outcome.code == 3
    assert "pip install" in outcome.err
    assert "[report]" in outcome.err
    assert os.listdir() == ["job.toml"]
