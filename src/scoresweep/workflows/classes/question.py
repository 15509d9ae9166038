"""What is asked of many classes: their columns, metric names and requirements."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from scoresweep.core.available_inputs import AvailableInputs, available_inputs
from scoresweep.core.constraints import Limit
from scoresweep.core.errors import InputError, typo_of
from scoresweep.core.options import as_given
from scoresweep.core.quantities import Quantity
from scoresweep.core.scalars import listed
from scoresweep.engine.budget import Budget
from scoresweep.engine.cautions import near_keys
from scoresweep.engine.grouped_result import GroupedResult, sliced_provenances
from scoresweep.engine.pipeline import SortedTarget, key_order, sweep_locally
from scoresweep.engine.query import split_of
from scoresweep.engine.result import Result
from scoresweep.engine.threads import parallel_map
from scoresweep.io.arrow.convert import to_arrow
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.scan.classes.arguments import read_arguments
from scoresweep.scan.classes.scanner import ClassScanner
from scoresweep.stats.metrics import parser
from scoresweep.stats.metrics.group_mean import no_groups
from scoresweep.stats.metrics.whole_log import Count
from scoresweep.workflows.classes.counts import ClassesResult, ClassGroups
from scoresweep.workflows.classes.metrics import (
    OVERALL,
    Average,
    ClassesMetric,
    MeanOfGroups,
    OfOneClass,
    of_the_log,
    top_accuracy,
)

_AVERAGES = ("macro", "weighted", "micro")
_OF_THE_LOG = ("rows", "dropped", "empty_days")
_AVERAGE = re.compile(rf"({'|'.join(_AVERAGES)})\s*\((.+)\)", re.DOTALL | re.IGNORECASE)
_GROUP_MEAN = re.compile(r"group_mean\s*\((.+)\)", re.DOTALL | re.IGNORECASE)
_TOP = re.compile(r"accuracy\(k=([1-9]\d{0,8})\)")
_NO_SCORES = "{} needs scores (--score), one for each class. Here there are only predicted classes."


@dataclass(frozen=True)
class ClassesRequirement(Limit):
    """A limit on a metric: `macro(f1) >= 0.8`."""

    metric: ClassesMetric


@dataclass(frozen=True)
class ClassesQuestion:
    """The arguments of `evaluate_classes` that choose its figures, and not its rows."""

    metrics: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    strict: bool = False

    def amended(self, metrics: Iterable[str] = (), require: Iterable[str] = ()) -> Self:
        """Return this question, with each argument that a caller gave in place of its own."""
        return replace(
            self,
            metrics=tuple(listed(metrics)) or self.metrics,
            require=tuple(listed(require)) or self.require,
        )

    def check(self, available: AvailableInputs) -> None:
        """Refuse now the names that would otherwise fail after all the reading."""
        for name in self.metrics:
            parse_classes_metric(name, available)
        for text in self.require:
            parse_classes_requirement(text, available)


def parse_of_one_class(text: str, available: AvailableInputs) -> OfOneClass:
    """Read what each class has against the rest: `f1`, `roc_auc` or `recall(fpr<=0.01)`."""
    # Amounts and costs are then known names, so that no message says to give them.
    metric = _of_one_class(text, available | {"amount", "costs", "by"})
    needs = {metric.traits.needs} if isinstance(metric, Quantity) else metric.needs
    if needs & {"amount", "costs"}:
        raise InputError(
            f"{text!r} needs amounts or costs, which a multiclass evaluation does not take. Give "
            "`evaluate` one class against the rest (scoresweep eval --one-vs-rest)."
        )
    if "by" in needs:
        raise InputError(f"Put group_mean outside, as in group_mean(macro(f1)), not in {text!r}.")
    if "predicted" in available and not isinstance(metric, Quantity | Count):
        raise InputError(_NO_SCORES.format(text))
    return metric


def _of_one_class(text: str, available: AvailableInputs) -> OfOneClass:
    with suppress(InputError):
        return parser.parse_quantity(text, available)
    return parser.parse_metric(text, available)


def is_of_many_classes(text: Any) -> bool:
    """Whether a text has the form of a name of many classes."""
    name = "".join(str(text).lower().split())
    return name in OVERALL or bool(_AVERAGE.fullmatch(name) or _TOP.fullmatch(name))


def parse_classes_metric(text: Any, available: AvailableInputs) -> ClassesMetric:
    """Read a name such as `accuracy`, `macro(f1)` or `weighted(recall(fpr<=0.01))`."""
    if not isinstance(text, str):
        raise InputError(f"Expected a text such as 'macro(f1)', not {text!r}.")
    if mean := _GROUP_MEAN.fullmatch(text.strip()):
        if "by" not in available:
            raise no_groups(text)
        return MeanOfGroups(parse_classes_metric(mean[1], available - {"by"}))
    if average := _AVERAGE.fullmatch(text.strip()):
        inner = average[2].strip()
        return Average(average[1].lower(), inner, parse_of_one_class(inner, available))
    name = "".join(text.lower().split())
    if name in _OF_THE_LOG:
        return of_the_log(parser.parse_metric(name, available))
    top = _TOP.fullmatch(name)
    metric = top_accuracy(int(top[1])) if top else OVERALL.get(name)
    if metric is None:
        raise _unknown(text, available)
    if metric.needs_scores and "predicted" in available:
        raise InputError(_NO_SCORES.format(text))
    return metric


def _unknown(text: str, available: AvailableInputs) -> InputError:
    with suppress(InputError):
        _of_one_class(text, available)
        return InputError(
            f"Each class has its own {text}. Write macro({text}), weighted({text}) or "
            f"micro({text})."
        )
    known = [*(f"{average}(METRIC)" for average in _AVERAGES), *OVERALL, "accuracy(k=3)"]
    hint = typo_of(text, OVERALL) or f" Use {', '.join(known)}."
    return InputError(f"There is no metric {text!r} of many classes.{hint}")


def parse_classes_requirement(text: str, available: AvailableInputs) -> ClassesRequirement:
    left, comparison, limit = parser.split_condition(text, "macro(f1) >= 0.8")
    metric = parse_classes_metric(left, available)
    parser.check_upper_limit(text, metric.traits, comparison, limit)
    return ClassesRequirement(text, comparison, limit, metric)


class ClassQuery:
    """The arguments of `evaluate_classes`, checked as far as they can be without the data."""

    def __init__(self, source: Any, arguments: Mapping[str, Any]) -> None:
        self._columns, self._options = read_arguments(source, arguments)
        self._budget = Budget.of(self._options)
        self.available = available_inputs(as_given(self._options) | {"by": self._options.by})

    def run(self) -> ClassesResult:
        """Read the log once, with each class as a target of the scan."""
        budget = self._budget
        scheduler = self._options.scheduler
        if scheduler is None:
            query_limit = SpillLimit(budget.row_bytes // 4, budget.spill_folder)
            scan = ClassScanner(self._columns, self._options, budget.threads, query_limit)
            targets = sweep_locally(scan, replace(budget, limit=budget.limit - scan.held_bytes))
        else:
            from scoresweep.engine.dask.driver import sweep_on_dask

            scan = ClassScanner(self._columns, self._options)
            targets = sweep_on_dask(scan, scheduler)

        def result(target: SortedTarget) -> Result:
            return Result(target.sweep, target.provenance, budget.threads)

        scored = parallel_map(result, targets, budget.threads)
        provenance = scan.provenance
        groups = _groups(scan, targets, scored)
        if groups is not None:
            warnings = (*provenance.warnings, *near_keys(groups.keys))
            provenance = replace(provenance, warnings=warnings)
        counts = scan.counts.of_all_groups()
        classes = ClassesResult(counts, scored, provenance, scan.threshold, budget, groups)
        uses_default_threshold = scan.threshold is not None and self._columns.threshold is None
        if uses_default_threshold and not classes.probabilities:
            raise InputError(
                "The scores do not all lie in [0, 1], so there is no default threshold at which a "
                "label is flagged. Give `threshold` (--threshold): for logits, 0."
            )
        return classes


def _groups(
    scan: ClassScanner, targets: list[SortedTarget], scored: list[Result]
) -> ClassGroups | None:
    if scan.counted_groups is None:
        return None
    codes = key_order(scan.counted_groups)
    keys = scan.counted_groups.keys().take(to_arrow(codes))
    distinct, places = sliced_provenances(scan.provenance, keys, scan.period_of_time)
    splits = (split_of(target, scan) for target in targets)
    of_classes = [
        GroupedResult(result, *split) for result, split in zip(scored, splits, strict=True) if split
    ]
    return ClassGroups(keys, scan.counts, codes, [distinct[place] for place in places], of_classes)
