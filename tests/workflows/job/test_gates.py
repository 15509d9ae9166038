import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import scoresweep as ss
from scoresweep.stats.inference.distributions import student_tail
from scoresweep.workflows.job import sweep_files
from tests.logs import write
from tests.workflows.job.shops import FIRST, JOB, WITH_SWEEPS, columns, gate, log

TESTED = {"max_drop": 0.05, "confidence": 0.95}


@pytest.fixture
def two_runs(run):
    """Approve one run, and gate the next against it."""

    def gated(text, before, now, later=0):
        log(before)
        assert run(text, FIRST).code == 0
        log(now, start=later)
        return run(text)

    return gated


def yates(before, now):
    """SciPy's one-sided p-value for a fall between two (caught, positives)."""
    return stats.chi2_contingency([[k, n - k] for k, n in (before, now)]).pvalue / 2


@pytest.mark.parametrize(
    ("limit", "caught", "code"),
    [
        ("max_drop", 35, 0),
        ("max_drop", 34, 1),
        ("max_drop", 90, 0),
        ("max_rise", 45, 0),
        ("max_rise", 46, 1),
        ("max_rise", 1, 0),
    ],
)
def test_a_change_of_just_the_limit_passes(two_runs, limit, caught, code):
    text = JOB + gate(**{limit: 0.05})
    if limit == "max_rise":  # Alone, that limit would point the wrong way.
        text = f'{JOB}require = "recall(threshold=0.5) > 0"\n{gate(max_rise=0.05)}'
    outcome = two_runs(text, {"a": (40, 100)}, {"a": (caught, 100)})
    (entry,) = [check for check in outcome.result["requirements"] if "0.05" in check["requirement"]]
    assert (outcome.code, entry["passed"]) == (code, not code)
    assert (entry["baseline"], entry["value"]) == (0.4, caught / 100)
    assert entry["extra_missed"] == 40 - caught


def test_a_broken_group_fails_while_the_whole_passes(two_runs):
    before = {"big": (2000, 5000), "broken": (120, 300), "noisy": (44, 110)}
    now = {"big": (2000, 5000), "broken": (54, 300), "noisy": (35, 110)}
    outcome = two_runs(JOB + gate(**TESTED) + gate(**TESTED, per_group=True), before, now)
    gates = outcome.gates
    assert outcome.code == 1
    passed = {shop: entry["passed"] for shop, entry in gates.items()}
    assert passed == {None: True, "big": True, "broken": False, "noisy": True}
    assert gates["broken"]["p_value"] == pytest.approx(3 * yates((120, 300), (54, 300)))
    assert gates["noisy"]["p_value"] == pytest.approx(2 * yates((44, 110), (35, 110)))
    assert "within chance" in gates["noisy"]["reason"]


@pytest.mark.parametrize(
    ("before", "now"), [((3, 3), (0, 3)), ((30, 30), (25, 31)), ((9, 20), (0, 25))]
)
def test_a_rate_of_0_or_1_is_not_taken_as_certain(two_runs, before, now):
    entry = two_runs(JOB + gate(**TESTED), {"a": before}, {"a": now}).gates[None]
    assert entry["p_value"] == pytest.approx(yates(before, now))


def test_a_rise_is_tested_on_its_own_side(two_runs):
    text = JOB + gate("fnr(threshold=0.5)", max_rise=0.05, confidence=0.95)
    entry = two_runs(text, {"a": (80, 200)}, {"a": (50, 200)}).gates[None]
    assert entry["passed"] is False
    assert entry["p_value"] == pytest.approx(yates((80, 200), (50, 200)))


def test_a_sure_change_within_the_limit_passes(two_runs):
    entry = two_runs(JOB + gate(**TESTED), {"a": (4000, 10_000)}, {"a": (3600, 10_000)}).gates[None]
    assert entry["passed"] is True
    assert entry["p_value"] < 1e-6


@pytest.mark.parametrize("freedom", [1, 7.5, 80, 1e4, 1e9])
def test_students_tail(freedom):
    values = [-40, -1, 0, 0.1, 1.7, 3, 9]
    tails = [student_tail(t, freedom) for t in values]
    np.testing.assert_allclose(tails, stats.t.sf(values, freedom), rtol=1e-4)


def test_small_new_vanished_and_undefined_groups(two_runs):
    before = {
        "small": (9, 9),
        "small gone": (5, 9),
        "gone": (6, 10),
        "calm": (5, 10),
        None: (4, 10),
    }
    now = {"small": (0, 50), "new": (0, 50), "calm": (0, 0), None: (4, 10)}
    outcome = two_runs(JOB + gate(**TESTED, per_group=True, min_positives=10), before, now)
    assert outcome.code == 1
    assert {shop: entry["passed"] for shop, entry in outcome.gates.items()} == {
        **dict.fromkeys(["gone", "calm"], False),
        None: True,
        **dict.fromkeys(["small", "small gone", "new"], None),
    }
    assert "vanished" in outcome.gates["gone"]["reason"]
    assert "no row is positive" in outcome.gates["calm"]["reason"]
    assert outcome.gates[None]["key"] == {"shop": None}


