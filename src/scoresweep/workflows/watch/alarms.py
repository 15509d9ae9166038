"""Monitoring: count each day of a log, and judge the newest against the earlier ones.

A series is the days of all rows, which have the number 0, or of one group, numbered from 1.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.days import days_in
from scoresweep.core.provenance import Provenance
from scoresweep.core.scalars import json_number
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.io.arrow.convert import to_numpy, wrap
from scoresweep.io.arrow.key_encoder import KeyEncoder
from scoresweep.scan.columns.temporal import day_number
from scoresweep.stats.cannot_fail import threshold_beyond_scores
from scoresweep.stats.checks import Check, UsualRange, Verdict, judge
from scoresweep.workflows.evaluate.document import json_key
from scoresweep.workflows.watch.daily_counts import Cells, DailyCounts, daily_counts
from scoresweep.workflows.watch.forecast import WEEK
from scoresweep.workflows.watch.healthy_days import healthy_days, stuck_days
from scoresweep.workflows.watch.memory import check_memory
from scoresweep.workflows.watch.question import WatchQuestion
from scoresweep.workflows.watch.signals import (
    LEAST_DAYS,
    SignalRanges,
    earlier_days,
    usual_ranges,
)

_NO_ROWS = "no rows"
_STUCK = (
    f"all scores have been equal or missing for {WEEK} days. If that is by design, leave those "
    "rows out with where (--where)"
)


@dataclass(frozen=True, kw_only=True)
class WatchResult:
    """The signals of each series and day. It holds no rows."""

    provenance: Provenance
    rows: int
    confidence: float
    strict: bool
    days: Sequence[date]
    group_keys: pa.Table
    keys: Sequence[dict[str, Any]]
    """For each series, ready for JSON. That of all rows is empty."""
    signals: Sequence[SignalRanges]
    """The volume comes first, then the share of rows with no score, and psi last."""
    stuck: Array
    """For each series, whether its scores are stuck on the newest day. That fails its psi."""
    healthy_day_counts: Array
    beyond_scores: Mapping[float | None, str]
    """For each threshold that lies beyond the scores, a clause that says so."""

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Those on the newest day: of the first signal in each series, then of the second..."""
        checks = [check for signal in self.signals for check in self._checks(signal)]
        remedy = f"It needs {LEAST_DAYS} earlier days: give a longer last (--last), or more rows"
        return judge(checks, self.strict, remedy)

    def verdict(self, series: int, signal: SignalRanges) -> Verdict:
        number = next(number for number, other in enumerate(self.signals) if other is signal)
        return self.verdicts[number * len(self.keys) + series]

    @cached_property
    def alarms(self) -> list[tuple[int, SignalRanges, Verdict]]:
        """Each with its series and signal: those of all rows, and then the largest groups'."""
        alarms = []
        for index, verdict in enumerate(self.verdicts):
            if verdict.met is False:
                signal, series = divmod(index, len(self.keys))
                alarms.append((series, self.signals[signal], verdict))
        sizes = self._volume.sum(axis=1)
        return sorted(alarms, key=lambda alarm: (-sizes[alarm[0]], alarm[0]))

    @cached_property
    def not_judged(self) -> list[Verdict]:
        """Those that had too little data, in order of series."""
        count = len(self.keys)
        return [
            verdict
            for series in range(count)
            for verdict in self.verdicts[series::count]
            if verdict.met is None
        ]

    @property
    def warnings(self) -> list[str]:
        warnings = list(self.provenance.warnings)
        if not self._volume[0, -1] and not self.verdicts[0].met:
            warnings.append(
                f"{self.days[-1]} has no rows. If it is not due yet, give an earlier as_of "
                "(--as-of): the day before as_of is judged."
            )
        if len(self.not_judged) < len(self.verdicts):  # Otherwise the verdict says so.
            warnings += dict.fromkeys(self._not_judged_warnings())
        return warnings

    @property
    def _volume(self) -> Array:
        return self.signals[0].values

    def _checks(self, signal: SignalRanges) -> Iterator[Check]:
        name = f"{signal.label} must be in its usual range"
        subject: dict[str, Any] = {"signal": signal.name, "day": self.days[-1].isoformat()}
        if signal.threshold is not None:
            subject["threshold"] = json_number(signal.threshold)
        why_it_cannot_fail = self.beyond_scores.get(signal.threshold)
        stuck = self.stuck if signal.name == "psi" else np.zeros_like(self.stuck)
        for key, value, low, high, why_not_judged, is_stuck in zip(
            self.keys,
            signal.values[:, -1].tolist(),
            signal.low[:, -1].tolist(),
            signal.high[:, -1].tolist(),
            self._why_not_judged(signal),
            stuck.tolist(),
            strict=True,
        ):
            yield Check(
                name,
                value,
                UsualRange(low, high),
                key,
                subject,
                why_not_judged=None if is_stuck else why_not_judged,
                why_undefined=_STUCK if is_stuck else None,
                why_it_cannot_fail=why_it_cannot_fail,
            )

    def _why_not_judged(self, signal: SignalRanges) -> list[str | None]:
        """Return for each series why the signal has no range on the newest day, if it has none."""
        # The first case that applies gives the reason.
        cases: dict[str | None, Array] = {
            None: ~np.isnan(signal.high[:, -1]),
            f"under {LEAST_DAYS} earlier days": earlier_days(self._volume) < LEAST_DAYS,
        }
        if signal.name != "volume":
            cases[_NO_ROWS] = self._volume[:, -1] == 0
            cases["too few healthy days"] = self.healthy_day_counts < WEEK
        if signal.name == "psi":
            cases["no scores"] = self.signals[1].values[:, -1] == 1
            cases["too few distinct scores"] = np.isnan(signal.values[:, -1])
        cases["too few rows"] = np.ones(len(self.keys), bool)
        reasons = list(cases)
        first_cases = np.argmax(list(cases.values()), axis=0)
        return [reasons[case] for case in first_cases.tolist()]

    def _not_judged_warnings(self) -> list[str]:
        """Warn of the signals of all rows. Small and new groups are normal, and are only listed."""
        # A day with no rows is judged by its volume.
        return [
            f"The {verdict.check.subject['signal']} of all rows is not judged, for having "
            f"{verdict.check.why_not_judged}."
            for verdict in self.not_judged
            if not verdict.check.key and verdict.check.why_not_judged != _NO_ROWS
        ]


