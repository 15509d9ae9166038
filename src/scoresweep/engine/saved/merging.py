"""Merge results and saved sweeps into the result that all their rows would give together."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from scoresweep.core import progress
from scoresweep.core.costs import Costs, read_costs
from scoresweep.core.days import period_of_per
from scoresweep.core.errors import InputError
from scoresweep.core.provenance import NamedProvenance, Provenance, check_mergeable, merged
from scoresweep.core.uris import without_secrets
from scoresweep.engine.budget import MIB, Budget
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run
from scoresweep.engine.saved.shared_rows import SharedRows, SharedScores
from scoresweep.engine.saved.sweep_file import load
from scoresweep.engine.sorting.collector import TargetCollector
from scoresweep.engine.sorting.rows import Rows
from scoresweep.engine.span import Span
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.units.ids import without_ids
from scoresweep.scan.columns.temporal import period_key

MOST_ROW_BYTES = 256 * MIB
"""Past this, a merge goes through spill files, however much memory there is."""


def merge_results(
    parts: Iterable[Any],
    costs: Costs | Mapping[str, float] | str | None,
    budget: Budget,
    allow_overlap: bool = False,
) -> Result:
    """Merge results and saved sweeps, opening one at a time. `costs` replaces theirs.

    A part whose rows were all left out is given as its `Provenance` alone.
    """
    excess = max(0, budget.row_bytes - MOST_ROW_BYTES)
    sort_budget = replace(budget, limit=budget.limit - excess)
    collector = None
    overlaps = _Overlaps()
    shared_rows = SharedRows()
    shared_scores = SharedScores()
    named: list[NamedProvenance] = []
    for number, part in enumerate(parts, 1):
        if isinstance(part, Provenance):
            name, result, provenance = f"part {number}", None, part
        else:
            name, result = _opened(number, part, budget.threads)
            overlaps.check_repeat(name, result)
            provenance = result.provenance
        if costs is not None:
            provenance = replace(provenance, costs=read_costs(costs, amount=provenance.has_amount))
        named.append((name, provenance))
        check_mergeable(named[0], named[-1])
        if "per" in provenance.options:
            overlaps.check_keys_of_per(named)
        if result is None:
            continue
        if not allow_overlap:
            shared_rows.check(name, provenance)
            shared_scores.add(result.sweep)
        if collector is None:
            collector = TargetCollector(sort_budget, provenance.has_unknown)
        for span, sides in enumerate(result.sweep.map(_rows_of_span)):
            collector.add((number, span), sides)
        progress.report("reading", number, None)
    if collector is None:
        raise InputError("There is nothing to merge. Give results, or files that `save` wrote.")
    whole = merged(named)
    sweep = Sweep.of(collector.finish(), budget.workspace)
    doubt = overlaps.copy_warning or shared_rows.warning
    if doubt and not allow_overlap:
        whole = replace(whole, warnings=(*whole.warnings, *shared_scores.settle(doubt, sweep)))
    return Result(sweep, whole, budget.threads)


class _Overlaps:
    """Remembers the parts so far, to notice rows that would count twice."""

    def __init__(self) -> None:
        self._identities: set[object] = set()
        self._name_by_contents: dict[str, str] = {}
        self._part_by_period: dict[Any, int] = {}
        self.copy_warning: str | None = None

    def check_repeat(self, name: str, result: Result) -> None:
        """Refuse a part that was given before, and note the first that looks like a copy."""
        sweep = result.sweep
        if sweep.identity in self._identities:
            raise InputError(f"Cannot merge {name}: it is given twice. Give each part once.")
        self._identities.add(sweep.identity)
        provenance = replace(result.provenance, files=())
        contents = repr((provenance, sweep.counts, sweep.summary, result.score_range))
        original = self._name_by_contents.setdefault(contents, name)
        if original != name and self.copy_warning is None:
            self.copy_warning = (
                f"{name} has the same options, counts and figures as {original}. If it is a copy, "
                "its rows count twice: leave it out. If not, pass allow_overlap=True "
                "(--allow-overlap)."
            )

    def check_keys_of_per(self, named: list[NamedProvenance]) -> None:
        """Refuse the last of these parts if it may share a key of `per` with an earlier one."""
        number = len(named) - 1
        name, provenance = named[number]
        per = ", ".join(provenance.options["per"])
        column_and_period = period_of_per(provenance.options)
        if column_and_period is None:
            if number > 0:
                raise InputError(
                    f"Cannot merge {name} with {named[0][0]}: a key of `per` ({per}) that is in "
                    "both would count twice. Evaluate their logs together, or add a period such "
                    "as 'day(ts)' to `per`."
                )
            return
        _, period = column_and_period
        for day in sorted(provenance.key_days):
            key = period_key(day, period)
            owner = self._part_by_period.setdefault(key, number)
            if owner != number:
                raise InputError(
                    f"Cannot merge {name} with {named[owner][0]}: both have rows of {key}, so a "
                    f"key of `per` ({per}) may count twice. Evaluate their logs together, or "
                    f"split them between {period}s."
                )


def _opened(number: int, part: Any, threads: int) -> tuple[str, Result]:
    """Return the name that messages give to a part, and its result."""
    if isinstance(part, Result):
        return f"part {number}", part
    if isinstance(part, str | os.PathLike):
        return without_secrets(os.fsdecode(part)), load(part, threads)
    kind = type(part).__name__  # Its value could be a list of URIs, with their passwords.
    raise InputError(f"Part {number} is of type {kind}, not a result or a saved sweep's path.")


def _rows_of_span(span: Span) -> list[list[Rows]]:
    """Return a span's entries as a collector takes them.

    The scores become float64, which holds those of any part exactly.
    """
    rows = []
    for side, run in enumerate(span.runs):
        columns = without_ids(run).without("group").columns
        rows.append(Rows.of_run(Run(run.scores.astype(np.float64), columns), positive=side == 0))
    labelled, unknown = rows[:2], rows[2:]
    return [labelled, unknown] if unknown else [labelled]
