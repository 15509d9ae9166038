"""Scores and labels of many classes in every form, in every place, and what is refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scoresweep as ss
from scoresweep.engine import budget
from scoresweep.engine.sorting.collector import Collector
from scoresweep.io import source
from tests.engine.dask.local_cluster import cluster
from tests.scan.reading import says, write

NAMES = ["ok", "stolen", "takeover"]
RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 3, 900)
SCORES = RNG.dirichlet([1, 1, 1], 900).round(2) + 0.3 * (CODES[:, None] == np.arange(3))
LABEL = np.array(NAMES)[CODES]
LOG = {"y": LABEL, **dict(zip(NAMES, SCORES.T, strict=True))}
METRICS = ["micro(roc_auc)", "pairwise(roc_auc)", "accuracy(k=2)", "macro(recall(fpr<=0.1))"]


def figures(*source, **options):
    document = ss.evaluate_classes(*source, **options).to_dict(METRICS)
    return pytest.approx(document["metrics"], rel=1e-12), document["matrix"], document["rows"]


def refusal(*source, **options):
    with pytest.raises(ss.InputError) as caught:
        ss.evaluate_classes(*source, **options)
    return str(caught.value)


def same(ours, theirs):
    assert (ours[0].expected, *ours[1:]) == theirs


@pytest.fixture(scope="module")
def whole():
    return figures(LOG, label="y", scores=NAMES)


ROWS = SCORES.tolist()
COLUMNS = {
    "list": pa.array(ROWS),
    "fixed list": pa.array(ROWS, pa.list_(pa.float64(), 3)),
    "struct": pa.array([dict(zip(NAMES, row, strict=True)) for row in ROWS]),
    "map": pa.array([[*zip(NAMES, r, strict=True)][::-1] for r in ROWS], pa.map_("string", "f8")),
    "entries": pa.array([[{"p": p, "c": c} for c, p in zip(NAMES, r, strict=True)] for r in ROWS]),
    "vector": pa.array(
        [{"type": 1, "values": row} for row in ROWS],
        pa.struct(
            {
                "type": "i1",
                "size": "i4",
                "indices": pa.list_(pa.int32()),
                "values": pa.list_(pa.float64()),
            }
        ),
    ),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_one_column_of_all_scores(tmp_path, whole, kind):
    path = write(tmp_path / "a.parquet", {"y": LABEL, "p": COLUMNS[kind]}, row_group_size=200)
    same(figures(path, label="y", scores="p", classes=NAMES), whole)
    with pytest.raises(ss.InputError, match=r"evaluate_classes|Name one"):
        ss.evaluate(path, score="p", label="y", positive="ok", one_vs_rest=True)


def test_arrays_frames_streams_and_text_files(tmp_path, whole):
    same(figures(label=LABEL, scores=SCORES, classes=NAMES), whole)
    same(figures(label=list(LABEL), scores=ROWS, classes=NAMES), whole)
    same(figures(label=LABEL, scores=pd.DataFrame(SCORES, columns=NAMES)), whole)
    frame = pl.DataFrame({"y": LABEL, "p": SCORES})
    same(figures(frame.iter_slices(100), label="y", scores="p", classes=NAMES), whole)
    frame.write_ndjson(tmp_path / "a.jsonl")
    same(figures(tmp_path / "a.jsonl", label="y", scores="p", classes=NAMES), whole)
    pl.DataFrame(LOG).rename({"ok": "p0"}).write_csv(tmp_path / "a.csv")
    scores = {"ok": "p0", "stolen": "stolen", "takeover": "takeover"}
    same(figures(tmp_path / "a.csv", label="y", scores=scores), whole)
    with pytest.raises(ss.InputError, match="evaluate_classes"):
        ss.evaluate(score=SCORES, label=CODES == 1)


def test_where_windows_and_missing_rows():
    log = LOG | {"day": 20260301 + np.arange(900) % 9, "n": np.arange(900)}
    log["ok"] = np.where(log["n"] % 50, log["ok"], np.nan)
    window = {"time": "day", "time_format": "%Y%m%d", "as_of": "2026-03-09", "last": "5d"}
    kept = (log["n"] >= 100) & (log["day"] >= 20260304) & (log["day"] <= 20260308)
    kept &= log["n"] % 50 > 0
    found = figures(log, label="y", scores=NAMES, where="n>=100", missing="drop", **window)
    same(found, figures(label=LABEL[kept], scores=SCORES[kept], classes=NAMES))
    says(refusal(log, label="y", scores=NAMES), "'ok'", "18 missing", "row 1")


@pytest.mark.parametrize("classes", [3, 40])
def test_spilling(tmp_path, monkeypatch, classes):
    scores, label = RNG.random((3000, classes)).round(2), RNG.integers(0, classes, 3000)
    given = {"label": label, "scores": scores, "weight": RNG.integers(1, 4, 3000)}
    expected, spills, spill = figures(**given), [], Collector._spill
    monkeypatch.setattr(source, "BATCH_VALUES", 500 * classes)
    monkeypatch.setattr(budget, "_overhead", lambda _: budget.LEAST_LIMIT - 50_000 * classes)
    monkeypatch.setattr(Collector, "_spill", lambda self: spills.append(spill(self)))
    same(figures(**given, memory_limit="320MiB", spill_dir=tmp_path), expected)
    assert len(spills) >= 2 * classes


@pytest.fixture
def client():
    with cluster() as running:
        yield running.client


def test_dask(tmp_path, whole, client):
    table = pa.table(LOG | {"p": COLUMNS["list"], "guess": np.array(NAMES)[SCORES.argmax(1)]})
    for part in range(3):
        write(tmp_path / f"{part}.parquet", table.slice(300 * part, 300).to_pydict())
    same(figures(tmp_path, label="y", scores=NAMES, scheduler=client), whole)
    same(figures(tmp_path, label="y", scores="p", classes=NAMES, scheduler=client), whole)
    hard = ss.evaluate_classes(tmp_path, label="y", predicted="guess", scheduler=client)
    assert hard.to_dict()["matrix"] == whole[1]


def test_hard_predictions_alone_sort_their_classes(tmp_path):
    (tmp_path / "a.csv").write_text("y,guess\n10,10\n9,10\n2,3\n")
    result = ss.evaluate_classes(tmp_path / "a.csv", label="y", predicted="guess")
    assert result.matrix().to_pydict() == {
        "label": [2, 3, 9, 10],
        "2": [0] * 4,
        "3": [1, 0, 0, 0],
        "9": [0] * 4,
        "10": [0, 0, 1, 1],
    }
    assert result[10].at(0.5).precision == 0.5
    with pytest.raises(ss.InputError, match="needs scores"):
        result.metric("macro(roc_auc)")


def test_refusals_have_the_value_and_its_row():
    says(refusal(LOG, label="y", scores=NAMES[:2]), "'takeover'", f"row {CODES.argmax() + 1} ")
    ragged = {"y": [0, 1, 2], "p": [[0.1, 0.2, 0.7], [0.5, 0.5, 0], [1.0, 0]]}
    says(refusal(ragged, label="y", scores="p"), "length 2", "row 3")
    says(refusal(label=np.arange(1500), predicted=np.zeros(1500, int)), "1000", "row 1,001")
    says(refusal(label=[0], scores=np.zeros((1, 1001))), "1,001", "row 1", "at most 1,000")
    says(refusal(LOG, label="y", scores=NAMES, positive="ok"), "does not take `positive`")
    says(refusal(LOG, label="y", scores=NAMES, threshold=0.3), "several labels")
    says(refusal(LOG, label="y", scores="ok"), "one value in each row")
    says(refusal(LOG, label="y"), "--predicted")


def test_warnings():
    def of(**options):
        return " ".join(ss.evaluate_classes(**options).warnings)

    assert not of(label=LABEL, scores=SCORES, classes=NAMES)
    says(of(label=LABEL, scores=SCORES, classes=NAMES[::-1]), "order of the classes")
    says(of(label=["ok", "OK"] * 50, predicted=["ok"] * 100), "count as different")
    says(of(label=LABEL, predicted=CODES), "spelt alike")


def test_the_classes_0_and_1_in_lists_are_not_indicators():
    table = ss.evaluate_classes(label=[[0], [1], [0, 1]], predicted=[[0, 1]] * 3).table()
    assert table.select(["tp", "fp"]).to_pydict() == {"tp": [2, 2], "fp": [1, 1]}


def test_named_columns_are_never_paired_by_position_in_silence():
    log = LOG | {"p": LOG["takeover"]}
    says(refusal(log, label="y", scores=["stolen", "ok", "p"], classes=NAMES), "'stolen'", "place")
    frame = pd.DataFrame(SCORES, columns=NAMES)
    says(refusal(label=pd.get_dummies(LABEL, prefix="y"), scores=frame), "'y_ok'", "Rename")
    says(refusal(label=LABEL, scores=SCORES, classes={"ok": 1, "stolen": 0, "takeover": 2}), "list")
    unnamed = pd.DataFrame(SCORES[:, [2, 0, 1]])
    result = ss.evaluate_classes(label=CODES, scores=unnamed, classes=[2, 0, 1])
    assert result[2].roc_auc == ss.evaluate(score=SCORES[:, 2], label=CODES == 2).roc_auc


def test_minus_zero_words_and_a_broken_vector():
    assert ss.evaluate_classes(label=[0.0, -0.0, 1.0], predicted=[0, 0, 1]).metric("accuracy") == 1
    says(refusal(label=["no", "yes"], scores=SCORES[:2]), "'no'", "none of the classes")
    sparse = [{"type": 0, "size": 2, "indices": [place], "values": [1.0]} for place in (1, 5)]
    vectors = pa.array(sparse, COLUMNS["vector"].type)
    says(refusal({"y": [1, 0], "p": vectors}, label="y", scores="p"), "row 2", "sparse")
    assert (
        ss.evaluate_classes({"y": [1], "p": vectors[:1]}, label="y", scores="p").metric("accuracy")
        == 1
    )
