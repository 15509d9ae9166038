import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import scoresweep as ss
from scoresweep.workflows.job import baseline
from tests.logs import assert_same, fraud_log, shrunk, write
from tests.workflows.job.shops import FIRST, JOB, WITH_SWEEPS, contents, gate, log

FORMAT_1 = Path(__file__).with_name("format-1")
GATE = gate(max_drop=0.05, confidence=0.95, per_group=True)
NEW_GATE = gate("roc_auc", max_drop=0.1, per_group=True)


@pytest.fixture
def approved(run, forbid_reading):
    """Make a baseline. Whatever is wrong with it must then show before the log is opened."""

    def make(text=WITH_SWEEPS + GATE):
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
    ids=lambda text: text if len(text) < 20 else "",
)
def test_a_baseline_with_other_settings_is_refused(run, approved, setting, text):
    approved()
    assert f"other settings: `{setting}` is " in run(text).refusal


def test_settings_are_compared_by_meaning(run):
    common = 'source = "log.parquet"\nbaseline = "approved"\ntime = "day"\nas_of = 2026-03-01\n'
    log({"a": (4, 10)})
    first = 'score = "score"\nlabel = "label"\nmaturity = "1w"\nby = ["shop", "month(day)"]\n'
    run(common + first + "sweeps = true", FIRST)
    second = 'score = "row"\nlabel = "Label"\nmaturity = 7\nby = ["month(day)", "SHOP"]\n'
    outcome = run(common + second + 'positive = "yes"\nwhere = "row>=0"\n' + GATE)
    (entry,) = [entry for entry in outcome.result["requirements"] if "key" in entry]
    assert (entry["key"]["SHOP"], entry["baseline"], entry["value"]) == ("a", 0.4, 0.9)
    assert any("covers other rows: `where`" in text for text in outcome.result["warnings"])


def test_a_gate_may_be_added_after_the_baseline_was_made(run):
    log({"a": (80, 200)})
    run(WITH_SWEEPS, FIRST)
    log({"a": (20, 200)})
    assert run(JOB + GATE).gates["a"]["passed"] is False


def test_with_clusters_a_new_test_needs_a_new_baseline(run, approved):
    approved(WITH_SWEEPS + 'cluster = "card"\n' + GATE)
    message = run(JOB + 'cluster = "card"\n' + gate("roc_auc", max_drop=0, confidence=0.9)).refusal
    assert "roc_auc" in message
    assert "--no-baseline" in message


def _edit(change):
    path = Path("approved/result.json")
    document = json.loads(path.read_text())
    change(document["provenance"])
    path.write_text(json.dumps(document))


def _recorded(run):
    return run["sweeps"][1]["measurements"]["recall(threshold=0.5)"]


def _flip(path, place):
    data = bytearray(Path(path).read_bytes())
    data[place] ^= 1
    Path(path).write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda: Path("approved/result.json").write_text('{"rows": 3'), "damaged"),
        (lambda: Path("approved/result.json").write_text('{"rows": 3}'), "not written by"),
        (lambda: _edit(lambda run: run.update(format=4)), "Upgrade scoresweep"),
        (lambda: _edit(lambda run: run["sweeps"][1].update(file="../log.parquet")), "damaged"),
        (lambda: Path("approved/groups/2.parquet").unlink(), "lacks"),
        (lambda: Path("approved/groups/2.parquet").write_bytes(b"PAR1"), "cut short"),
        (lambda: shutil.copy("approved/sweep.parquet", "approved/groups/1.parquet"), "not from"),
        (lambda: _flip("approved/groups/1.parquet", 30), "damaged"),
        (lambda: _edit(lambda run: _recorded(run).update(value=0.1)), "damaged"),
        (lambda: _edit(lambda run: run["sweeps"].pop()), "damaged"),
        (lambda: _edit(lambda run: run.update(format=2, requires=["x"])), "requires 'x'"),
    ],
)
def test_a_damaged_baseline_is_refused(run, approved, damage, words):
    approved()
    damage()
    assert words in run(JOB + GATE + NEW_GATE).refusal


