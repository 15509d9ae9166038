"""The vector code that adds draws gives what plain indexing of the ring does."""

import math

import numpy as np
import pytest

from scoresweep.kernels.resampling import LANES, RING_BITS, redraw


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("replicates", [3, LANES, LANES + 50])
def test_redraw(weighted, replicates):
    rng = np.random.default_rng(replicates)
    ring = rng.integers(0, 16, (1 << RING_BITS) + LANES, np.uint8)
    units, salts = (rng.integers(2**64, size=n, dtype=np.uint64) for n in (500, 2))
    salts = salts[: math.ceil(replicates / LANES)]
    ends = np.array([0, 1, 4, 4, 21, 53, 200, 500])
    values = rng.random(500 if weighted else 0)
    out = np.empty((replicates, len(ends)))
    redraw(units, values, ends, ring, salts, np.empty(LANES, np.uint32), np.empty(LANES), out)

    window, lane = np.divmod(np.arange(replicates)[:, None], LANES)
    draws = ring[(units * salts[window] >> np.uint64(64 - RING_BITS)).astype(int) + lane]
    sums = np.cumsum(draws * (values if weighted else 1.0), axis=1)
    np.testing.assert_allclose(out, np.where(ends > 0, sums[:, ends - 1], 0), rtol=1e-13)
