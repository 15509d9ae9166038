"""Exact confusion counts, precision, recall and ROC/AUC at every threshold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scoresweep.core.confusion import Confusion
    from scoresweep.core.costs import Costs
    from scoresweep.core.errors import Error, Infeasible, InputError, ResourceError
    from scoresweep.core.options import Events, LabelTable
    from scoresweep.workflows.choose.result import Choice, choose
    from scoresweep.workflows.classes.result import Classes, evaluate_classes
    from scoresweep.workflows.compare.result import Comparison, compare
    from scoresweep.workflows.evaluate.accumulator import Accumulator
    from scoresweep.workflows.evaluate.functions import evaluate, evaluate_by, load, merge
    from scoresweep.workflows.evaluate.groups import Groups
    from scoresweep.workflows.evaluate.result import Evaluation
    from scoresweep.workflows.explain.result import Explanation, explain
    from scoresweep.workflows.job.result import JobResult, run
    from scoresweep.workflows.scorer import scorer
    from scoresweep.workflows.watch.result import Watch, watch

__version__ = "0.3.0"

__all__ = [
    "Accumulator",
    "Choice",
    "Classes",
    "Comparison",
    "Confusion",
    "Costs",
    "Error",
    "Evaluation",
    "Events",
    "Explanation",
    "Groups",
    "Infeasible",
    "InputError",
    "JobResult",
    "LabelTable",
    "ResourceError",
    "Watch",
    "choose",
    "compare",
    "evaluate",
    "evaluate_by",
    "evaluate_classes",
    "explain",
    "load",
    "merge",
    "run",
    "scorer",
    "watch",
]

# Names load on first use, so that `--help` pays for neither Arrow nor Numba.
_HOMES = {
    "workflows.evaluate.functions": ("evaluate", "evaluate_by", "load", "merge"),
    "workflows.evaluate.accumulator": ("Accumulator",),
    "workflows.scorer": ("scorer",),
    "workflows.choose.result": ("Choice", "choose"),
    "workflows.classes.result": ("Classes", "evaluate_classes"),
    "workflows.compare.result": ("Comparison", "compare"),
    "core.errors": ("Error", "Infeasible", "InputError", "ResourceError"),
    "workflows.evaluate.result": ("Evaluation",),
    "workflows.evaluate.groups": ("Groups",),
    "workflows.explain.result": ("Explanation", "explain"),
    "workflows.job.result": ("JobResult", "run"),
    "workflows.watch.result": ("Watch", "watch"),
    "core.options": ("Events", "LabelTable"),
    "core.confusion": ("Confusion",),
    "core.costs": ("Costs",),
}

if not TYPE_CHECKING:  # or type checkers would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name == "metrics":
            return import_module(f"{__name__}.metrics")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
