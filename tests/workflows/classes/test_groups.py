"""With `by`, each group has the figures that its rows have alone."""

import numpy as np
import pandas as pd
import pytest

import scoresweep as ss
from scoresweep.scan.classes import counts
from tests.engine.dask.local_cluster import cluster

RNG = np.random.default_rng(0)
NAMES = ["a", "b", "c"]
LOG = pd.DataFrame(RNG.dirichlet([1, 1, 1], 240), columns=NAMES).assign(
    y=RNG.choice(NAMES, 240),
    guess=RNG.choice([*NAMES, None], 240),
    shop=RNG.choice(["z", "x", None], 240),
    ts=np.datetime64("2026-03-01") + RNG.integers(0, 2, 240),
    w=RNG.choice([0, 1.0, 3], 240),
    ya=RNG.choice([0, 1, np.nan], 240),
    yb=RNG.choice([0, 1], 240),
)
MORE = ["log_loss", "accuracy(k=2)", "pairwise(roc_auc)", "micro(roc_auc)"]
CASES = {
    "scores": ({"label": "y", "scores": NAMES, "weight": "w"}, MORE),
    "predictions": ({"label": "y", "predicted": "guess", "missing": "drop"}, ["hamming_loss"]),
    "several": ({"label": ["ya", "yb"], "scores": ["a", "b"], "missing": "drop"}, MORE[-1:]),
}


@pytest.fixture
def folder(tmp_path):
    for part in range(3):
        LOG[part::3].to_parquet(tmp_path / f"{part}.parquet", index=False)
    return tmp_path


def assert_groups_match(source, case, **resources):
    options, metrics = CASES[case]
    result = ss.evaluate_classes(source, by="shop", metrics=metrics, **options, **resources)
    document = result.to_dict()
    assert document["metrics"] == pytest.approx(
        ss.evaluate_classes(LOG, **options).to_dict(metrics)["metrics"]
    )
    assert list(result.groups) == [("x",), ("z",), (None,)]
    table = result.group_table(metrics).to_pylist()
    for entry, row in zip(document["groups"], table, strict=True):
        shop = entry["key"]["shop"]
        rows = LOG[LOG.shop.isna() if shop is None else LOG.shop == shop]
        alone = ss.evaluate_classes(rows, **options).to_dict(metrics)
        assert entry["metrics"] == pytest.approx(alone["metrics"])
        assert row == {"shop": shop, "rows": alone["rows"], **entry["metrics"]}
        assert [of["point"] for of in entry["classes"]] == [of["point"] for of in alone["classes"]]
        assert result.groups[shop].to_dict().get("matrix") == alone.get("matrix")
    mean = np.average([row["macro(f1)"] for row in table], weights=[row["rows"] for row in table])
    assert result.metric("group_mean(macro(f1))") == pytest.approx(mean)
    assert result.to_flat()["shop_x/macro_f1"] == table[0]["macro(f1)"]


@pytest.mark.parametrize("case", CASES)
def test_groups_of_several_files(folder, case):
    assert_groups_match(folder, case)


def test_groups_with_too_many_cells_for_a_table(monkeypatch):
    monkeypatch.setattr(counts, "_MOST_CELLS", 0)
    assert_groups_match(LOG, "scores")


@pytest.mark.slow
def test_groups_on_dask(folder):
    with cluster() as running:
        for case in CASES:
            assert_groups_match(folder, case, scheduler=running.client)


def test_a_day_has_only_its_own_day():
    result = ss.evaluate_classes(LOG, **CASES["predictions"][0], time="ts", by=["day(ts)", "shop"])
    assert len(result.groups) == 6
    for group in result.groups.values():
        assert group.metric("micro(alerts_per_day)") == group.rows


def test_the_reports_have_the_groups(tmp_path):
    result = ss.evaluate_classes(LOG, label="y", scores=NAMES, by="shop")
    for name in ("report.md", "report.html"):
        result.report(tmp_path / name)
        assert "3 groups" in (tmp_path / name).read_text()


def test_without_by_there_are_no_groups():
    with pytest.raises(ss.InputError, match="--by"):
        ss.evaluate_classes(LOG, label="y", scores=NAMES, metrics=["group_mean(accuracy)"])
    with pytest.raises(ss.InputError, match="no groups"):
        ss.evaluate_classes(LOG, label="y", scores=NAMES).group_table()
