"""The result of several results' rows together."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from scoresweep import progress
from scoresweep.engine.budget import MIB, Budget
from scoresweep.engine.collect import Collector
from scoresweep.engine.rows import Rows
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Span
from scoresweep.engine.sweep import Sweep
from scoresweep.errors import InputError
from scoresweep.sources.account import Account, Calendar
from scoresweep.storage.header import Saved
from scoresweep.vocabulary.costs import Costs

MOST_ROW_BYTES = 256 * MIB
"""Merging streams: past this it goes through spill files, however much memory there is."""


class _Part(NamedTuple):
    name: str
    account: Account
    costs: Costs | None


def unite(parts: Iterable[tuple[str, Saved]], budget: Budget) -> Saved:
    """Merge named results of one model each, opening one at a time."""
    spare = max(0, budget.row_bytes - MOST_ROW_BYTES)
    collector = Collector(replace(budget, limit=budget.limit - spare))
    seen: list[_Part] = []
    settings: dict[str, Any] = {}
    for name, saved in parts:
        own = _settings(saved)
        settings, weight_kind = settings or own, saved.weight_kind
        for setting, value in own.items():
            if value != settings[setting]:
                raise InputError(
                    f"Cannot merge {name} with {seen[0].name}: they differ in {setting} "
                    f"({value} and {settings[setting]}). Evaluate both with the same options."
                )
        for span, batches in enumerate(saved.sweep.map(_batches)):
            collector.add((len(seen), span), batches)
        seen.append(_Part(name, saved.account, saved.costs))
        progress.report("reading", len(seen), None)
    if not seen:
        raise InputError("There is nothing to merge. Give results, or files that `save` wrote.")

    account = _account(seen)
    costs = {part.costs for part in seen}
    if len(costs) > 1:
        warning = "The parts have different costs, so none of theirs is used."
        account = replace(account, warnings=(*account.warnings, warning))
    sweep = Sweep.of(collector.finish(), budget.threads)
    return Saved(sweep, account, weight_kind, costs.pop() if len(costs) == 1 else None)


def _settings(saved: Saved) -> dict[str, Any]:
    """Return what parts must agree on, in words."""
    calendar = saved.account.calendar
    maturity = calendar and calendar.maturity_days
    return {
        "the positive label": repr(saved.account.positive),
        "what they score": "hard predictions" if saved.account.hard_predictions else "scores",
        "maturity": f"{maturity}d" if maturity else "none",
        "weights": f"{saved.weight_kind} weights" if saved.sweep.weighted else "none",
        "amounts": "with amounts" if saved.sweep.has_amount else "none",
    }


def _batches(span: Span) -> list[Rows]:
    """Return a span's entries with float64 scores, which hold those of any part exactly."""
    batches = []
    for run, positive in ((span.positives, True), (span.negatives, False)):
        if len(run):
            columns = run.without("group", "cluster", "row").columns
            batches.append(Rows.of_run(Run(run.scores.astype(np.float64), columns), positive))
    return batches


def _account(parts: list[_Part]) -> Account:
    accounts = [part.account for part in parts]
    first = accounts[0]
    warnings = [warning for account in accounts for warning in account.warnings]
    names = sorted({account.score_names[0] for account in accounts})
    if len(names) > 1:
        warnings.append(f"The parts come from different columns: {', '.join(map(repr, names))}.")
    types = sorted({account.score_types[0] for account in accounts})
    if len(types) > 1:
        warnings.append(
            f"The parts' scores are of mixed types ({', '.join(types)}), and compare as float64."
        )
    newest = max(accounts, key=lambda a: (a.calendar and a.calendar.as_of) or date.min)
    return replace(
        first,
        score_types=(types[0] if len(types) == 1 else "float64",),
        clustered=any(account.clustered for account in accounts),
        options={
            k: v for k, v in first.options.items() if all(a.options.get(k) == v for a in accounts)
        },
        dropped=sum(account.dropped for account in accounts),
        left_out=dict(sum((Counter(account.left_out) for account in accounts), Counter())),
        unread_files=dict(sum((Counter(account.unread_files) for account in accounts), Counter())),
        calendar=_calendar(parts, newest.calendar, warnings),
        event_age_days=newest.event_age_days,
        files=tuple(dict.fromkeys(file for account in accounts for file in account.files)),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _calendar(parts: list[_Part], newest: Calendar | None, warnings: list[str]) -> Calendar | None:
    """Unite the parts' days, and add to `warnings` what is doubtful about them."""
    calendars = [part.account.calendar for part in parts if part.account.calendar]
    if len(calendars) < len(parts) or newest is None:
        if calendars:
            timeless = next(part.name for part in parts if not part.account.calendar)
            warnings.append(f"The result has no window, since {timeless} was made without `time`.")
        return None
    days = Counter(day for calendar in calendars for day in calendar.days)
    if shared := sorted(day for day, count in days.items() if count > 1):
        warnings.append(
            f"The parts' windows overlap on {len(shared):,} of their days, first on {shared[0]}. "
            "A row that is in two parts counts twice."
        )
    with_rows = frozenset().union(*(calendar.days_with_rows for calendar in calendars))
    return replace(newest, days=frozenset(days), days_with_rows=with_rows)
