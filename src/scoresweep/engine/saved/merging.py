"""The result of several results' rows together."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from scoresweep.core import progress
from scoresweep.core.costs import Costs, read_costs
from scoresweep.core.errors import InputError
from scoresweep.core.options import period_of_per
from scoresweep.core.provenance import NamedProvenance, check_mergeable, merged
from scoresweep.core.uris import without_secrets
from scoresweep.engine.budget import MIB, Budget
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run
from scoresweep.engine.saved.sweep_file import load
from scoresweep.engine.sorting.collector import TargetCollector
from scoresweep.engine.sorting.rows import Rows
from scoresweep.engine.span import Span
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.units.ids import without_ids
from scoresweep.scan.columns.temporal import period_key

MOST_ROW_BYTES = 256 * MIB
"""Merging streams: past this it goes through spill files, however much memory there is."""


def merge_results(
    parts: Iterable[Any], costs: Costs | Mapping[str, float] | str | None, budget: Budget
) -> Result:
    """Merge results and saved sweeps, opening one at a time. `costs` replaces theirs."""
    spare = max(0, budget.row_bytes - MOST_ROW_BYTES)
    share, collector = replace(budget, limit=budget.limit - spare), None
    named: list[NamedProvenance] = []
    seen, periods, alike, copies = set(), dict[Any, int](), dict[str, str](), []
    for number, part in enumerate(parts, 1):
        name, result = _opened(number, part, budget.threads)
        if result.sweep.identity in seen:
            raise InputError(f"Cannot merge {name}: it is given twice. Give each part once.")
        seen.add(result.sweep.identity)
        provenance, sweep = result.provenance, result.sweep
        contents = replace(provenance, files=()), sweep.counts, sweep.summary, result.score_range
        if (first := alike.setdefault(repr(contents), name)) != name:
            copies.append(
                f"{name} has the same options, counts and figures as {first}. If it is a copy, its "
                "rows count twice: leave it out."
            )
        if costs is not None:
            provenance = replace(provenance, costs=read_costs(costs, amount=provenance.has_amount))
        named.append((name, provenance))
        check_mergeable(named[0], named[-1])
        if "per" in provenance.options:
            _check_cards_apart(named, periods)
        collector = collector or TargetCollector(share, provenance.has_unknown)
        for span, batches in enumerate(result.sweep.map(_batches)):
            collector.add((number, span), batches)
        progress.report("reading", number, None)
    if collector is None:
        raise InputError("There is nothing to merge. Give results, or files that `save` wrote.")
    whole = merged(named)
    whole = replace(whole, warnings=(*whole.warnings, *copies[:1]))
    return Result(Sweep.of(collector.finish(), budget.workspace), whole, budget.threads)


def _check_cards_apart(named: list[NamedProvenance], periods: dict[Any, int]) -> None:
    """Refuse the last part if it may share a key of `per`. `periods` says which part has each."""
    number, (name, provenance) = len(named) - 1, named[-1]
    per, remedy = ", ".join(provenance.options["per"]), "Evaluate their logs together"
    if (period := period_of_per(provenance.options)) is None:
        if number:
            raise InputError(
                f"Cannot merge {name} with {named[0][0]}: a key of `per` ({per}) that is in both "
                f"would count twice. {remedy}, or add a period such as 'day(ts)' to `per`."
            )
        return
    for key in (period_key(day, period[1]) for day in sorted(provenance.key_days)):
        if (other := periods.setdefault(key, number)) != number:
            raise InputError(
                f"Cannot merge {name} with {named[other][0]}: both have rows of {key}, so a key "
                f"of `per` ({per}) may count twice. {remedy}, or split them between {period[1]}s."
            )


def _opened(number: int, part: Any, threads: int) -> tuple[str, Result]:
    if isinstance(part, Result):
        return f"part {number}", part
    if isinstance(part, str | os.PathLike):
        return without_secrets(os.fsdecode(part)), load(part, threads)
    raise InputError(f"Part {number} is {part!r}, not a result or a saved sweep's path.")


def _batches(span: Span) -> list[list[Rows]]:
    """Return a span's entries with float64 scores, which hold those of any part exactly."""
    batches = []
    for side, run in enumerate(span.runs):
        columns = without_ids(run).without("group").columns
        batches.append(Rows.of_run(Run(run.scores.astype(np.float64), columns), side == 0))
    return [batches[:2], *([each] for each in batches[2:])]
