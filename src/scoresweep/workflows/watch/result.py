"""`watch`, and its result."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.scalars import listed
from scoresweep.engine.alloc import Array
from scoresweep.io.arrow.convert import texts, to_arrow, wrap
from scoresweep.report.schema import ChartData, RequirementEntry, WatchDocument
from scoresweep.report.views.watch import WatchView
from scoresweep.scan.columns.temporal import day_number
from scoresweep.stats.checks import run_passed
from scoresweep.workflows.checks import requirement_entry
from scoresweep.workflows.evaluate.groups import keyed_table
from scoresweep.workflows.result import Thresholds, WorkflowResult
from scoresweep.workflows.watch.alarms import WatchResult, monitor
from scoresweep.workflows.watch.document import (
    alarms_first,
    flat_watch,
    signal_histories,
    watch_document,
)
from scoresweep.workflows.watch.question import read_question
from scoresweep.workflows.watch.settings import CONFIDENCE, LAST


def watch(
    source: Any = None,
    *,
    score: str,
    time: str,
    thresholds: Iterable[float] | float | None = None,
    by: str | Sequence[str] = (),
    as_of: str | date | None = None,
    last: str | timedelta = LAST,
    confidence: float = CONFIDENCE,
    strict: bool = False,
    **options: Any,
) -> "Watch":
    """Judge the day before `as_of` against the earlier ones, with no labels and no stored state.

    The signals are `volume`, `missing_score_rate`, `alert_rate` and `psi`, of all rows and of each
    group. docs/internals/methods.md has the method.

    Args:
        source: As for `evaluate`.
        score: The column of scores. Rows with none are counted, and never flagged.
        time: The column of times. Days are UTC's, unless `timezone` is given.
        thresholds: Where `alert_rate` is taken; by default, the earlier days' top 1% and 0.1%.
        by: Columns whose groups are each judged too.
        as_of: By default today, so that yesterday is judged.
        last: How many days to read, the judged one among them.
        confidence: The chance that a healthy day has no alarm at all.
        strict: Also fail if any one signal is not judged.
        options: Those of `evaluate` that choose and weigh rows, read files or set resources, and
            `lower_is_positive`.

    >>> import scoresweep as ss
    >>> days = [f"2026-03-{day:02}" for day in range(1, 30) for _ in range(100)]
    >>> log = {"ts": days, "p": [0.9, 0.1, 0.2, 0.3] * 700 + [None, 0.9, 0.1, 0.2, 0.3] * 20}
    >>> ss.watch(log, score="p", time="ts", as_of="2026-03-30").alarms["signal"].to_pylist()
    ['missing_score_rate']
    """
    question = read_question(
        source,
        {"score": score, "time": time, "as_of": as_of, "last": last, **options},
        by=[] if by is None else listed(by),
        thresholds=thresholds,
        confidence=confidence,
        strict=strict,
    )
    return Watch(monitor(question))


class Watch(WorkflowResult):
    """The signals of each day, and the alarms of the newest. `watch` returns one.

    >>> import scoresweep as ss
    >>> days = [f"2026-03-{day:02}" for day in range(1, 29) for _ in range(100)]
    >>> log = {"ts": days, "p": [0.9, 0.1, 0.2, 0.3] * 700}
    >>> result = ss.watch(log, score="p", time="ts", thresholds=[0.5], as_of="2026-03-30")
    """

    def __init__(self, result: WatchResult) -> None:
        self._result = result
        self._provenance = result.provenance

    @property
    def days(self) -> pa.Table:
        """One row for each day, first of all rows (`overall`) and then of each group.

        >>> result.days.column_names[2:]
        ['volume', 'missing_score_rate', 'alert_rate(threshold=0.5)', 'psi']
        """
        result = self._result
        series, day = np.indices((len(result.keys), len(result.days)), np.int32).reshape(2, -1)
        columns = {"day": wrap(day + np.int32(day_number(result.days[0])), None, pa.date32())}
        for signal in result.signals:
            columns[signal.label] = to_arrow(signal.values.ravel())
        return self._table(series, columns)

    @property
    def alarms(self) -> pa.Table:
        """One row for each signal of the newest day that lies outside its usual range.

        `low` is null where only a rise counts, and `threshold` for all but `alert_rate`.

        >>> result.alarms.select(["overall", "signal", "value"]).to_pylist()
        [{'overall': True, 'signal': 'volume', 'value': 0.0}]
        """
        alarms = self._result.alarms
        numbers = {
            "threshold": [signal.threshold for _, signal, _ in alarms],
            "value": [signal.values[series, -1] for series, signal, _ in alarms],
            "low": [signal.low[series, -1] for series, signal, _ in alarms],
            "high": [signal.high[series, -1] for series, signal, _ in alarms],
        }
        columns = {"signal": texts([signal.name for _, signal, _ in alarms])}
        for name, values in numbers.items():
            columns[name] = to_arrow(np.array(values, np.float64))
        return self._table(np.array([series for series, _, _ in alarms], np.int32), columns)

    @property
    def passed(self) -> bool | None:
        """Whether the day is judged and has no alarm; with `strict`, in every signal.

        >>> result.passed
        False
        """
        return run_passed(self._result.verdicts)

    @property
    def warnings(self) -> list[str]:
        """What was not judged, and other reasons for doubt, as sentences."""
        return self._result.warnings

    def to_dict(self) -> dict[str, Any]:
        """Return what `scoresweep watch --json` prints."""
        return dict(self._document())

    def to_flat(
        self, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the number of alarms, and the newest day's signals, with groups as prefixes."""
        if thresholds is not None or listed(metrics):
            raise InputError(
                "Monitoring keeps no rows, and so has no other figures. Give the thresholds to "
                "`watch`."
            )
        return flat_watch(self._result)

    def close(self) -> None:
        """Do nothing, since monitoring keeps no rows."""

    def __repr__(self) -> str:
        result = self._result
        counts = f"groups={len(result.keys) - 1:_}, alarms={len(result.alarms):_}"
        return f"Watch({result.provenance.score!r}, day='{result.days[-1]}', {counts})"

    def _document(self) -> WatchDocument:
        return watch_document(self._result, days_of_groups=True)

    def _view(self) -> WatchView:
        return WatchView(watch_document(self._result, days_of_groups=False), self._check_entries)

    def _check_entries(self) -> list[RequirementEntry]:
        return [requirement_entry(verdict) for verdict in alarms_first(self._result)]

    def _chart_data(self) -> ChartData:
        return ChartData(self._provenance, signals=signal_histories(self._result))

    def _table(self, series: Array, columns: dict[str, pa.Array]) -> pa.Table:
        """Return the columns after the key of each row's series."""
        overall = series == 0
        keys = self._result.group_keys.take(wrap(series - 1, overall))
        return keyed_table(keys, columns, {"overall": wrap(overall)})
