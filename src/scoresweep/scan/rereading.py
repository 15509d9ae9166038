"""The way back from a result to its source, for the few figures that need the rows themselves."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.io.open import one_shot_source
from scoresweep.scan.time_window import window_bounds

# The reasons why a source cannot be read again. Each ends a message.
_ONCE = (
    "this source, or its table of labels, can be read only once. Give a list of files, or a "
    "table or frame in memory."
)
_STORED = "a loaded, merged or unpickled result has none. Evaluate the source instead."
_GROUP = "it lists all groups together. For one group, evaluate the source with `where`."
_CLOSED = "this result has been closed. Use it inside its `with` block."


class Rereading:
    """The options that read a result's rows again, or the reason why there are none."""

    def __init__(
        self, options: Options | None = None, read: Callable[[Options], list[Any]] | None = None
    ) -> None:
        """`read` takes options with `by`, and gives each model's `GroupedResult`."""
        self.target: int = 0
        self.group: int | None = None
        self.known: dict[Hashable, Any] = {}
        """Small figures that took another read. All models and groups share them."""
        self._read = read
        self._options: Options | str
        if options is None:
            self._options = _STORED
            return
        bounds = window_bounds(options)
        if bounds.last is not None:
            options = replace(options, as_of=bounds.as_of)  # today may be another day by then
        self._options = _ONCE if one_shot_source(options) else replace(options, allow_unused=True)

    def of(self, target: int, group: int | None = None) -> "Rereading":
        """Return the rereading of one model, or of one of its groups, by their numbers."""
        part = Rereading()
        vars(part).update(vars(self), target=target, group=group)  # `copy` would use `__reduce__`
        return part

    def options(self, purpose: str) -> Options:
        """Return the options, or refuse with a message that starts with `purpose`."""
        return _checked(self._options if self.group is None else _GROUP, purpose)

    def by_day(self, purpose: str, day: str, cluster: str | None) -> tuple[list[Any], int]:
        """Read the source by `day`, and return each model's groups.

        For a group, the day follows the group's own key, and the days of all groups come back.
        The number of columns in that key is returned too.
        """
        options = _checked(self._options, purpose)
        by = () if self.group is None else options.by
        assert self._read is not None
        by_day = replace(options, by=tuple(dict.fromkeys([*by, day])), cluster=cluster)
        return self._read(by_day), len(by)

    def close(self) -> None:
        """Let go of the source, which may be a large frame."""
        self._options = _CLOSED

    def __reduce__(self) -> tuple[Any, ...]:
        return Rereading, ()  # a pickled result must not take its source along


def _checked(options: Options | str, purpose: str) -> Options:
    if isinstance(options, str):
        raise InputError(f"{purpose} reads the source again, but {options}")
    return options
