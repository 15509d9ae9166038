from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoresweep.core.errors import InputError
from tests.scan.reading import LABELS, SCORES, read, refusal, says, write

VECTOR = pa.struct(
    {"type": pa.int8(), "size": pa.int32()}
    | {"indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)


@pytest.fixture(params=["table", "sliced", "parquet"])
def source(request, tmp_path):
    """Puts a score column beside labels, in memory, at an offset or in a file."""

    def build(scores):
        table = pa.table({"s": scores, "y": np.arange(len(scores)) % 2})
        if request.param == "sliced":
            return pa.concat_tables([table, table]).combine_chunks().slice(len(table))
        return table if request.param == "table" else write(tmp_path / "log.parquet", table)

    return build


@pytest.mark.parametrize(
    ("kind", "compared_as"),
    [("float16", "float16"), ("float32", "float32"), ("float64", "float64")]
    + [(f"{sign}int{bits}", "float64") for sign in ("", "u") for bits in (8, 16, 32, 64)],
)
def test_every_numeric_type_is_read_exactly(source, kind, compared_as):
    rows = read(source(pa.array(np.array([3, 0, 127], kind))))
    assert rows.scores == [3, 0, 127]
    assert rows.provenance.score_type == compared_as


@pytest.mark.parametrize("kind", [pa.float32(), pa.int64(), pa.decimal128(5, 2), pa.bool_()])
def test_null_scores_are_missing(source, kind):
    scores = pa.array([1, None, 0], pa.int8()).cast(pa.float64()).cast(kind)
    says(refusal(source(scores)), "'s'", "1 missing value ", "row 2 of", 'missing="drop"')
    rows = read(source(scores), missing="drop")
    assert (rows.scores, rows.provenance.dropped) == ([1, 0], 1)


def test_dictionary_and_run_end_encodings(source):
    assert read(source(pa.array([0.5, 0.1, 0.5]).dictionary_encode())).scores == [0.5, 0.1, 0.5]
    runs = pa.RunEndEncodedArray.from_arrays([2, 4], [0.5, 0.1])
    assert read({"s": runs, "y": LABELS}).scores == [0.5, 0.5, 0.1, 0.1]


def test_integers_that_a_float_would_join_are_refused(source):
    assert read(source([2**53, -(2**53)])).scores == [2**53, -(2**53)]
    says(refusal(source([1, 2**53 + 1])), "'s'", "9007199254740993", "row 2")
    says(refusal(source([1, -(2**63)])), "-9223372036854775808")


def test_what_lies_under_a_null_is_not_checked():
    scores = np.ma.array([2**62, 1, 2, 3], mask=[True, False, False, False])
    assert read({"s": scores, "y": LABELS}, missing="drop").scores == [1, 2, 3]


@pytest.mark.parametrize(
    "kind", [pa.decimal32(7, 6), pa.decimal64(12, 6), pa.decimal128(38, 18), pa.decimal256(60, 30)]
)
def test_decimals_round_to_the_nearest_float(source, kind):
    texts = ["0.7", "0.17", "-0.14", "0", "0.000001", "9.999999"]
    assert read(source(pa.array(map(Decimal, texts), kind))).scores == list(map(float, texts))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(-(10**25), 10**25) | st.integers(2**51, 2**54), st.integers(0, 30))
def test_neighbouring_decimals_stay_apart_or_are_refused(unscaled, scale):
    values = [Decimal(unscaled + step).scaleb(-scale) for step in (0, 1)]
    scores = []
    for value in values:  # one at a time, as if they lay in different files
        try:
            scores += read({"s": pa.array([value], pa.decimal128(38, scale)), "y": [1]}).scores
        except InputError:
            assert len(value.normalize().as_tuple().digits) > 15
            return
    assert scores == [float(value) for value in values]
    assert scores[0] < scores[1]


def test_long_decimals_are_refused_as_scores_but_not_as_amounts():
    long = pa.array([Decimal("0.700000000000000001")] * 4, pa.decimal128(38, 18))
    says(refusal({"s": long, "y": LABELS}), "0.700000000000000001", "one threshold")
    assert read({"s": SCORES, "y": LABELS, "a": long}, amount="a").amounts == [0.7] * 4


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_(pa.float64(), 2)]
)
def test_an_item_of_a_list(source, kind):
    lists = pa.array([[0.75, 0.25], [0.5, None], [0.0, 1.0]], kind)
    assert read(source(lists), score="s[1]", missing="drop").scores == [0.25, 1.0]
    says(refusal(source(lists), score="s[2]"), "item 2", "length 2")
    says(refusal(source(lists)), "'s[1]'")


