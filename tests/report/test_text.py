import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoresweep.report import text


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("tp", 1234567, "1,234,567"),
        ("fp", 1234.56, "1,234.6"),
        ("fp", 0.02, "0.0200"),
        ("alerts<=5", 5.0, "5"),
        ("roc_auc", 1.0, "1.0000"),
        ("roc_auc", 0.9999996, "0.99999960"),
        ("fpr", 0.0000123456, "0.0000123"),
        ("mcc", -0.25, "-0.2500"),
        ("cost(top=1%)", 7.5, "7.50"),
        ("cost", 12000, "12,000.00"),
        ("precision", None, "undefined"),
        ("precision", float("nan"), "undefined"),
        ("log_loss", "inf", "inf"),
    ],
)
def test_figures(name, value, shown):
    assert text.figure(name, value) == shown


@given(st.floats(0, 1, exclude_min=True, exclude_max=True))
def test_a_rate_never_rounds_to_none_or_all(rate):
    assert 0 < float(text.figure("recall", rate)) < 1


@pytest.mark.parametrize(
    ("share", "shown"), [(0, "0%"), (0.0116, "1.2%"), (0.00017, "0.017%"), (0.99996, "99.9960%")]
)
def test_percentages(share, shown):
    assert text.percent(share) == shown


@given(st.floats(allow_nan=False))
def test_thresholds_read_back_exactly(value):
    assert float(text.threshold(value)) == value


@given(st.text(st.characters(exclude_categories=())))
def test_plain_text_is_one_line_that_can_be_encoded(value):
    shown = text.plain(value)
    assert len(shown.splitlines()) <= 1
    assert not set(shown.encode()) & {*range(32), 127}


@pytest.mark.parametrize(
    ("signal", "value", "low", "high", "shown"),
    [
        ("volume", 540, 540.3, 797.2, ("540.0", "540.3 to 797.2")),
        ("volume", 120_001, 90_000.0, 120_000.6, ("120,001.0", "90,000.00 to 120,000.6")),
        ("alert_rate", 0.123449, None, 0.123441, ("0.12345", "up to 0.12344")),
        ("volume", 0, 540.3, 797.2, ("0", "540 to 797")),
        ("psi", None, None, None, ("-", "up to -")),
    ],
)
def test_an_alarm_has_the_digits_that_put_it_outside_its_range(signal, value, low, high, shown):
    assert text.signal_and_range(signal, value, low, high) == shown


@given(st.floats(1e-9, 1e9), st.floats(-1e-3, 1e-3), st.sampled_from(["volume", "psi"]))
def test_rounding_never_moves_a_signal_across_its_limit(high, offset, signal):
    value = high * (1 + offset)
    value_text, range_text = text.signal_and_range(signal, value, None, high)
    shown = [float(part.replace(",", "")) for part in (value_text, range_text.split()[-1])]
    assert (shown[0] > shown[1]) == (value > high)


def test_ordinary_text_is_left_alone():
    assert text.plain("São Paulo 東京 C:\\logs") == "São Paulo 東京 C:\\logs"


def test_null_and_empty_keys_can_be_told_apart():
    assert text.group_name({"a": None, "b": "", "c": 0}) == "a=(null), b=(empty), c=0"


def test_keys_that_look_alike_are_shown_apart():
    keys = [None, "(null)", "", "(empty)", " ", "(all)", "DE", "DE ", "x" * 99, "x" * 98 + "y"]
    shown = {text.key_value(key).strip() for key in keys} | {text.EVERY_GROUP}
    assert len(shown) == len(keys) + 1
