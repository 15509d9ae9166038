"""One read of a log: options in, results out."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from scoresweep.core.available_inputs import AvailableInputs, available_inputs
from scoresweep.core.options import DaysAt, Options, as_given
from scoresweep.engine.budget import Budget
from scoresweep.engine.cautions import near_keys
from scoresweep.engine.group_sweeps import figures
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.pipeline import SortedTarget, sweep_locally
from scoresweep.engine.result import Result, Split
from scoresweep.engine.span import Span
from scoresweep.engine.sweep import Sweep
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.io.pins import Pins
from scoresweep.scan import row_digest
from scoresweep.scan.rereading import FirstRead, Rereading, SecondRead
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.settings import job_settings
from scoresweep.scan.time_window import window_bounds


class Query:
    """Options, checked as far as they can be without the data."""

    def __init__(
        self, options: Options, budget: Budget | None = None, *, rereads: bool = True
    ) -> None:
        """Without `rereads`, its results cannot read the source again, which spares the digest."""
        self.options = options
        self._rereads = rereads
        self._budget = budget or Budget.of(options)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The options as a job records them."""
        return job_settings(self.options)

    @property
    def available(self) -> AvailableInputs:
        """What metric names may rely on, so that they can be checked before any reading."""
        return available_inputs(as_given(self.options) | {"by": self.options.by})

    def sharing(self, pins: Pins) -> "Query":
        """Return a query that opens the same files and versions as others with these pins."""
        return Query(replace(self.options, pins=pins), self._budget, rereads=self._rereads)

    def counting(self, days_at: DaysAt | None) -> "Query":
        """Return a query whose read also counts each day's confusion matrix."""
        # A threshold that is chosen later may lie below the rows that the read holds for it.
        rereads = self._rereads or (days_at is not None and days_at.threshold is None)
        return Query(replace(self.options, days_at=days_at), self._budget, rereads=rereads)

    def run(self) -> tuple[Result, GroupedResult | None]:
        """Return the result of the one model, and its groups if the options have `by`."""
        (result_and_groups,) = self.run_models()
        return result_and_groups

    def run_models(
        self, second_read: SecondRead | None = None
    ) -> list[tuple[Result, GroupedResult | None]]:
        """Read the log once, and return each model's result, with its groups if there are any."""
        options = replace(self.options, pins=self.options.pins or Pins())
        bounds = window_bounds(options)
        budget = self._budget
        open_scan = partial(Scanner, options, rereads=self._rereads, second_read=second_read)
        if options.scheduler is None:
            # The keys of joined labels may take a quarter of the memory for rows.
            key_limit = SpillLimit(budget.row_bytes // 4, budget.spill_folder)
            scan = open_scan(threads=budget.threads, key_limit=key_limit)
            targets = sweep_locally(scan, replace(budget, limit=budget.limit - scan.held_bytes))
        else:
            from scoresweep.engine.dask.driver import sweep_on_dask

            scan = open_scan()
            targets = sweep_on_dask(scan, options.scheduler)
        options = replace(options, days_at=None)  # No second read counts the days again.
        if bounds.last is not None:
            options = replace(options, as_of=bounds.as_of)  # A second read may come on another day.
        # This read has judged the keys, perhaps by a `cluster` that a later one replaces.
        first_read = FirstRead(
            replace(options, allow_unused=True, repeated_keys="keep", spill_dir=budget.spill_dir),
            _digests(scan, targets),
            partial(_groups_of_models, budget.share(4)),  # It shares the memory with these results.
        )
        rereading = Rereading(first_read if self._rereads else None)
        return [
            self._result(target, rereading.of(number), scan)
            for number, target in enumerate(targets)
        ]

    def _result(
        self, target: SortedTarget, rereading: Rereading, scan: Scanner
    ) -> tuple[Result, GroupedResult | None]:
        provenance = target.provenance
        if target.keys is not None and (doubts := near_keys(target.keys)):
            provenance = replace(provenance, warnings=(*provenance.warnings, *doubts))
        threads = self._budget.threads
        split = split_of(target, scan)
        result = Result(target.sweep, provenance, threads, rereading, scan.daily_cells, split)
        if self.options.scheduler is not None:
            _ = result.rate_fall  # This is cached now, since the cluster may be gone later.
        return result, None if split is None else GroupedResult(result, *split)


def split_of(target: SortedTarget, scan: Scanner) -> Split | None:
    """Return the groups of a sorted target, if the scan has any."""
    if target.groups is None:
        return None
    return Split(target.keys, target.groups, figures(target.groups), scan.period_of_time)


def _groups_of_models(
    budget: Budget, options: Options, second_read: SecondRead
) -> list[GroupedResult | None]:
    return [groups for _, groups in Query(options, budget).run_models(second_read)]


def _digests(scan: Scanner, targets: list[SortedTarget]) -> list[Callable[[], int]]:
    """Return what gives each target's digest: the scan's, or else one taken from its sweep."""
    if scan.digests is not None:
        return [partial(int, digest) for digest in scan.digests]
    return [partial(_digest_of_sweep, target.sweep) for target in targets]


def _digest_of_sweep(sweep: Sweep) -> int:
    return row_digest.added(sweep.map(_digest_of_span))


def _digest_of_span(span: Span) -> int:
    classes = (row_digest.POSITIVE, row_digest.NEGATIVE, row_digest.UNKNOWN)
    return row_digest.added(
        row_digest.digest_of_class(run.scores, row_class, run.measure("rows"))
        for run, row_class in zip(span.runs, classes, strict=False)
    )
