import json
import shutil
from pathlib import Path

import pytest

from tests.job.shops import FIRST, JOB, contents, gate, log

FORMAT_1 = Path(__file__).with_name("format-1")
GATE = gate(max_drop=0.05, confidence=0.95, per_group=True)


@pytest.fixture
def approved(run, forbid_reading):
    """Make a baseline. Whatever is wrong with it must then show before the log is opened."""

    def make(text=JOB + GATE):
        log({"a": (4, 10), "b": (8, 20)})
        assert run(text, FIRST).code == 0
        forbid_reading()

    return make


def test_no_baseline_skips_the_gates_and_keeps_the_requirements(run):
    log({"a": (4, 10)})
    outcome = run(JOB + 'require = ["rows > 30"]\n' + GATE, "--no-baseline")
    assert (outcome.code, outcome.gates) == (1, {})
    assert "The gates were skipped (--no-baseline)." in outcome.result["warnings"]


def test_an_absent_baseline_is_refused(run, forbid_reading):
    forbid_reading()
    assert "no `baseline`" in run(JOB.replace('baseline = "approved"', "") + GATE).refusal
    assert "no such folder" in run(JOB + GATE).refusal
    Path("approved").mkdir()
    assert "--no-baseline" in run(JOB + GATE).refusal


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        ("label", JOB.replace('"label"', '"other"') + GATE),
        ("positive", JOB + "positive = false\n" + GATE),
        ("one_vs_rest", JOB + "positive = 1\none_vs_rest = true\n" + GATE),
        ("weight", JOB + 'weight = "weight"\n' + GATE),
        ("maturity", JOB + 'time = "day"\nmaturity = "5d"\n' + GATE),
        ("cluster", JOB + 'cluster = "card"\n' + GATE),
        ("by", JOB.replace('"shop"', '"card"') + GATE),
        ("amount", JOB + 'amount = "row"\n' + gate("amount_recall(top=5)", max_drop=0.1)),
        ("costs", JOB + "costs = { fp = 1 }\n" + gate("recall(cost<=5)", max_drop=0.1)),
    ],
    ids=lambda each: each if len(each) < 20 else "",
)
def test_a_baseline_with_other_settings_is_refused(run, approved, setting, text):
    approved()
    assert f"other settings: `{setting}` is " in run(text).refusal


def test_settings_are_compared_by_meaning(run):
    common = 'source = "log.parquet"\nbaseline = "approved"\ntime = "day"\nas_of = 2026-03-01\n'
    log({"a": (4, 10)})
    first = 'score = "score"\nlabel = "label"\nmaturity = "1w"\nby = ["shop", "month(day)"]\n'
    run(common + first, FIRST)
    second = 'score = "row"\nlabel = "Label"\nmaturity = 7\nby = ["month(day)", "SHOP"]\n'
    outcome = run(common + second + 'positive = "yes"\nwhere = "row>=0"\n' + GATE)
    (entry,) = outcome.result["requirements"]
    assert (entry["key"]["SHOP"], entry["baseline"], entry["value"]) == ("a", 0.4, 0.9)
    assert any("covers other rows: `where`" in each for each in outcome.result["warnings"])


def test_a_gate_may_be_added_after_the_baseline_was_made(run):
    log({"a": (80, 200)})
    run(JOB, FIRST)
    log({"a": (20, 200)})
    assert run(JOB + GATE).gates["a"]["passed"] is False


def test_with_clusters_a_new_test_needs_a_new_baseline(run, approved):
    approved(JOB + 'cluster = "card"\n' + GATE)
    message = run(JOB + 'cluster = "card"\n' + gate("roc_auc", max_drop=0, confidence=0.9)).refusal
    assert "roc_auc" in message
    assert "--no-baseline" in message


def _edit(change):
    path = Path("approved/result.json")
    document = json.loads(path.read_text())
    change(document["provenance"])
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda: Path("approved/result.json").write_text('{"rows": 3'), "damaged"),
        (lambda: Path("approved/result.json").write_text('{"rows": 3}'), "not written by"),
        (lambda: _edit(lambda run: run.update(format=2)), "Upgrade scoresweep"),
        (lambda: _edit(lambda run: run["sweeps"][1].update(file="../log.parquet")), "damaged"),
        (lambda: Path("approved/groups/2.parquet").unlink(), "lacks"),
        (lambda: Path("approved/groups/2.parquet").write_bytes(b"PAR1"), "cut short"),
        (lambda: shutil.copy("approved/sweep.parquet", "approved/groups/1.parquet"), "not from"),
    ],
)
def test_a_damaged_baseline_is_refused(run, approved, damage, words):
    approved()
    damage()
    assert words in run(JOB + GATE).refusal


@pytest.mark.parametrize("flags", ["", "--no-baseline"])
@pytest.mark.parametrize("out", ["approved", "approved/new", "link", "x/../approved/"])
def test_the_baseline_is_never_written_to(run, approved, out, flags):
    approved()
    Path("link").symlink_to("approved")
    before = contents("approved")
    assert "never written to" in run(JOB + GATE, f"--out {out} {flags}").refusal
    assert contents("approved") == before


@pytest.mark.parametrize("kind", ["rows", "clusters"])
def test_a_baseline_of_format_1_serves_for_good(run, kind):
    """These folders were written once, from the log below with 80 caught. Never remake them."""
    before = contents(FORMAT_1)
    log({"a": (10, 200), "b": (80, 200)}, start=5)
    cluster = 'cluster = "card"\n' if kind == "clusters" else ""
    text = JOB + 'time = "day"\n' + cluster + GATE + gate("roc_auc", max_drop=0.5)
    gates = run(text, f"--baseline '{FORMAT_1 / kind}'").gates
    found = {shop: (each["baseline"], each["passed"]) for shop, each in gates.items()}
    assert found == {"a": (0.4, False), "b": (0.4, True), None: (pytest.approx(0.94), True)}
    log({"a": (80, 200), "b": (80, 200)})
    run(text, FIRST)
    log({"a": (10, 200), "b": (80, 200)}, start=5)
    assert gates["a"]["p_value"] == pytest.approx(run(text).gates["a"]["p_value"], abs=0, rel=1e-6)
    assert contents(FORMAT_1) == before
