"""The tables of the performance page and the README: what was measured, with no targets.

Each takes the works of `targets.by_work`. A loss to another tool is in bold.
"""

from collections import defaultdict

from benchmarks.logs import ROWS
from benchmarks.tables.targets import duration, markdown, size, title

PEERS = ("Polars", "DuckDB", "rapidstats", "scikit-learn")
OTHER_TOOLS = (*PEERS, "Arrow's is_in", "sliceline")
SCRIPT = "Polars script"
IMPORTS = "importing NumPy and `pyarrow.parquet`"
SMALL_LOG = "`eval` on a small log"
JOB = "the nightly job"
JOB_ROWS = {
    "run": "`scoresweep run`: figures, baseline, gates and report",
    "run, sweeps = true": "the same, with `sweeps = true`",
    "eval": "`scoresweep eval`: figures only",
    SCRIPT: "a Polars script: figures only",
    "floor": "the floor: decoding the columns",
}


def areas_work(rows):
    return f"`eval`, {_millions(rows)} rows"


def curve_file_work(rows):
    return f"`eval --curve c.parquet`, {_millions(rows)} rows"


def command_work(command):
    return f"the command {command}"


def first_runs(works):
    """Return our runs beside the Polars scripts', and then what starting costs."""
    rows = []
    for log_rows in (ROWS, 10 * ROWS):
        for work in (areas_work(log_rows), curve_file_work(log_rows)):
            ours, script = works[work]["scoresweep"], works[work][SCRIPT]
            rows.append(
                [work, _cost(ours), f"a Polars script, {_cost(script)}", _lead(ours, script)]
            )
    ours, script = works[JOB]["run"], works[JOB][SCRIPT]
    rows.append([JOB, _cost(ours), f"a Polars script, {_cost(script)}", _lead(ours, script)])

    ours, imports = works[SMALL_LOG]["scoresweep"], works[SMALL_LOG][IMPORTS]
    ratio = ours["seconds"] / imports["seconds"]
    rows.append([SMALL_LOG, _time(ours), f"{IMPORTS}, {_time(imports)}", f"{ratio:.1f}x the time"])

    commands = [runs for runs in works.values() if "later runs" in runs]
    seconds = sorted(runs["first run"]["seconds"] for runs in commands)
    ratios = sorted(
        runs["first run"]["seconds"] / runs["later runs"]["seconds"] for runs in commands
    )
    rows.append(
        [
            f"each of {len(commands)} commands, on a small log",
            f"{duration(seconds[0])} to {duration(seconds[-1])}",
            "its own later runs",
            f"{ratios[0]:.2f} to {ratios[-1]:.2f}x the time",
        ]
    )
    return markdown(["first run", "scoresweep", "against", "result"], rows)


def nightly_job(works):
    runs = works[JOB]
    rows = [
        [
            words,
            _time(runs[who]),
            size(runs[who]["peak_bytes"]),
            _written(runs[who]) if "written_bytes" in runs[who] else "",
            _lead(runs[who], runs[SCRIPT]) if runs[who]["targets"] else "",
            f"{runs[who]['seconds'] / runs['floor']['seconds']:.1f}x",
        ]
        for who, words in JOB_ROWS.items()
    ]
    header = ["", "time", "peak memory", "folder", "against the script", "time over the floor"]
    return markdown(header, rows)


def curves(works):
    """Return the works that are curves, and that several peers ran."""
    return {
        work.removeprefix("curve, "): runs
        for work, runs in works.items()
        if work.startswith("curve, ") and "floor" in runs
    }


def curve(works):
    names = ["scoresweep", *PEERS, "floor"]
    rows = [
        [
            work,
            *(_time(runs[who]) if who in runs else "" for who in names),
            _lead(runs["scoresweep"], runs[_fastest(runs)]),
        ]
        for work, runs in curves(works).items()
    ]
    return markdown(["scores", *names, "against the fastest"], rows)


