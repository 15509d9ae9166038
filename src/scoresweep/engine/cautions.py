"""Reasons to doubt a result's figures. Each function returns its warnings, which may be none."""

import numpy as np
import pyarrow as pa

from scoresweep.core.options import HOW_TO_KEEP
from scoresweep.core.provenance import Provenance
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.rate_fall import RateFall
from scoresweep.io.arrow.convert import compute, to_numpy, wrap
from scoresweep.io.arrow.types import kind_of

FEW_ROWS = 30
"""With fewer rows in a class, its rates are uncertain by more than about 18 points."""
_LEAST_MATURE_SHARE = 0.9
_FEWEST_LATE_EVENTS = 3
_LARGE_DROPPED_SHARE = 0.1


def small_classes(positives: float, negatives: float) -> list[str]:
    """Warn of a class with no rows, or too few. Frequency weights count as rows."""
    warnings = []
    for name, rows in (("positive", positives), ("negative", negatives)):
        if rows == 0:
            warnings.append(f"No row is {name}, so figures that need both classes are undefined.")
        elif rows < FEW_ROWS:
            rows_are = "1 row is" if rows == 1 else f"{rows:g} rows are"
            warnings.append(f"Only {rows_are} {name}: too few to conclude anything.")
    return warnings


def implausible_auc(roc_auc: float) -> list[str]:
    """Warn of an area that is no better than chance, or is perfect."""
    if roc_auc <= 0.5:
        remedy = " See lower_is_positive (--lower-is-positive)." if roc_auc < 0.5 else ""
        return [
            f"roc_auc is {roc_auc:.4g}, no better than chance: is the score or the label "
            f"reversed?{remedy}"
        ]
    if roc_auc == 1:
        return [
            "roc_auc is exactly 1: is there leakage from the label, or are these training rows?"
        ]
    return []


def near_keys(keys: pa.Table) -> list[str]:
    """Warn of each column of `by` that has two values which differ only in their spelling."""
    pc = compute()
    warnings = []
    for name, column in zip(keys.column_names, keys.columns, strict=True):
        if kind_of(column.type) != "text":
            continue
        values = column.unique().drop_null().cast(pa.large_string())
        bare = pc.utf8_trim_whitespace(values)
        if pc.string_is_ascii(bare).false_count:
            bare = pc.utf8_normalize(bare, "NFKD")
        folded = pc.utf8_lower(bare).dictionary_encode()
        if len(folded.dictionary) == len(values):
            continue
        codes = to_numpy(folded.indices)
        alike = np.flatnonzero(codes == np.bincount(codes).argmax())
        first, second = values.take(wrap(alike[:2])).to_pylist()
        warnings.append(
            f"{first!r} and {second!r} in column {name!r} are two groups, though they differ only "
            "in letter case, spaces or Unicode form. If they mean the same, spell them alike."
        )
    return warnings


def uncosted_rows(provenance: Provenance, unknown: int) -> list[str]:
    """Warn of costs that leave out so many unknown rows."""
    if not unknown or not provenance.costs or provenance.has_control:
        return []
    return [
        f"{unknown:,} unknown rows are outside the confusion matrix, so `cost` takes them to be "
        "free. To estimate their cost, give a control group (--control, --control-rate)."
    ]


def few_controls(provenance: Provenance) -> list[str]:
    """Warn of a control group that is too small."""
    if not 0 < provenance.control_rows < FEW_ROWS:
        return []
    return [
        f"The control group has only {provenance.control_rows} rows, too few to stand for the "
        "unknown ones. Use more days (--last), or a higher control_rate in production."
    ]


def blocked_rows(fall: RateFall | None, scale: ScoreScale) -> list[str]:
    """Warn of top scores whose rows seem to have been blocked."""
    if fall is None:
        return []
    # In the column's own type, the score prints with the fewest digits.
    score = np.dtype(scale.score_type).type(scale.turned(fall.score))
    return [
        f"Only {fall.rate:.1%} of the {fall.rows:,} rows that score "
        f"{'below' if scale.reversed else 'above'} {score!s} are positive, "
        f"against {fall.band_rate:.1%} of the next {fall.band_rows:,}. If such rows were blocked "
        "and so never got their label, they are counted as false alarms: name them with "
        "`unknown` (--unknown)."
    ]


def late_events(provenance: Provenance) -> list[str]:
    """Warn of a maturity that too many events outlast."""
    older, calendar = provenance.older_events, provenance.calendar
    if older is None or older.share >= _LEAST_MATURE_SHARE:
        return []
    if older.all - older.mature < _FEWEST_LATE_EVENTS:
        return []
    days = f" of {calendar.maturity_days}d" if calendar else ""
    return [
        f"Only {older.mature:,} of the {older.all:,} events of the window's older days came "
        f"within the `maturity`{days}. Rows whose events come later count as negative, so "
        "precision reads low. Raise `maturity` (--maturity)."
    ]


def dropped_volume(provenance: Provenance) -> list[str]:
    """Warn, where flagged rows are counted, that dropped rows are missing from the count."""
    roles = provenance.dropped_for
    if not roles:
        return []
    return [
        f"Rows with no {' or no '.join(roles)} were dropped, so alerts, alert_rate, alerts_per_day "
        "and top leave them out, though production sees them. To keep them, pass "
        f"{' and '.join(HOW_TO_KEEP[role] for role in roles)}."
    ]


def many_dropped(provenance: Provenance, kept: int) -> list[str]:
    """Warn, where there are verdicts or alerts, that a large share of the log was dropped."""
    dropped, roles = provenance.dropped, provenance.dropped_for
    if dropped < FEW_ROWS:
        return []
    share = dropped / (dropped + kept)
    if share < _LARGE_DROPPED_SHARE:
        return []
    options = " and ".join(HOW_TO_KEEP[role] for role in roles)
    remedy = f"To keep them, pass {options}." if roles else "Fill in the missing values."
    return [
        f"{dropped:,} of the {dropped + kept:,} rows ({share:.0%}) were dropped for a missing "
        f"value, so verdicts and alerts cover only the rest. {remedy}"
    ]
