"""`ss.choose` against a brute force in exact fractions."""

import math
import operator
import pickle
from datetime import date
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import scoresweep as ss
from scoresweep.stats.inference.covariance import CellCovariances
from tests.engine.dask.local_cluster import cluster
from tests.logs import COLUMNS, fraud_log, shrunk, write
from tests.stats import production

DAYS = [date(2026, 3, day) for day in (1, 2, 3, 4)]
"""A row's shop is its day, so the last is empty."""
OWN = ("alerts", "alert_rate", "alerts_per_day", "precision")
SIGNS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge}
LIMITS = [
    ("precision", ">=", 0.5),
    ("alerts", "<=", 4),
    ("alerts", ">=", 2),
    ("alert_rate", "<=", 0.25),
    ("fp", "<=", 3),
    ("recall", ">=", 0.5),
]


def table(log):
    return log.table().append_column("ts", pa.array([DAYS[row.shop] for row in log.rows]))


def choose(log, source=None, **asked):
    window = {"time": "ts", "as_of": "2026-03-05", "last": "4d"}
    source = table(log) if source is None else source
    return ss.choose(source, score="score", **log.arguments() | window | asked)


class Brute:
    """One threshold, with or without declined rows."""

    def __init__(self, log, threshold, declined_at):
        self.threshold, self.point = threshold, log.at(threshold)
        least = math.inf if threshold is None else log.risk(threshold)
        flags = [
            log.risk(row.score) >= least
            and (declined_at is None or log.risk(row.score) < log.risk(declined_at))
            for row in log.rows
        ]
        self.band = log.quantities(flags)
        shops = sorted({row.shop for row in log.rows})
        self.dates = [DAYS[shop] for shop in shops]
        for figures in (self.point, self.band):
            figures["alerts_per_day"] = figures["alerts"] / len(shops)
        flagged = [row for row, flag in zip(log.rows, flags, strict=True) if flag]
        self.days = [sum(log.volume(r) for r in flagged if r.shop == day) for day in shops]

    def verdicts(self, limits, share):
        found = [SIGNS[s]((self.band if n in OWN else self.point)[n], v) for n, s, v in limits]
        if share is not None:
            (_, sign, budget), *_ = limits
            within = sum(SIGNS[sign](each, budget) for each in self.days)
            found.append(Fraction(within, len(self.days)) >= Fraction(str(share)))
        return found


def brute_best(log, best, limits, declined_at, share):
    scores = sorted({row.score for row in log.rows} - {None}, key=log.risk, reverse=True)
    under = [s for s in scores if declined_at is None or log.risk(s) < log.risk(declined_at)]
    tried = [Brute(log, each, declined_at) for each in (declined_at, *under)]
    sign = -1 if best == "cost" else 1
    allowed = [t for t in tried if all(t.verdicts(limits, share)) and not math.isnan(t.point[best])]

    def rank(each):  # `max` takes the first of equals, which has the fewest alerts
        return sign * each.point[best], each.point["tp"], -each.point["fp"]

    return max(allowed, key=rank, default=None), under


