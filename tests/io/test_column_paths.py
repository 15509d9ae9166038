"""Classes in maps and lists, extension types, and every layout that a valid table may have."""

import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from tests.scan.reading import LABELS, SCORES, read, refusal, says, write


@pytest.fixture(params=["table", "sliced", "stream", "parquet"])
def source(request, tmp_path):
    def build(**columns):
        table = pa.table({"s": SCORES, "y": LABELS} | columns)
        if request.param == "sliced":
            return pa.concat_tables([table, table]).combine_chunks().slice(len(table))
        if request.param == "parquet":
            return write(tmp_path / "log.parquet", table, row_group_size=2)
        return table if request.param == "table" else table.to_reader(3)

    return build


def ranked(positive, negative):
    """Each row's classes, the likeliest first."""
    return [sorted([(positive, p), (negative, 1 - p)], key=lambda pair: -pair[1]) for p in SCORES]


def entries(label):
    return pa.struct({"label": label, "prob": pa.float64()})


@pytest.mark.parametrize(
    "probs",
    [
        pa.array(ranked("fraud", "ok"), pa.map_(pa.string(), pa.float64())),
        pa.array(ranked("Fraud", "ok"), pa.list_(entries(pa.string()))),
        pa.array(ranked("fraud", "ok"), pa.large_list(entries(pa.large_string()))),
        pa.array(ranked("fraud", "ok"), pa.list_(entries(pa.string()), 2)),
        pa.array([[{"p": p, "of": c} for c, p in row] for row in ranked("fraud", "ok")]),
        pa.array(map(dict, ranked("fraud", "ok"))),
    ],
    ids=lambda probs: str(probs.type),
)
def test_a_class_by_name(source, probs):
    for name in ("p[fraud]", "p[class=fraud]", "P[ 'FRAUD' ]"):
        assert read(source(p=probs), score=name).scores == SCORES
    assert read(source(p=probs), where="p[class=ok]<0.5").scores == SCORES[:2]
    says(refusal(source(p=probs), score="p[frad]"), "Did you mean", "ok'")


@pytest.mark.parametrize(
    "kind", [pa.map_(pa.int64(), pa.float64()), pa.list_(entries(pa.int8()))], ids=str
)
def test_a_number_in_brackets_is_a_position(source, kind):
    probs = pa.array(ranked(1, 0), kind)
    assert read(source(p=probs), score="p[class=1]").scores == SCORES
    for name in ("p[1]", "p", "p[-1]"):
        says(refusal(source(p=probs), score=name), "[class=1]")


def test_a_list_of_structs_keeps_its_positions(source):
    probs = pa.array(ranked(1, 0), pa.list_(entries(pa.int8())))
    assert read(source(p=probs), score="p[0].prob").scores == [0.9, 0.7, 0.6, 0.8]


@pytest.mark.parametrize("column", [list, pd.Series])
def test_dictionaries_by_class_number(column):
    log = {"p": column([dict(row) for row in ranked(1, 0)]), "y": LABELS}
    assert read(log, score="p[class=1]").scores == SCORES


def test_a_row_without_the_class_has_no_score(source):
    rows = [[("a", 0.9), ("b", 0.1)], None, [("b", 0.7)], [("c", 0.6), ("a", 0.4)]]
    probs = pa.array(rows, pa.map_(pa.string(), pa.float32()))
    says(refusal(source(p=probs), score="p[a]"), "2 missing values", "row 2")
    kept = read(source(p=probs), score="p[a]", missing="drop")
    assert kept.scores == np.float32([0.9, 0.4]).tolist()


def test_entries_that_are_ambiguous(source):
    twice = pa.array(ranked("a", "A"), pa.map_(pa.string(), pa.float64()))
    says(refusal(source(p=twice), score="p[a]"), "twice")
    floats = pa.array(ranked(1.0, 0.0), pa.list_(entries(pa.float64())))
    says(refusal(source(p=floats), score="p[class=1]"), "cannot reach into")


def test_a_struct_field_with_a_dot(source):
    models = pa.array([{"v1.2": {"p": p}, "v1": 1.0, "a[0]": -p} for p in SCORES])
    rows = read(source(m=models), scores=("m.v1.2.p", "m.v1", "m.a[0]"), where="m.v1.2.p>0.5")
    assert rows.models == [[0.9, 0.7], [1, 1], [-0.9, -0.7]]


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms"]
)
def test_periods_are_spelt_as_in_pandas(source, frequency):
    times = pd.Series(pd.to_datetime(["1969-12-30 01:02:03", None, *["2026-04-01 23:00:00"] * 2]))
    periods = times.dt.to_period(frequency)
    names = [None if pd.isna(period) else str(period) for period in periods]
    rows = read(source(k=pa.array(periods)), by=("k",))
    assert (rows.groups, rows.provenance.warnings) == (list(zip(names)), ())
    assert read(source(k=pa.array(periods)), where=f"k={names[-1]}").scores == SCORES[2:]


