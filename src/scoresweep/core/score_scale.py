"""Converts between users' scores and a sweep's, on which higher always means riskier."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core.errors import InputError

MISSING_SCORES = {"never_flag": -math.inf, "always_flag": math.inf}
"""Where a sweep keeps the rows that have no score: they tie for last, or for first."""


class ScoreScale(NamedTuple):
    """How one column's scores are held in a sweep."""

    score_type: str = "float64"
    """The type that a typed threshold is rounded to: "float16", "float32" or "float64"."""
    reversed: bool = False
    """Whether the user's lower scores are the riskier."""
    missing: float | None = None
    """One of `MISSING_SCORES`, if such rows are kept. It is no threshold."""

    def turned(self, scores: Any) -> Any:
        """Return a user's scores on the sweep's scale, or the other way round.

        Subtracting, unlike negating, does not turn 0.0 into -0.0.
        """
        return 0.0 - scores if self.reversed else scores

    def rounded(self, typed: Any) -> float:
        """Return a typed threshold on the sweep's scale, as the score column would store it.

        So 0.7 flags a float32 0.7.
        """
        try:
            exact = float(typed)
        except (TypeError, ValueError, OverflowError):
            exact = math.nan
        if math.isnan(exact):
            raise InputError(f"A threshold must be a number, not {typed!r}.")
        with np.errstate(over="ignore"):
            rounded = float(np.dtype(self.score_type).type(exact))
        # Past the type's range, an infinity would flag other rows than the number typed.
        threshold = rounded if math.isfinite(rounded) else exact
        return max(float(self.turned(threshold)), self.lowest)

    def shown(self, threshold: float | None) -> float | None:
        """Return a sweep's threshold on the user's scale; None if it reaches no score."""
        return None if threshold is None or threshold == self.missing else self.turned(threshold)

    @property
    def lowest(self) -> float:
        """The lowest threshold: it flags every row that can be flagged."""
        return -sys.float_info.max if self.missing == -math.inf else -math.inf

    @property
    def highest(self) -> float | None:
        """The threshold that reaches no score: it flags only the rows that always are."""
        return math.inf if self.missing == math.inf else None

    def real(self, falling: Any) -> slice:
        """Return the part of some distinct scores, highest first, that is not the missing one."""
        if self.missing is None or not len(falling):
            return slice(None)
        start = 1 if falling[0] == self.highest else 0
        stop = len(falling) - 1 if falling[-1] < self.lowest else len(falling)
        return slice(start, stop)
