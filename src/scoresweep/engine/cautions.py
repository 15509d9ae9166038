"""Finds where the positive rate falls sharply among the top scores, as blocked rows make it.

Each of a ladder of cuts ends a top, and each later cut a band below it. The cuts are corners of the
first span and the edges of the others, so that the cost does not grow with the log.

Reasons to doubt a result's figures, as sentences.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.core.options import HOW_TO_KEEP
from scoresweep.core.provenance import Provenance
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.alloc import Array
from scoresweep.engine.span import Span, running_sums
from scoresweep.engine.sweep import Sweep

_FAR = 2
"""The band's rate must be at least this many times the top's."""
_LEAST_LOG_RATIO = 14
"""One test of equal rates passes this with a chance near 1e-7, which allows for thousands."""
_FEWEST_ROWS = 10
"""A smaller top may be a few outliers."""
_LADDER = np.unique((1.25 ** np.arange(100)).astype(np.int64)) - 1


class RateFall(NamedTuple):
    score: float
    """The top is all that is riskier than this, on the sweep's scale."""
    rows: int
    rate: float
    band_rows: int
    band_rate: float


def rate_fall(sweep: Sweep, scale: ScoreScale, frequency: bool) -> RateFall | None:
    """Return the surest fall, if it is beyond chance. Rows with no score are left out.

    Weights give the rates. The test counts rows, unless the weights are `frequency` weights.
    """
    # A cut is a row of: its score, the rows of either class, and their weights.
    rows = np.cumsum([[0, 0], *(each[:2] for each in sweep.span_rows)], axis=0)
    edges = np.column_stack([np.append(sweep.highest, np.nan), rows, *sweep.edges[:2]])
    looked = range(min(len(sweep), 1 + (sweep.highest[0] == sweep.lowest[0])))
    spans = list(sweep.map(partial(_cuts, scale), looked))
    for cuts, above in zip(spans, rows, strict=False):
        for each in cuts:
            each[:, 1:3] += above
    chosen = _LADDER[len(sweep) > _LADDER] + 1
    scored = chosen[sweep.lowest[chosen - 1] >= scale.lowest]
    tops = np.concatenate([edges[scored], *(cuts[1] for cuts in spans)])
    ends = np.concatenate([edges[scored], *(cuts[2] for cuts in spans)])
    counted = slice(2, 4) if frequency else slice(2)
    scores, unscored = tops[:, 0], spans[0][0][0, 1:]
    top, band = tops[:, 1:] - unscored, ends[:, 1:] - tops[:, None, 1:]
    with np.errstate(invalid="ignore", divide="ignore"):
        rates, band_rates = _rate(top[:, 2:]), _rate(band[..., 2:])
        small = 2 * top[:, 2:].sum(axis=1) <= edges[-1, 3:].sum() - unscored[2:].sum()
        usable = (small & (top[:, counted].sum(axis=1) >= _FEWEST_ROWS))[:, None] & (
            band[..., 0] > 0
        )
        i, j = np.nonzero(usable & (_FAR * rates[:, None] <= band_rates))
        if not len(i):
            return None
        statistics = _log_likelihood_ratio(top[i, counted], band[i, j, counted])
    best = int(statistics.argmax())
    if statistics[best] < _LEAST_LOG_RATIO:
        return None
    i, j = i[best], j[best]
    sizes = int(top[i, :2].sum()), int(band[i, j, :2].sum())
    return RateFall(scores[i].item(), sizes[0], rates[i].item(), sizes[1], band_rates[i, j].item())


def _cuts(scale: ScoreScale, span: Span) -> list[Array]:
    """Return the cut below the rows that are always flagged; some above corners; and at them."""
    through, before, level, *_ = span.corners()
    some = _LADDER[len(through) > _LADDER]
    scores = span.positives.scores[through[some] - 1].astype(np.float64)
    real = scale.real(scores)
    some, scores = some[real], scores[real]
    first = [run.flagged(scale.highest) if scale.highest else 0 for run in span.runs[:2]]
    entries = (
        np.concatenate([first[:1], np.where(some > 0, through[some - 1], 0), through[some]]),
        np.concatenate([first[1:], before[some], level[some]]),
    )
    rows = (
        running_sums(run.columns["rows"])[index] if "rows" in run.columns else index
        for run, index in zip(span.runs, entries, strict=False)
    )
    cuts = np.column_stack(
        [np.concatenate([[0], scores, scores]), *rows, *span.tally(*entries)[:2]]
    )
    return np.split(cuts, [1, 1 + len(some)])


