"""A key map agrees with a dict, in memory and through spill files."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoresweep.core.errors import ResourceError
from scoresweep.io.arrow.key_map import KeyMap, SpillLimit
from scoresweep.kernels import hashing

KEYS = {
    pa.int64(): st.integers(-9, 9) | st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 9) | st.integers(2**64 - 9, 2**64 - 1),
    pa.binary(): st.binary(max_size=1) | st.text("ab", min_size=7, max_size=9).map(str.encode),
}


def values_by_row(key_map, keys):
    rows, values, codes = key_map.find(keys)
    assert len(set(codes.tolist())) == len(set(keys.take(rows).to_pylist()))
    assert ((codes >= 0) & (codes < len(key_map))).all()
    assert len(set(rows.tolist())) == len(rows)
    return dict(zip(rows.tolist(), values.tolist(), strict=True))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(data=st.data(), kind=st.sampled_from(list(KEYS)), spill=st.booleans())
def test_it_agrees_with_a_dict(tmp_path_factory, data, kind, spill):
    pairs = st.lists(st.tuples(KEYS[kind], st.integers(0, 99)), max_size=20)
    batches, least = data.draw(st.lists(pairs, max_size=4)), {}
    for key, value in (pair for batch in batches for pair in batch):
        least[key] = min(value, least.get(key, value))
    arrays = [(pa.array([k for k, _ in b], kind), np.array([v for _, v in b])) for b in batches]
    limit = SpillLimit(50_000, tmp_path_factory.getbasetemp()) if spill else None
    expected, sparse = data.draw(st.sampled_from([0, 30, 300_000])), data.draw(st.booleans())
    key_map = KeyMap(kind, arrays, np.minimum, limit, expected, sparse)
    if not spill:
        key_map = pickle.loads(pickle.dumps(key_map))
    asked = [*data.draw(st.lists(st.none() | KEYS[kind], min_size=1, max_size=20)), *least]
    expected = {row: least[key] for row, key in enumerate(asked) if key in least}
    assert (values_by_row(key_map, pa.array(asked, kind)), len(key_map)) == (expected, len(least))


def as_keys(numbers, as_text):
    return pa.array(numbers * 7919).cast(pa.string() if as_text else pa.int64())


@pytest.mark.parametrize("as_text", [False, True])
def test_spilled_keys_take_little_memory_and_serve_many_threads(tmp_path, as_text):
    numbers = np.random.default_rng(0).integers(0, 200_000, (20, 10_000))
    batches = [(as_keys(row, as_text), np.full(len(row), 1 << n)) for n, row in enumerate(numbers)]
    kind, limit = pa.binary() if as_text else pa.int64(), SpillLimit(1 << 20, tmp_path)
    key_map = KeyMap(kind, batches, np.bitwise_or, limit)
    assert key_map.nbytes <= limit.memory < KeyMap(kind, batches, np.bitwise_or).nbytes / 4
    assert not list(tmp_path.iterdir())
    bits = np.zeros(200_000, np.int64)
    for n, row in enumerate(numbers):
        bits[row] |= 1 << n
    asked = np.arange(200_000).reshape(8, -1)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda row: values_by_row(key_map, as_keys(row, as_text)), asked))
    for row, result in zip(asked, results, strict=True):
        assert result == {place: mask for place, mask in enumerate(bits[row].tolist()) if mask}


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("expected", [70_000, 150_000])
def test_a_table_larger_than_the_cache(as_text, expected):
    numbers = np.random.default_rng(0).permutation(150_000)
    batches = [(as_keys(part, as_text), part) for part in np.split(numbers, 3)]
    kind = pa.binary() if as_text else pa.int64()
    key_map = KeyMap(kind, batches, np.minimum, expected=expected, sparse=False)
    assert values_by_row(key_map, as_keys(np.arange(200_000), as_text)) == {
        n: n for n in range(150_000)
    }


def test_a_key_that_repeats_is_held_once(tmp_path):
    batches = ((pa.array([7] * 10_000), np.arange(10_000) + n) for n in range(50))
    key_map = KeyMap(pa.int64(), batches, np.minimum, SpillLimit(1 << 20, tmp_path / "absent"))
    assert (len(key_map), values_by_row(key_map, pa.array([6, 7]))) == (1, {1: 0})


def test_spilled_texts_with_one_hash_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "hash_texts", lambda offsets, letters, words: words.fill(1))
    texts = pa.array([f"transaction {n}" for n in range(40)])
    batches = [(texts[n : n + 10], np.arange(n, n + 10)) for n in (0, 10, 20)]
    key_map = KeyMap(pa.binary(), batches, np.minimum, SpillLimit(50_000, tmp_path))
    assert values_by_row(key_map, texts) == {n: n for n in range(30)}


def test_a_spill_folder_that_cannot_be_used(tmp_path):
    batches = [(pa.array([1]), np.ones(1))]
    with pytest.raises(ResourceError, match=r"absent.*--spill-dir"):
        KeyMap(pa.int64(), batches, np.minimum, SpillLimit(1, tmp_path / "absent"))
