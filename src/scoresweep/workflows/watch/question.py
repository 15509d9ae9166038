"""The read behind the morning check: a log with no labels, grouped by day."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from scoresweep.core.errors import InputError
from scoresweep.core.options import read_options, split_period
from scoresweep.core.scalars import check_level, listed
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.query import Query
from scoresweep.io.column_paths import fold
from scoresweep.workflows.watch.alarms import WatchResult, watched
from scoresweep.workflows.watch.settings import LAST, check_supported

_MOST_DAYS = 1000


class WatchQuery:
    """The arguments of `watch`, checked as far as they can be without the data."""

    def __init__(
        self,
        source: Any,
        arguments: Mapping[str, Any],
        by: Sequence[str],
        thresholds: Any,
        confidence: float,
    ) -> None:
        check_supported(arguments)
        check_level("confidence", confidence, above=0.5)
        options = read_options(source, arguments, by)
        if source is None:
            raise InputError("watch needs a source. For arrays, give a mapping of them by name.")
        if not options.score or not isinstance(time := options.time, str):
            raise InputError("watch needs score (--score) and time (--time): two columns' names.")
        if periods := [each for each in by if is_period_of(time, each)]:
            raise InputError(f"watch goes day by day already. Leave {periods[0]!r} out of `by`.")
        if twice := [e for e in by if isinstance(e, str) and list(by).count(e) > 1]:
            raise InputError(f"`by` (--by) names {twice[0]!r} twice. Give each column once.")
        self._thresholds = None if thresholds is None else listed(thresholds)
        for each in self._thresholds or ():
            ScoreScale().rounded(each)
        self._query = Query(
            replace(
                options,
                by=(*by, f"day({time})"),
                last=LAST if options.last is None else options.last,
                no_labels=True,
                missing_score="never_flag",
            )
        )
        last = self._query.settings["last"]
        self.settings = {"last": last, "confidence": confidence}
        if int(last[:-1]) > _MOST_DAYS:
            raise InputError(f'watch reads at most {_MOST_DAYS:,} days. Give a last such as "29d".')

    def run(self) -> WatchResult:
        overall, groups = self._query.run()
        assert groups is not None
        with closing(overall):
            return watched(groups, self._thresholds, self.settings["confidence"])


def is_period_of(time: str, key: Any) -> bool:
    """Say whether a group's key is the time itself, or its day, week or month."""
    return isinstance(key, str) and fold(split_period(key)[0]) == fold(time)