def _rate(classes: Array) -> Array:
    rate: Array = classes[..., 0] / (classes[..., 0] + classes[..., 1])
    return rate


def _log_likelihood_ratio(top: Array, band: Array) -> Array:
    """Return half of G, for two rates against one; 0 where the top's is not the lower."""
    cells = np.stack([top, band], axis=1)
    margins = cells.sum(axis=1, keepdims=True) * cells.sum(axis=2, keepdims=True)
    expected = margins / cells.sum(axis=(1, 2), keepdims=True)
    ratio = np.nansum(cells * np.log(cells / expected), axis=(1, 2))
    return np.where(_rate(top) < _rate(band), ratio, 0)


FEW_ROWS = 30
"""With fewer rows in a class, its rates are uncertain by more than about 18 points."""
_MATURE_SHARE, _FEWEST_LATE = 0.9, 3
_MANY_DROPPED = 0.1


def cautions(positives: int, negatives: int, roc_auc: float) -> list[str]:
    """Return the warnings for a log with so many rows in each class, and this area."""
    found = []
    for name, rows in (("positive", positives), ("negative", negatives)):
        if rows == 0:
            found.append(f"No row is {name}, so figures that need both classes are undefined.")
        elif rows < FEW_ROWS:
            counted = f"{rows} rows are" if rows > 1 else "1 row is"
            found.append(f"Only {counted} {name}: too few to conclude anything.")
    if roc_auc <= 0.5:
        found.append(
            f"roc_auc is {roc_auc:.4g}, no better than chance: is the score or the label reversed?"
            + " See lower_is_positive (--lower-is-positive)." * (roc_auc < 0.5)
        )
    elif roc_auc == 1:
        found.append(
            "roc_auc is exactly 1: is there leakage from the label, or are these training rows?"
        )
    return found


def few_controls(provenance: Provenance) -> list[str]:
    if not 0 < provenance.control_rows < FEW_ROWS:
        return []
    return [
        f"The control group has only {provenance.control_rows} rows, too few to stand for the "
        "unknown ones. Use more days (--last), or a higher control_rate in production."
    ]


def blocked_rows(fall: RateFall | None, scale: ScoreScale) -> list[str]:
    if fall is None:
        return []
    score = np.dtype(scale.score_type).type(scale.turned(fall.score))  # for its shortest digits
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
    if older is None or older.share >= _MATURE_SHARE or older.all - older.mature < _FEWEST_LATE:
        return []
    days = f" of {calendar.maturity_days}d" if calendar else ""
    return [
        f"Only {older.mature:,} of the {older.all:,} events of the window's older days came within "
        f"the `maturity`{days}. The rows of the others count as negative, so precision reads low. "
        "Raise `maturity` (--maturity)."
    ]


def dropped_volume(provenance: Provenance) -> list[str]:
    """Return the warning for one who asks how many rows are flagged."""
    if not (roles := provenance.dropped_for):
        return []
    return [
        f"Rows with no {' or no '.join(roles)} were dropped, so alerts, alert_rate, alerts_per_day "
        "and top leave them out, though production sees them. To keep them, pass "
        f"{' and '.join(HOW_TO_KEEP[role] for role in roles)}."
    ]


def many_dropped(provenance: Provenance, kept: int) -> list[str]:
    """Return the warning for one who is given a verdict or alerts on a part of the log."""
    dropped, roles = provenance.dropped, provenance.dropped_for
    if dropped < FEW_ROWS or (share := dropped / (dropped + kept)) < _MANY_DROPPED:
        return []
    remedy = " and ".join(HOW_TO_KEEP[role] for role in roles)
    return [
        f"{dropped:,} of the {dropped + kept:,} rows ({share:.0%}) were dropped for a missing "
        "value, so verdicts and alerts cover only the rest. "
        + (f"To keep them, pass {remedy}." if roles else "Fill in the missing values.")
    ]
