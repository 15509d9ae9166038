"""Write the results of benchmark runs into the performance page and the README, and draw the chart.

    python -m benchmarks.tables.publish out/first-runs.json out/bench.json out/billion.json

A page marks each part with `<!-- name -->` and `<!-- end -->`. A file that is absent leaves its
parts as they are.
"""

import json
import re
import sys
from importlib.metadata import version
from pathlib import Path

import altair as alt

from benchmarks.tables import published, targets

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "docs" / "internals" / "performance.md", ROOT / "README.md"]
PACKAGES = ["numpy", "numba", "pyarrow", "polars", "duckdb", "rapidstats", "scikit-learn", "dask"]


def machine(run):
    info = run["machine_info"]
    cpu = info["cpu"]
    name = re.sub(r"\((R|TM)\)", "", cpu["brand_raw"])
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return (
        f"Measured on {run['datetime'][:10]}, on {cpu['count']} cores of an {name} "
        f"(family {cpu.get('family')}, model {cpu.get('model')}) under {info['system']}, with "
        f"Python {info['python_version']}, {versions}."
    )


def parts(name, run):
    """Return the text of each part that a run fills."""
    works = targets.by_work(run["benchmarks"])
    if name == "billion":
        return {"billion": f"{published.billion(works)}\n\n{machine(run)}"}
    if name == "first-runs":
        return {
            "headline": published.headline(works),
            "first runs": f"{published.first_runs(works)}\n\n{machine(run)}",
            "night": published.nightly_job(works),
        }
    return {
        "curve": published.curve(works),
        "peers": published.against_peers(works),
        "costs": published.costs(works),
        "memory": published.memory(works),
        "lock": targets.lock_shares(run["benchmarks"]),
        "machine": machine(run),
    }


def chart(works):
    """Return bars of the seconds that each contender took."""
    bars = [
        {"work": work, "who": who, "seconds": run["seconds"]}
        for work, runs in published.curves(works).items()
        for who, run in runs.items()
        if who != "floor"
    ]
    base = alt.Chart(alt.Data(values=bars), width=300, height=alt.Step(16)).encode(
        x=alt.X("seconds:Q", axis=None),
        y=alt.Y("who:N", sort="x", title=None, axis=alt.Axis(ticks=False, domain=False)),
    )
    ours = alt.datum.who == "scoresweep"
    layers = base.mark_bar().encode(
        color=alt.when(ours).then(alt.value("#1f6fb2")).otherwise(alt.value("#b8bec5"))
    ) + base.mark_text(align="left", dx=4).encode(text=alt.Text("seconds:Q", format=".2f"))
    header = alt.Header(labelFontSize=12, labelFontWeight="bold", labelAnchor="start")
    facets = layers.facet(
        alt.Facet("work:N", sort=[bar["work"] for bar in bars], title=None, header=header),
        columns=2,
        title="Seconds for 10M rows of Parquet (shorter is faster; each panel has its own scale)",
    )
    return facets.resolve_scale(x="independent", y="independent").configure_view(stroke=None)


def publish(path):
    run = json.loads(path.read_text())
    pages = {page: page.read_text() for page in PAGES}
    for name, text in parts(path.stem, run).items():
        start = f"<!-- {name} -->\n"
        (page,) = (page for page in pages if start in pages[page])
        before, rest = pages[page].split(start)
        pages[page] = f"{before}{start}{text}\n{rest[rest.index('<!-- end -->') :]}"
    for page, text in pages.items():
        page.write_text(text)
    if path.stem == "bench":
        chart(targets.by_work(run["benchmarks"])).save(ROOT / "docs" / "performance.svg")


if __name__ == "__main__":
    for results in filter(Path.exists, map(Path, sys.argv[1:])):
        publish(results)
