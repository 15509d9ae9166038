"""One read of a log of many classes: arguments in, a result out."""

from collections.abc import Mapping
from typing import Any

from scoresweep.analysis.result import Result
from scoresweep.available_inputs import available_inputs
from scoresweep.engine.budget import Budget
from scoresweep.engine.pipeline import SortedTarget, sweep_locally
from scoresweep.engine.threads import each
from scoresweep.multiclass.result import ClassesResult
from scoresweep.options import as_given
from scoresweep.scan.classes.arguments import read_arguments
from scoresweep.scan.classes.scanner import ClassScanner


class ClassQuery:
    """The arguments of `evaluate_classes`, checked as far as they can be without the data."""

    def __init__(self, source: Any, arguments: Mapping[str, Any]) -> None:
        self._columns, self._options = read_arguments(source, arguments)
        self._budget = Budget.of(self._options)
        self.available = available_inputs(as_given(self._options))

    def run(self) -> ClassesResult:
        budget, scheduler = self._budget, self._options.scheduler
        if scheduler is None:
            scan = ClassScanner(self._columns, self._options, budget.threads)
            targets = sweep_locally(scan, budget)
        else:
            from scoresweep.engine.dask.driver import sweep_on_dask

            scan = ClassScanner(self._columns, self._options)
            targets = sweep_on_dask(scan, scheduler)

        def result(target: SortedTarget) -> Result:
            return Result(target.sweep, target.provenance, budget.threads)

        scored = each(result, targets, budget.threads)
        return ClassesResult(scan.counts, scored, scan.provenance, scan.threshold, budget)
