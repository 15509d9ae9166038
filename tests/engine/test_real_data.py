"""Public scored data, against the figures that scikit-learn gave for it."""

import pytest

import scoresweep as ss
from tests.logs import shrunk
from tests.shared import REAL, expected, needs_shared


@needs_shared
@pytest.mark.parametrize("case", expected(REAL), ids=lambda case: f"{case['file']}-{case['score']}")
def test_cut_into_many_ranges_and_spans(case):
    options = {name: case[name] for name in ("score", "label", "positive", "negative", "weight")}
    with shrunk(range_rows=50, span_rows=300):
        result = ss.evaluate(
            REAL / case["file"], missing="drop", one_vs_rest=case["negative"] is None, **options
        )
    for name in ("rows", "positives", "distinct_scores", "roc_auc", "average_precision", "ks"):
        assert getattr(result, name) == pytest.approx(case[name], rel=1e-12), name
    for name in ("tp", "fp", "fn", "tn"):
        assert getattr(result.at(0.5), name) == pytest.approx(case[name], rel=1e-12), name
