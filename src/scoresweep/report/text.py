"""Numbers and users' text, written out for people."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, Self

EVERY_GROUP = "(all)"
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_NULL = "(null)"
_EMPTY = "(empty)"
_LONGEST_NAME = 41
_LONGEST_NAME_ON_PAGE = 121
_FLOAT_DIGITS = 17
_SMALLEST_P_VALUE = 0.0001
# Controls, invisible formatting (which can reverse a line), lone surrogates and line separators.
_INVISIBLE_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_END_OF_QUANTITY = re.compile(r"[(<>=\s]")
_CELL_COUNTS = frozenset({"tp", "fp", "fn", "tn"})
_COUNTS = _CELL_COUNTS | {"alerts", "unknown_alerts", "rows", "positives", "negatives", "dropped"}


def plain(value: object) -> str:
    """Return text in which whatever could steer a terminal is written out, as in `\\x1b`."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _INVISIBLE_CATEGORIES else char
        for char in text
    )


class Name(str):
    """A name as a terminal shows it, perhaps shortened. A page wraps text, and so shows more."""

    on_page: str

    @classmethod
    def of(cls, in_terminal: str, on_page: str) -> Self:
        name = cls(in_terminal)
        name.on_page = on_page
        return name


def on_page(text: str) -> str:
    """Return a text as a page shows it."""
    return text.on_page if isinstance(text, Name) else text


def key_value(value: object, longest: int = _LONGEST_NAME) -> str:
    """Return one value of a group's key, so that a null, an empty text and padding can be seen."""
    if value is None:
        return _NULL
    if value == "":
        return _EMPTY
    text = plain(value)
    if text in (EVERY_GROUP, _NULL, _EMPTY) or text != text.strip():
        text = f'"{text}"'
    if len(text) <= longest:
        return text
    longest_on_page = max(longest, _LONGEST_NAME_ON_PAGE)
    return Name.of(_shortened(text, longest), _shortened(text, longest_on_page))


def _shortened(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text
    # Long names tend to differ at their ends.
    kept = (longest - len("...")) // 2
    return f"{text[:kept]}...{text[-kept:]}"


def group_name(key: Mapping[str, Any]) -> str:
    """Return a group's key as in "country=DE, channel=web"."""
    parts = [(plain(column), key_value(value)) for column, value in key.items()]
    return Name.of(
        ", ".join(f"{column}={value}" for column, value in parts),
        ", ".join(f"{column}={on_page(value)}" for column, value in parts),
    )


def slice_name(conditions: Sequence[str]) -> str:
    """Return a slice's conditions as in "country=DE, amount>=500"."""
    return ", ".join(map(plain, conditions)) or "all rows"


def figure(metric: str, value: Any, places: int = 4) -> str:
    """Return a metric's value, from Python or JSON. Only 0 and 1 themselves show as 0 and 1."""
    if value is None or math.isnan(float(value)):
        return "undefined"
    quantity = _END_OF_QUANTITY.split(metric.strip())[0]
    if isinstance(value, int) and quantity != "cost":
        return f"{value:,}"
    value = float(value)
    if math.isinf(value):
        return str(value)
    size = abs(value)
    if size >= 1e15 or 0 < size < 1e-7:
        return f"{value:.3g}"
    if 0 < size < 1:
        # Rates in fraud lie near 0 or 1, where four places would say too little.
        leading_places = -math.floor(math.log10(min(size, 1 - size)))
        more_digits = 2 if size < 0.5 else 1
        return f"{value:.{max(places, leading_places + more_digits)}f}"
    if quantity in _COUNTS:
        return f"{value:,.1f}".removesuffix(".0")
    if size >= 10 or quantity in ("cost", "alerts_per_day"):
        return f"{value:,.2f}"
    return f"{value:.{places}f}"


def money(value: Any, currency: str | None) -> str:
    """Return a sum of money, with the job's label for it if there is one."""
    text = figure("cost", value)
    return f"{text} {currency}" if currency and value is not None else text


def signed(metric: str, change: Any) -> str:
    """Return a change in a metric, with its sign."""
    text = figure(metric, change)
    return f"+{text}" if change is not None and float(change) > 0 else text


def interval(metric: str, low: Any, high: Any) -> str:
    """Return an interval as in "0.91 to 0.95"."""
    if low is None and high is None:
        return "undefined"
    return f"{figure(metric, low)} to {figure(metric, high)}"


def judged_value(requirement: str, value: Any) -> str:
    """Return a requirement's value, in full where rounding would make it look like the limit."""
    text = figure(requirement, value)
    limit_text = re.split("[<>=]", requirement)[-1].strip()
    try:
        rounded = _read_back(text)
        limit = float(limit_text.replace("%", "e-2"))
    except ValueError:
        return text
    return repr(value) if rounded == limit and rounded != float(value) else text


def signal_value(signal: str, value: Any) -> str:
    """Return the value of one of the signals that monitoring follows."""
    if value is None:
        return "-"
    if signal.startswith("volume"):
        return f"{value:,.0f}" if float(value) >= 100 else figure("rows", value)
    return figure(signal, value)


def signal_and_range(signal: str, value: Any, low: Any, high: Any) -> tuple[str, str]:
    """Return a signal's value and its usual range, with the digits that tell an alarm apart.

    Without `low`, only a rise counts.
    """
    numbers = [None if number is None else float(number) for number in (value, low, high)]
    texts = [signal_value(signal, number) for number in (value, low, high)]
    for digits in range(4, _FLOAT_DIGITS + 1):
        rounded = [None if text == "-" else _read_back(text) for text in texts]
        if _is_outside(*rounded) == _is_outside(*numbers):
            break
        texts = ["-" if number is None else _with_digits(number, digits) for number in numbers]
    value_text, low_text, high_text = texts
    return value_text, f"up to {high_text}" if low is None else f"{low_text} to {high_text}"


def _is_outside(value: float | None, low: float | None, high: float | None) -> bool:
    if value is None:
        return False
    return (low is not None and value < low) or (high is not None and value > high)


def _with_digits(number: float, digits: int) -> str:
    """Return a number with at least so many significant digits, and no exponent."""
    if number == 0 or math.isinf(number):
        return f"{number:g}"
    places = max(0, digits - 1 - math.floor(math.log10(abs(number))))
    return f"{number:,.{places}f}"


def p_value(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"<{_SMALLEST_P_VALUE}" if value < _SMALLEST_P_VALUE else f"{value:.4f}"


def threshold(value: Any) -> str:
    """Return the exact float64, which flags the same rows wherever it is pasted."""
    return "none" if value is None else repr(float(value))


def percent(share: float) -> str:
    """Return a share as a percentage, with enough places to tell it from 0% and 100%."""
    distance = min(share, 1 - share)
    places = max(1, -math.floor(math.log10(distance)) - 1) if distance > 0 else 0
    return f"{share:.{places}%}"


def _read_back(text: str) -> float:
    return float(text.replace(",", ""))
