"""Each distinct key of a group gets one code, and comes back as it was stored."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoresweep.io.arrow.key_encoder import KeyEncoder
from scoresweep.kernels import hashing
from tests.scan.reading import read, refusal, says, write


def log(**keys):
    rows = len(next(iter(keys.values())))
    return {"s": np.arange(rows), "y": np.ones(rows, bool), **keys}


@pytest.mark.parametrize(
    "keys",
    [
        pa.array(["b", None, "a", "", "b"]),
        pa.array([b"\xff", None, b"\xff"]),
        pa.array([127, -128, None, 127] * 100, pa.int8()),
        pa.array([2**63 - 1, -(2**63), None, 0]),
        pa.array([2**64 - 1, 2**64 - 2, 2**64 - 1], pa.uint64()),
        pa.array([True, None, False]),
        pa.array([0.5, None, 0.25], pa.float32()),
        pa.array([date(2026, 1, 1), None, date(1960, 1, 1)]),
        pa.array([date(1969, 12, 30), date(1970, 1, 2)] * 50),
        pa.array([datetime(2026, 1, 1, 12), None]),
        pa.array([5, None, 7]).dictionary_encode(),
        pa.nulls(2),
    ],
    ids=lambda keys: str(keys.type),
)
def test_keys_come_back_as_they_were_stored(tmp_path, keys):
    for source in (log(g=keys), write(tmp_path / "a.parquet", log(g=keys), row_group_size=3)):
        rows = read(source, by=("g",), cluster="g")
        assert rows.groups == [(key,) for key in keys.to_pylist()]
        pairs = set(zip(rows.clusters, rows.groups, strict=True))
        assert len(pairs) == len(set(rows.clusters)) == len(set(rows.groups))
        assert len(rows.scan.groups) == len(set(keys.to_pylist()))


@pytest.mark.parametrize("coded", [False, True])
def test_only_the_values_that_rows_have_become_groups(coded):
    values = pa.array(["a", "b", None, "d", "e", "f"]) if coded else pa.array(range(6))
    encoder = KeyEncoder({"g": values.type})
    for used in ([4, 0], [5, 2, 0]):
        indices = pa.array(used * 50)
        keys = pa.DictionaryArray.from_arrays(indices, values) if coded else indices
        codes = encoder.encode_columns([keys])
        assert encoder.keys()["g"].take(codes).to_pylist() == keys.to_pylist()
    assert len(encoder) == 4


def test_float_keys_that_mean_the_same_are_one_group():
    assert len(read(log(g=np.array([0.0, -0.0, np.nan, -np.nan])), by=("g",)).scan.groups) == 2


def test_files_with_other_dictionaries_and_types(tmp_path):
    write(tmp_path / "a.parquet", log(g=["x", "z"], n=pa.array([1, 2], pa.int8()), m=[1, 2]))
    write(tmp_path / "b.parquet", log(g=["z", "x"], n=[2, 1], m=["2", "x"]))
    write(tmp_path / "c.parquet", log(g=[None], n=[None], m=[None]))
    rows = read(tmp_path, by=("g", "n", "m"))
    assert rows.groups == [("x", 1, "1"), *[("z", 2, "2")] * 2, ("x", 1, "x"), (None,) * 3]
    assert len(rows.scan.groups) == 4


@pytest.mark.parametrize("convert", [str, datetime.fromisoformat])
def test_days_iso_weeks_and_months(convert):
    times = [*map(convert, ["2027-01-03T23:59:59", "2027-01-04", "1969-12-31T01:00"]), None]
    rows = read(log(ts=times), by=("day(ts)", "Week( ts )", "month(ts)"))
    assert rows.groups == [
        (date(2027, 1, 3), "2026-W53", "2027-01"),
        (date(2027, 1, 4), "2027-W01", "2027-01"),
        (date(1969, 12, 31), "1970-W01", "1969-12"),
        (None, None, None),
    ]
    assert rows.scan.groups.keys().column_names == ["day(ts)", "Week( ts )", "month(ts)"]


def test_only_selected_rows_make_groups():
    keys = pa.array(["a", "b", "c"]).dictionary_encode()
    rows = read(log(g=keys, w=[1, 1, 0]), by=("g",), where="s>0", weight="w")
    assert rows.scan.groups.keys().to_pydict() == {"g": ["b"]}


def test_rows_without_a_cluster_warn():
    says(
        read(log(card=[1, None, None]), cluster="card").provenance.warnings[0],
        "2 of",
        "one cluster",
    )


def test_more_than_a_million_groups_are_refused():
    says(refusal(log(g=np.arange(1_000_001)), by=("g",)), "more than 1,000,000 groups", "'g'")


def test_what_cannot_be_a_key():
    says(refusal(log(g=[{"a": 1}]), by=("g",)), "cannot be a key")
    says(refusal(log(g=[1]), by=("g", "g")), "twice")
    says(refusal(log(g=[1]), by=("day(g)",)), "not times")


TYPES = {"a": pa.int64(), "b": pa.string()}
KEYS = st.tuples(
    st.none() | st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1),
    st.none() | st.text("x\0", max_size=2) | st.text("xé", min_size=6, max_size=20),
)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.lists(st.lists(KEYS, max_size=30), max_size=5))
def test_codes_are_dense_and_stay_the_same(batches):
    encoder, codes = KeyEncoder(TYPES), []
    for batch in batches:
        rows = [dict(zip(TYPES, key, strict=True)) for key in batch]
        codes += encoder.encode(pa.Table.from_pylist(rows, pa.schema(TYPES))).tolist()
        encoder = pickle.loads(pickle.dumps(encoder))
    known = [tuple(key.values()) for key in encoder.keys().to_pylist()]
    keys = [key for batch in batches for key in batch]
    assert [known[code] for code in codes] == keys
    assert len(encoder) == len(known) == len(set(keys))
    assert encoder.encode(encoder.keys()).tolist() == list(range(len(known)))


def test_threads_share_an_encoder():
    numbers = np.random.default_rng(0).integers(0, 30_000, (16, 10_000))
    tables = [
        pa.table({"a": row * 2**40, "b": [f"merchant {n}" if n % 99 else None for n in row]})
        for row in numbers
    ]
    encoder = KeyEncoder(TYPES)
    with ThreadPoolExecutor(4) as pool:
        codes = list(pool.map(encoder.encode, tables))
    assert len(encoder) == len(np.unique(numbers))
    assert encoder.keys().take(np.concatenate(codes)).equals(pa.concat_tables(tables))


@pytest.mark.parametrize("as_text", [False, True])
def test_a_key_that_first_shows_late_among_known_ones(as_text):
    encoder = KeyEncoder({"g": pa.string() if as_text else pa.int64()})
    for values in ([0, 2, 9], [0, 9], [0, 1, 9], [2, 9, 1], [-1, 2], [2]):
        keys = pa.array(values * 50).cast(pa.string() if as_text else pa.int64())
        codes = encoder.encode_columns([keys.dictionary_encode() if as_text else keys])
        assert encoder.keys()["g"].take(codes).to_pylist() == keys.to_pylist()
    assert len(encoder) == 5


def test_long_texts_with_one_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(hashing, "hash_texts", lambda offsets, letters, words: words.fill(1))
    texts = ["a" * i + "b" + "a" * (n - i) for n in range(7, 34) for i in range(n + 1)]
    encoder = KeyEncoder({"g": pa.string()})
    assert encoder.encode_columns([pa.array(texts * 2)]).tolist() == [*range(len(texts))] * 2


def test_short_texts_that_differ_only_in_length_stay_apart():
    texts = [letter * length for letter in "\0\1\xff" for length in range(1, 10)]
    assert read(log(g=["", *texts]), by=("g",)).groups == list(zip(["", *texts]))


def test_unused_categories_make_no_groups():
    keys = pa.DictionaryArray.from_arrays([2, 0, 2, 2], ["a", "unused", None])
    rows = read(log(g=keys), by=("g",))
    assert (rows.groups, len(rows.scan.groups)) == ([(None,), ("a",), (None,), (None,)], 2)


@pytest.mark.parametrize("key", ["", None])
def test_keys_that_are_all_empty(tmp_path, key):
    columns = log(g=pa.array([key] * 2, pa.string()))
    (tmp_path / "a.csv").write_text("s,y,g\n1,1,\n")
    for source in (columns, write(tmp_path / "a.parquet", columns, use_dictionary=False)):
        assert read(source, by=("g",)).groups == [(key,)] * 2
    assert read(tmp_path / "a.csv", by=("g",)).groups == [(None,)]