def test_a_baseline_without_a_value_never_passes(two_runs):
    text = JOB + gate(max_drop=0.1) + gate(max_drop=0.1, per_group=True)
    gates = two_runs(text, {"a": (0, 0)}, {"a": (5, 10)}).gates
    assert (gates[None]["passed"], gates["a"]["passed"]) == (False, None)


@pytest.mark.parametrize("metric", ["recall(threshold=0.5)", "recall(fpr<=0.05)", "roc_auc"])
def test_failures_are_listed_by_extra_positives_missed(run, metric):
    text = JOB + gate(metric, max_drop=0.01, per_group=True)
    log({"a": (9, 10), "b": (500, 1000), "c": (50, 100), "d": (20, 40)})
    run(text, FIRST)
    log({"a": (1, 10), "b": (700, 2000), "c": (10, 100)})
    missed = [(shop, entry["extra_missed"]) for shop, entry in run(text).gates.items() if shop]
    assert missed == [("b", 300), ("c", 40), ("d", 20), ("a", 8)]


@pytest.mark.parametrize(("later", "shared"), [(10, 0), (5, 0.5), (1, 0.9)])
def test_the_variance_shrinks_with_the_days_in_common(two_runs, later, shared):
    text = JOB + 'time = "day"\n' + gate(**TESTED)
    entry = two_runs(text, {"a": (80, 200)}, {"a": (68, 200)}, later).gates[None]
    z = stats.norm.isf(yates((80, 200), (68, 200))) / math.sqrt(1 - shared)
    assert entry["p_value"] == pytest.approx(stats.norm.sf(z))
    assert entry["passed"] == (shared < 0.9)


def test_the_same_rows_pass_every_kind_of_gate(two_runs):
    names = ["roc_auc", "average_precision", "recall(fpr<=0.1)", "precision(top=20)"]
    gates = "".join(gate(name, max_drop=0, confidence=0.9, per_group=True) for name in names)
    gates += gate("brier", max_rise=0, confidence=0.9, per_group=True)
    text = JOB + 'time = "day"\nweight = "weight"\n' + gates + gate("rows", max_drop=0)
    entries = two_runs(text, {"a": (30, 70)}, {"a": (30, 70)}).result["requirements"]
    assert [entry["passed"] for entry in entries] == [True] * 11
    assert [entry["change"] for entry in entries] == pytest.approx([0] * 11, abs=1e-15)


def test_the_area_is_tested_with_delong_errors(two_runs):
    before, now = {"a": (80, 100)}, {"a": (10, 100)}
    entry = two_runs(JOB + gate("roc_auc", max_drop=0, confidence=0.95), before, now).gates[None]

    def variance(shops):
        rows = columns(shops)
        scores, label = np.array(rows["score"]), np.array(rows["label"])
        wins = scores[label, None] > scores[~label]
        return sum(
            placements.var(ddof=1) / len(placements) for placements in (wins.mean(0), wins.mean(1))
        )

    z = -entry["change"] / math.sqrt(variance(before) + variance(now))
    assert entry["p_value"] == pytest.approx(stats.norm.sf(z))


@pytest.mark.parametrize("per_group", [False, True])
def test_bursts_on_one_card_count_once(run, per_group):
    gated = gate(**TESTED, per_group=per_group)
    clustered = JOB + 'cluster = "card"\n' + gated
    log({"a": (80, 200)})
    run(JOB + gated, "--no-baseline --out rows")
    sweeps = run(clustered, FIRST).result["provenance"]["sweeps"]
    # 8 of 20 cards are caught, ten rows each, and 2 more cards hold only negatives.
    error = sweeps[per_group]["standard_errors"]["recall(threshold=0.5)"]["standard_error"]
    assert error == pytest.approx(math.sqrt(0.4 * 0.6 / 20 * 22 / 21), rel=1e-6)
    log({"a": (40, 200)})
    assert run(JOB + gated, "--baseline rows").code == 1
    assert run(clustered).code == 0


def test_the_scale_of_sampling_weights_changes_no_test(run):
    text = JOB + 'weight = "weight"\n' + gate(**TESTED)
    p_values = []
    for scale in (1, 1000):
        for caught, flags in ((40, f"--no-baseline --out {scale}"), (30, f"--baseline {scale}")):
            rows = columns({"a": (caught, 100)})
            write("log.parquet", rows | {"weight": np.full(120, float(scale))})
            outcome = run(text, flags)
        p_values.append(outcome.gates[None]["p_value"])
        assert outcome.gates[None]["extra_missed"] == 10 * scale
    z = stats.norm.isf(yates((40, 100), (30, 100)))
    assert p_values == pytest.approx([stats.t.sf(z, 198)] * 2)


def test_only_the_groups_with_most_positives_are_saved(run, monkeypatch):
    monkeypatch.setattr(sweep_files, "MOST_SWEEPS", 1)
    text = JOB + gate(max_drop=0.1, per_group=True)
    log({"a": (4, 10), "b": (8, 20)})
    assert any("are saved" in text for text in run(WITH_SWEEPS, FIRST).result["warnings"])
    assert [ss.load(path).positives for path in Path("approved/groups").iterdir()] == [20]
    assert {shop: entry["passed"] for shop, entry in run(text).gates.items()} == {
        None: True,
        "b": True,
        "a": None,
    }
