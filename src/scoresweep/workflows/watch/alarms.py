"""The internal result of the morning check. It holds no rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from scoresweep.core.provenance import Provenance
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.io.arrow.convert import to_numpy, wrap
from scoresweep.scan.columns.temporal import day_number
from scoresweep.stats.cannot_fail import threshold_beyond
from scoresweep.workflows.watch.daily_counts import Cells, daily_counts
from scoresweep.workflows.watch.signals import (
    LEAST_DAYS,
    Verdicts,
    broken_days,
    earlier_days,
    judge,
)

Key = tuple[object, ...]


@dataclass(frozen=True, kw_only=True)
class WatchResult:
    """Series 0 is all rows, and series n the n-th group."""

    provenance: Provenance
    rows: int
    confidence: float
    days: Sequence[date]
    keys: pa.Table
    key_tuples: Sequence[Key]
    """Those of the groups, like `keys`."""
    signals: Sequence[Verdicts]
    """The volume comes first, and then the share with no score."""
    blind: Mapping[float | None, str]
    """For each threshold that lies beyond the scores, a clause that says so."""

    @property
    def alarms(self) -> list[tuple[int, Verdicts]]:
        """Each alarm's series and signal: those of all rows, and then the largest groups'."""
        found = [(n, each) for each in self.signals for n in np.flatnonzero(each.alarms).tolist()]
        sizes = self._volume.sum(axis=1)
        return sorted(found, key=lambda alarm: (-sizes[alarm[0]], alarm[0]))

    @property
    def unjudged(self) -> list[tuple[int, Verdicts, str]]:
        """Each series and signal that has no verdict, and why."""
        ages, volume, found = earlier_days(self._volume).tolist(), self._volume[:, -1], []
        for each in self.signals:
            for series in np.flatnonzero(~each.judged).tolist():
                if ages[series] < LEAST_DAYS:
                    why = f"under {LEAST_DAYS} earlier days"
                elif not volume[series] and each.name != "volume":
                    why = "no rows"
                elif each.name == "psi" and self.signals[1].values[series, -1] == 1:
                    why = "no scores"
                elif each.name == "psi" and np.isnan(each.values[series, -1]):
                    why = "too few distinct scores"
                else:
                    why = "too few rows"
                found.append((series, each, why))
        return sorted(found, key=lambda entry: entry[0])

    @property
    def warnings(self) -> list[str]:
        found, volume = list(self.provenance.warnings), self.signals[0]
        found += [f"An alert rate cannot alarm: {why}." for why in self.blind.values()]
        if not volume.values[0, -1]:
            found.append(
                f"{self.days[-1]} has no rows. If it is not due yet, give an earlier as_of "
                "(--as-of): the day before as_of is judged."
            )
        if (age := earlier_days(volume.values[:1])[0]) < LEAST_DAYS:
            return [
                *found,
                f"The newest day is not judged: that needs {LEAST_DAYS} earlier days, and the "
                f"window has {age}. Give a longer last (--last), or more of the log.",
            ]
        # A series with no rows is judged by its volume.
        if unjudged := [why for _, _, why in self.unjudged if why != "no rows"]:
            one, reasons = len(unjudged) == 1, ", or ".join(sorted(set(unjudged)))
            small = bool(self.key_tuples) and "too few rows" in unjudged
            found.append(
                f"{len(unjudged):,} of the {len(self.signals) * len(volume.values):,} checks "
                f"{'is' if one else 'are'} not judged, for having {reasons}. The JSON lists "
                f"{'it' if one else 'them'}.{' Larger groups would help.' * small}"
            )
        return found

    @property
    def _volume(self) -> Array:
        return self.signals[0].values


def watched(
    groups: GroupedResult, thresholds: Sequence[float] | None, confidence: float
) -> WatchResult:
    """Judge the newest day of a result whose keys end with the day."""
    provenance, keys = groups.overall.provenance, groups.keys
    days, by = sorted(provenance.day_set), keys.num_columns - 1
    day = to_numpy(keys.column(by).combine_chunks()).astype(np.int64) - day_number(days[0])
    # Keys rise, so a group's days are neighbours. NaN is a key, and its text equals itself.
    own = [key[:by] for key in groups.key_tuples]
    starts = np.array(
        [a != b and repr(a) != repr(b) for a, b in zip(own, [(), *own], strict=False)]
    )
    cells, earlier = Cells(np.cumsum(starts), day, len(days)), np.arange(len(days)) < len(days) - 1
    signals = judge(daily_counts(groups, cells, thresholds, earlier), confidence)
    if (broken := broken_days(signals)).any():
        signals = judge(daily_counts(groups, cells, thresholds, earlier & ~broken), confidence)
    beyond = {float(e): threshold_beyond(e, groups.overall) for e in thresholds or ()}
    firsts = np.flatnonzero(starts)
    return WatchResult(
        provenance=provenance,
        rows=groups.overall.rows,
        confidence=float(confidence),
        days=days,
        keys=keys.take(wrap(firsts)).remove_column(by),
        key_tuples=[own[each] for each in firsts.tolist()],
        signals=signals,
        blind={typed: why for typed, why in beyond.items() if why},
    )
