"""Keys that are equal share an id, and others do not."""

import numpy as np
import pyarrow as pa
import pytest

from scoresweep.io.arrow.key_hash import key_ids
from tests.scan.reading import read, refusal, says, write


def log(keys):
    return {"s": np.arange(len(keys)), "y": np.ones(len(keys), bool), "card": keys}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([1, -2, None], pa.int8()), pa.array([1, -2, None]).dictionary_encode()),
        (pa.array([1, 2, None]), pa.array(["1", "2", None], pa.large_string())),
        (pa.array([0, 2, None]), pa.array([-0.0, 2, np.nan], pa.float32())),
        (pa.array(["", "a long enough key", None]), pa.array([b"", b"a long enough key", None])),
        (pa.array([1, 2], pa.timestamp("ms")), pa.array([1000, 2000], pa.timestamp("us"))),
        (pa.nulls(1), pa.array([None], pa.string())),
    ],
)
def test_equal_keys_of_other_types_are_one_cluster(tmp_path, first, second):
    write(tmp_path / "a.parquet", log(first))
    write(tmp_path / "b.parquet", log(second))
    ids = read(tmp_path, cluster="card").clusters
    assert ids[: len(first)] == ids[len(first) :]
    assert len(set(ids)) == len(first)


def test_keys_that_no_type_holds_are_refused(tmp_path):
    write(tmp_path / "a.parquet", log(pa.array([-1])))
    write(tmp_path / "b.parquet", log(pa.array([2**64 - 1], pa.uint64())))
    says(refusal(tmp_path, cluster="card"), "'card'", "cannot be combined")


def test_texts_that_are_nearly_alike_have_ids_of_their_own():
    # Card numbers that differ in the last digits of each group of eight.
    numbers = np.arange(1_000_000)
    cards = pa.array(4 * 10**15 + numbers // 1000 * 10**8 + numbers % 1000 * 10_001)
    padded = pa.array([letter * n for n in range(1, 20) for letter in "\0a"] + ["", None])
    for texts in (cards.cast(pa.string()), padded, padded[3:]):
        assert len(np.unique(key_ids("card", texts, pa.string()))) == len(texts)


def test_ids_never_change():
    """Bootstrap draws are made from ids, so other ids would give other intervals."""
    texts = pa.array(["", "card", "a card of 18 bytes", None])
    assert key_ids("card", texts, pa.string()).tolist() == [
        18089718073533997538,
        968748373765036960,
        3375591368188717416,
        5143399525212159436,
    ]
    numbers = pa.array([0, -1])
    assert key_ids("card", numbers, pa.int64()).tolist() == [
        5878998237028904013,
        7385244275461353434,
    ]
