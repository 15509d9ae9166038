"""Each day's counts and rates at one threshold."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from scoresweep.core.available_inputs import check_days, how_to_give
from scoresweep.core.confusion import Matrix
from scoresweep.core.errors import InputError
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Tally
from scoresweep.io.arrow.convert import to_numpy
from scoresweep.stats.metrics.daily import read_by_day

_AMOUNTS = ("tp_amount", "fp_amount", "fn_amount")


def daily_figures(result: Result, threshold: float | None) -> dict[str, Array]:
    """Return columns with a row for each day that has rows. "day" counts from 1970.

    `threshold` is on the sweep's scale, and None reaches no score. The source is read again,
    unless the first read was asked for the days at this threshold, and could count them.
    """
    available = result.provenance.available
    check_days("`days`", available)
    if "days" not in available:
        raise InputError(f"`days` needs {how_to_give('time')}, the column that dates each row.")
    threshold = result.scale.highest if threshold is None else threshold
    if result.daily_cells is not None and result.daily_cells.reaches(threshold):
        return _from_sums(result, result.daily_cells.at(threshold))
    return _from_second_read(result, threshold)


def _from_sums(result: Result, sums: Mapping[str, Counter[int]]) -> dict[str, Array]:
    days = sorted(sums["rows"])
    cell_type = np.float64 if result.sweep.weighted else np.int64

    def column(name: str, dtype: type = cell_type) -> Array:
        return np.array([sums[name][day] for day in days], dtype)

    flagged = Tally(column("tp"), column("fp"), volume=column("alerts"))
    # No figure needs the negatives that are not flagged, so the totals leave them out.
    total = flagged._replace(tp=flagged.tp + column("fn"))
    if result.provenance.has_amount:
        caught, in_false_alarms, missed = (column(name, np.float64) for name in _AMOUNTS)
        flagged = flagged._replace(tp_amount=caught, fp_amount=in_false_alarms)
        total = total._replace(tp_amount=caught + missed, fp_amount=in_false_alarms)
    counts = {name: column(name, np.int64) for name in ("rows", "positives")}
    return {"day": np.array(days, np.int32), **counts, **_figures(result, Matrix(flagged, total))}


def _from_second_read(result: Result, threshold: float | None) -> dict[str, Array]:
    rereading = result.rereading
    with read_by_day(result, purpose="`days`") as (models, edges):
        days = models[rereading.target]
        # The day ends the key, unless the groups are by day already.
        day_place = next(
            (place for place, period in days.periods.items() if period == "day"),
            days.keys.num_columns - 1,
        )
        columns = {
            "day": to_numpy(days.keys.column(day_place)),
            "rows": days.counts["rows"],
            "positives": days.counts["positives"],
            **_figures(result, days.at(threshold)),
        }
    group = rereading.group or 0
    return {name: column[edges[group] : edges[group + 1]] for name, column in columns.items()}


def _figures(result: Result, matrix: Matrix[Array]) -> dict[str, Array]:
    names = ("tp", "fp", "fn", "alerts", "precision", "recall")
    figures = {name: getattr(matrix, name) for name in names}
    if result.provenance.has_amount:
        figures |= {name: matrix.cell(name) for name in _AMOUNTS}
        figures["amount_recall"] = matrix.amount_recall
    return figures
