"""What `watch` is asked, checked before any data is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scoresweep.core.days import split_period
from scoresweep.core.errors import InputError
from scoresweep.core.options import read_options
from scoresweep.core.scalars import check_level, listed
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.query import Query
from scoresweep.io.arrow.text import fold
from scoresweep.workflows.result import Thresholds
from scoresweep.workflows.watch.settings import LAST, check_supported

_MOST_DAYS = 1000


@dataclass(frozen=True)
class WatchQuestion:
    query: Query
    """It reads the log without labels, and groups it by day as well."""
    thresholds: list[float] | None
    confidence: float
    strict: bool

    @property
    def settings(self) -> dict[str, Any]:
        """What a job records of it."""
        return {"last": self.query.settings["last"], "confidence": self.confidence}


def read_question(
    source: Any,
    arguments: Mapping[str, Any],
    *,
    by: Sequence[str],
    thresholds: Thresholds,
    confidence: float,
    strict: bool,
    allow_unused: bool = False,
) -> WatchQuestion:
    """Return the arguments of `watch`, or refuse them. `arguments` are those of `evaluate`."""
    check_supported(arguments)
    check_level("confidence", confidence, above=0.5)
    options = read_options(source, arguments, by)
    if options.source is None:
        raise InputError("watch needs a source. For arrays, give a mapping of them by name.")
    if not options.score or not isinstance(options.time, str):
        raise InputError("watch needs score (--score) and time (--time): two columns' names.")
    for column in by:
        if is_period_of(options.time, column):
            raise InputError(
                f"watch already checks each day on its own. Leave {column!r} out of `by`."
            )
        if isinstance(column, str) and by.count(column) > 1:
            raise InputError(f"`by` (--by) names {column!r} twice. Give each column once.")
    typed_thresholds = None if thresholds is None else listed(thresholds)
    for threshold in typed_thresholds or ():
        ScoreScale().rounded(threshold)  # This refuses what is not a number.
    query = Query(
        replace(
            options,
            by=(*by, f"day({options.time})"),
            last=LAST if options.last is None else options.last,
            no_labels=True,
            allow_unused=allow_unused,
            missing_score="never_flag",
        ),
        rereads=False,
    )
    if int(query.settings["last"].removesuffix("d")) > _MOST_DAYS:
        raise InputError(f'watch reads at most {_MOST_DAYS:,} days. Give a last such as "29d".')
    return WatchQuestion(query, typed_thresholds, confidence, strict)


def is_period_of(time: str, key: Any) -> bool:
    """Return whether a key of `by` is the time column itself, or its day, week or month."""
    return isinstance(key, str) and fold(split_period(key)[0]) == fold(time)
