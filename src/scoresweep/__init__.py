"""Exact confusion counts, precision, recall and ROC/AUC at every threshold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scoresweep.api import compare, evaluate, evaluate_by, load, merge
    from scoresweep.comparison import Comparison
    from scoresweep.errors import Error, Infeasible, InputError, ResourceError
    from scoresweep.evaluation import Evaluation
    from scoresweep.groups import Groups
    from scoresweep.options import Events
    from scoresweep.vocabulary.confusion import Confusion
    from scoresweep.vocabulary.costs import Costs

__version__ = "0.1.0"

__all__ = [
    "Comparison",
    "Confusion",
    "Costs",
    "Error",
    "Evaluation",
    "Events",
    "Groups",
    "Infeasible",
    "InputError",
    "ResourceError",
    "compare",
    "evaluate",
    "evaluate_by",
    "load",
    "merge",
]

# Names load on first use, so that `--help` pays for neither Arrow nor Numba.
_HOMES = {
    "api": ("compare", "evaluate", "evaluate_by", "load", "merge"),
    "comparison": ("Comparison",),
    "errors": ("Error", "Infeasible", "InputError", "ResourceError"),
    "evaluation": ("Evaluation",),
    "groups": ("Groups",),
    "options": ("Events",),
    "vocabulary.confusion": ("Confusion",),
    "vocabulary.costs": ("Costs",),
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
