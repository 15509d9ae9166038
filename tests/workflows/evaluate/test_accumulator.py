"""An accumulator gives what `evaluate` gives for the same rows, however they came."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import scoresweep as ss
from scoresweep.engine.budget import Budget
from scoresweep.engine.sorting.collector import Collector
from scoresweep.io import in_memory

OPTIONS = [
    {},
    {"lower_is_positive": True},
    {"missing": "drop"},
    {"missing_label": "unknown", "missing_score": "never_flag"},
]


def log(rows, seed=0, more=()):
    random = np.random.default_rng(seed)
    label = (random.random(rows) < 0.3).astype(int)
    columns = {"score": random.normal(size=rows) + label, "label": label}
    return columns | {name: random.integers(0, 4, rows) / 2 for name in more}


def part(columns, start, stop):
    return {name: each[start:stop] for name, each in columns.items()}


def fed(columns, size, **options):
    accumulator = ss.Accumulator(**options)
    for start in range(0, len(columns["score"]), size):
        accumulator.update(**part(columns, start, start + size))
    return accumulator


def assert_same(result, columns, **options):
    expected = ss.evaluate(**columns, **options)
    assert result.curve().equals(expected.curve())
    assert result.to_dict(0.5) == expected.to_dict(0.5)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 99),
    steps=st.lists(st.tuples(st.integers(0, 30), st.sampled_from("urpl")), max_size=8),
    more=st.sampled_from([(), ("weight",), ("weight", "amount")]),
    options=st.sampled_from(OPTIONS),
)
def test_any_updates_results_and_pickles(seed, steps, more, options):
    columns = log(300, seed, more)
    columns["score"] = columns["score"].round(1)
    if any("missing" in name for name in options):
        columns["label"] = np.where(np.arange(300) % 17 == 16, np.nan, columns["label"])
        columns["score"][22::23] = np.nan
    accumulator, done = ss.Accumulator(**options), 0
    for size, then in [(20, "u"), *steps, (1, "r")]:
        batch = part(columns, done, done := done + size)
        accumulator.update(**{k: v.tolist() if then == "l" else v for k, v in batch.items()})
        assert accumulator.rows == done
        if then == "r":
            with accumulator.result() as result:
                assert_same(result, part(columns, 0, done), **options)
        elif then == "p":
            accumulator = pickle.loads(pickle.dumps(accumulator))


@pytest.mark.parametrize("digits", [2, 12])
def test_spilled_rows_give_the_same_result(digits, monkeypatch):
    columns, spills, spill = log(700_000), [], Collector._spill
    columns["score"][:300_000] = columns["score"][:300_000].round(digits)
    expected = ss.evaluate(**columns)
    monkeypatch.setattr(Budget, "row_bytes", 3 << 20)
    monkeypatch.setattr(Collector, "_spill", lambda self: spills.append(spill(self)))
    accumulator = fed(part(columns, 0, 600_000), 5000)
    first = accumulator.result()
    accumulator = pickle.loads(pickle.dumps(accumulator))
    accumulator.update(**part(columns, 600_000, None))
    assert spills
    assert accumulator.result().curve().equals(expected.curve())
    early = part(columns, 0, 600_000)
    assert first.roc_auc == pytest.approx(roc_auc_score(early["label"], early["score"]), abs=1e-12)


@pytest.mark.parametrize("size", [10, 100_000])
def test_it_copies(size):
    columns, accumulator = log(3 * size, more=["weight"]), ss.Accumulator()
    columns["weight"] += 1
    reused = {name: each[:size].copy() for name, each in columns.items()}
    for start in range(0, 3 * size, size):
        for name, each in reused.items():
            each[:] = columns[name][start : start + size]
        accumulator.update(**reused)
    for each in reused.values():
        each[:] = 0
    assert_same(accumulator.result(), columns)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"score": [0.5, np.nan]}, "'score' has 1 missing value .* row 2"),
        ({"label": [0, 2]}, "which label is the positive one"),
        ({"label": [0, -1]}, "which label is the positive one"),
        ({"label": [0]}, "same number of rows"),
        ({"weight": [1.0, -1]}, "at least 0"),
        ({"weight": [1.0, np.inf]}, "finite"),
        ({"weight": None}, "Only some batches have `weight`"),
        ({"amount": [1, 1]}, "Only some batches have `amount`"),
        ({"score": [[0.5, 0.5], [0.1, 0.9]]}, "shape"),
    ],
)
def test_a_bad_batch_is_refused_at_once_and_changes_nothing(bad, words):
    columns = log(60, more=["weight"])
    accumulator = fed(part(columns, 0, 40), 10)
    arrays = {name: None if each is None else np.array(each) for name, each in bad.items()}
    with pytest.raises(ss.InputError, match=words):
        accumulator.update(**part(columns, 0, 2) | arrays)
    accumulator.update(**part(columns, 40, 60))
    assert_same(accumulator.result(), columns)


def test_a_long_batch_is_taken_whole_or_not_at_all(monkeypatch):
    monkeypatch.setattr(in_memory, "FRAGMENT_ROWS", 16)
    columns = log(100)
    accumulator = fed(columns, 100)
    with pytest.raises(ss.InputError, match="row 100"):
        accumulator.update(np.append(columns["score"][1:], np.nan), columns["label"])
    assert_same(accumulator.result(), columns)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
def test_labels_are_judged_over_all_batches(wrap):
    accumulator = ss.Accumulator(positive="cat", one_vs_rest=True)
    accumulator.update(wrap([0.1, 0.6]), wrap(["dog", "hen"]))
    with pytest.raises(ss.InputError, match="No row has the positive label"):
        accumulator.result()
    accumulator.update(wrap([0.5]), wrap(["cat"]))
    assert accumulator.result().roc_auc == 0.5


@pytest.mark.parametrize("types", [("f4", "f4"), ("f4", "f8"), ("f8", "f4"), ("f2", "f4")])
def test_scores_keep_their_type_unless_they_have_several(types):
    accumulator = ss.Accumulator()
    for kind in (*types, *types):
        accumulator.update(np.array([0.7, 0.2], kind), np.array([1, 0]))
    result, mixed = accumulator.result(), len(set(types)) > 1
    stored = sorted({float(np.dtype(kind).type(s)) for kind in types for s in (0.7, 0.2)})
    assert result.curve()["threshold"].to_pylist() == stored[::-1]
    assert result.at(0.7).tp == (2 if mixed else 4)
    assert any("mixed types" in each for each in result.warnings) == mixed


def test_reset():
    accumulator = fed(log(50, more=["weight"]), 10)
    before = accumulator.result()
    accumulator.reset()
    with pytest.raises(ss.InputError, match="no rows"):
        accumulator.result()
    accumulator.update(**log(30))
    assert_same(accumulator.result(), log(30))
    assert_same(before, log(50, more=["weight"]))


def test_those_of_other_processes_merge():
    code = (
        "import pickle, sys\n"
        "accumulator, batch = pickle.load(sys.stdin.buffer)\n"
        "accumulator.update(**batch)\n"
        "pickle.dump(accumulator, sys.stdout.buffer)"
    )
    columns = log(200)
    sent = pickle.dumps((ss.Accumulator(), part(columns, 0, 120)))
    done = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True, check=True)
    here = fed(part(columns, 120, 200), 7)
    assert_same(ss.merge([pickle.loads(done.stdout), ss.Accumulator(), here]), columns)
    with pytest.raises(ss.InputError, match="given twice"):
        ss.merge([here, here.result()])


def test_threads_may_share_one():
    columns, accumulator = log(40_000), ss.Accumulator()
    with ThreadPoolExecutor(4) as pool:
        starts = range(0, 40_000, 1000)
        list(pool.map(lambda i: accumulator.update(**part(columns, i, i + 1000)), starts))
    assert_same(accumulator.result(), columns)


def test_rows_that_a_failure_lost_are_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(Budget, "row_bytes", 1 << 20)
    accumulator = fed(log(70_000), 70_000, spill_dir=tmp_path)
    tmp_path.rmdir()
    with pytest.raises(ss.ResourceError, match="spill file"):
        accumulator.update(**log(70_000))
    tmp_path.mkdir()
    with pytest.raises(ss.ResourceError, match="lost rows"):
        accumulator.result()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": "a=1"}, "no option 'where'"),
        ({"score": "p"}, "`update` takes the score"),
        ({"pos_label": 1}, "Did you mean 'positive'"),
        ({"missing": "skip"}, "missing must be"),
        ({"memory_limit": "1MiB"}, "too small"),
        ({"positive": 1, "negative": 1}, "both positive and negative"),
    ],
)
def test_a_wrong_option_is_refused_at_once(options, words):
    with pytest.raises(ss.InputError, match=words):
        ss.Accumulator(**options)