@settings(max_examples=300)
@given(
    production.logs(),
    st.sampled_from(["recall", "recall", "amount_recall", "cost", "precision", "f1"]),
    st.tuples(st.just("alerts_per_day"), st.sampled_from(["<=", "<"]), st.sampled_from([1, 2, 5])),
    st.lists(st.sampled_from(LIMITS), max_size=1),
    st.sampled_from([None, 0.125, 0.15, 0.5, 0.7]),
    st.sampled_from([None, 0.25, 0.5, 0.6, 0.75, 1]),
    st.sampled_from([None, 2000]),
)
def test_the_choice_is_the_best_of_all(log, best, budget, others, declined_at, share, memory):
    limits = [budget, *others]
    expected, under = brute_best(log, best, limits, declined_at, share)
    asked = {"best": best, "declined_at": declined_at, "day_quantile": share}
    asked["subject_to"] = ["".join(map(str, each)) for each in limits]
    held_out = log._replace(rows=[r._replace(shop=r.shop // 2) for r in log.rows[::2]])
    with shrunk(span_rows=4, memory_bytes=memory):
        if declined_at is not None and not under:
            with pytest.raises(ss.InputError, match="none for a review band"):
                choose(log, **asked)
            return
        if expected is None:
            with pytest.raises(ss.Infeasible):
                choose(log, **asked)
            return
        choice = choose(log, holdout=table(held_out), **asked)
    tried = Brute(held_out, expected.threshold, declined_at)
    assert choice.threshold == expected.threshold
    for point, band, brute in [
        (choice.point, choice.band, expected),
        (choice.holdout, choice.holdout_band, tried),
    ]:
        for name in (*OWN, "tp", "fp", "fn", "cost", "amount_recall"):
            assert getattr(point, name) == pytest.approx(brute.point[name], nan_ok=True)
        own = {name: brute.band[name] for name in (*OWN, "tp", "fp")}
        assert (
            band is None if declined_at is None else vars(band) == pytest.approx(own, nan_ok=True)
        )
    alerts = expected.days + tried.days
    assert choice.days.to_pydict() == {
        "day": expected.dates + tried.dates,
        "alerts": alerts,
        "over_budget": [not SIGNS[budget[1]](each, budget[2]) for each in alerts],
        "held_out": [False] * len(expected.days) + [True] * len(tried.days),
    }
    document = choice.to_dict()
    assert document["days"] == [d | {"day": str(d["day"])} for d in choice.days.to_pylist()]
    assert all(each["passed"] for each in document["constraints"])
    assert [each["passed"] for each in document["holdout_constraints"]] == tried.verdicts(
        limits, share
    )


def test_a_share_of_days_is_not_rounded_up_by_floats():
    days = np.repeat(np.datetime64("2026-01-01") + np.arange(100), 2)
    scores = np.repeat(np.arange(100.0), 2)
    asked = {"best": "recall", "subject_to": "alerts_per_day<=1.9", "day_quantile": 0.07}
    assert 0.07 * 100 > 7
    choice = ss.choose(score=scores, label=scores >= 0, time=days, **asked)
    assert (choice.threshold, choice.days["over_budget"].to_pylist().count(False)) == (7, 7)


def test_an_empty_band_has_the_threshold_of_the_declines():
    log = {"score": np.float32([0.9, 0.7, 0.5, 0.2]), "label": [1, 1, 0, 0]}
    choice = ss.choose(log, **COLUMNS, best="recall", declined_at=0.7)
    assert (choice.threshold, choice.point.tp) == (float(np.float32(0.7)), 2)
    assert (choice.band.alerts, choice.days, choice.holdout) == (0, None, None)
    assert choice.to_dict()["band"] == {
        "alerts": 0,
        "alert_rate": 0,
        "alerts_per_day": None,
        "precision": None,
        "tp": 0,
        "fp": 0,
    }
    with pytest.raises(ss.Infeasible, match=r"threshold 0.5, where the band's precision is 0\."):
        ss.choose(log, **COLUMNS, best="recall", subject_to="precision>=0.5", declined_at=0.7)


@pytest.mark.parametrize("limit", ["precision>=0.3", "alert_rate<=0.03", "fpr<=0.02"])
def test_a_margin_is_that_of_the_band_where_the_constraint_is(limit):
    log = fraud_log(4000, places=3)
    score, label = log["score"], log["label"]

    def safe(threshold):
        band = (score >= threshold) & (score < 0.5)
        if limit.startswith("precision"):
            return stats.binom.sf((band & label).sum() - 1, band.sum(), 0.3) <= 0.05
        if limit.startswith("alert_rate"):
            return stats.binom.cdf(band.sum(), len(band), 0.03) <= 0.05
        return stats.binom.cdf((score[~label] >= threshold).sum(), (~label).sum(), 0.02) <= 0.05

    lowest = min(filter(safe, np.unique(score[score < 0.5])))
    asked = {"best": "recall", "subject_to": limit, "declined_at": 0.5}
    with shrunk(range_rows=64, span_rows=256):
        careful, plain = (ss.choose(log, **COLUMNS, confidence=c, **asked) for c in (0.95, None))
    assert careful.threshold == score[label & (score >= lowest)].min() > plain.threshold


@pytest.mark.parametrize("options", [{"weight": "weight"}, {"cluster": "card"}])
def test_a_band_varies_as_if_the_declined_rows_came_last(options):
    log = fraud_log(600, rate=0.3, places=2) | {"card": np.arange(600) // 4}
    moved = log | {"score": np.where(log["score"] >= 0.4, -1, log["score"])}
    whole, alone = (ss.evaluate(each, **COLUMNS, **options)._result for each in (log, moved))
    thresholds = np.array([0.4, 0.2, 0.05, 0.0])
    found = CellCovariances(whole, False, 0.4).at(thresholds, None)
    expected = CellCovariances(alone, False).at(thresholds, None)
    assert found.keys() == expected.keys()
    for pair in expected:
        np.testing.assert_allclose(found[pair], expected[pair], atol=1e-9)
    asked = {"best": "recall", "subject_to": "precision>=0.5", "confidence": 0.9}
    choice = ss.choose(log, **COLUMNS, **options, declined_at=0.4, **asked)
    assert choice.threshold == ss.choose(moved, **COLUMNS, **options, **asked).threshold


def test_dask_gives_the_same_policy_and_outcomes(tmp_path):
    log = production.generated(
        3000, **production.CONTROL, weight="weight", missing_score="always_flag"
    )
    path = write(tmp_path / "log.parquet", table(log), row_group_size=500)
    asked = {"best": "cost", "subject_to": ["alerts_per_day<=200", "precision>=0.2"]}
    asked |= {"declined_at": 0.8, "day_quantile": 1, "confidence": 0.9, "holdout_last": "2d"}
    with cluster() as (_, client, _, _):
        assert (
            choose(log, path, scheduler=client, **asked).to_dict() == choose(log, **asked).to_dict()
        )
        there = ss.evaluate(path, score="score", scheduler=client, **log.arguments())
        assert there.outcomes(0.5).read_all() == log.evaluate().outcomes(0.5).read_all()


LOG = {"score": [0.9, 0.5, None, 0.2], "label": [1, 1, 0, 0], "ts": ["2026-03-01"] * 4}
BUDGET = {"time": "ts", "subject_to": "alerts_per_day<=2"}


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"declined_at": 0.2}, "run from 0.2 to 0.9. Raise it"),
        ({"declined_at": 0.95, "lower_is_positive": True}, "run from 0.2 to 0.9. Lower it"),
        ({"declined_at": "high"}, "must be a score"),
        ({"declined_at": math.nan}, "must be a score"),
        ({"day_quantile": 0.9, "subject_to": "alerts_per_day<=2"}, r"day_quantile .* needs time"),
        ({"day_quantile": 0.9, "time": "ts", "subject_to": "alerts<=2"}, "needs a daily budget"),
        ({"day_quantile": 90, **BUDGET}, "such as 0.9; it is 90"),
        ({"day_quantile": 0, **BUDGET}, "above 0"),
        ({"holdout": LOG}, "shares a file or a table"),
        ({"holdout": {"score": [1]}}, "In the holdout: .*'label'"),
        ({"by": "ts"}, "no option 'by'"),
    ],
)
def test_impossible_requests_say_what_to_change(asked, words):
    with pytest.raises(ss.InputError, match=words):
        ss.choose(LOG, **COLUMNS, missing_score="never_flag", best="recall", **asked)


