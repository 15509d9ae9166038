"""Exact confusion counts, precision, recall and ROC/AUC at every threshold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scoresweep.api.accumulator import Accumulator
    from scoresweep.api.choice import Choice, choose
    from scoresweep.api.classes import Classes, evaluate_classes
    from scoresweep.api.comparison import Comparison
    from scoresweep.api.evaluation import Evaluation
    from scoresweep.api.functions import compare, evaluate, evaluate_by, load, merge
    from scoresweep.api.groups import Groups
    from scoresweep.api.scorer import scorer
    from scoresweep.api.watch import Watch, watch
    from scoresweep.confusion.costs import Costs
    from scoresweep.confusion.matrix import Confusion
    from scoresweep.errors import Error, Infeasible, InputError, ResourceError
    from scoresweep.options import Events, LabelTable

__version__ = "0.2.0"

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
    "Groups",
    "Infeasible",
    "InputError",
    "LabelTable",
    "ResourceError",
    "Watch",
    "choose",
    "compare",
    "evaluate",
    "evaluate_by",
    "evaluate_classes",
    "load",
    "merge",
    "scorer",
    "watch",
]

# Names load on first use, so that `--help` pays for neither Arrow nor Numba.
_HOMES = {
    "api.functions": ("compare", "evaluate", "evaluate_by", "load", "merge"),
    "api.accumulator": ("Accumulator",),
    "api.scorer": ("scorer",),
    "api.choice": ("Choice", "choose"),
    "api.classes": ("Classes", "evaluate_classes"),
    "api.comparison": ("Comparison",),
    "errors": ("Error", "Infeasible", "InputError", "ResourceError"),
    "api.evaluation": ("Evaluation",),
    "api.groups": ("Groups",),
    "api.watch": ("Watch", "watch"),
    "options": ("Events", "LabelTable"),
    "confusion.matrix": ("Confusion",),
    "confusion.costs": ("Costs",),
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
