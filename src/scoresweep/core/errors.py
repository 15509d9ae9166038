"""The errors that scoresweep raises, and the wording that they share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher, get_close_matches


class Error(Exception):
    """The base of every error that scoresweep raises."""


class InputError(Error, ValueError):
    """The data or an option is wrong. The message names the cause and the remedy."""


class Infeasible(Error):
    """No threshold meets the constraints. The message names the nearest miss."""


class ResourceError(Error):
    """The environment failed: disk, memory, a scheduler or a missing extra."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence, led by a space, that suggests the nearest known name; or nothing."""
    by_folded_name = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded_name, n=1)
    return f" Did you mean {by_folded_name[nearest[0]]!r}?" if nearest else ""


def typo_of(name: str, known: Iterable[str], elsewhere: Mapping[str, str] | None = None) -> str:
    """Suggest one of scoresweep's names, but only one that `name` misspells.

    This is stricter than `did_you_mean`, since a similar name may mean something quite different.
    `elsewhere` maps the names that other tools use to ours.
    """
    typed = name.casefold()
    if elsewhere:
        typed = elsewhere.get(typed, typed)
    return did_you_mean(typed, [candidate for candidate in known if _misspells(typed, candidate)])


def _misspells(typed: str, name: str) -> bool:
    """Whether two names differ only in their separators, or by a slip within each word."""
    typed_words = re.findall(r"[^\W_]+", typed)
    words = re.findall(r"[^\W_]+", name)
    if len(typed_words) != len(words):
        return "".join(typed_words) == "".join(words)
    return all(map(_misspells_word, typed_words, words))


def _misspells_word(typed: str, word: str) -> bool:
    if sorted(typed) == sorted(word):  # the same letters, perhaps in another order
        return True
    if len(word) <= 3 or typed[0] != word[0]:
        return False
    return SequenceMatcher(None, typed, word).ratio() >= 0.8


def missing_extra(extra: str, purpose: str) -> ResourceError:
    """Return the error for a feature whose optional packages are not installed."""
    return ResourceError(
        f"{purpose} needs the {extra!r} extra, a set of optional packages. In a clone of "
        f'scoresweep, run: pip install ".[{extra}]"'
    )


def read_twice(source: str, purpose: str | None = None) -> InputError:
    """Return the error for a source that cannot be read a second time."""
    cause = f"{purpose} reads it again" if purpose else "it may have been read already"
    return InputError(
        f"{source} can be read only once, and {cause}. Save the rows to a file, or collect them "
        "in a table, and give that."
    )


def some_of(names: Sequence[str], most: int = 3) -> str:
    """List the first few names, and count the others."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def listed_columns(names: Sequence[str]) -> str:
    """Name a key in a message: 'txn', or ('shop', 'txn')."""
    return repr(names[0] if len(names) == 1 else tuple(names))


def plural(count: float, one: str, many: str | None = None) -> str:
    """Return the form of a word that goes with a count. By default the plural adds an "s"."""
    if count == 1:
        return one
    return f"{one}s" if many is None else many


def counted(count: int, noun: str, many: str | None = None) -> str:
    """Return "1 row" or "2,000 rows". `many` is for an irregular plural."""
    return f"{count:,} {plural(count, noun, many)}"
