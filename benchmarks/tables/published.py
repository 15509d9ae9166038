"""The tables of the performance page and the README: what was measured, with no targets.

Each takes the works of `targets.by_work`. A loss to another tool is in bold.
"""

from collections import defaultdict

from benchmarks.tables.targets import duration, markdown, size, title

PEERS = ("Polars", "DuckDB", "rapidstats", "scikit-learn")
OTHER_TOOLS = (*PEERS, "Arrow's is_in")
JOB = "the nightly job"
JOB_ROWS = {
    "run": "`scoresweep run`: figures, gates, saved sweeps and report",
    "run, sweeps = false": "the same, with `sweeps = false`",
    "eval": "`scoresweep eval`: figures only",
    "Polars script": "a Polars script: figures only",
    "floor": "the floor: decoding the columns",
}


def nightly_job(works):
    runs = works[JOB]
    rows = [
        [
            words,
            _time(runs[who]),
            size(runs[who]["peak_bytes"]),
            _lead(runs[who], runs["Polars script"]) if runs[who]["targets"] else "",
            f"{runs[who]['seconds'] / runs['floor']['seconds']:.1f}x",
        ]
        for who, words in JOB_ROWS.items()
    ]
    return markdown(["", "time", "peak memory", "against the script", "time over the floor"], rows)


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
    def whole(run):
        return f"{_time(run)} in {size(run['peak_bytes'])}"

    job, plain, large = (
        works[work] for work in (JOB, "curve, float64", "whole process, 100M rows")
    )
    peer, usual = _fastest(plain), _time(plain["scikit-learn"])
    rows = [
        [
            "A job on 30M rows: chargebacks joined, 60 groups, gates, saved sweeps and a report",
            f"{_time(job['run'])}; the figures alone, {_time(job['eval'])}",
            f"a Polars script, for the figures alone, {_time(job['Polars script'])}",
        ],
        [
            "10M scores, from Parquet to the counts at every threshold and both areas",
            _time(plain["scoresweep"]),
            f"the fastest, {peer}, {_time(plain[peer])}; scikit-learn {usual}",
        ],
        [
            "100M scores, areas only, as a whole process",
            whole(large["scoresweep"]),
            f"Polars {whole(large['Polars'])}",
        ],
    ]
    return markdown(["work", "scoresweep", "peers"], rows)


def _others(works):
    shown = {JOB, *(f"curve, {work}" for work in curves(works))}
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
