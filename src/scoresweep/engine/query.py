"""One read of a log: options in, results out."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from scoresweep.core.options import AvailableInputs, Options, as_given, available_inputs
from scoresweep.engine.budget import Budget
from scoresweep.engine.group_sweeps import figures
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.pipeline import SortedTarget, sweep_locally
from scoresweep.engine.result import Result
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.scan.rereading import Rereading
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.settings import job_settings


class Query:
    """Options, checked as far as they can be without the data."""

    def __init__(self, options: Options, budget: Budget | None = None) -> None:
        self.options = options
        self._budget = budget or Budget.of(options)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The options as a job records them."""
        return job_settings(self.options)

    @property
    def available(self) -> AvailableInputs:
        """What metric names may rely on, so that they can be checked before any reading."""
        return available_inputs(as_given(self.options))

    def run(self) -> tuple[Result, GroupedResult | None]:
        """Return the result of the one model, and its groups if the options have `by`."""
        (result_and_groups,) = self.run_models()
        return result_and_groups

    def run_models(self) -> list[tuple[Result, GroupedResult | None]]:
        """Read the log once, and return each model's result, with its groups if there are any."""
        if self.options.scheduler is None:
            budget = self._budget
            # The keys of joined labels may take a quarter of the memory for rows.
            key_limit = SpillLimit(budget.row_bytes // 4, budget.spill_folder)
            scan = Scanner(self.options, (), budget.threads, key_limit)
            targets = sweep_locally(scan, replace(budget, limit=budget.limit - scan.held_bytes))
        else:
            from scoresweep.engine.dask.driver import sweep_on_dask

            scan = Scanner(self.options)
            targets = sweep_on_dask(scan, self.options.scheduler)
        # A second read shares the memory with these results.
        rereading = Rereading(self.options, partial(_groups_of_models, self._budget.share(4)))
        return [
            self._result(target, rereading.of(number), scan)
            for number, target in enumerate(targets)
        ]

    def _result(
        self, target: SortedTarget, rereading: Rereading, scan: Scanner
    ) -> tuple[Result, GroupedResult | None]:
        provenance, sweep, keys, groups = target
        result = Result(sweep, provenance, self._budget.threads, rereading)
        if self.options.scheduler is not None:
            _ = result.rate_fall  # This is cached now, since the cluster may be gone later.
        if groups is None:
            return result, None
        return result, GroupedResult(result, keys, groups, figures(groups), scan.period_of_time)


def _groups_of_models(budget: Budget, options: Options) -> list[GroupedResult | None]:
    return [groups for _, groups in Query(options, budget).run_models()]
