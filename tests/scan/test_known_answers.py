"""Whole evaluations whose answers are known from outside: by hand, or from scikit-learn."""

from decimal import Decimal

import pyarrow as pa
import pytest

import scoresweep as ss
from tests.scan.reading import LABELS, SCORES, write
from tests.shared import PARQUET_TESTING, REAL, expected, needs_shared

THIRD = {"s": SCORES, "y": ["fraud", "ok", "fraud", "pending"]}


@pytest.fixture(params=["table", "parquet"])
def evaluate(request, tmp_path):
    def run(columns, score="s", **options):
        in_memory = request.param == "table"
        source = pa.table(columns) if in_memory else write(tmp_path / "log.parquet", columns)
        return ss.evaluate(source, score=score, label="y", **options)

    return run


def test_a_third_label(evaluate):
    with pytest.raises(ss.InputError, match="'fraud', 'ok', 'pending'"):
        evaluate(THIRD, positive="fraud")


def test_a_third_label_dropped(evaluate):
    result = evaluate(THIRD, positive="fraud", negative=["ok"], missing="drop")
    assert (result.rows, result.dropped, result.roc_auc) == (3, 1, 0.5)


def test_one_against_the_rest(evaluate):
    result = evaluate(THIRD, positive="fraud", one_vs_rest=True)
    assert (result.rows, result.roc_auc) == (4, 0.75)


def test_letter_case_and_spaces_in_labels(evaluate):
    result = evaluate({"s": SCORES, "y": ["Fraud", "ok ", "FRAUD", "OK"]}, positive="fraud")
    assert (result.positives, result.roc_auc) == (2, 0.75)


def test_integers_that_float64_would_join(evaluate):
    with pytest.raises(ss.InputError, match="'s' holds 9007199254740993"):
        evaluate({"s": [2**53 + 1, 2**53], "y": [1, 0]})


def test_a_decimal_score_at_its_own_threshold(evaluate):
    scores = pa.array(map(Decimal, ["0.9", "0.17", "0.14", "0.02"]), pa.decimal128(7, 6))
    point = evaluate({"s": scores, "y": LABELS}).at(0.17)
    assert (point.tp, point.fp, point.fn, point.tn) == (1, 1, 1, 1)


def test_a_probability_vector(evaluate):
    assert evaluate({"s": [[1 - s, s] for s in SCORES], "y": LABELS}, "s[1]").roc_auc == 0.75


@needs_shared
@pytest.mark.parametrize(
    ("folder", "case"),
    [
        pytest.param(folder, case, id=f"{case['file']}-{case['score']}")
        for folder in (REAL, PARQUET_TESTING)
        for case in expected(folder)
    ],
)
def test_public_files_against_scikit_learn(folder, case):
    names = ("score", "label", "positive", "negative", "weight")
    options = {name: case.get(name) for name in names}
    figures = {name: value for name, value in case.items() if name not in (*names, "file")}
    result = ss.evaluate(
        folder / case["file"], missing="drop", one_vs_rest=options["negative"] is None, **options
    )
    if (case["file"], case["score"]) == ("hpc_cv.parquet", "VF"):
        figures["log_loss"] = pytest.approx(0.38902585)  # scikit-learn clips it, and we do not
    for name, value in figures.items():
        if name in ("tp", "fp", "fn", "tn"):
            actual = getattr(result.at(0.5), name)
        else:
            actual = getattr(result, name) if hasattr(result, name) else result.metric(name)
        wanted = float("nan") if value is None else value
        if isinstance(wanted, float):
            wanted = pytest.approx(wanted, rel=1e-10, nan_ok=True)
        assert actual == wanted, name


@needs_shared
def test_a_public_file_with_a_bad_checksum():
    path = PARQUET_TESTING / "datapage_v1-corrupt-checksum.parquet"
    with pytest.raises(ss.InputError, match=r"corrupt-checksum\.parquet.*checksum"):
        ss.evaluate(path, score="a", label="b", positive=1734763876, one_vs_rest=True)
