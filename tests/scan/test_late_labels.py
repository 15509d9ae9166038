"""Labels that have not arrived are refused, and their healthy twins are not."""

import re

import numpy as np
import pytest

import scoresweep as ss
from tests.scan import label_delays
from tests.scan.reading import says

END = np.datetime64("2026-05-01", "s")
DAY = 86_400


def fraud_log(rate=lambda age: 0.05, days=120, rows_a_day=1000):
    """Return a log that ends before `END`, and when each row is reported if it is a fraud."""
    rng = np.random.default_rng(0)
    seconds = rng.integers(1, days * DAY, days * rows_a_day)
    label = rng.random(len(seconds)) < rate(seconds / DAY)
    log = {"id": np.arange(len(label)), "ts": END - seconds, "y": label}
    log["s"] = rng.normal(size=len(label)) + 2 * label
    return log, log["ts"] + (rng.gamma(4, 5, len(label)) * DAY).astype(int)


def events(log, reported, until=END + 365 * DAY, time="on"):
    known = log["y"] & (reported < until)
    return ss.Events({"id": log["id"][known], "on": reported[known]}, "id", time)


def evaluate(log, **options):
    labels = {} if "events" in options else {"label": "y"}
    return ss.evaluate(log, **{"score": "s", "time": "ts", **labels, **options})


def refusal(log, **options):
    with pytest.raises(ss.InputError) as caught:
        evaluate(log, **options)
    return str(caught.value)


@pytest.fixture(scope="module")
def steady():
    return fraud_log()


@pytest.mark.parametrize("last", ["30d", None])
@pytest.mark.parametrize("labels", ["column", "events", "timed events"])
def test_labels_that_are_still_arriving(steady, labels, last):
    log, reported = steady
    options = {"as_of": "2026-05-01", "last": last}
    seen = log | {"y": log["y"] & (reported < END)}
    if labels != "column":
        options["events"] = events(log, reported, END, "on" if labels == "timed events" else None)
    message = refusal(seen, **options)
    says(message, "still arriving", 'maturity="none"')

    maturity = re.search(r"--maturity (\d+d)", message)[1]
    settled = evaluate(seen, **options, maturity=maturity)
    truth = evaluate(log, as_of="2026-05-01", last=last, maturity=maturity)
    assert 0.95 * truth.positives <= settled.positives <= truth.positives
    assert settled.warnings == []
    as_they_are = evaluate(seen, **options, maturity="none")
    assert as_they_are.positives == evaluate(seen, **options, maturity="None").positives > 0
    assert str(as_they_are.window.end) == "2026-04-30"


@pytest.mark.parametrize("last", ["10d", "14d", "21d"])
def test_the_remedy_holds_for_a_window_that_is_shorter_than_the_delays(steady, last):
    log, reported = steady
    options = {"as_of": "2026-05-01", "last": last}
    feed = events(log, reported, END)
    maturity = re.search(r"--maturity (\d+d)", refusal(log, events=feed, **options))[1]
    settled = evaluate(log, events=feed, maturity=maturity, **options)
    assert settled.positives >= 0.98 * evaluate(log, maturity=maturity, **options).positives


def test_rows_that_are_too_new_for_any_event(steady):
    log, reported = steady
    feed = events(log, reported, END)
    says(refusal(log, events=feed, as_of="2026-05-01", last="1d"), "too new", "--maturity")


def test_the_remedy_for_an_extract_that_was_taken_too_early(steady):
    log, reported = steady
    seen = log | {"y": log["y"] & (reported < END)}
    says(refusal(seen, as_of="2027-01-01"), "d --as-of 2026-05-01")
    cut_off = events(log, reported, END)
    says(refusal(log, events=cut_off, as_of="2027-01-01"), "--as-of 2026-05-01, with --maturity")


def test_a_placeholder_date_hides_no_late_labels(steady):
    log, reported = steady
    times = log["ts"].copy()
    times[:2] = ["9999-12-31", "1970-01-01"]
    says(refusal(log | {"ts": times, "y": log["y"] & (reported < END)}), "by 2026-04-30")


def test_a_maturity_that_leaves_the_rate_falling_warns(steady):
    log, reported = steady
    seen = log | {"y": log["y"] & (reported < END)}
    (warning,) = evaluate(seen, as_of="2026-05-01", maturity="1d").warnings
    says(warning, "`maturity` of 1d")


