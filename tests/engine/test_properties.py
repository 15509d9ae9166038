"""Any log, cut up in any way, agrees with a naive counter and with scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import scoresweep as ss
from tests import naive
from tests.logs import COLUMNS, assert_same, shrunk, write


@st.composite
def logs(draw, finite=False):
    width = draw(st.sampled_from([32, 64]))
    floats = st.floats(allow_nan=False, allow_infinity=not finite, width=width)
    pool = draw(st.lists(floats | st.floats(0, 1, width=width), min_size=1, max_size=50))
    size = draw(st.integers(1, 80))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    log = {
        "score": rng.choice(np.array(pool, f"float{width}"), size),
        "label": rng.random(size) < draw(st.sampled_from([0.05, 0.5, 0.9])),
        "shop": rng.integers(0, draw(st.integers(1, 9)), size),
    }
    if draw(st.booleans()):
        log["weight"] = rng.choice([0, 1 / 0.03, 1, 1e-3, 7.5, 1e6], size)
        log["weight"][0] = 1
    if draw(st.booleans()):
        log["amount"] = rng.choice([0, 9.99, 250], size)
    return log


def options(log):
    return COLUMNS | {name: name for name in ("weight", "amount") if name in log}


layouts = st.fixed_dictionaries(
    {
        "range_rows": st.integers(1, 30),
        "span_rows": st.integers(2, 40),
        "memory_bytes": st.none() | st.integers(100, 800),
    }
)


@settings(max_examples=200)
@given(logs(), layouts, st.integers(1, 80), st.integers(1, 4))
def test_against_a_naive_counter(tmp_path, log, layout, row_group, threads):
    path = write(tmp_path / "log.parquet", log, row_group)
    with shrunk(**layout):
        result = ss.evaluate(path, threads=threads, **options(log))
    rows = log["score"], log["label"], log.get("weight")
    points = naive.curve(*rows)
    curve = result.curve(["threshold", "tp", "fp"]).to_pydict()
    assert curve["threshold"] == [threshold for threshold, _, _ in points]
    assert result.distinct_scores == len(points)
    slack = 1e-12 if "weight" in log else 0
    for i, name in ((1, "tp"), (2, "fp")):
        expected = [float(point[i]) for point in points]
        assert curve[name] == pytest.approx(expected, rel=0, abs=slack * expected[-1])
        assert curve[name] == [getattr(result.at(t), name) for t in curve["threshold"]]
    assert result.roc_auc == pytest.approx(naive.roc_auc(*rows), rel=0, abs=slack, nan_ok=True)
    areas = naive.average_precision(points), naive.ks(points)
    assert (result.average_precision, result.ks) == pytest.approx(areas, abs=1e-12, nan_ok=True)


@given(logs(finite=True), layouts)
def test_against_scikit_learn(log, layout):
    log["label"] = np.append(log["label"], [True, False])
    log |= {name: np.append(log[name], log[name][[0, 0]]) for name in log.keys() - {"label"}}
    with shrunk(**layout):
        result = ss.evaluate(log, **options(log))
    ranks = np.unique(log["score"], return_inverse=True)[1]  # its differences of scores overflow
    rows = {"y_true": log["label"], "y_score": ranks, "sample_weight": log.get("weight")}
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(**rows), abs=1e-12)
    assert result.average_precision == pytest.approx(metrics.average_precision_score(**rows))
    _, fp, _, tp, _ = metrics.confusion_matrix_at_thresholds(**rows)
    assert result.curve()["tp"].to_pylist() == pytest.approx(tp, rel=1e-12)
    assert result.curve()["fp"].to_pylist() == pytest.approx(fp, rel=1e-12)


@given(logs(), layouts, st.randoms())
def test_the_order_of_rows_changes_nothing(log, layout, random):
    order = random.sample(range(len(log["score"])), len(log["score"]))
    with shrunk(**layout):
        shuffled = ss.evaluate({name: log[name][order] for name in log}, **options(log))
    assert_same(shuffled, ss.evaluate(log, **options(log)))


@given(logs(), layouts, st.integers(1, 80), st.integers(1, 3))
def test_a_group_is_its_rows_alone(tmp_path, log, layout, row_group, threads):
    path = write(tmp_path / "log.parquet", log, row_group)
    threshold = float(log["score"][0])
    with shrunk(**layout):
        groups = ss.evaluate_by(path, ["shop"], threads=threads, **options(log))
        results, table = dict(groups), groups.table(threshold).to_pylist()
    assert_same(groups.overall, ss.evaluate(log, **options(log)))
    shops = sorted(set(log["shop"][log.get("weight", np.ones(len(log["shop"]))) > 0]))
    assert list(groups) == [(shop,) for shop in shops]
    for shop, row in zip(shops, table, strict=True):
        alone = ss.evaluate({name: log[name][log["shop"] == shop] for name in log}, **options(log))
        assert_same(results[shop,], alone)
        document = alone.to_dict(threshold)
        expected = {"shop": shop, "rows": alone.rows} | document["metrics"]
        expected |= document["points"][0] | {"threshold": threshold}
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@settings(max_examples=50)
@given(logs(), layouts, st.integers(1, 4))
def test_merging_parts_gives_the_whole(tmp_path, log, layout, count):
    if "weight" in log:
        log["weight"] += 0.5
    parts = []
    with shrunk(**layout):
        for i in range(min(count, len(log["score"]))):
            part = ss.evaluate({name: log[name][i::count] for name in log}, **options(log))
            part.save(path := tmp_path / f"{i}.sweep")
            assert_same(ss.load(path), part)
            parts.append([part, path, ss.load(path)][i % 3])
        merged = ss.merge(parts)
    assert_same(merged, ss.evaluate(log, **options(log)))
