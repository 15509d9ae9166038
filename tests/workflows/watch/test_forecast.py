import numpy as np
import pytest
from scipy import stats

from scoresweep.stats.inference.distributions import student_quantile
from scoresweep.workflows.watch.forecast import forecast, optimism


def noise(series=1, days=29):
    return np.random.default_rng(0).normal(10, 1, (series, days))


@pytest.mark.parametrize("freedom", [1, 4, 27, 900])
def test_students_quantile(freedom):
    tails = [0.2, 0.01, 1e-5, 1e-12]
    quantiles = [student_quantile(tail, freedom) for tail in tails]
    assert quantiles == pytest.approx(stats.t.isf(tails, freedom), rel=1e-7)


def test_a_flat_series_gets_the_textbook_prediction_interval():
    values = noise()
    fit, earlier = forecast(values), values[0, :-1]
    high = (fit.level + fit.quantile(0.01) * np.sqrt(fit.variance))[0, -1]
    spread = earlier.std(ddof=1) * np.sqrt(1 + 1 / 28)
    assert high == pytest.approx(earlier.mean() + stats.t.isf(0.01, 27) * spread)


def test_a_growing_series_gets_the_prediction_interval_of_a_regression():
    days = np.arange(29)
    values = noise() + 0.3 * days
    fit = forecast(values)
    high = (fit.level + fit.quantile(0.01) * np.sqrt(fit.variance))[0, -1]
    line = stats.linregress(days[:-1], values[0, :-1])
    spread = line.stderr * np.sqrt(28 * days[:-1].var() * (1 + 1 / 28) + 14.5**2)
    assert high == pytest.approx(line.intercept + 28 * line.slope + stats.t.isf(0.01, 26) * spread)


def test_growth_does_not_hide_a_bad_day():
    values = noise() + 0.5 * np.arange(29)
    values[0, 21] -= 8
    assert np.flatnonzero(~forecast(values).kept[0, :-1]).tolist() == [21]


def test_a_rhythm_is_found_and_is_no_outlier():
    values = noise() + 9 * (np.arange(29) % 7 == 0)
    fit = forecast(values)
    assert (fit.kept.sum(), fit.freedom.item()) == (28, 21)
    assert fit.level[0, -1] == pytest.approx(values[0, :-1:7].mean())


@pytest.mark.parametrize("bad", [[3], [21], [26, 27], [23, 24, 25, 26, 27], [2, 10, 27]])
def test_bad_days_are_left_out(bad):
    values = noise()
    values[0, bad] += 20
    assert np.flatnonzero(~forecast(values).kept[0, :-1]).tolist() == bad


def test_of_a_weekdays_two_days_the_odd_one_is_left_out():
    for bad in (0, 7):
        values = noise(days=15)
        values[0, bad] += 100
        assert np.flatnonzero(~forecast(values, weekly=True).kept[0, :-1]).tolist() == [bad]


@pytest.mark.parametrize("days", [15, 22, 29])
@pytest.mark.parametrize("weekly", [False, True])
def test_the_risk_that_leaving_days_out_adds_is_allowed_for(days, weekly):
    fit, tail = forecast(noise(10_000, days), weekly), 1e-4
    high = fit.level + fit.quantile(tail) * np.sqrt(fit.variance)
    assert 0.4 < stats.norm.sf(high[:, -1], 10).mean() / tail / optimism(days - 1) < 1.2
