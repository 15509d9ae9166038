"""Which spellings of a label are the same label."""

import re
from decimal import Decimal
from typing import Any

from scoresweep.io.arrow.text import fold

_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:\.0*)?")
_DECIMAL = re.compile(r"[+-]?(\d+\.\d*|\.\d+|[01](?=e))(e[+-]?\d\d?)?")


def canonical(value: Any) -> str | None:
    """Spell a label one way, so that True, 1, 1.0 and " Yes" are one value; None if missing."""
    if value is None or value != value:
        return None
    text = fold(as_spelt(value))
    if whole := whole_number(text):
        text = whole
    elif _DECIMAL.fullmatch(text) and (number := Decimal(text)) == int(number):
        text = str(int(number))
    return _WORDS.get(text, text) or None


def whole_number(text: str) -> str | None:
    """Return "7" for "+7" or "7.0", and "0" for "-0.0"; None for other text, such as "007"."""
    found = _WHOLE.fullmatch(text)
    return None if found is None else "0" if found[1] == "-0" else found[1]


def as_spelt(value: Any) -> str:
    return (
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    ).strip()
