"""Merged parts are the whole, or are refused for the setting that they differ in."""

import pickle
from datetime import date

import numpy as np
import pytest

import scoresweep as ss
from tests.logs import COLUMNS, assert_same, fraud_log, is_spilled, shrunk


def day(number, rows=200, **options):
    log = fraud_log(rows, seed=number, rate=0.3)
    log["day"] = np.full(rows, np.datetime64(f"2026-03-{number:02}"))
    log["flagged"] = log["score"] >= 0.5
    log["word"] = np.where(log["label"], "fraud", "fine")
    return ss.evaluate(log, **(COLUMNS | {"time": "day"} | options))


@pytest.mark.parametrize("extras", [(), ("weight", "amount")])
def test_a_month_from_its_days_through_spill_files(tmp_path, extras):
    log, options = fraud_log(9000, places=4), COLUMNS | {name: name for name in extras}
    paths = [tmp_path / f"{i}.sweep" for i in range(30)]
    for i, path in enumerate(paths):
        ss.evaluate({name: log[name][i::30] for name in log}, **options).save(path)
    with shrunk(range_rows=100, span_rows=300, memory_bytes=40_000):
        month = ss.merge(paths)
    assert is_spilled(month)
    assert_same(month, ss.evaluate(log, **options))
    month.save(tmp_path / "month.sweep")
    assert_same(ss.load(tmp_path / "month.sweep"), month)


def test_days_are_united():
    merged = ss.merge([day(1), day(2), day(5)])
    window = merged.window
    assert (window.start, window.end, window.days) == (date(2026, 3, 1), date(2026, 3, 5), 3)
    assert merged.at(0).alerts_per_day == 200
    assert not any("overlap" in warning for warning in merged.warnings)


def frames_of_one_day(slices, places):
    log = fraud_log(3000, rate=0.3)
    log["score"] = np.random.default_rng(0).random(3000).round(places)
    log["day"] = np.full(3000, np.datetime64("2026-03-01"))
    frames = [{name: column[rows] for name, column in log.items()} for rows in slices]
    return [ss.evaluate(frame, **COLUMNS, time="day") for frame in frames]


@pytest.mark.parametrize(("places", "warns"), [(15, False), (5, True), (4, True), (2, True)])
def test_frames_of_one_day_warn_only_if_they_share_scores(places, warns):
    merged = ss.merge(frames_of_one_day([slice(2000), slice(2000, None)], places))
    assert (merged.rows, merged.window.days) == (3000, 1)
    assert any("may overlap" in warning for warning in merged.warnings) == warns


@pytest.mark.parametrize("places", [15, 5])
def test_frames_that_share_rows_are_refused(places):
    parts = frames_of_one_day([slice(2000), slice(1000, None)], places)
    with pytest.raises(ss.InputError, match=r"scores are in more than one.*allow_overlap"):
        ss.merge(parts)
    assert ss.merge(parts, allow_overlap=True).rows == 4000


def test_a_copy_of_a_sweep_is_refused(tmp_path):
    log = {"s": np.linspace(0, 1, 100), "y": np.arange(100) % 2}
    for name in ("a.parquet", "b.parquet"):
        ss.evaluate(log, score="s", label="y").save(tmp_path / name)
    with pytest.raises(ss.InputError, match="If it is a copy"):
        ss.merge(sorted(tmp_path.iterdir()))


def test_a_part_without_time_leaves_no_window():
    merged = ss.merge([day(1), day(2, time=None)])
    assert merged.window is None
    assert any("part 2 was made without `time`" in warning for warning in merged.warnings)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({}, {"label": "word", "positive": "fraud"}, "the positive label"),
        ({}, {"positive": 0}, "the positive label"),
        ({}, {"weight": "weight"}, "weights"),
        ({"weight": "weight"}, {"weight": "weight", "weight_kind": "frequency"}, "weights"),
        ({"amount": "amount"}, {}, "amounts"),
        ({"maturity": "30d", "as_of": "2026-06-01"}, {}, "maturity"),
        ({}, {"score": None, "predicted": "flagged"}, "what they score"),
    ],
)
def test_parts_that_disagree(first, second, words):
    with pytest.raises(ss.InputError, match=f"part 2 with part 1: they differ in {words}"):
        ss.merge([day(1, **first), day(2, **second)])


def test_mixed_score_types_compare_as_float64():
    single = ss.evaluate(score=np.array([0.7, 0.1], np.float32), label=[1, 0])
    merged = ss.merge([single, ss.evaluate(score=[0.7, 0.2], label=[1, 0])])
    assert (merged.distinct_scores, merged.at(0.7).tp) == (4, 1)
    assert any("mixed types" in warning for warning in merged.warnings)


def test_costs_are_kept_only_if_all_agree():
    costs = ss.Costs(fp=2)
    assert ss.merge([day(1, costs=costs), day(2, costs=costs)]).at(0).cost > 0
    parts = [day(1, costs=costs), day(2)]
    assert any("different costs" in warning for warning in ss.merge(parts).warnings)
    replaced = ss.merge(parts, costs={"fn": 3})
    assert replaced.at(None).cost == 3 * replaced.positives


def test_nothing_twice_and_nothing_else(tmp_path):
    (part := day(1)).save(path := tmp_path / "day.sweep")
    (link := tmp_path / "link.sweep").symlink_to(path)
    for parts, words in [
        ([part, part], "given twice"),
        ([path, link], "given twice"),
        ([ss.load(path), link], "given twice"),
        ([ss.load(path), ss.load(path)], "given twice"),
        ([], "nothing to merge"),
        ([part, 0.5], "Part 2 is of type float"),
    ]:
        with pytest.raises(ss.InputError, match=words):
            ss.merge(parts)


def test_a_file_that_was_saved_again_is_another_part(tmp_path):
    day(1).save(path := tmp_path / "latest.sweep")
    older = ss.load(path)
    day(2, rows=100).save(path)
    assert ss.merge([older, path]).rows == 300


def test_other_columns_and_a_copy_warn(tmp_path):
    log = {"s": [0.9, 0.2, 0.4], "y": [1, 0, 1], "z": [1, 0, 0], "v": [1, 2, 3], "w": [2, 2, 1]}
    first = ss.evaluate(log, score="s", label="y", weight="v")
    for other, word in (
        ({"label": "z", "weight": "v"}, "`label`"),
        ({"label": "y", "weight": "w"}, "`weight`"),
    ):
        assert word in ss.merge([first, ss.evaluate(log, score="s", **other)]).warnings[0]
    first.save(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes())
    assert "If it is a copy" in ss.merge(sorted(tmp_path.iterdir())).warnings[0]


def test_a_loaded_result_can_be_pickled(tmp_path):
    (result := ss.evaluate(score=[0.9, 0.2, 0.4], label=[1, 0, 1])).save(tmp_path / "a.parquet")
    sent = pickle.dumps(ss.load(tmp_path / "a.parquet"))
    (tmp_path / "a.parquet").unlink()
    assert pickle.loads(sent).curve() == result.curve()
