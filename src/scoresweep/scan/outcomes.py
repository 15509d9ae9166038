"""Which rows have an outcome that cannot be known, and which stand in for them as a control."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.time_zone import read_zone
from scoresweep.io.arrow.convert import Mask
from scoresweep.io.source import Chunk, Source
from scoresweep.scan.columns import numeric
from scoresweep.scan.conditions.predicates import parse_conditions, rows_meeting
from scoresweep.scan.stats import ScanStats

# A control group's share gets a warning only if it is off by both of these, so that neither
# chance nor a trifling difference causes one.
_FAR_STANDARD_ERRORS = 4
_FAR_RATIO = 1.2
# It is refused if it is off by both of these, which bursts of rows on one card do not explain.
_WRONG_STANDARD_ERRORS = 10
_WRONG_RATIO = 1.5
# So many control rows with no label, and such a share of them, plainly change the figures.
_MANY_LOST = 10
_LARGE_LOST_SHARE = 0.05


class Marks(NamedTuple):
    """The rows that meet `unknown`, and those that meet `control`. None if it is not set."""

    unknown: Mask | None = None
    control: Mask | None = None


class Outcomes:
    """The options `unknown`, `control` and `control_rate`."""

    def __init__(self, options: Options) -> None:
        zone = read_zone(options.timezone)
        self._unknown = parse_conditions(options.unknown, zone)
        self._control = parse_conditions(options.control, zone)
        self.predicates = [*self._unknown, *self._control]
        self.rate = None if options.control_rate is None else _parse_rate(options.control_rate)
        """A number, or the name of a column."""
        wants_control = self._control or self.rate is not None
        if wants_control and not (self._unknown and self._control and self.rate is not None):
            raise InputError(
                "A control group needs all three of unknown (--unknown), the rows with no outcome; "
                "control (--control), those let through at random; and control_rate "
                "(--control-rate), the chance of that."
            )
        if self._control and options.no_labels:
            raise InputError("A control group (--control) needs labels. Leave out no_labels.")
        if self._control and options.weight is not None and options.weight_kind == "frequency":
            raise InputError(
                'A control group (--control) is a sample, so weight_kind cannot be "frequency". '
                "Give each row on its own, or leave out weight_kind (--weight-kind)."
            )

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        rates = [self.rate] if isinstance(self.rate, str) else []
        return [predicate.name for predicate in self.predicates] + rates

    def check_types(self, source: Source) -> None:
        for predicate in self.predicates:
            for kind, file in source.types[predicate.name].items():
                predicate.check_type(kind, file)
        if isinstance(self.rate, str):
            numeric.float_type(self.rate, "control_rate", source)

    def marks(self, chunk: Chunk, stats: ScanStats) -> Marks:
        """Return the unknown rows and the control rows. One that meets both is a control row."""
        unknown = rows_meeting(self._unknown, chunk, stats.near_misses)
        control = rows_meeting(self._control, chunk, stats.near_misses)
        if unknown is not None and control is not None:
            unknown = unknown & ~control
        return Marks(unknown, control)

    def weights(
        self,
        chunk: Chunk,
        marks: Marks,
        unknown: Mask | None,
        keep: Mask | None,
        sizes: dict[str, NDArray[Any]],
        stats: ScanStats,
    ) -> dict[str, NDArray[Any]]:
        """Return `sizes`, the weights and amounts, as a control group changes them.

        In its cell, a control row weighs as much as the unknown rows that it stands for. As an
        alert it counts only for itself, which is its "volume".

        `unknown` holds the marked rows, and any that are kept with no label.
        """
        if marks.unknown is not None:
            stats.outcomes["unknown"] += int(np.count_nonzero(marks.unknown))
        if marks.unknown is None or marks.control is None or unknown is None:
            return sizes
        volume = sizes["weight"] if "weight" in sizes else np.ones(chunk.rows)
        rows = np.flatnonzero(marks.control)
        weight = volume.copy()
        rates = self._rates(chunk, marks.control) if len(rows) else 1.0
        scaled = volume[rows] / rates
        weight[rows] = np.where(unknown[rows], volume[rows], scaled)
        in_cells = ~unknown[rows] if keep is None else ~unknown[rows] & keep[rows]
        # A row with no weight is refused or dropped later.
        sums = {
            "control": len(rows),
            "control_in_cells": int(np.count_nonzero(in_cells)),
            "control_lost": int(np.count_nonzero(~in_cells & (volume[rows] != 0))),
            "not_stood_for": int(np.count_nonzero(unknown & ~(marks.unknown | marks.control))),
            "control_volume": np.nansum(volume[rows]),
            "unknown_volume": np.nansum(volume[marks.unknown]),
            "stands_for": np.nansum(scaled),
            "variance": np.nansum(scaled**2 * (1 - rates)),
        }
        stats.outcomes.update(sums)
        return sizes | {"weight": weight, "volume": volume}

    def _rates(self, chunk: Chunk, control: Mask) -> Any:
        """Return the control rate: one number, or an array with one for each control row."""
        if not isinstance(self.rate, str):
            return self.rate
        control_rows = chunk.only(control, [self.rate])
        rates, _ = numeric.read_sizes(control_rows, self.rate, "control_rate")
        invalid = ~((rates > 0) & (rates <= 1))
        if invalid.any():
            row = int(invalid.argmax())
            raise InputError(
                f"The control_rate column {self.rate!r} holds {rates[row]:g} for the control row "
                f"at {control_rows.place(row)}. Give each a chance above 0 and at most 1, such as "
                "0.05."
            )
        return rates

    def check(self, stats: ScanStats) -> list[str]:
        """Refuse a control group that plainly gives wrong figures, and warn of lesser doubts."""
        sums = stats.outcomes
        warnings = []
        for name, predicates in (("unknown", self._unknown), ("control", self._control)):
            if predicates and not sums[name]:
                typed = " and ".join(repr(predicate.typed) for predicate in predicates)
                warnings.append(f"No row meets {name} (--{name}), {typed}. Check its spelling.")
        if warnings or not self._control:
            return warnings
        if lost := sums["control_lost"]:
            message = (
                f"{lost:,} of the {sums['control']:,} control rows have no label or were dropped, "
                "so the control group stands for too few of the unknown rows. Choose days on "
                "which they all have labels (--maturity)."
            )
            if lost >= max(_MANY_LOST, _LARGE_LOST_SHARE * sums["control"]):
                raise InputError(message)
            warnings.append(message)
        if others := sums["not_stood_for"]:
            warnings.append(
                f"{others:,} of the rows have no label and do not meet unknown (--unknown), so "
                "the control group does not stand for them: they are outside the confusion "
                "matrix, and cost nothing. Choose days on which they have labels (--maturity)."
            )
        # The control group and its rate estimate how many rows would have been unknown.
        actual = sums["control_volume"] + sums["unknown_volume"]
        estimate = sums["stands_for"]
        # The standard error that the estimate would have if the rate were right.
        error = math.sqrt(sums["variance"] * actual / estimate) if estimate else math.inf
        far = max(estimate, actual) > _FAR_RATIO * min(estimate, actual)
        if far and abs(estimate - actual) > _FAR_STANDARD_ERRORS * error:
            message = (
                f"The control group is {sums['control_volume'] / actual:.2%} of the control and "
                f"unknown rows, but control_rate (--control-rate) says "
                f"{sums['control_volume'] / estimate:.2%}. Correct the rate or the conditions."
            )
            # A few heavy rows can make a weighted share far less sure than its error says.
            is_counted = sums["control_volume"] == sums["control"]
            is_wrong = max(estimate, actual) > _WRONG_RATIO * min(estimate, actual)
            if is_counted and is_wrong and abs(estimate - actual) > _WRONG_STANDARD_ERRORS * error:
                raise InputError(message)
            warnings.append(message)
        return warnings


def _parse_rate(typed: Any) -> float | str:
    """Return a chance, or the name of a column of them."""
    try:
        if isinstance(typed, str) and typed.endswith("%"):
            rate = float(f"{typed[:-1].strip()}e-2")
        else:
            rate = float(typed) if isinstance(typed, str | Real) else math.nan
    except ValueError:
        return str(typed)
    if isinstance(typed, bool) or not 0 < rate <= 1:
        raise InputError(
            "control_rate (--control-rate) must be a chance above 0 and at most 1, such as 0.05, "
            f"or the name of a column; it is {typed!r}."
        )
    return rate
