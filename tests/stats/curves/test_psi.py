"""The population stability index, against a brute force and by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoresweep as ss
from tests.logs import shrunk
from tests.workflows.watch.days import psi

ROWS = st.lists(
    st.tuples(st.none() | st.integers(0, 12), st.integers(1, 5), st.booleans()),
    min_size=1,
    max_size=40,
)


def evaluated(scores, **options):
    return ss.evaluate(score=scores, label=np.arange(len(scores)) % 2, **options)


@given(
    ROWS, ROWS, st.integers(1, 12), st.sampled_from(["never_flag", "always_flag"]), st.booleans()
)
def test_psi_equals_a_brute_force(rows, reference, bins, missing_score, lower):
    def result(side):
        scores, weights, labels = zip(*side, strict=True)
        scores = np.array(scores, float) * (-1 if lower else 1)
        options = {"missing_score": missing_score, "lower_is_positive": lower}
        return ss.evaluate(score=scores, label=labels, weight=weights, **options)

    expected = psi(*([r[:2] for r in side if r[0] is not None] for side in (rows, reference)), bins)
    with shrunk():
        assert result(rows).psi(result(reference), bins) == pytest.approx(expected, nan_ok=True)


def test_a_known_answer_with_an_empty_bin():
    # The cut is 0.7, and the empty bin's share is half of one of 5 rows.
    actual = evaluated([0.6, 0.5, 0.3, 0.2, 0.0]).psi(evaluated([0.9, 0.7, 0.4, 0.2]), bins=2)
    assert actual == pytest.approx((0.1 - 0.5) * math.log(0.2) + 0.5 * math.log(2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("moved_to", [0.01, -0.01])
def test_rows_that_leave_a_heavy_tie_are_seen(dtype, moved_to):
    usual = np.append(np.zeros(920), np.linspace(0.1, 1, 80)).astype(dtype)
    moved = usual.copy()
    moved[:520] = moved_to
    assert evaluated(moved).psi(evaluated(usual)) > 1
    assert evaluated(np.tile(usual, 2)).psi(evaluated(usual)) == 0


def test_unknown_and_control_rows_count_at_their_own_weight():
    def results(seed):
        rng = np.random.default_rng(seed)
        log = {"p": rng.random(400), "y": rng.random(400) < 0.3, "kind": rng.integers(0, 3, 400)}
        blocked = {"label": "y", "unknown": "kind=0"}
        options = [blocked, blocked | {"control": "kind=1", "control_rate": 0.5}]
        options += [{"no_labels": True}, {"label": "y"}]
        return [ss.evaluate(log, score="p", **given) for given in options]

    actual = [now.psi(before) for now in results(0) for before in results(1)]
    assert actual == pytest.approx([actual[-1]] * 16)
    assert actual[-1] > 0


def test_a_saved_sweep_is_a_reference(tmp_path):
    before, now = (evaluated(np.random.default_rng(0).normal(mean, 1, 50_000)) for mean in (0, 0.3))
    path = tmp_path / "before.parquet"
    before.save(path)
    assert now.psi(path) == now.psi(str(path)) == now.psi(before) == pytest.approx(0.086, abs=0.005)
    assert before.psi(path) == 0


@pytest.mark.parametrize(
    ("reference", "bins", "words"),
    [
        (lambda: evaluated([1, 2], lower_is_positive=True), 2, "only the reference has it"),
        (lambda: [0.1, 0.2], 2, "not list"),
        (lambda: "absent.parquet", 2, "absent.parquet"),
        (lambda: evaluated([1, 2]), 0, "`bins` must be"),
    ],
)
def test_refusals(reference, bins, words):
    with pytest.raises(ss.InputError, match=words):
        evaluated([1, 2]).psi(reference(), bins)


def test_psi_is_no_metric_of_one_result():
    with pytest.raises(ss.InputError, match="psi needs a reference"):
        evaluated([1, 2]).metric("psi")
