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
    by_folded = {other.casefold(): other for other in known}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""


def typo_of(name: str, known: Iterable[str], elsewhere: Mapping[str, str] | None = None) -> str:
    """As `did_you_mean`, for our own names, of which a near one may mean something else.

    It suggests only what `name` misspells, or what other tools call by it, as `elsewhere` says.
    """
    typed = (elsewhere or {}).get(name.casefold(), name.casefold())
    words = re.findall(r"[^\W_]+", typed)

    def is_typo(other: str) -> bool:
        own = re.findall(r"[^\W_]+", other)
        if len(own) != len(words):
            return "".join(own) == "".join(words)
        return all(
            sorted(a) == sorted(b)
            or (len(b) > 3 and a[0] == b[0] and SequenceMatcher(None, a, b).ratio() >= 0.8)
            for a, b in zip(words, own, strict=True)
        )

    return did_you_mean(typed, filter(is_typo, known))


def missing_extra(extra: str, purpose: str) -> ResourceError:
    """Return the error for a feature whose optional packages are not installed."""
    return ResourceError(
        f"{purpose} needs the {extra!r} extra. In a clone of scoresweep, run: "
        f'pip install ".[{extra}]"'
    )


def read_twice(source: str, purpose: str | None = None) -> InputError:
    """Return the error for a source that has no second read in it."""
    cause = f"{purpose} reads it again" if purpose else "it may have been read already"
    return InputError(
        f"{source} can be read only once, and {cause}. Save the rows to a file, or collect them "
        "in a table, and give that."
    )


def some_of(names: Sequence[str]) -> str:
    """List the first few names, and count the others."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def plural(count: float, one: str, many: str | None = None) -> str:
    """Return the form of a word that goes with a count. By default the plural adds an "s"."""
    if count == 1:
        return one
    return f"{one}s" if many is None else many


def counted(count: int, noun: str, many: str | None = None) -> str:
    """Return "1 row" or "2,000 rows". `many` is for an irregular plural."""
    return f"{count:,} {plural(count, noun, many)}"
