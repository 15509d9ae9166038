"""What text may stand for: a number, a missing value, or bytes that are no text at all."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import compute, texts, to_numpy, wrap

NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?|inf|infinity)$"
NULL_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "NAN", "NaT", "\\N")
"""How R, spreadsheets, databases and pandas write a missing value."""
NULL_NUMBERS = (*NULL_WORDS, "None", "<NA>")
EXACT_INTEGERS = 1 << 53
"""A float64 holds every integer up to this."""


def fold(text: str) -> str:
    """Return text without its letter case and surrounding spaces, in one Unicode form."""
    text = text.strip().casefold()
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def without_null_words(array: pa.Array, words: tuple[str, ...] = NULL_WORDS) -> pa.Array:
    """Turn text such as "NA" into null."""
    is_null_word = compute().is_in(array, value_set=texts(words))
    if not is_null_word.true_count:
        return array
    return array.take(wrap(np.arange(len(array)), to_numpy(is_null_word)))


def parse_floats(array: pa.Array) -> NDArray[np.float64] | None:
    """Return the nearest floats, with NaN for a missing value; None if a cell is neither."""
    with suppress(pa.ArrowInvalid):
        return to_numpy(array.cast(pa.float64()))
    with suppress(pa.ArrowInvalid):
        return to_numpy(number_cells(array).cast(pa.float64()))
    return None


def number_cells(array: pa.Array) -> pa.Array:
    """Return text without its surrounding spaces, and with null for a missing number."""
    return without_null_words(compute().utf8_trim_whitespace(array), NULL_NUMBERS)


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Turn a failure to decode UTF-8 into an error that names `what`.

    Checking every cell beforehand would slow all reading.
    """
    try:
        yield
    except (UnicodeDecodeError, pa.ArrowInvalid) as error:
        if not re.search("(?i)utf-?8", str(error)):
            raise
        raise InputError(f"{what} holds bytes that are not text. Store it as UTF-8.") from None