@pytest.mark.slow
def test_periods_in_a_process_that_has_not_imported_pandas(tmp_path):
    frame = pd.DataFrame({"s": SCORES, "y": LABELS})
    frame["month"] = pd.period_range("2026-01", periods=4, freq="M")
    frame["day"] = pd.period_range("2026-01-30", periods=4, freq="D")
    frame.to_parquet(path := tmp_path / "log.parquet")
    script = f"""
import sys, scoresweep as ss
options = dict(score="s", label="y", time="day", where="month>=2026-03")
groups = ss.evaluate_by({str(path)!r}, "month", **options)
print(groups.table()["month"].to_pylist(), "pandas" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "['2026-03', '2026-04'] False\n", done.stderr
    assert str(ss.evaluate(frame, score="s", label="y", time="day").window.end) == "2026-02-02"


def test_any_byte_but_zero_is_a_true_bool8(source):
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([-1, 0, 2, 0], pa.int8()))
    rows = read(source(y=flags), by=("y",))
    assert (rows.labels, rows.groups) == (LABELS, [(True,), (False,)] * 2)
    assert read(source(k=flags), where="k=true").scores == [0.9, 0.4]


def test_an_unknown_extension_type_warns(tmp_path):
    money = pa.field("a", pa.int64(), metadata={"ARROW:extension:name": "bank.cents"})
    schema = pa.schema([("s", pa.float64()), ("y", pa.int64()), money])
    table = pa.table([SCORES, LABELS, [1, 2, 3, 4]], schema=schema)
    for source in (table, write(tmp_path / "log.parquet", table)):
        rows = read(source, amount="a", where="a>1")
        assert rows.amounts == [2, 3, 4]
        (warning,) = rows.provenance.warnings
        says(warning, "'a'", "bank.cents", "int64")
        assert not read(source).provenance.warnings


IDS = [uuid.UUID(int=n) for n in range(200)]
VALUES = {
    "text": pa.array([f"k{n}" for n in range(200)]),
    "views": pa.array([f"a key that is longer than {n}" for n in range(200)], pa.string_view()),
    "numbers": pa.array(range(200)),
    "uuids": pa.array([key.bytes for key in IDS], pa.uuid()),
}


def with_null(values):
    return pa.concat_arrays([values[:-1], pa.nulls(1, values.type)])


def coded(values):
    return pa.DictionaryArray.from_arrays(pa.array(range(len(values)), pa.int8()), values)


def in_runs(values):
    return pa.RunEndEncodedArray.from_arrays(pa.array(range(1, len(values) + 1)), values)


LAYOUTS = {
    "small codes that differ": coded,
    "a null in the dictionary": lambda values: coded(with_null(values)),
    "runs": lambda values: in_runs(with_null(values)),
    "runs of codes": lambda values: in_runs(coded(values)),
    "codes of codes": lambda values: coded(coded(values)),
}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", VALUES)
def test_every_layout_of_keys(kind, layout, nested):
    parts = [LAYOUTS[layout](VALUES[kind][start : start + 100])[1:] for start in (0, 100)]
    keys = [key for part in parts for key in part.to_pylist()]
    keys = [str(key) if isinstance(key, uuid.UUID) else key for key in keys]
    if nested:
        parts = [pa.StructArray.from_arrays([part], ["k"]) for part in parts]
    name = "k.k" if nested else "k"
    table = pa.table({"s": range(198), "y": np.arange(198) % 2, "k": pa.chunked_array(parts)})
    for source in (lambda: table, table.to_reader):
        assert read(source(), by=(name,), cluster=name).groups == list(zip(keys))
        others = [row for row, key in enumerate(keys) if key not in (None, keys[150])]
        assert read(source(), where=f"{name}!={keys[150]}").scores == others
        events = ss.Events({"k": [keys[7]]}, "k", log_key=name)
        labels = read(source(), events=events, missing_label="unknown").labels
        assert np.flatnonzero(labels).tolist() == [7]


def test_a_stream_whose_producer_fills_its_buffers_again():
    rng = np.random.default_rng(0)
    scores, weights = rng.random((2, 5, 100))
    labels, shops = (rng.random((5, 100)) < scores).astype(np.int8), rng.integers(0, 2, (5, 100))
    schema = {"s": pa.float64(), "w": pa.float64(), "y": pa.int8()}
    schema = pa.schema(schema | {"g": pa.dictionary(pa.int64(), pa.int64())})

    def batches():
        buffers = [np.empty_like(array[0]) for array in (scores, weights, labels, shops)]
        names = np.empty(2, np.int64)
        for number, parts in enumerate(zip(scores, weights, labels, shops, strict=True)):
            names[:] = number, number + 1
            for buffer, part in zip(buffers, parts, strict=True):
                buffer[:] = part
            groups = pa.DictionaryArray.from_arrays(buffers[3], names)
            yield pa.record_batch([*buffers[:3], groups], schema=schema)

    rows = read(pa.RecordBatchReader.from_batches(schema, batches()), weight="w", by=("g",))
    assert [rows.scores, rows.weights, rows.labels] == [
        array.ravel().tolist() for array in (scores, weights, labels)
    ]
    assert rows.groups == list(zip((shops + np.arange(5)[:, None]).ravel().tolist()))


@pytest.mark.parametrize(
    ("writer", "extremes"),
    [(b"parquet-cpp-arrow", (b"key-z", b"key-a")), (b"fastparquet-pytho", (b"key-a", b"key-b"))],
)
def test_statistics_in_the_order_of_categories_skip_nothing(tmp_path, writer, extremes):
    columns = {"s": SCORES, "y": LABELS, "k": ["key-A", "key-m", "key-m", "key-~"]}
    data = write(path := tmp_path / "log.parquet", columns, store_schema=False).read_bytes()
    cut = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    footer = data[cut:].replace(b"key-A", extremes[0]).replace(b"key-~", extremes[1])
    path.write_bytes(data[:cut] + footer.replace(b"parquet-cpp-arrow", writer))
    assert pq.read_metadata(path).row_group(0).column(2).statistics.max_raw == extremes[1]
    assert read(path, where="k=key-m").scores == SCORES[1:3]
