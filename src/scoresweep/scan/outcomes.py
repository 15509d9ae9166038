"""Which rows have an outcome that cannot be known, and which stand in for them as a control."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.io.arrow.convert import Mask
from scoresweep.io.source import Chunk, Source
from scoresweep.scan.columns import numeric
from scoresweep.scan.conditions.predicates import Predicate, parse_conditions
from scoresweep.scan.stats import ScanStats

_FAR_DEVIATIONS, _FAR_RATIO = 4, 1.2
"""A control group's share must be off by both, so that neither chance nor a trifle warns."""


class Marks(NamedTuple):
    unknown: Mask | None = None
    control: Mask | None = None


class Outcomes:
    """The options `unknown`, `control` and `control_rate`."""

    def __init__(self, options: Options) -> None:
        self._unknown, self._control = map(parse_conditions, (options.unknown, options.control))
        self.rate = None if options.control_rate is None else _rate(options.control_rate)
        if bool(self._control) != (self.rate is not None) or (self._control and not self._unknown):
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
        return [*(each.name for each in (*self._unknown, *self._control)), *rates]

    def check_types(self, source: Source) -> None:
        for predicate in (*self._unknown, *self._control):
            for kind, file in source.types[predicate.name].items():
                predicate.check_type(kind, file)
        if isinstance(self.rate, str):
            numeric.float_type(self.rate, "control_rate", source)

    def marks(self, chunk: Chunk, stats: ScanStats) -> Marks:
        """Return the unknown rows and the control rows. One that meets both is a control row."""
        unknown, control = (_meeting(each, chunk, stats) for each in (self._unknown, self._control))
        return Marks(unknown if unknown is None or control is None else unknown & ~control, control)

    def weights(
        self,
        chunk: Chunk,
        marks: Marks,
        unknown: Mask | None,
        keep: Mask | None,
        sizes: dict[str, NDArray[Any]],
        stats: ScanStats,
    ) -> dict[str, NDArray[Any]]:
        """Return a batch's columns with the weight of a control row's cell, and its own volume.

        `unknown` holds the marked rows, and any that are kept with no label.
        """
        if marks.unknown is not None:
            stats.outcomes["unknown"] += int(np.count_nonzero(marks.unknown))
        if marks.unknown is None or marks.control is None or unknown is None:
            return sizes
        volume = sizes["weight"] if "weight" in sizes else np.ones(chunk.rows)
        rows, weight = np.flatnonzero(marks.control), volume.copy()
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
        if not isinstance(name := self.rate, str):
            return name
        rates, _ = numeric.read_sizes(own := chunk.only(control, [name]), name, "control_rate")
        if (bad := ~((rates > 0) & (rates <= 1))).any():
            row = int(bad.argmax())
            raise InputError(
                f"The control_rate column {name!r} holds {rates[row]:g} for the control row at "
                f"{own.place(row)}. Give each a chance above 0 and at most 1, such as 0.05."
            )
        return rates

    def check(self, stats: ScanStats) -> list[str]:
        """Return the warnings."""
        seen, warnings = stats.outcomes, []
        for name, predicates in (("unknown", self._unknown), ("control", self._control)):
            if predicates and not seen[name]:
                typed = " and ".join(repr(each.typed) for each in predicates)
                warnings.append(f"No row meets {name} (--{name}), {typed}. Check its spelling.")
        if warnings or not self._control:
            return warnings
        if lost := seen["control_lost"]:
            warnings.append(
                f"{lost:,} of the {seen['control']:,} control rows have no label or were dropped, "
                "so the cells hold too little of the unknown rows. Choose days on which they all "
                "have labels (--maturity)."
            )
        if others := seen["not_stood_for"]:
            warnings.append(
                f"{others:,} of the rows have no label and do not meet unknown (--unknown), so the "
                "control group does not stand for them: they are in no cell, and cost nothing. "
                "Choose days on which they have labels (--maturity)."
            )
        both, estimate = seen["control_volume"] + seen["unknown_volume"], seen["stands_for"]
        # The variance of the estimate if the rate were right.
        error = math.sqrt(seen["variance"] * both / estimate) if estimate else math.inf
        far = max(estimate, both) > _FAR_RATIO * min(estimate, both)
        if far and abs(estimate - both) > _FAR_DEVIATIONS * error:
            warnings.append(
                f"The control group is {seen['control_volume'] / both:.2%} of the control and "
                f"unknown rows, but control_rate (--control-rate) says "
                f"{seen['control_volume'] / estimate:.2%}. Correct the rate or the conditions."
            )
        return warnings


def _meeting(predicates: Sequence[Predicate], chunk: Chunk, stats: ScanStats) -> Mask | None:
    met = None
    for predicate in predicates:
        own = predicate.holds(chunk.columns[predicate.name], chunk.source_name)
        predicate.note_near_miss(chunk.columns[predicate.name], stats.near_misses)
        met = own if met is None else met & own
    return met


def _rate(typed: Any) -> float | str:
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
