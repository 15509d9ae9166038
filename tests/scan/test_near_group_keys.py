"""Groups whose keys differ only in letter case or spaces stay apart, with a warning."""

import pyarrow as pa
import pytest

import scoresweep as ss


def warnings_of(cities):
    log = {"s": [0.9, 0.1, 0.5], "y": [1, 0, 0], "city": cities, "shop": [1, 2, 3]}
    groups = ss.evaluate_by(log, ["shop", "city"], score="s", label="y")
    assert len(groups) == 3
    return [warning for warning in groups.warnings if "letter case" in warning]


@pytest.mark.parametrize("other", ["évry", "Évry ", " ÉVRY", "E\u0301vry"])
def test_two_spellings_of_a_key(other):
    for cities in (["Évry", None, other], pa.array(["Évry", "Paris", other]).dictionary_encode()):
        [warning] = warnings_of(cities)
        assert "'Évry'" in warning
        assert f"{other!r}" in warning


@pytest.mark.parametrize("cities", [["Lyon", "Lyon", "Paris"], ["007", "7", None], [None] * 3])
def test_distinct_keys_get_no_warning(cities):
    assert warnings_of(cities) == []
