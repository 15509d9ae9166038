"""The internal result of the groups of a log, whose figures are arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.confusion import Matrix
from scoresweep.core.days import Span
from scoresweep.core.errors import InputError
from scoresweep.core.provenance import Provenance
from scoresweep.engine import group_sweeps
from scoresweep.engine.alloc import Array
from scoresweep.engine.areas import Summary
from scoresweep.engine.group_sweeps import Figures, GroupBatch, GroupSweeps
from scoresweep.engine.result import Result
from scoresweep.engine.span import Tally
from scoresweep.engine.sweep import Sweep
from scoresweep.scan.columns.temporal import period_key, period_span


@dataclass(frozen=True)
class GroupedResult:
    """The results of the groups of a log, by number, in the order of their keys."""

    overall: Result
    keys: pa.Table
    sweeps: GroupSweeps | None
    """None once closed."""
    figures: Figures
    periods: Mapping[int, str]
    """For each part of the key that is a period of `time`: "day", "week" or "month"."""

    def __post_init__(self) -> None:
        if self.sweeps is not None:
            _ = self.unscored  # This is cached now, while the rows are there.

    def closed(self) -> "GroupedResult":
        """Return what is known without the rows."""
        closed = replace(self, sweeps=None)
        vars(closed)["unscored"] = self.unscored  # This fills the cached property.
        return closed

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, number: int) -> Result:
        sweep = self._open_sweeps().sweep(number)
        sweep.summary = Summary(*(figure[number].item() for figure in self.figures.summary))
        rereading = self.overall.rereading.of(self.overall.rereading.target, number)
        return Result(sweep, self.provenance_of(number), self.overall.threads, rereading)

    def provenance_of(self, number: int) -> Provenance:
        return self.provenances[int(self.provenance_numbers[number])].of_group(number)

    @property
    def counts(self) -> dict[str, Array]:
        """Each group's rows, in all and by class, and its distinct scores."""
        positives, negatives, unknown, _, summary = self.figures
        rows = positives + negatives + unknown
        counts = {"rows": rows, "positives": positives, "negatives": negatives}
        if self.overall.provenance.has_unknown:
            counts["unknown"] = unknown
        # The infinity that stands for a missing score is not counted as one.
        distinct = summary.distinct_scores
        counts["distinct_scores"] = np.where(self.unscored > 0, distinct - 1, distinct)
        return counts

    @property
    def volume(self) -> Array:
        """The weight of each group's rows."""
        total: Array = self.figures.total.alerts
        return total

    @cached_property
    def unscored(self) -> Array:
        """The weight of each group's rows that were kept with no score."""
        scale = self.overall.scale
        if not self.overall.unscored:
            return np.zeros(len(self))
        flagged = self.at(scale.highest or scale.lowest).alerts
        return flagged if scale.highest else self.volume - flagged

    @cached_property
    def key_tuples(self) -> list[tuple[Any, ...]]:
        """Each group's key, as Python values."""
        return key_tuples(self.keys)

    @property
    def provenances(self) -> Sequence[Provenance]:
        """The groups' distinct provenances. That of a day, week or month has only its days."""
        return self._sliced_provenances[0]

    @property
    def provenance_numbers(self) -> Array:
        """Each group's place in `provenances`."""
        return self._sliced_provenances[1]

    @property
    def days(self) -> Array | None:
        """The number of days in each group's window, if the log has one."""
        if self.overall.provenance.days is None:
            return None
        return np.array([provenance.days for provenance in self.provenances])[
            self.provenance_numbers
        ]

    def at(self, threshold: float | None) -> Matrix[Array]:
        """Return the matrices of all groups at an exact threshold; None reaches no score."""
        threshold = self.overall.scale.highest if threshold is None else threshold
        total = self.figures.total
        flagged = total.zeroed() if threshold is None else self._tallies(threshold)
        return Matrix(flagged, total, self.overall.provenance.costs, self.days)

    def point(self, typed: float | None) -> dict[str, Array]:
        """Return the threshold and every quantity there, for all groups; None reaches no score."""
        threshold = None if typed is None else self.overall.rounded(typed)
        shown = np.nan if threshold is None else self.overall.scale.turned(threshold)
        return {"threshold": np.full(len(self), shown), **self.at(threshold).quantities()}

    def batch(self, first: int, stop: int) -> GroupBatch:
        return self._open_sweeps().batch(first, stop)

    def map(
        self,
        of_batch: Callable[[GroupBatch, Provenance, Array | None], Array],
        of_result: Callable[[Result], float],
    ) -> Array:
        """Return a value for each group. Small ones go to `of_batch` together, with their days."""
        return self._open_sweeps().map(
            partial(_of_batch, of_batch, self.provenances[0], self.days),
            partial(_of_sweep, of_result, self.provenances, self.provenance_numbers),
        )

    def _tallies(self, threshold: float) -> Tally:
        tallies = self._latest_tallies.get(threshold)
        if tallies is None:
            tallies = group_sweeps.tallies(self._open_sweeps(), threshold)
            self._latest_tallies.clear()
            self._latest_tallies[threshold] = tallies
        return tallies

    @cached_property
    def _latest_tallies(self) -> dict[float, Tally]:
        """A count reads all rows, and a job's figures and gates mostly share one threshold."""
        return {}

    def _open_sweeps(self) -> GroupSweeps:
        if self.sweeps is None:
            raise InputError("These groups have been closed. Use them inside their `with` block.")
        return self.sweeps

    @cached_property
    def _sliced_provenances(self) -> tuple[list[Provenance], Array]:
        return sliced_provenances(self.overall.provenance, self.keys, self.periods)


def key_tuples(keys: pa.Table) -> list[tuple[Any, ...]]:
    """Return each group's key, as Python values."""
    try:
        return list(zip(*(column.to_pylist() for column in keys.columns), strict=True))
    except OverflowError as error:
        raise InputError(
            f"Cannot group by {', '.join(map(repr, keys.column_names))}: a date or a "
            "time is out of range. Check the column's unit, or leave those rows out with "
            "`where`."
        ) from error


def sliced_provenances(
    whole: Provenance, keys: pa.Table, period_parts: Mapping[int, str]
) -> tuple[list[Provenance], Array]:
    """Return the groups' distinct provenances, and each group's place among them."""
    if whole.calendar is None or not period_parts:
        return [whole.sliced()], np.zeros(len(keys), np.intp)
    periods = period_parts.values()
    spans: dict[tuple[Any, ...], Span] = {}
    for day in whole.calendar.days_with_rows:
        key = tuple(period_key(day, period) for period in periods)
        starts, ends = zip(*(period_span(day, period) for period in periods), strict=True)
        spans[key] = (max(starts), min(ends))
    period_numbers = {period: number for number, period in enumerate(spans)}
    numbers = [
        period_numbers[tuple(key[part] for part in period_parts)] for key in key_tuples(keys)
    ]
    return [whole.sliced(span) for span in spans.values()], np.array(numbers)


def _of_batch(
    task: Callable[..., Array], provenance: Provenance, days: Array | None, batch: GroupBatch
) -> Array:
    groups = slice(batch.first, batch.first + len(batch.ends[0]))
    return task(batch, provenance, None if days is None else days[groups])


def _of_sweep(
    task: Callable[[Result], float],
    provenances: Sequence[Provenance],
    numbers: Array,
    sweep: Sweep,
    group: int,
) -> Array:
    return np.array([task(Result(sweep, provenances[numbers[group]]))], np.float64)