def test_sweeps_are_not_opened_unless_a_gate_needs_them(run):
    text = WITH_SWEEPS + GATE + gate("psi", max_rise=0.1, per_group=True)
    log({"a": (4, 10), "b": (8, 20)})
    run(text, FIRST)
    for path in Path("approved").rglob("*.parquet"):
        path.unlink()
    assert run(text).code == 0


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
    outcomes = {shop: (entry["baseline"], entry["passed"]) for shop, entry in gates.items()}
    assert outcomes == {"a": (0.4, False), "b": (0.4, True), None: (pytest.approx(0.94), True)}
    log({"a": (80, 200), "b": (80, 200)})
    run(text, FIRST)
    log({"a": (10, 200), "b": (80, 200)}, start=5)
    assert gates["a"]["p_value"] == pytest.approx(run(text).gates["a"]["p_value"], abs=0, rel=1e-6)
    assert contents(FORMAT_1) == before


def test_a_sweep_of_another_run_with_the_same_counts_is_refused(run):
    for caught, out in ((4, "approved"), (9, "other")):
        log({"a": (caught, 10)})
        run(WITH_SWEEPS, f"--no-baseline --out {out}")
    shutil.copy("other/groups/1.parquet", "approved/groups")
    assert "not from the run" in run(JOB + GATE).refusal


def test_a_tool_may_respell_the_json(run):
    log({"a": (10, 10)})
    run(JOB + GATE, FIRST)
    path = Path("approved/result.json")
    whole = json.loads(
        path.read_text(), parse_float=lambda t: int(t[:-2]) if t.endswith(".0") else float(t)
    )
    path.write_text(json.dumps(whole, sort_keys=True))
    assert run(JOB + GATE).gates["a"]["baseline"] == 1


NAMES = ["recall(threshold=0.1)", "precision(threshold=2)", "f1(threshold=0.1)", "roc_auc", "rows"]


@pytest.mark.parametrize("by", ["shop", "week(day)"])
@pytest.mark.parametrize(
    "keys", ["", 'weight = "weight"', 'weight = "weight"\nweight_kind = "frequency"']
)
def test_recorded_values_are_those_of_the_sweeps(run, monkeypatch, keys, by):
    def write_log(seed):
        days = np.datetime64("2026-01-01") + 3 * seed + np.arange(1500) % 20
        write("log.parquet", fraud_log(1500, seed, rate=0.2) | {"day": days})

    job = JOB.replace('"shop"', f'"{by}"') + f'time = "day"\n{keys}\n'
    gates = "".join(
        gate(
            name, max_drop=0, per_group=per_group, **({} if name == "rows" else {"confidence": 0.9})
        )
        for name in NAMES
        for per_group in (False, True)
    )
    write_log(0)
    run(job + gates, FIRST)
    run(f"{job}sweeps = true", "--no-baseline --out bare")
    write_log(1)
    measured = run(job + gates, "--baseline bare").result["requirements"]
    monkeypatch.setattr(baseline, "load", lambda *_: pytest.fail("A sweep was opened."))
    recorded = run(job + gates).result["requirements"]
    assert sum(0 < (entry.get("p_value") or 0) < 1 for entry in recorded) > 0

    def place(entry):
        return entry["metric"], str(entry.get("key"))

    for actual, expected in zip(
        sorted(recorded, key=place), sorted(measured, key=place), strict=True
    ):
        assert list(actual) == list(expected)
        for name, value in expected.items():
            close = pytest.approx(value, rel=1e-6, abs=1e-9) if type(value) is float else value
            assert actual[name] == close, (name, expected)


def test_another_first_threshold_is_measured_again(run):
    area = gate("roc_auc", max_drop=0.5)
    log({"a": (4, 10)})
    run(WITH_SWEEPS + area, FIRST)
    log({"a": (2, 10)})
    assert run(JOB + area).gates[None]["extra_missed"] == 2
    assert run(JOB + "thresholds = [0.2]\n" + area).gates[None]["extra_missed"] == 0