def against_peers(works):
    rows = [
        [
            work,
            _time(runs["scoresweep"]),
            f"{peer}, {_time(runs[peer])}",
            _lead(runs["scoresweep"], runs[peer]),
        ]
        for work, runs in _others(works).items()
        if (peer := _fastest(runs))
    ]
    return markdown(["work", "scoresweep", "the fastest peer", "result"], rows)


def costs(works):
    """Return our time over that of a plainer work, with one row for all that share one."""
    rows = []
    for work, runs in _others(works).items():
        sharing = defaultdict(list)
        for who, run in runs.items():
            for other in run["targets"]:
                if other in runs and not other.startswith(OTHER_TOOLS):
                    sharing[other].append(who)
        for other, names in sharing.items():
            ratios = sorted(runs[who]["seconds"] / runs[other]["seconds"] for who in names)
            against = f"{other}, {_time(runs[other])}"
            if len(names) > 2:
                rows.append([work, "", against, f"{ratios[0]:.2g} to {ratios[-1]:.2g}x"])
                continue
            for who in names:
                ratio = runs[who]["seconds"] / runs[other]["seconds"]
                rows.append([title(work, who), _time(runs[who]), against, f"{ratio:.1f}x"])
    return markdown(["work", "time", "against", "time over that"], rows)


def memory(works):
    rows = []
    for work, runs in _others(works).items():
        peaks = [
            f"{who}, {size(run['peak_bytes'])}" for who, run in runs.items() if "peak_bytes" in run
        ]
        if any(run.get("most_bytes") for run in runs.values()) or work.startswith("Dask"):
            rows.append([work, "; ".join(peaks)])
    return markdown(["work", "peak memory"], rows)


def billion(works):
    (runs,) = works.values()
    rows = [
        [
            "scoresweep, on 100M rows" if who == "100M rows" else who,
            run.get("failed") or _time(run),
            size(run["peak_bytes"]) if "peak_bytes" in run else "",
        ]
        for who, run in runs.items()
    ]
    return markdown(["", "time", "peak memory"], rows)


def headline(works):
    usual, large = _millions(ROWS), _millions(10 * ROWS)
    described = {
        areas_work(ROWS): f"{usual} scores, from Parquet to ROC AUC and average precision",
        curve_file_work(ROWS): "The same, with every threshold written to a Parquet file",
        areas_work(10 * ROWS): f"{large} scores, to both areas",
        curve_file_work(10 * ROWS): "The same, with every threshold written",
        JOB: f"A job on {_millions(3 * ROWS)} rows: chargebacks joined, 60 groups, gates and a "
        "report (the script gives the figures alone)",
    }
    rows = []
    for work, words in described.items():
        ours, script = works[work]["run" if work == JOB else "scoresweep"], works[work][SCRIPT]
        rows.append([words, _time(ours), _time(script), _lead(ours, script)])
    return markdown(["work", "scoresweep", "a Polars script", "result"], rows)


def _others(works):
    shown = {f"curve, {work}" for work in curves(works)}
    return {work: runs for work, runs in works.items() if work not in shown}


def _fastest(runs):
    peers = [who for who in runs if who.startswith(OTHER_TOOLS)]
    return min(peers, key=lambda who: runs[who]["seconds"], default=None)


def _lead(ours, peer):
    lead = peer["seconds"] / ours["seconds"]
    if 0.95 <= lead <= 1.05:
        return "level"
    return f"{lead:.1f}x as fast" if lead > 1 else f"**{1 / lead:.1f}x the time**"


def _time(run):
    return duration(run["seconds"])


def _cost(run):
    """Return a run's time, with its peak memory and what it wrote, where those were measured."""
    text = _time(run)
    if "peak_bytes" in run:
        text += f" in {size(run['peak_bytes'])}"
    if "written_bytes" in run:
        text += f", writing {_written(run)}"
    return text


def _written(run):
    count = run["written_bytes"]
    return size(count) if count >= 10 * 2**20 else f"{count / 2**20:.1f} MiB"


def _millions(rows):
    return f"{rows / 10**6:g}M"
