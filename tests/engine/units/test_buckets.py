"""A shuffle brings each id's records together, in order, and in chunks of bounded size."""

from functools import partial
from unittest import mock

import numpy as np
import pytest

from scoresweep.engine.budget import Workspace
from scoresweep.engine.units import buckets
from scoresweep.engine.units.buckets import LocalBuckets, records
from tests.logs import shrunk

ROWS, SPAN = 5000, 100


def contents(bucket):
    chunks = list(bucket)
    assert max(len(codes) for codes, _ in chunks) <= SPAN
    codes, rows = map(np.concatenate, zip(*chunks, strict=True))
    assert set(codes) == set(range(len(bucket)))
    return [rows[codes == code] for code in range(len(bucket))]


@pytest.mark.parametrize("memory", [0, 1 << 30])
@pytest.mark.parametrize("most", [3, 128])
@pytest.mark.parametrize("frequent", [0, 0.6, 1])
def test_each_id_has_all_its_records_in_one_bucket(tmp_path, memory, most, frequent):
    rng = np.random.default_rng(0)
    ids = rng.choice(rng.integers(2**64, size=900, dtype=np.uint64), ROWS)
    ids[rng.random(ROWS) < frequent] = 0
    starts, numbers = range(0, ROWS, SPAN), np.arange(ROWS)
    chunks = [partial(records, [ids[i : i + SPAN], numbers[i : i + SPAN], -1.5]) for i in starts]
    with shrunk(span_rows=SPAN), mock.patch.object(buckets, "MOST_BUCKETS", most):
        shuffled = LocalBuckets(chunks, ROWS, 3, Workspace(2, memory, str(tmp_path)))
        units = [unit for bucket in shuffled.map(contents) for unit in bucket]
    assert len(units) == len(set(ids))
    for unit in units:
        rows = np.flatnonzero(ids == unit.view(np.uint64)[0, 0])
        assert unit[:, 1:].tolist() == [[number, -1.5] for number in rows]
