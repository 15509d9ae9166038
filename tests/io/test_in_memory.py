import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from scoresweep import metrics
from scoresweep.io.arrow.convert import nulls, texts, to_arrow, to_numpy
from tests.scan.reading import LABELS, SCORES, read, refusal, says

COLUMNS = {"s": SCORES, "y": ["fraud", "ok", "fraud", "ok"], "g": ["a", None, "b", "a"]}


class OnlyAStream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


def in_duckdb(table):
    return duckdb.connect().from_arrow(table)


TABLES = {
    "mapping": lambda t: t.to_pydict(),
    "table": lambda t: t,
    "chunks": lambda t: pa.concat_tables([t[:1], t[1:1], t[1:]]),
    "record batch": lambda t: t.to_batches()[0],
    "reader": lambda t: pa.RecordBatchReader.from_batches(t.schema, t.to_batches(3)),
    "stream": OnlyAStream,
    "dataset": ds.dataset,
    "pandas": lambda t: t.to_pandas(),
    "pandas objects": lambda t: t.to_pandas().astype(object),
    "pandas nullable": lambda t: t.to_pandas().convert_dtypes(),
    "pandas arrow": lambda t: t.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda t: t.to_pandas().astype({"y": "category", "g": "category"}),
    "pandas index": lambda t: t.to_pandas().set_index(["g", "y"]),
    "polars": pl.from_arrow,
    "polars categories": lambda t: pl.from_arrow(t).cast(
        {"y": pl.Enum(["ok", "fraud", "unused"]), "g": pl.Categorical}
    ),
    "polars lazy": lambda t: pl.from_arrow(t).lazy(),
    "duckdb": in_duckdb,
}


@pytest.mark.parametrize("library", TABLES)
def test_every_kind_of_table(library):
    source = TABLES[library](pa.table(COLUMNS))
    rows = read(source, score=" S", positive="fraud", by=("g",), where="s>0.3")
    assert (rows.scores, rows.labels) == (SCORES[:3], LABELS[:3])
    assert rows.groups == [("a",), (None,), ("b",)]
    assert not rows.scan.portable
    says(refusal(TABLES[library](pa.table(COLUMNS)), score="ss"), "no column 'ss'", "mean 's'")


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        np.array,
        pa.array,
        pd.Series,
        pl.Series,
        lambda values: pa.chunked_array([values[:1], values[1:]]),
        lambda values: pd.Series(values, index=[3, 2, 1, 0]).convert_dtypes(),
        lambda values: np.array(values, ">f8"),
        lambda values: np.array(values, object),
        lambda values: np.array(values)[:, None],
        lambda values: np.column_stack([values, values])[:, 1],
    ],
)
def test_arrays_without_a_source(convert):
    rows = read(score=convert(SCORES), label=convert(LABELS), weight=convert([1, 2, 3, 4]))
    assert (rows.scores, rows.labels, rows.weights) == (SCORES, LABELS, [1, 2, 3, 4])
    assert rows.provenance.score == "score"


def test_long_arrays_are_viewed_in_place_and_never_written():
    scores = np.random.default_rng(0).random(1_300_000)
    scores.flags.writeable = False
    rows = read(score=scores, label=scores > 0.5)
    assert [fragment.rows for fragment in rows.scan.fragments] == [1 << 20, len(scores) - (1 << 20)]
    assert all(np.shares_memory(batch.targets[0].scores, scores) for batch in rows.batches)
    assert np.array_equal(rows.labels, scores > 0.5)


def test_the_first_missing_place_counts_across_fragments():
    scores = np.zeros(1_300_000)
    scores[[1_100_000, 1_200_000]] = np.nan
    says(refusal(score=scores, label=scores > 0), "2 missing values", "row 1,100,001")


def test_a_frame_is_left_unchanged():
    frame = pd.DataFrame({"s": [0.5, np.nan, -0.0], "y": [" Yes", "no", "no"], "w": [1, 1, 0]})
    before = frame.copy(deep=True)
    assert read(frame, weight="w", missing="drop").scores == [0.5]
    pd.testing.assert_frame_equal(frame, before)


def test_other_columns_are_not_read():
    frame = pd.DataFrame({"s": SCORES, "y": LABELS, 7: [object(), 1, "x", {}]})
    assert read(frame).scores == SCORES
    query = duckdb.connect().sql("select range s, range % 2 y, error('read') e from range(4)")
    assert read(query).scores == [0, 1, 2, 3]
    lazy = pl.LazyFrame({"s": SCORES, "y": LABELS, "e": list("abcd")}).cast({"e": pl.Int64})
    assert read(lazy).scores == SCORES


def test_predict_proba():
    both = np.column_stack([np.subtract(1, SCORES), SCORES])
    assert read({"p": both, "y": LABELS}, score="p[1]").scores == SCORES
    says(refusal(score=both, label=LABELS), "(4, 2)", "[:, 1]")


