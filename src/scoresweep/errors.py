"""The errors that scoresweep raises, and the wording that they share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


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