def test_frequency_weights_count_as_rows():
    ages = np.repeat(np.arange(60), 2)
    label = np.tile([1, 0], 60)
    log = {"ts": END - (ages + 1) * DAY, "y": label, "s": label + ages / 10}
    options = {"weight": "w", "weight_kind": "frequency"}
    assert evaluate(log | {"w": np.where(label, 50, 950)}, **options).warnings == []
    late = np.where(label, np.round(50 * np.minimum(ages / 30, 1) ** 2), 950)
    says(refusal(log | {"w": late}, **options), "still arriving")


def test_rows_that_are_marked_unknown_until_their_labels_come(steady):
    log, _ = steady
    is_recent = log["ts"] > END - 20 * DAY
    marked = log | {"y": log["y"] & ~is_recent, "recent": is_recent}
    assert evaluate(marked, unknown="recent=true").unknown == is_recent.sum()


def test_events_that_still_flow_to_rows_with_no_time(steady):
    log, reported = steady
    options = {"events": events(log, reported), "time": None}
    says(refusal(log, **options, as_of="2026-05-01"), "--time", "2026-04-30")
    assert evaluate(log, **options, as_of="2026-05-01", maturity="none").positives
    assert evaluate(log, **options, as_of="2026-07-01").warnings == []


@pytest.mark.parametrize(
    ("stopped", "last_day"), [(70, "2026-02-19"), (50, "2026-03-11"), (100, "2026-01-20")]
)
def test_a_feed_that_stopped(steady, stopped, last_day):
    log, reported = steady
    feed = events(log, reported, END - stopped * DAY)
    says(refusal(log, events=feed, as_of="2026-05-01", maturity="60d", last="30d"), last_day)


def test_the_earlier_as_of_gives_the_true_figures(steady):
    log, reported = steady
    options = {"maturity": "30d", "last": "30d"}
    feed = events(log, reported, END - 40 * DAY)
    message = refusal(log, events=feed, as_of="2026-05-01", **options)
    options["as_of"] = re.search(r"--as-of ([\d-]+)", message)[1]
    whole_feed = evaluate(log, events=events(log, reported), **options)
    assert evaluate(log, events=feed, **options).positives == whole_feed.positives


def test_a_feed_that_stopped_after_the_labels_came(steady):
    log, reported = steady
    feed = events(log, reported, END - 10 * DAY)
    assert evaluate(log, events=feed, as_of="2026-05-01", maturity="60d", last="30d").warnings == []


def test_a_feed_that_starts_after_as_of(steady):
    log, reported = steady
    says(refusal(log, events=events(log, reported), time=None, as_of="2025-01-01"), "No event")


RATES = {
    "steady": lambda age: 0.05,
    "rare": lambda age: 0.0005,
    "drifts up": lambda age: 0.1 - age / 1500,
    "drifts down": lambda age: 0.01 + age / 1500,
    "steps down": lambda age: np.where(age < 10, 0.01, 0.08),
}


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("fixed_delay", [False, True])
def test_healthy_logs_are_neither_refused_nor_warned(rate, fixed_delay):
    log, reported = fraud_log(RATES[rate])
    feed = events(log, log["ts"] + 20 * DAY if fixed_delay else reported)
    for options in (
        {},
        {"events": feed, "as_of": "2027-05-01"},
        {"events": feed, "as_of": "2027-05-01", "maturity": "60d"},
        {"events": feed, "as_of": "2026-05-01", "maturity": "60d"},
    ):
        assert evaluate(log, **options).warnings == []


def test_a_control_group_that_gives_wrong_figures():
    rng = np.random.default_rng(0)
    decision = rng.choice(["pass", "block", "control"], 5000, p=[0.5, 0.4, 0.1])
    label = (rng.random(5000) < 0.3).astype(float)
    log = {"s": rng.random(5000) + label / 2, "y": label, "decision": decision}
    options = {"time": None, "unknown": "decision=block", "control": "decision=control"}
    assert evaluate(log, **options, control_rate=0.2).warnings == []
    says(refusal(log, **options, control_rate=0.05), "Correct the rate")
    unlabelled = log | {"y": np.where((decision == "control") & (log["s"] < 0.3), np.nan, label)}
    says(refusal(unlabelled, **options, control_rate=0.2, missing="drop"), "have no label")


@pytest.mark.slow
def test_simulated_rates():
    healthy = [
        label_delays.refusals((label_delays.healthy_is_refused, shape, labels, 100))
        for shape in label_delays.HEALTHY
        for labels in label_delays.LABELS
    ]
    assert sum(healthy) < 100 * len(healthy) / 1000
    for fault in label_delays.FAULTS.values():
        assert label_delays.refusals((label_delays.fault_is_refused, fault, 50, 100)) >= 95