def monitor(question: WatchQuestion) -> WatchResult:
    """Read the log, and find the usual range of each signal."""
    overall, groups = question.query.run()
    assert groups is not None
    with closing(overall):
        return _monitored(groups, question)


def _monitored(groups: GroupedResult, question: WatchQuestion) -> WatchResult:
    """The last column of the groups' keys is the day."""
    provenance = groups.overall.provenance
    assert provenance.calendar is not None
    days = list(days_in(provenance.calendar.spans))
    day_column = groups.keys.num_columns - 1
    day_numbers = to_numpy(groups.keys.column(day_column).combine_chunks()).astype(np.int64)
    starts_series = _starts_series(groups.keys.remove_column(day_column))
    cells = Cells(np.cumsum(starts_series), day_numbers - day_number(days[0]), len(days))

    check_memory(cells, groups, question)
    counts, healthy = _counts_and_healthy_days(groups, cells, question.thresholds)
    signals = usual_ranges(counts, healthy, question.confidence)
    stuck = stuck_days(counts)[:, -1]
    signals[-1].high[stuck, -1] = np.nan  # No range of psi could excuse stuck scores.
    del counts

    beyond_scores: dict[float | None, str] = {}
    for threshold in question.thresholds or ():
        if why := threshold_beyond_scores(threshold, groups.overall):
            beyond_scores[float(threshold)] = why
    first_groups = np.flatnonzero(starts_series)
    group_keys = groups.keys.take(wrap(first_groups)).remove_column(day_column)
    names = group_keys.column_names
    key_tuples = replace(groups.closed(), keys=group_keys).key_tuples
    json_keys = [dict(zip(names, map(json_key, key), strict=True)) for key in key_tuples]
    return WatchResult(
        provenance=provenance,
        rows=groups.overall.rows,
        confidence=float(question.confidence),
        strict=question.strict,
        days=days,
        group_keys=group_keys,
        keys=[{}, *json_keys],
        signals=signals,
        stuck=stuck,
        healthy_day_counts=healthy.sum(axis=1),
        beyond_scores=beyond_scores,
    )


def _counts_and_healthy_days(
    groups: GroupedResult, cells: Cells, thresholds: Sequence[float] | None
) -> tuple[DailyCounts, Array]:
    """The default thresholds and psi's cuts are those of the days on which all rows are healthy."""
    earlier = np.arange(cells.days) < cells.days - 1
    counts = daily_counts(groups, cells, thresholds, earlier)
    healthy = healthy_days(counts)
    if healthy[0].any() and (healthy[0] != earlier).any():
        del counts
        counts = daily_counts(groups, cells, thresholds, healthy[0])
    return counts, healthy


def _starts_series(keys: pa.Table) -> Array:
    """Mark where a new series starts. Keys are sorted, so a series' days are neighbours."""
    if not keys.num_columns:
        return np.zeros(len(keys), bool)
    codes = KeyEncoder({field.name: field.type for field in keys.schema}).encode(keys)
    return np.asarray(np.diff(codes, prepend=-1) != 0)