def test_names():
    log = {"P": [1], "p": [2], "a.b": [3], "y ": [1]}
    assert read(log, scores=("P", "p", "A.B")).models == [[1], [2], [3]]
    says(refusal(log, score=" p"), "matches 2 columns")
    twice = pa.Table.from_arrays([pa.array([1])] * 3, ["s", "s", "y"])
    says(refusal(twice), "matches 2 columns")


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (None, {"score": SCORES, "label": [1, 0]}, "'score' has 4, 'label' has 2"),
        (None, {}, "there is no source"),
        (None, {"score": 0.5, "label": [1]}, "not float"),
        (None, {"score": np.array(0.5), "label": [1]}, "shape ()"),
        (None, {"score": [0.5, "x"], "label": [1, 0]}, "one type"),
        (None, {"score": [2**70, 1], "label": [1, 0]}, "cannot be read"),
        (None, {"score": np.array([1j]), "label": [1]}, "cannot be read"),
        (None, {"score": np.array([1], np.longdouble), "label": [1]}, "cannot be read"),
        (7, {}, "cannot be this int"),
        ([], {}, "empty"),
        (SCORES, {}, "give no source"),
        (pl.Series(SCORES), {}, "cannot be read as a table"),
    ],
)
def test_what_is_not_a_table(source, options, words):
    says(refusal(source, **options), words)


def test_a_stream_that_fails_is_an_error_and_not_its_end():
    def batches():
        yield pa.record_batch({"s": SCORES, "y": LABELS})
        raise ConnectionError("the warehouse went away")

    schema = pa.schema({"s": pa.float64(), "y": pa.int64()})
    stream = pa.RecordBatchReader.from_batches(schema, batches())
    says(refusal(stream), "after 4 rows", "the warehouse went away")


@pytest.mark.parametrize("offset", [0, 3, 8, 13])
def test_buffers_honour_offsets(offset):
    values = [None if n % 5 == 0 else n % 3 == 0 for n in range(40)]
    array = pa.array(values)[offset:]
    assert nulls(array).tolist() == [value is None for value in values[offset:]]
    assert (to_numpy(array) & ~nulls(array)).tolist() == [bool(v) for v in values[offset:]]
    floats = pa.array(values).cast(pa.float32())[offset:]
    assert to_arrow(to_numpy(floats)).equals(floats)


def test_buffers_do_not_copy():
    values = np.arange(5.0)
    assert np.shares_memory(to_numpy(to_arrow(values)), values)
    assert texts(["é", None, ""]).to_pylist() == ["é", None, ""]


@pytest.mark.parametrize(
    ("score_index", "label_index"),
    [
        ([0, 1, 2, 3], [3, 2, 1, 0]),
        ([2, 0, 3, 1], [0, 1, 2, 3]),
        (list("abcd"), list("badc")),
        ([10, 11, 12, 13], [11, 12, 13, 14]),
        ([5, 5, 6, 6], [5, 6, 5, 6]),
    ],
)
def test_series_whose_indexes_pair_other_rows_are_refused(score_index, label_index):
    scores = pd.Series(SCORES, score_index)
    labels = pd.Series(LABELS, label_index)
    says(refusal(score=scores, label=labels), "'score' and 'label'", "to_numpy()")
    says(refusal([{"s": scores, "y": labels}]), "'s' and 'y'")
    says(refusal(score=scores, label=LABELS, weight=labels), "'score' and 'weight'")
    assert read(score=scores.to_numpy(), label=labels).scores == SCORES


@pytest.mark.parametrize(
    ("score_index", "label_index"),
    [
        ([3, 1, 0, 2], [3, 1, 0, 2]),
        ([0, 1, 2, 3], [9, 2, 7, 1]),  # new scores for a test set
        ([0, 1, 2, 3], [0, 1, 0, 1]),  # labels of two frames that were concatenated
        (list("abcd"), pd.date_range("2026-03-01", periods=4)),
        ([0, 1, 2, 3], pd.MultiIndex.from_product([[0, 1], [0, 1]])),
    ],
)
def test_other_series_are_paired_by_position(score_index, label_index):
    rows = read(score=pd.Series(SCORES, score_index), label=pd.Series(LABELS, label_index))
    assert (rows.scores, rows.labels, rows.provenance.warnings) == (SCORES, LABELS, ())


def test_scikit_learns_functions_pair_by_position_as_it_does():
    labels = pd.Series(LABELS, [3, 2, 1, 0])
    assert metrics.roc_auc_score(labels, pd.Series(SCORES)) == 0.75


@pytest.mark.parametrize("option", ["one_vs_rest", "missing"])
@pytest.mark.parametrize("value", ["false", np.array([1, 2])])
def test_a_switch_of_the_wrong_type_is_refused(option, value):
    says(refusal(COLUMNS, positive="fraud", **{option: value}), f"{option} must be")