def test_a_stream_can_be_chosen_on_but_not_split():
    asked = {**COLUMNS, "missing_score": "never_flag", "best": "recall", **BUDGET}
    assert ss.choose(pa.table(LOG).to_reader(), day_quantile=1, **asked).threshold == 0.5
    with pytest.raises(ss.InputError, match=r"holdout_last .* only once"):
        ss.choose(pa.table(LOG).to_reader(), holdout_last="1d", **asked)


def test_rows_with_no_score_can_break_every_budget():
    log = {"score": [None, None, 0.5], "label": [1, 0, 1], "ts": [*DAYS[:1] * 2, DAYS[3]]}
    asked = {"best": "recall", "subject_to": "alerts_per_day<=1", "day_quantile": 1, "time": "ts"}
    with pytest.raises(ss.Infeasible, match="no score already breaks alerts_per_day<=1 on every"):
        ss.choose(log, **COLUMNS, missing_score="always_flag", **asked)


def test_declines_that_no_score_reaches_warn():
    choice = ss.choose(LOG, **COLUMNS, missing="drop", best="f1", declined_at=90)
    assert sum("No score reaches declined_at" in each for each in choice.warnings) == 1


def test_a_choice_outlives_its_rows():
    with ss.choose(LOG, **COLUMNS, missing_score="never_flag", best="recall", **BUDGET) as choice:
        before = choice.to_dict()
    assert choice.to_dict() == pickle.loads(pickle.dumps(choice)).to_dict() == before
    assert repr(choice) == "Choice(threshold=0.5, recall=1, days_over_budget=0/1)"
