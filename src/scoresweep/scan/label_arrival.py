"""Refuses a window whose labels have not arrived, and says how to choose one whose labels have."""

from collections.abc import Mapping

from scoresweep.core.errors import InputError
from scoresweep.core.time_zone import today
from scoresweep.scan import late_labels
from scoresweep.scan.columns.temporal import day_number, to_date
from scoresweep.scan.daily_totals import DailyTotals
from scoresweep.scan.stats import ScanStats
from scoresweep.scan.time_window import Bounds

_IF_COMPLETE = 'If the labels are complete, pass maturity="none" (--maturity none).'
_USUAL_MATURITY = 60
"""The days to suggest where the rows cannot show how long labels take."""


def check_events(stats: ScanStats, bounds: Bounds, feed: Mapping[int, int]) -> None:
    """Refuse events with times if their feed stopped early, or if more are plainly to come.

    `feed` counts all the events that were known by `as_of`, by their day.
    """
    last_event_day = max(feed)
    assert bounds.as_of is not None
    as_of = day_number(bounds.as_of)
    if not stats.days.rows:
        if late_labels.still_flowing(stats.event_arrivals, as_of):
            raise InputError(
                f"The rows' events were still arriving on {to_date(last_event_day)}, so rows whose "
                "events are to come would count as negative. Give time (--time), the column that "
                f"dates each row, and a maturity (--maturity) such as {_USUAL_MATURITY}d. "
                f"{_IF_COMPLETE}"
            )
        return
    expected = late_labels.ExpectedEvents(stats.days.rows, stats.event_delays)
    if late_labels.feed_stopped(expected, stats.event_arrivals, feed, as_of):
        remedy = (
            f"Restore the feed, or give an earlier as_of: --as-of {to_date(last_event_day + 1)}"
        )
        if bounds.maturity is None:
            remedy += f", with {_maturity_flag(expected.maturity(last_event_day + 1), bounds)}"
        raise InputError(
            f"The feed of events stopped on {to_date(last_event_day)}, before the window's labels "
            f"were mature, so rows whose events were lost would count as negative. {remedy}."
        )
    # A stated maturity defines the label, so events that come after it are not missing.
    if bounds.maturity is None and (shortfall := late_labels.events_to_come(expected, as_of)):
        raise InputError(
            f"The newest rows' labels are still arriving: by the delays so far, at least "
            f"{shortfall.share:.0%} more events are due after {to_date(as_of - 1)}, and their rows "
            "would count as negative. Leave out the days that are not mature, with a maturity: "
            f"{_maturity_flag(shortfall.maturity, bounds)}. {_IF_COMPLETE}"
        )


def check_daily_rates(days: DailyTotals, bounds: Bounds, frequency: bool) -> list[str]:
    """Refuse a positive rate that falls away on the newest days; with a maturity, warn of it."""
    positives = days.positives.total()
    if not positives:
        return []
    least_dispersion = 1 if frequency else days.positive_squares.total() / positives
    shortfall = late_labels.rate_falls_away(days.labelled, days.positives, least_dispersion)
    if shortfall is None:
        return []
    newest = late_labels.without_strays(days.labelled)[-1]
    finding = f"The positive rate falls to nearly 0 by {to_date(newest)}, as if"
    if bounds.maturity is not None:
        return [
            f"{finding} labels took longer than the `maturity` of {bounds.maturity}d, or had "
            f"stopped coming. Try --maturity {bounds.maturity + shortfall.maturity}d."
        ]
    # The labels are as they were just after the newest row, however long ago that was.
    remedy = _maturity_flag(shortfall.maturity, bounds)
    as_of = bounds.as_of or today(bounds.zone)
    if day_number(as_of) > newest + 1:
        remedy += f" --as-of {to_date(newest + 1)}"
    raise InputError(
        f"{finding} the newest rows' labels were still arriving: about {shortfall.share:.0%} of "
        "the positives would count as negative. Leave out the days that are not mature, with a "
        f"maturity: {remedy}. {_IF_COMPLETE}"
    )


def _maturity_flag(days_seen: int, bounds: Bounds) -> str:
    """Return the maturity to suggest, given the days that the window's own labels seem to take."""
    days = days_seen
    # Only the oldest rows can show a long delay, so a short window understates the delays.
    if bounds.first is not None and bounds.last is not None:
        window_days = bounds.last - bounds.first + 1
        if window_days < 2 * days_seen:
            days = max(days_seen, _USUAL_MATURITY)
    return f"--maturity {days}d"
