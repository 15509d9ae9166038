"""Which spellings of a label are the same label."""

import re
from collections.abc import Callable, Iterable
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
    elif _DECIMAL.fullmatch(text):
        number = Decimal(text)
        if number == int(number):
            text = str(int(number))
    return _WORDS.get(text, text) or None


def whole_number(text: str) -> str | None:
    """Return "7" for "+7" or "7.0", and "0" for "-0.0"; None for other text, such as "007"."""
    match = _WHOLE.fullmatch(text)
    if match is None:
        return None
    return "0" if match[1] == "-0" else match[1]


def two_spellings(
    spellings: Iterable[tuple[str, str]], key: Callable[[str], str | None]
) -> str | None:
    """Say so if a column has two texts that are one label only as numbers, which codes are not.

    `spellings` are pairs of a column and a text in it, and `key` gives the label of a text.
    """
    first_spellings: dict[tuple[str, str | None], str] = {}
    for column, text in sorted(spellings):
        first = first_spellings.setdefault((column, key(text)), text)
        if first != text:
            return (
                f"Column {column!r} holds the texts {first!r} and {text!r}, which are one number "
                "but may be two codes."
            )
    return None


def as_spelt(value: Any) -> str:
    """Return a label as text, for messages."""
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return text.strip()
