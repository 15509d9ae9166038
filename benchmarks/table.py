"""Turn pytest-benchmark's results into a table of ratios."""

from collections import defaultdict
from typing import NamedTuple

NOT_PEERS = ("scoresweep", "floor")


class Ratio(NamedTuple):
    work: str
    who: str
    seconds: float
    other: str
    other_seconds: float
    target: float

    @property
    def speed_up(self):
        return self.other_seconds / self.seconds


def medians(benchmarks):
    """Return the seconds of each contender at each work."""
    seconds = defaultdict(dict)
    for each in benchmarks:
        if "who" in each["extra_info"]:
            seconds[each["group"]][each["extra_info"]["who"]] = each["stats"]["median"]
    return seconds


def ratios(benchmarks):
    """Yield a ratio for each target whose other contender ran too."""
    seconds = medians(benchmarks)
    for each in benchmarks:
        work, who = each["group"], each["extra_info"].get("who")
        for other, target in each["extra_info"].get("targets", {}).items():
            times = seconds[work]
            if other == "peers":
                peers = [name for name in times if not name.startswith(NOT_PEERS)]
                other = min(peers, key=times.get, default=None)
            if other in times:
                yield Ratio(work, who, times[who], other, times[other], target)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.01 else f"{seconds * 1000:.3g} ms"


def markdown(benchmarks):
    lines = []
    for ratio in ratios(benchmarks):
        work = ratio.work if ratio.who == "scoresweep" else f"{ratio.work}: {ratio.who}"
        if ratio.target >= 1:
            result, target = f"{ratio.speed_up:.1f}x as fast", f"at least {ratio.target:g}x"
        else:
            result, target = f"{1 / ratio.speed_up:.1f}x the time", f"at most {1 / ratio.target:g}x"
        verdict = "" if ratio.speed_up >= ratio.target else ", **missed**"
        other = f"{ratio.other}, {duration(ratio.other_seconds)}"
        lines.append(
            f"| {work} | {duration(ratio.seconds)} | {other} | {result} | {target}{verdict} |"
        )
    head = ["| work | scoresweep | against | ratio | target |", "|---|---|---|---|---|"]
    return "\n".join(head + lines) if lines else ""