def test_a_null_list_is_missing(source):
    rows = read(source(pa.array([None, [0.1, 0.9], None])), score="s[1]", missing="drop")
    assert (rows.scores, rows.provenance.dropped) == ([0.9], 2)


def test_dense_and_sparse_spark_vectors(source):
    vectors = [
        {"type": 1, "values": [0.25, 0.75]},
        {"type": 0, "size": 2, "indices": [1], "values": [1.0]},
        None,
        {"type": 0, "size": 2, "indices": [0], "values": [1.0]},
        {"type": 0, "size": 2, "indices": [0, 1], "values": [0.4, 0.6]},
    ]
    log = source(pa.array(vectors, VECTOR))
    assert read(log, score="s[1]", missing="drop").scores == [0.75, 1.0, 0.0, 0.6]
    assert read(log, score="s[0]", missing="drop").scores == [0.25, 0.0, 1.0, 0.4]
    says(refusal(source(pa.array(vectors[1:2], VECTOR)), score="s[2]"), "item 2")


def test_struct_fields(source):
    log = source(pa.array([{"a": {"p": [0.1, 0.9]}, "B": 1.5}, None, {"a": None, "B": 2.5}]))
    assert read(log, score="s.b", missing="drop").scores == [1.5, 2.5]
    assert read(log, scores=("s.a.p[1]", "s.B"), missing="drop").models == [[0.9], [1.5]]
    says(refusal(log, score="s.c"), "no column 's.c'", "'s.B'")
    says(refusal(log, score="s.B[0]"), "cannot reach into")
    says(refusal(log), "struct", "such as 's.")


def test_scores_stored_as_text(source):
    assert read(source(["0.1", " 2e-1"])).scores == [0.1, 0.2]
    says(refusal(source(["0.1", "fraud"])), "'s'", "'fraud'", "row 2", "predicted")


@pytest.mark.parametrize("role", ["weight", "amount"])
@pytest.mark.parametrize(("bad", "shown"), [(-1, "-1"), (np.inf, "inf")])
def test_weights_and_amounts_are_finite_and_not_negative(role, bad, shown):
    log = {"s": SCORES, "y": LABELS, "w": [np.nan, 1, bad, 1]}
    says(refusal(log, missing="drop", **{role: "w"}), role, "'w'", shown, "row 3")


def test_every_row_is_counted_once_under_one_reason():
    log = {
        "s": [0.9, np.nan, np.nan, 0.4, 0.3, 0.2],
        "y": [1, None, 0, 1, 0, 0],
        "w": [2, 1, 0, 0, 3, 1],
        "a": [0, 1, 1, 1, 5, None],
    }
    rows = read(log, weight="w", amount="a", missing="drop")
    assert (rows.scores, rows.weights, rows.amounts) == ([0.9, 0.3], [2, 3], [0, 5])
    assert rows.provenance.left_out == {"missing": 3, "zero_weight": 1}
    assert rows.provenance.dropped == 3
    says(refusal(log, weight="w"), "'s' has 2 missing values", "'y' has 1 missing value ")


def test_no_rows_says_where_they_went():
    says(refusal({"s": [], "y": []}), "no rows")
    says(refusal({"s": [1], "y": [1], "w": [0]}, weight="w"), "1 row with a weight of 0")
    says(refusal({"s": [None], "y": [1]}, missing="drop"), "1 row with a missing 's'")
