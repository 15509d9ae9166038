"""`ss.watch` on whole logs."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scoresweep as ss
from scoresweep.core.options import OPTIONS
from scoresweep.workflows.watch.settings import WATCH_OPTIONS
from tests.workflows.watch.days import AS_OF, NEWEST, daily_log, named, on, watch

AT = {"by": "shop", "thresholds": [0.9]}


@pytest.fixture
def log():
    return daily_log()


@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_log_has_no_alarm_and_no_warning(seed):
    result = watch(daily_log(seed=seed), by="shop")
    assert (result.alarms.num_rows, result.warnings, result.to_dict()["checks"]) == (0, [], 20)
    assert result.alarms.schema.names[:2] == ["overall", "shop"]


def test_an_alarm_has_its_value_and_its_usual_range(log):
    log.loc[on(log, shop="b"), "p"] *= 0.9
    log.loc[on(log, shop="c") & (log.index % 3 == 0), "p"] = np.nan
    result = watch(log, **AT)
    alarms = {
        (entry["signal"], entry["key"].get("shop")): entry for entry in result.to_dict()["alarms"]
    }
    assert set(alarms) - {("psi", "b")} == {
        ("missing_score_rate", None),
        ("alert_rate", "b"),
        ("missing_score_rate", "c"),
    }
    fall, rise = alarms["alert_rate", "b"], alarms["missing_score_rate", "c"]
    assert fall["value"] == 0 < fall["low"] < 0.1 < fall["high"] < 0.25
    assert (fall["threshold"], rise["low"], "threshold" in rise) == (0.9, None, False)
    assert rise["high"] < rise["value"] == log.p[on(log, shop="c")].isna().mean()
    rows = [
        {"overall": not entry["key"], "shop": entry["key"].get("shop"), "threshold": None} | entry
        for entry in alarms.values()
    ]
    assert result.alarms.to_pylist() == [
        {name: entry[name] for name in entry if name != "key"} for entry in rows
    ]


def test_scores_that_shift_below_the_threshold_are_seen_by_psi(log):
    log.loc[on(log) & (log.p < 0.8), "p"] *= 0.6
    assert named(watch(log, thresholds=0.9)) == [("psi",)]


def test_scores_that_leave_a_heavy_tie_are_seen_by_psi(log):
    tied = log.assign(p=((log.p - 0.92) / 0.08).clip(lower=0))
    assert (named(usual := watch(tied)), usual.warnings) == ([], [])
    tied.loc[on(log) & (log.p < 0.52), "p"] = log.p * 0.9
    assert named(watch(tied)) == [("psi",)]


def test_a_group_with_no_rows_is_a_fall(log):
    result = watch(log[~on(log, shop="c")], **AT)
    assert (named(result), result.warnings) == ([("volume", "c")], [])
    assert result.days.to_pylist()[-1] == {
        "overall": False,
        "shop": "c",
        "day": NEWEST,
        "volume": 0,
        **dict.fromkeys(["missing_score_rate", "alert_rate(threshold=0.9)", "psi"]),
    }
    assert {entry["reason"] for entry in result.to_dict()["not_judged"]} == {"no rows"}


@pytest.mark.parametrize("days", [1, 3, 10, 20])
def test_a_log_that_has_stopped_alarms(log, days):
    result = watch(log[~on(log, *range(days))], **AT)
    assert named(result) == [("volume",), ("volume", "a"), ("volume", "b"), ("volume", "c")]
    assert "2026-03-29 has no rows" in result.warnings[0]


def test_a_weekday_that_never_has_rows_is_no_alarm(log):
    weekdays = log[[day.weekday() < 5 for day in log.ts]]
    assert named(watch(weekdays, **AT)) == []
    friday = watch(weekdays[~on(weekdays, 2)], as_of=AS_OF - timedelta(2))
    assert named(friday) == [("volume",)]


@pytest.mark.parametrize("bad", [(), (7,), (5,), (1, 2), (1, 2, 3, 4)])
def test_bad_earlier_days_do_not_hide_the_next(log, bad):
    halved = log[~(on(log, 0, *bad) & (log.index % 2 == 0))]
    assert named(watch(halved)) == [("volume",)]
    log.loc[on(log, 0, *bad, shop="a") & (log.p > 0.7), "p"] = 0.95
    assert ("alert_rate", "a") in named(watch(log, **AT))


@pytest.mark.parametrize("last", ["15d", "29d"])
@pytest.mark.parametrize("age", [1, 7, 14])
def test_a_healthy_day_after_a_bad_one_is_no_alarm(log, age, last):
    for spoilt in (log[~on(log, age)], pd.concat([log, *[log[on(log, age)].assign(p=1.0)] * 3])):
        assert named(watch(spoilt, last=last, **AT)) == []


def test_under_14_earlier_days_nothing_is_judged(log):
    log.loc[on(log), "p"] = np.nan
    assert named(watch(log, last="15d"))[0] == ("missing_score_rate",)
    for result in (watch(log, last="14d"), watch(log[on(log, *range(14))])):
        assert (named(result), result.to_dict()["checks"]) == ([], 0)
        assert (result.passed, "needs 14 earlier days" in result.to_dict()["remedy"]) == (
            False,
            True,
        )
    assert watch(log, last=1).days.to_pylist()[0]["missing_score_rate"] == 1


def test_a_new_or_a_small_group_is_not_judged_and_says_so():
    log = daily_log({"a": 500, "new": 500, "tiny": 3})
    result = watch(log[(log.shop != "new") | on(log, 0, 1)], **AT)
    reasons = {(entry["key"]["shop"], entry["reason"]) for entry in result.to_dict()["not_judged"]}
    assert reasons == {("new", "under 14 earlier days"), ("tiny", "too few rows")}
    assert result.warnings == []
    assert "too few rows, or under 14 earlier days: 8 checks" in result._repr_html_()


def test_a_signal_of_all_rows_that_is_not_judged_warns():
    log = daily_log({"a": 15})
    assert watch(log, as_of=AS_OF - timedelta(1)).warnings == [
        "The psi of all rows is not judged, for having too few rows."
    ]


@pytest.mark.parametrize("spoil", [lambda p: p * 100, lambda p: p * 0 + 1])
def test_a_broken_earlier_day_sets_no_threshold_and_hides_no_break(log, spoil):
    healthy = watch(log).to_dict()["thresholds"]
    log.loc[on(log, 9), "p"] = spoil(log.p)
    assert named(result := watch(log)) == []
    assert result.to_dict()["thresholds"] == pytest.approx(healthy, abs=1e-3)
    log.loc[on(log), "p"] = log.p.where(log.p < 0.97, 0.97)
    assert ("alert_rate",) in named(watch(log))


def test_one_huge_weight_leaves_the_other_days_judged(log):
    log["w"] = np.where(log.index == 5000, 1e9, 1.0)
    assert named(watch(log[~on(log) | (log.p < 0.5)], weight="w"))[0] == ("volume",)


def test_a_small_group_that_surges_is_judged():
    log, surge = daily_log({"a": 500, "tiny": 7}), daily_log({"tiny": 300}, days=1)
    assert ("volume", "tiny") in named(watch(pd.concat([log, surge]), **AT))


def test_days_with_no_alert_do_not_swell_the_range():
    log = daily_log({"a": 1000})
    log.loc[log.index[on(log)][:25], "p"] = 0.9999
    assert named(watch(log, thresholds=[0.999])) == [("alert_rate",)]


def test_a_threshold_beyond_the_scores_fails(log):
    result = watch(log, thresholds=[50])
    (reason,) = result.to_dict()["cannot_fail"]
    assert result.passed is False
    assert "50 lies beyond the scores" in reason


def test_counting_noise_is_the_floor_of_a_constant_log():
    def alarms(rows):
        days = [NEWEST - timedelta(age) for age in range(1, 29)] * 400 + [NEWEST] * rows
        return named(watch({"ts": days, "p": [0] * 5600 + [1] * 5600 + [0, 1] * (rows // 2)}))

    assert [alarms(rows) for rows in (370, 440, 280, 540)] == [[], [], [("volume",)], [("volume",)]]


@pytest.mark.parametrize(("kind", "expected"), [("sampling", []), ("frequency", [("volume",)])])
def test_counting_noise_is_that_of_the_rows_behind_sampling_weights(kind, expected):
    days = [NEWEST - timedelta(age) for age in range(1, 29)] * 400 + [NEWEST] * 370
    log = {"ts": days, "p": [0] * 5600 + [1] * 5600 + [0, 1] * 185, "w": [1000] * len(days)}
    assert named(watch(log, weight="w", weight_kind=kind)) == expected


def test_lower_scores_may_be_the_riskier(log):
    log.loc[on(log, shop="a"), "p"] *= 0.9
    lower = watch(log.assign(p=-log.p), by="shop", thresholds=[-0.9], lower_is_positive=True)
    assert lower.alarms.drop_columns("threshold") == watch(log, **AT).alarms.drop_columns(
        "threshold"
    )
    assert lower.to_dict()["thresholds"] == [-0.9]


@pytest.mark.parametrize("name", ["day", "overall", "signal", "psi"])
def test_a_key_may_be_null_or_named_like_a_column(log, name):
    keyed = log.assign(**{name: log.shop.where(log.shop != "c")})
    result = watch(keyed[~on(log, shop="c")], by=name)
    plain = watch(log)
    for table, plain_table in ((result.days, plain.days), (result.alarms, plain.alarms)):
        assert len(set(table.column_names)) == table.num_columns
        assert table.column_names[1] == (f"by.{name}" if name in plain_table.column_names else name)
    assert [column[0].as_py() for column in result.alarms.columns[:2]] == [False, None]
    assert result.to_dict()["alarms"][0]["key"] == {name: None}


def test_keys_of_several_columns_and_types(log):
    log = log.assign(size=log.shop.map({"a": 1.5, "b": np.inf, "c": 0.0}), odd=log.index % 2 == 1)
    table = pa.Table.from_pandas(log[~on(log, shop="b")])
    table = table.set_column(3, "size", pa.array(np.where(table["size"].to_numpy(), 1.5, np.nan)))
    result = watch(table, by=["size", "odd"])
    assert result.days.num_rows == 29 * 5
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["days"][-1]["key"]["odd"]


def test_thousands_of_groups():
    rng, size = np.random.default_rng(0), 3000 * 15 * 12
    shop = np.append(rng.integers(1, 3000, size), np.zeros(15 * 300, int))
    age = rng.integers(0, 15, len(shop))
    ts = (np.datetime64(NEWEST) - age).astype("datetime64[s]")
    kept = (shop > 0) | (age > 0)
    log = {"ts": ts[kept], "shop": shop[kept], "p": rng.random(kept.sum())}
    result = watch(log, by="shop", last="15d")
    assert (result.days.num_rows, len(result.warnings)) == (3001 * 15, 0)
    assert result.days["volume"].to_numpy()[15:].sum() == kept.sum()
    assert set(named(result)) <= {("volume", 0)}


def test_yesterday_is_judged_by_default_and_today_is_not_read():
    now = datetime.now(UTC)
    result = ss.watch({"ts": [now - timedelta(1), now], "p": [0.1, 0.2]}, score="p", time="ts")
    as_of = datetime.fromisoformat(result.to_dict()["window"]["as_of"]).date()
    assert as_of in (now.date(), datetime.now(UTC).date())
    assert (result.days.num_rows, result.days["day"][-1].as_py()) == (29, as_of - timedelta(1))


@pytest.mark.parametrize("name", sorted(OPTIONS.keys() - set(WATCH_OPTIONS)))
def test_other_options_are_refused_by_name(name):
    with pytest.raises(ss.InputError, match=f"watch does not take `{name}`"):
        watch("absent.parquet", **{name: "x"})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"confidence": 99}, "`confidence` must lie between 0.5 and 1"),
        ({"thresholds": ["high"]}, "A threshold must be a number"),
        ({"last": "0d"}, "last must be at least one day"),
        ({"last": "9999d"}, "at most 1,000 days"),
        ({"by": "week(TS)"}, r"Leave 'week\(TS\)' out of `by`"),
        ({"by": [3]}, "by is the name of a column"),
        ({"time": None}, r"needs score \(--score\) and time"),
        ({"wieght": "w"}, "Did you mean 'weight'"),
        ({"as_of": "2027-01-01"}, "Check as_of"),
    ],
)
def test_bad_arguments(log, options, words):
    with pytest.raises(ss.InputError, match=words):
        watch(log, **options)


def test_charts_hold_each_day_and_its_range(log):
    pytest.importorskip("altair")
    result = watch(log[~on(log, shop="c")], **AT)
    charts = result.charts()
    assert list(charts) == [*result.days.column_names[3:], "volume [shop=c]"]
    (rows,) = charts["volume [shop=c]"].to_dict()["datasets"].values()
    assert [row["value"] for row in rows] == result.days["volume"].to_pylist()[-29:]
    assert [row["low"] < row["value"] < row["high"] for row in rows] == [True] * 28 + [False]
    assert rows[-1]["low"] == result.alarms["low"][0].as_py()
    assert "ALARM" in result._repr_html_()
    assert repr(result) == "Watch('p', day='2026-03-29', groups=3, alarms=1)"
