"""Scattering records, against a stable sort by bucket."""

import numpy as np
import pytest

from scoresweep.kernels import sorting


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 11])
def test_records_of_any_width_are_scattered_whole(width):
    rng = np.random.default_rng(width)
    records = rng.integers(2**64, size=(700, width), dtype=np.uint64)
    buckets = rng.integers(9, size=len(records), dtype=np.uint16)
    sizes = np.bincount(buckets)
    cursors = (np.cumsum(sizes) - sizes).astype(np.uint64)
    out = np.zeros_like(records)

    sorting.scatter_records(records, buckets, cursors, out, np.empty(sorting.BLOCK, np.uint64))

    np.testing.assert_array_equal(out, records[np.argsort(buckets, kind="stable")])
    np.testing.assert_array_equal(cursors, np.cumsum(sizes))