@pytest.mark.parametrize("keys", ["", 'cluster = "card"', 'weight = "weight"'])
def test_a_folder_without_sweeps_gives_the_verdicts_of_one_with_them(run, keys):
    def write_log(seed):
        row = np.arange(1500)
        days = np.datetime64("2026-01-01") + 3 * seed + row % 20
        write("log.parquet", fraud_log(1500, seed, rate=0.2) | {"day": days, "card": row // 3})

    job = f'{JOB}time = "day"\nat = "alert_rate<=0.2"\n{keys}\n'
    psi = gate("psi", max_rise=0.02, per_group=True, min_positives=10)
    gates = psi + gate("roc_auc", max_drop=0, confidence=0.6)
    gates += gate("recall", max_drop=0, confidence=0.6, per_group=True, min_positives=10)
    gates += gate(max_drop=0.01, per_group=True)
    write_log(0)
    run(job + gates, FIRST)
    run(f"{job}sweeps = true\n{gates}", "--no-baseline --out with_sweeps")
    run(f"{job}sweeps = true", "--no-baseline --out only_sweeps")
    assert not list(Path("approved").rglob("*.parquet"))
    write_log(1)
    checks = run(job + gates).result["requirements"]
    assert {True, False} <= {check["passed"] for check in checks}
    assert checks == run(job + gates, "--baseline with_sweeps").result["requirements"]

    def psi_values(flags):
        entries = run(job + psi, flags).result["requirements"]
        return {str(entry.get("key")): entry["value"] for entry in entries if entry["value"]}

    assert psi_values("") == pytest.approx(psi_values("--baseline only_sweeps"), rel=1e-12)


@pytest.mark.parametrize(
    "later",
    [
        NEW_GATE,
        gate("psi", max_rise=0.1),
        gate(max_drop=0.1, confidence=0.9),
        gate(max_drop=0.1, per_group=True),
    ],
)
def test_without_sweeps_a_later_gate_is_refused_with_the_remedy(run, approved, later):
    approved(f'{JOB}time = "day"\nas_of = 2026-02-01\n{gate(max_drop=0.05)}')
    assert "--as-of 2026-02-01 --no-baseline" in run(f'{JOB}time = "day"\n{later}').refusal


def test_without_sweeps_limits_and_shown_thresholds_may_change(run):
    log({"a": (4, 10)})
    run(JOB + gate("roc_auc", max_drop=0.5) + GATE, FIRST)
    later = gate("roc_auc", max_drop=0.1) + gate(max_drop=0.01, confidence=0.99)
    assert run(f"{JOB}thresholds = [0.2]\n{later}").code == 0


def test_a_folder_of_60_groups_is_small_and_its_curve_is_drawn(run_in_full):
    text = JOB + GATE + gate("psi", max_rise=0.1, per_group=True)
    log(dict.fromkeys(range(60), (20, 40)))
    run_in_full(text, FIRST)
    assert sum(len(data or b"") for data in contents("approved").values()) < 5e6
    charts = ss.run("job.toml").charts()
    assert any("baseline" in chart.to_json(validate=False) for chart in charts.values())


@pytest.mark.parametrize("places", [1, None])
@pytest.mark.parametrize("span_rows", [64, 1000])
def test_each_saved_group_is_the_sweep_of_its_rows(run, places, span_rows):
    write("log.parquet", rows := fraud_log(2000, rate=0.2, places=places))
    options = {"score": "score", "label": "label", "weight": "weight", "amount": "amount"}
    with shrunk(range_rows=50, span_rows=span_rows):
        outcome = run(WITH_SWEEPS + 'weight = "weight"\namount = "amount"', "--no-baseline")
    entries = outcome.result["provenance"]["sweeps"][1:]
    assert len(entries) == len(set(rows["shop"]))
    for entry in entries:
        alone = ss.evaluate(rows, where=f"shop={entry['key']['shop']}", **options)
        assert_same(ss.load(Path("out", entry["file"])), alone)
