"""A slice's conditions select exactly its rows, whatever the log's values hold."""

from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import scoresweep as ss
from tests.logs import write
from tests.workflows.explain.generated import MODEL, conditions, one_weak_value

TEXTS = [
    *("DE", "de", " DE", "Smith, Inc", "two  words", "", " ", None, "null", "NA", "is null"),
    *("1", "01", "1.0", "true", "yes", "2026-03-01", "a=b", "<b>", "!x", "it's", '"', "\\"),
    *("line\nbreak", "\x1b[31m", "Köln", "\u202eevil", "$(id)", 'x is "y"'),
]
COLUMNS = {
    "text": pa.array(TEXTS),
    "dictionary": pa.array(["a", "A", None]).dictionary_encode(),
    "integers": pa.array([-3, 0, 7, None]),
    "long ids": pa.array([2**62, 2**62 + 1, 2**62 + 2]),
    "whole floats": pa.array([1.0, 2.0, np.nan, 1e22]),
    "booleans": pa.array([True, False, None]),
    "dates": pa.array([date(2026, 3, 1), date(2026, 3, 2), None]),
    "whole decimals": pa.array([Decimal(5), Decimal(6), Decimal(7)]),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_each_value_round_trips_through_where(kind, tmp_path):
    values = COLUMNS[kind]
    for weak in range(len(values)):
        path = write(tmp_path / f"{weak}.parquet", one_weak_value(values, weak))
        (named,) = conditions(ss.explain(path, over="shop", **MODEL))
        assert all(condition.isprintable() for condition in named)
        rows = ss.evaluate(path, where=named, **MODEL)
        assert (rows.rows, rows.at(0.5).fn) == (60, 60), named


@pytest.mark.parametrize(
    ("weak", "condition"),
    [
        ("Köln", "shop=Köln"),
        ("two  words", "shop=two  words"),
        ("de", 'shop is "de"'),
        ("Smith, Inc", 'shop is "Smith, Inc"'),
        (None, "shop is null"),
    ],
)
def test_a_condition_is_plain_where_it_can_be(weak, condition):
    log = one_weak_value(pa.array(TEXTS), TEXTS.index(weak))
    assert conditions(ss.explain(log, over="shop", **MODEL)) == [[condition]]


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64(), pa.decimal128(9, 1)])
def test_a_range_is_round_and_takes_the_rows_that_where_does(kind):
    tenths = np.arange(2000) % 10
    risk = pa.array([f"0.{tenth}" for tenth in tenths]).cast(kind)
    log = pa.table({"risk": risk, "score": np.where(tenths >= 7, 0.1, 0.9), "label": tenths >= 0})
    (named,) = ss.explain(log, over="risk", **MODEL).slices.to_pylist()
    assert (named["conditions"], named["rows"]) == (["risk>=0.7"], 600)
    assert ss.evaluate(log, where=named["conditions"], **MODEL).rows == 600


def test_whole_numbers_give_ranges_as_well_as_values():
    age = np.arange(5000) % 100
    log = {"age": age, "score": np.where(age < 20, 0.1, 0.9), "label": age >= 0}
    assert conditions(ss.explain(log, over="age", **MODEL)) == [["age<20"]]


def test_is_null_works_in_unknown_and_on_partitions(tmp_path):
    for key in ("__HIVE_DEFAULT_PARTITION__", "a"):
        (folder := tmp_path / f"shop={key}").mkdir()
        write(folder / "log.parquet", {"score": [0.9, 0.1], "label": [1, 0]})
    assert ss.evaluate(tmp_path, where="shop is null", **MODEL).rows == 2
    assert ss.evaluate(tmp_path, where='shop is "a"', **MODEL).rows == 2
    assert ss.evaluate(tmp_path, unknown="shop is null", **MODEL).to_dict()["unknown"] == 2


@pytest.mark.parametrize(
    ("where", "words"), [('score is "1"', "Use = in place"), (r'shop is "\x"', "as JSON does")]
)
def test_a_wrong_exact_condition_is_refused(where, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate(one_weak_value(pa.array(["a", "b"]), 0), where=where, **MODEL)
