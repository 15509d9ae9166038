"""Writing whole lines leaves the same values as writing them one by one, wherever they start."""

import numpy as np
import pytest

from scoresweep.kernels import streaming
from scoresweep.kernels.jit import U


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
@pytest.mark.parametrize("buckets", [1, 7, 300])
def test_scattering_is_a_stable_sort_by_bucket(dtype, buckets):
    rng = np.random.default_rng(buckets)
    lines = np.empty(buckets * streaming.LINE_BYTES, np.uint8).view(dtype)
    for offset in range(33):
        values = rng.integers(1, 2**32, 3000).astype(dtype)
        row_buckets = (buckets * rng.random(len(values)) ** 3).astype(np.uint16)
        sizes = np.bincount(row_buckets, minlength=buckets)
        cursors = (np.cumsum(sizes) - sizes).astype(U)
        memory = np.zeros(offset + len(values) + 64, dtype)
        out = memory[offset : offset + len(values)]
        slots = np.empty(buckets, np.uint32)
        for part in (slice(0, 1001), slice(1001, 1002), slice(1002, None)):
            streaming.scatter(values[part], row_buckets[part], cursors, out, lines, slots)
        np.testing.assert_array_equal(out, values[np.argsort(row_buckets, kind="stable")])
        np.testing.assert_array_equal(cursors, np.cumsum(sizes))
        assert np.count_nonzero(memory) == len(values)
