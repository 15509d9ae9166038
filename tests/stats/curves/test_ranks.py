"""The top rows and the gains table, against exact fractions."""

from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.stats import brute
from tests.stats.brute import close, records, with_arguments


@settings(max_examples=40)
@given(brute.logs(), brute.COSTS, st.integers(1, 40), st.integers(1, 100))
def test_top(rows, costs, size, percent):
    result = brute.evaluate(rows, costs)
    share = Fraction(sum(weight for _, _, weight, _ in rows)) * percent / 100
    for typed, alerts in ((size, size), (f"{percent}%", share)):
        for name, value in brute.top(rows, alerts, costs).items():
            assert result.metric(with_arguments(name, f"top={typed}")) == close(value), name


@settings(max_examples=40)
@given(brute.logs(), st.integers(1, 7))
def test_gains(rows, bins):
    table = brute.evaluate(rows).gains(bins)
    names = ["alerts", "tp", "precision", "recall", "lift"]
    assert (table.column_names, len(table)) == (["share", "threshold", *names], bins)
    points = brute.points(rows, {})[1:]
    for step, row in enumerate(records(table), 1):
        alerts = Fraction(points[-1]["alerts"]) * step / bins
        wanted = brute.top(rows, alerts, {})
        assert row["share"] == step / bins
        assert row["threshold"] == next(p["threshold"] for p in points if p["alerts"] >= alerts)
        assert [row[n] for n in names] == close([wanted[n] for n in names])
