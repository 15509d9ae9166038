"""The search of the positives among the negatives, against NumPy's."""

import numpy as np
import pytest

from scoresweep.kernels.counting import search_sorted


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("places", [1, 3, 15])
@pytest.mark.parametrize("most", [(3, 3000), (40, 40), (3000, 3), (1000, 5000), (900, 300)])
def test_each_positive_finds_its_place_within_its_group(most, places, dtype):
    rng = np.random.default_rng(places)
    positive_sizes, negative_sizes = (rng.integers(0, limit, 30) for limit in most)

    def falling(size):
        return -np.sort(rng.normal(size=size).round(places).astype(dtype))

    positives = [falling(size) for size in positive_sizes]
    negatives = [falling(size) for size in negative_sizes]
    positive_ends, negative_ends = np.cumsum(positive_sizes), np.cumsum(negative_sizes)
    above = np.empty(positive_ends[-1], np.int64)

    search_sorted(
        np.concatenate(positives), np.concatenate(negatives), positive_ends, negative_ends, above
    )

    starts = negative_ends - negative_sizes
    expected = [
        start + np.searchsorted(-negatives[group], -positives[group])
        for group, start in enumerate(starts)
    ]
    np.testing.assert_array_equal(above, np.concatenate(expected))
