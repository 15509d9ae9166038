"""Judge pytest-benchmark's results against their targets, in Markdown tables."""

from collections import defaultdict

NOT_PEERS = ("scoresweep", "floor")


def summary(benchmarks):
    """Return all the tables that have rows."""
    tables = (speeds(benchmarks), peaks(benchmarks), lock_shares(benchmarks), gate(benchmarks))
    return "\n\n".join(filter(None, tables))


def by_work(benchmarks):
    """Return each work's contenders, each with its "seconds" and what else was noted."""
    works = defaultdict(dict)
    for run in benchmarks:
        who = run["extra_info"].get("who")
        if who:
            works[run["group"]][who] = run["extra_info"] | {"seconds": run["stats"]["median"]}
    return works


def speeds(benchmarks):
    """Return a row for each target whose other contender ran too."""
    rows = []
    for work, runs in by_work(benchmarks).items():
        peers = [name for name in runs if name not in NOT_PEERS]
        fastest = min(peers, key=lambda name: runs[name]["seconds"], default=None)
        for who, run in runs.items():
            for other, target in run["targets"].items():
                if other == "peers":
                    other = fastest
                if other in runs:
                    judged = _judged(run["seconds"], other, runs[other], target)
                    rows.append([title(work, who), duration(run["seconds"]), *judged])
    return markdown(["work", "time", "against", "result", "target"], rows)


def peaks(benchmarks):
    """Return a row for each whole process."""
    rows = []
    for work, runs in by_work(benchmarks).items():
        for who, run in runs.items():
            if peak := run.get("peak_bytes"):
                most = run["most_bytes"]
                target = _target(f"at most {size(most)}", peak <= most) if most else ""
                rows.append([title(work, who), size(peak), target])
    return markdown(["work", "peak memory", "target"], rows)


def lock_shares(benchmarks):
    infos = [run["extra_info"] for run in benchmarks if "lock_share" in run["extra_info"]]
    rows = []
    for info in infos:
        share, most = info["lock_share"], info["most"]
        rows.append([info["work"], f"{share:.1%}", _target(f"at most {most:.0%}", share <= most)])
    return markdown(["work, on one thread", "time with Python's lock held", "target"], rows)


def gate(benchmarks):
    ratios = {run["name"]: run["extra_info"].get("time_ratio") for run in benchmarks}
    rows = [[name, f"{ratio:.2f}"] for name, ratio in ratios.items() if ratio]
    return markdown(["gate", "our time over theirs"], rows)


def _judged(seconds, name, other, target):
    if failure := other.get("failed"):
        return name, f"{name} failed: {failure}", ""
    against, speed_up = f"{name}, {duration(other['seconds'])}", other["seconds"] / seconds
    if isinstance(target, str):
        more, most = seconds - other["seconds"], float(target)
        return against, f"{more:.1f} s more", _target(f"at most {most:g} s", more <= most)
    if target >= 1:
        result, wanted = f"{speed_up:.1f}x as fast", f"at least {target:g}x"
    else:
        result, wanted = f"{1 / speed_up:.1f}x the time", f"at most {1 / target:g}x"
    return against, result, _target(wanted, speed_up >= target)


def _target(text, met):
    return text if met else f"{text}, **missed**"


def title(work, who):
    return work if who == "scoresweep" else f"{work}: {who}"


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.01 else f"{seconds * 1000:.3g} ms"


def size(count):
    return f"{count / 2**20:,.0f} MiB"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""
