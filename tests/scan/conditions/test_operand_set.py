"""A list of values is matched in one pass, and means what a comparison with each one does."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoresweep.io.source import ColumnStatistics
from scoresweep.scan.conditions.operands import (
    ABOVE,
    BELOW,
    EQUAL,
    NULL,
    UNLIKE,
    compare,
    read_operands,
)
from scoresweep.scan.conditions.predicates import Predicate

NUMBERS = [
    *("0", "-0", "1", "01", "1.0", "+1", "-1", "0.7", ".70", "7e-1", "9.99", "127", "128", "255"),
    *("1e30", "1e400", "inf", "-Infinity", "9007199254740992", "9007199254740993", "20260101"),
    *(str(2**64 - 1), str(10**30 + 1), "20260101.0"),
]
TIMES = [
    *("2026-01-01", "2026-1-1", "20260101", "2026-01-02", "2026-01-01T00:00", "1969-12-31"),
    *("2026-01-01 12:00:00", "2026-01-01T13:00+01:00", "2026-01-01T12:00:00.000000001"),
]
TRUTHS = ["true", "TRUE", "Yes", "no", "False", "0", "1"]
TEXTS = [*NUMBERS, *TIMES, *TRUTHS, "DE", "de", "NA", "null", "nan", "é", "01/02/2026"]
CELLS = [*TEXTS, "", " 1", " true", " DE", " NA ", "2026-01-01 "]
FLOATS = [0.0, -0.0, 1.0, 0.7, 9.99, 128.0, np.inf, -np.inf, np.nan]
MOMENTS = [datetime(2026, 1, 1), datetime(2026, 1, 1, 12), datetime(1969, 12, 31, 23)]
COLUMNS = {
    pa.int8(): ([0, 1, -1, 127], NUMBERS),
    pa.int64(): ([0, 1, 2**53, 2**53 + 1, 20260101], NUMBERS),
    pa.uint64(): ([0, 255, 2**64 - 1], NUMBERS),
    **dict.fromkeys([pa.float16(), pa.float32(), pa.float64()], (FLOATS, NUMBERS)),
    pa.decimal128(9, 2): ([*map(Decimal, ("0", "0.7", "9.99", "-1"))], NUMBERS),
    pa.decimal128(38, 0): ([*map(Decimal, (0, 1, 10**30, 10**30 + 1, 20260101))], NUMBERS),
    pa.bool_(): ([True, False], TRUTHS),
    pa.date32(): ([date(2026, 1, 1), date(2026, 1, 2), date(1969, 12, 31)], TIMES),
    **dict.fromkeys([pa.timestamp("s"), pa.timestamp("ns", "UTC")], (MOMENTS, TIMES)),
    **dict.fromkeys([pa.string(), pa.large_string(), pa.binary()], (CELLS, TEXTS)),
}
MEETS = {"=": {EQUAL}, "!=": {BELOW, ABOVE, UNLIKE}}
COMBINE = {"=": any, "!=": all}


def draw_case(data, kind, symbol):
    stored, operands = COLUMNS[kind]
    cells = data.draw(st.lists(st.none() | st.sampled_from(stored), min_size=1, max_size=12))
    if kind == pa.float16():
        array = pa.array(cells, pa.float32()).cast(kind)
    else:
        array = pa.array(cells, kind)
    listed = data.draw(st.lists(st.sampled_from(operands), min_size=1, max_size=6))
    if operands is not TRUTHS and data.draw(st.booleans()):  # a long list is hashed
        listed += [f"201101{day:02}" for day in range(1, 21)]
    predicate = Predicate(f"v{symbol}{','.join(listed)}")
    predicate.check_type(kind, "the log")
    return array, predicate, [read_operands([text])[0] for text in listed]


@pytest.mark.parametrize("kind", COLUMNS, ids=str)
@settings(max_examples=30, deadline=None, derandomize=True)
@given(data=st.data(), symbol=st.sampled_from(list(MEETS)), coded=st.booleans())
def test_rows_meet_a_list_as_they_meet_its_values(kind, data, symbol, coded):
    array, predicate, operands = draw_case(data, kind, symbol)
    orderings = zip(*(compare(array, operand).tolist() for operand in operands), strict=True)
    expected = [COMBINE[symbol](ordering in MEETS[symbol] for ordering in row) for row in orderings]
    if coded and kind != pa.float16():
        array = array.dictionary_encode()
    assert predicate.holds(array, "the log").tolist() == expected


@pytest.mark.parametrize(
    "kind", [pa.int64(), pa.float32(), pa.bool_(), pa.date32(), pa.timestamp("s")], ids=str
)
@settings(max_examples=30, deadline=None, derandomize=True)
@given(data=st.data(), symbol=st.sampled_from(list(MEETS)))
def test_statistics_rule_out_a_list_as_they_do_its_values(kind, data, symbol):
    array, predicate, operands = draw_case(data, kind, symbol)
    extremes = array.sort().take([0, max(0, len(array) - array.null_count - 1)])
    expected = COMBINE[symbol](
        NULL in (least, most) or any(least <= ordering <= most for ordering in MEETS[symbol])
        for least, most in (compare(extremes, operand).tolist() for operand in operands)
    )
    assert predicate.may_hold(ColumnStatistics(kind, extremes, True), "the log") == expected
