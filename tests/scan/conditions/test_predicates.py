import operator
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoresweep.scan.conditions.predicates import Predicate
from scoresweep.scan.scanner import Scanner
from tests.scan.reading import read, refusal, says, select, write

TIMES = [datetime(2026, 1, 1), datetime(2026, 1, 1, 23, 59, 59), datetime(2026, 1, 2), None]
COLUMNS = {
    "country": ["DE", "FR", "Korea, South", None],
    "n": pa.array([-1, 9, 10, None], pa.int8()),
    "id": pa.array([2**63, 2**63 + 1, 5, None], pa.uint64()),
    "f": pa.array([0.7, 0.1, np.nan, None], pa.float32()),
    "money": pa.array([Decimal("0.10"), Decimal("9.99"), Decimal(10), None]),
    "long": pa.array([Decimal(10**30), Decimal(10**30 + 1), Decimal(1), None]),
    "flag": [True, False, True, None],
    "day": [date(2025, 12, 31), date(2026, 1, 1), date(2026, 1, 2), None],
    "ts": pa.array(TIMES, pa.timestamp("s", "Asia/Tokyo")),
    "iso": ["2026-01-01", "2026-01-02T00:30:00+01:00", "2026-01-02 00:00", None],
    "code": ["9", "10", "9007199254740993", None],
    "word": ["True", "false", "x", None],
    "nested": [{"a": 1}, {"a": 2}, {"a": None}, None],
    "nothing": pa.nulls(4),
}
LOG = pa.table({"s": range(4), "y": [1] * 4, **COLUMNS})


@pytest.fixture(scope="module", params=["memory", "one group", "a group a row"])
def log(request, tmp_path_factory):
    if request.param == "memory":
        return LOG
    path = tmp_path_factory.mktemp("where") / "log.parquet"
    return write(path, LOG, row_group_size=4 if request.param == "one group" else 1)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("country=DE,FR", [0, 1]),
        (" Country == DE , 'x' ", [0]),
        ("country!=DE,FR", [2]),
        ('country="Korea, South"', [2]),
        ("country='FR'", [1]),
        ("country>=FR", [1, 2]),
        (["country!=DE", "n<10"], [1]),
        ("n>=9.5", [2]),
        ("n<1e30", [0, 1, 2]),
        ("n>-inf", [0, 1, 2]),
        ("n=9.0,9.5,1000", [1]),
        ("id=9223372036854775809", [1]),
        ("id>5", [0, 1]),
        ("f>=0.7", [0]),
        ("f!=0.7", [1]),
        ("money<=9.99", [0, 1]),
        ("money=0.1", [0]),
        (f"long>{10**30}", [1]),
        ("flag=true", [0, 2]),
        ("flag!=Yes", [1]),
        ("day>=2026-01-01", [1, 2]),
        ("day<2026-01-01T00:00:01", [0, 1]),
        ("ts<=2026-01-01", [0, 1]),
        ("ts=2026-01-02", [2]),
        ("ts>2026-01-01T00:00", [1, 2]),
        ("ts>=2026-01-02T08:59:59+09:00", [1, 2]),
        ("iso=2026-01-01", [0, 1]),
        ("iso>2026-1-1", [2]),
        ("code<10", [0]),
        ("code=09", [0]),
        ("code!=9007199254740992", [0, 1, 2]),
        ("word=true", [0]),
        ("nested.a>1", [1]),
    ],
)
def test_conditions(log, where, kept):
    rows = read(log, where=where)
    assert rows.scores == kept
    assert rows.provenance.left_out == {"where": 4 - len(kept)}


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("contry=DE", ["no column 'contry'", "Did you mean 'country'?"]),
        ("n>many", ["'many'", "int8", "Give a number"]),
        ("f=nan", ["Give a number"]),
        ("day>=01/02/2026", ["ambiguous"]),
        ("ts>=2026-02-30", ["not a valid ISO date"]),
        ("ts>5", ["'5'", "timestamp"]),
        ("flag=maybe", ["true or false"]),
        ("nested=1", ["struct"]),
        ("country>5", ["cannot order '5'", "'DE'"]),
        ("iso>=yesterday", ["cannot order 'yesterday'"]),
        ("n>1,000", ["several values"]),
        ("country", ["Cannot read the condition"]),
        ("country=", ["Cannot read the condition"]),
        ("n=>5", ["Cannot read the condition"]),
        ("country!=DE and n>1", ["several conditions"]),
        ("country!='DE' and word='x'", ["several conditions"]),
        ("country!=DE,n>1", ["several conditions"]),
        ("country=XX", ["No rows", "4 rows not meeting 'country=XX'"]),
        ("nothing!=1", ["No rows"]),
    ],
)
def test_conditions_that_are_refused(log, where, words):
    says(refusal(log, where=where), *words)


def test_rows_that_are_left_out_are_not_checked():
    log = {"s": [1, None], "y": [1, 7], "w": [1, -1], "keep": [True, False]}
    assert read(log, weight="w", where="keep=true").scores == [1]


@pytest.mark.parametrize(
    "where", ["country=FR", "n=9", "f<0.5", "flag=false", "day=2026-01-01", "nested.a=2"]
)
def test_row_groups_that_are_ruled_out_are_not_read(tmp_path, where):
    path = write(tmp_path / "log.parquet", LOG[:2], row_group_size=1)
    assert Scanner(select(path, where=where)).rows == 1


OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    values=st.lists(st.none() | st.integers(0, 12), min_size=1, max_size=12),
    kind=st.sampled_from(["int32", "uint64", "float64", "string"]),
    symbol=st.sampled_from(list(OPERATORS)),
    bound=st.integers(-1, 13),
    group=st.integers(1, 4),
)
def test_skipping_row_groups_loses_no_row(tmp_path_factory, values, kind, symbol, bound, group):
    column = pa.array(values, pa.int8()).cast(kind)
    path = tmp_path_factory.getbasetemp() / "skipping.parquet"
    write(
        path, {"s": range(len(values)), "y": [1] * len(values), "v": column}, row_group_size=group
    )
    kept = [row for row, v in enumerate(values) if v is not None and OPERATORS[symbol](v, bound)]
    if kept:
        assert read(path, where=f"v{symbol}{bound}").scores == kept
    else:
        says(refusal(path, where=f"v{symbol}{bound}"), "No rows")


@pytest.mark.parametrize("where", ["k=a", "k!=a", "k=a,b", "k!=b,c", "k=z", "k!=z"])
@pytest.mark.parametrize("values", [["a", "b", "c"], ["a", "b", "a"], ["b", None, "a"]])
def test_a_dictionary_meets_what_its_values_meet(where, values):
    coded = pa.DictionaryArray.from_arrays(pa.array([1, 0, 2, 2, 1, 0], pa.int8()), values)[1:]
    holds = Predicate(where).holds
    assert holds(coded, "log").tolist() == holds(coded.dictionary_decode(), "log").tolist()
