"""Every quantity at every threshold, against exact fractions."""

import math

from hypothesis import given, settings

from tests.stats import brute
from tests.stats.brute import close


@settings(max_examples=40)
@given(brute.logs(), brute.COSTS)
def test_every_quantity_at_every_threshold(rows, costs):
    result, points = brute.evaluate(rows, costs), brute.points(rows, costs)
    curve = result.curve(["threshold", *brute.NAMES]).to_pylist()
    undefined_as_none = [{k: None if v != v else v for k, v in p.items()} for p in points]
    assert curve == undefined_as_none[1:]
    for point in undefined_as_none:
        confusion = result.at(point["threshold"])
        fbeta = point.pop("fbeta(beta=2)")
        assert confusion.fbeta(2) == close(math.nan if fbeta is None else fbeta)
        assert confusion.to_dict() == point
