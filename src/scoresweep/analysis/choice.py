"""Choose a threshold."""

from scoresweep.analysis import search
from scoresweep.analysis.log import Log
from scoresweep.vocabulary.confusion import Confusion
from scoresweep.vocabulary.metrics import Best


def choose(log: Log, goal: Best, confidence: float | None) -> Confusion:
    point = search.best(log, goal)
    if point is None:
        raise search.infeasible(log, goal)
    return point
