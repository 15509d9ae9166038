"""The way back from a result to its source, for the few figures that need the rows themselves.

A second read sees the rows of the first, or is refused. It opens the same files and the same
version of a table (`io.pins`). Since those may be rewritten, and other sources cannot be pinned,
it then compares the digests of the rows (`scan.row_digest`).
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.io.open import one_shot_source
from scoresweep.scan.row_digest import added

# The reasons why a source cannot be read again. Each ends a message.
_ONCE = (
    "this source, or its table of labels, can be read only once. Give a list of files, or a "
    "table or frame in memory."
)
_STORED = "a loaded, merged or unpickled result has none to read. Evaluate the source instead."
_GROUP = "it lists all groups together. For one group, evaluate the source with `where`."
_CLOSED = "this result has been closed. Use it inside its `with` block."


class SecondRead(NamedTuple):
    """What a second read hands to the engine. It selects and digests the rows as the first did."""

    split_by: tuple[str, ...] = ()
    """The parts of `by` that make its groups."""
    lowest_negative: float | None = None
    """If set, a row with a lower score is handed on only if it is positive. It is for one model."""


class FirstRead(NamedTuple):
    """What a result keeps of the read that made it."""

    options: Options
    """They hold the read's pins, and its `as_of`."""
    digests: list[Callable[[], int]]
    """Gives the digest of each model's rows."""
    run: Callable[[Options, SecondRead], list[Any]]
    """Reads again, and gives each model's `GroupedResult`."""


class Rereading:
    """The way to read a result's rows again, or the reason why there is none."""

    def __init__(self, first_read: FirstRead | None = None) -> None:
        self.target: int = 0
        self.group: int | None = None
        self.known: dict[Hashable, Any] = {}
        """Small figures that took another read. All models and groups share them."""
        self._first_read: FirstRead | str = first_read or _STORED
        if first_read and one_shot_source(first_read.options):
            self._first_read = _ONCE

    def of(self, target: int, group: int | None = None) -> "Rereading":
        """Return the rereading of one model, or of one of its groups, by their numbers."""
        part = Rereading()
        part.target = target
        part.group = group
        part.known = self.known
        part._first_read = self._first_read
        return part

    def options(self, purpose: str, *, other_columns: bool = False) -> Options:
        """Return the options of a second read, or refuse with a message that starts with `purpose`.

        The caller must give its digest to `check`. A read that needs `other_columns` than the
        digest covers also refuses any file that has been rewritten.
        """
        if self.group is not None:
            raise _cannot_reread(purpose, _GROUP)
        options = self._first(purpose).options
        return options if other_columns else _allowing_rewrites(options)

    @property
    def has_other_models(self) -> bool:
        """Whether a second read serves other models too."""
        return not isinstance(self._first_read, str) and len(self._first_read.digests) > 1

    @cached_property
    def digest(self) -> int:
        """The digest of this model's rows, in all groups."""
        return self._first("This").digests[self.target]()

    def check(self, purpose: str, digests: Iterable[int]) -> None:
        """Refuse a second read, unless the digests of its parts show the rows of the first."""
        if added(digests) != self.digest:
            raise InputError(
                f"The source gave other rows for {purpose} than it did when it was first read: it "
                "has changed, or can be read only once. Run again, on a copy that stays as it is."
            )

    def by_day(
        self, purpose: str, day: str, cluster: str | None, lowest_negative: float | None = None
    ) -> tuple[list[Any], int]:
        """Read the source by `day`, and return each model's groups, whose rows are checked.

        For a group, the day follows the group's own key, and the days of all groups come back.
        The number of columns in that key is returned too.
        """
        first_read = self._first(purpose)
        by = first_read.options.by
        group_key = () if self.group is None else by
        options = replace(first_read.options, by=tuple(dict.fromkeys([*by, day])), cluster=cluster)
        second_read = SecondRead(tuple(dict.fromkeys([*group_key, day])), lowest_negative)
        models = first_read.run(_allowing_rewrites(options), second_read)
        for target, days in enumerate(models):
            self.of(target).check(purpose, [days.overall.rereading.digest])
        return models, len(group_key)

    def close(self) -> None:
        """Let go of the source, which may be a large frame."""
        self._first_read = _CLOSED

    def __reduce__(self) -> tuple[Any, ...]:
        return Rereading, ()  # A pickled result must not take its source along.

    def _first(self, purpose: str) -> FirstRead:
        if isinstance(self._first_read, str):
            raise _cannot_reread(purpose, self._first_read)
        return self._first_read


def check_rereadable(options: Options, purpose: str) -> None:
    """Refuse a source that the first read would use up, before it does."""
    if one_shot_source(options):
        raise _cannot_reread(purpose, _ONCE)


def _allowing_rewrites(options: Options) -> Options:
    return replace(options, pins=options.pins.without_states())


def _cannot_reread(purpose: str, reason: str) -> InputError:
    return InputError(f"{purpose} reads the source again, but {reason}")
