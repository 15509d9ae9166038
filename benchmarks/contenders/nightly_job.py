"""The nightly job on a production-shaped log, and the same figures from a Polars script.

`python benchmarks/contenders/nightly_job.py polars LOG EVENTS` prints those figures. With `floor`
in the place of `polars`, it only decodes.
"""

import json
import sys
from datetime import UTC, date, datetime, timedelta

AS_OF = date(2025, 5, 30)
MATURITY = 60
DAYS = 30
THRESHOLD = 0.3
MOST_FPR = 0.001
METRIC = f"recall(fpr<={MOST_FPR})"
BY = ["country", "channel"]
COLUMNS = ["txn_id", "ts", *BY, "amount", "champion"]


def job(log, events):
    """Return the text of the job file."""
    return f"""
source = '{log}'
score = "champion"
amount = "amount"
time = "ts"
as_of = {AS_OF}
maturity = "{MATURITY}d"
last = "{DAYS}d"
by = {BY}
thresholds = [{THRESHOLD}]
metrics = ["{METRIC}"]
baseline = "approved"

[events]
source = '{events}'
key = "txn_id"
time = "reported_at"

[[gate]]
metric = "recall(threshold={THRESHOLD})"
max_drop = 0.05
confidence = 0.95
per_group = true

[[gate]]
metric = "average_precision"
max_drop = 0.02
confidence = 0.95
"""


def first_run(path):
    """Return the arguments that make the job's baseline, a day earlier."""
    earlier = ["--as-of", str(AS_OF - timedelta(1))]
    return ["run", str(path), "--no-baseline", "--out", str(path.parent / "approved"), *earlier]


def evaluation(log, events):
    """Return the arguments of `scoresweep eval` for the same figures."""
    line = (
        f"--score champion --amount amount --time ts --as-of {AS_OF} --maturity {MATURITY}d "
        f"--last {DAYS}d --by country --by channel --threshold {THRESHOLD} --metric {METRIC} "
        "--key txn_id --event-time reported_at"
    )
    return ["eval", log, "--events", events, *line.split()]


def figures(document):
    """Return the figures of `--json` that the script gives too, by group."""
    by_name = {}
    for entry in [document, *document["groups"]]:
        key = "/".join(entry.get("key", {}).values())
        values = entry | entry["metrics"] | entry["points"][0]
        for name in ("rows", "roc_auc", "average_precision", METRIC, "tp", "fp", "amount_recall"):
            by_name[f"{key} {name}"] = values[name]
    return by_name


def floor(log, events):
    """Only decode the six columns, a file to a thread."""
    import os
    from concurrent.futures import ThreadPoolExecutor
    from pathlib import Path

    import pyarrow.parquet as pq

    def decode(path):
        with pq.ParquetFile(path, pre_buffer=False, read_dictionary=BY) as file:
            return sum(map(len, file.iter_batches(1 << 18, columns=COLUMNS, use_threads=False)))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {" rows": sum(pool.map(decode, sorted(Path(log).rglob("*.parquet"))))}


def polars(log, events):
    """Join, sort once, and split the sorted rows into their groups."""
    import polars as pl

    as_of, maturity = datetime(*AS_OF.timetuple()[:3], tzinfo=UTC), timedelta(MATURITY)
    ts, reported, score = pl.col("ts"), pl.col("reported_at"), pl.col("champion")
    known = pl.scan_parquet(events).filter(reported < as_of).group_by("txn_id").agg(reported.min())
    rows = (
        pl.scan_parquet(log)
        .filter(ts.is_between(as_of - maturity - timedelta(DAYS), as_of - maturity, "left"))
        .join(known, "txn_id", "left")
        .select(
            score,
            "amount",
            pl.col(BY).cast(pl.Categorical),
            label=(reported - ts <= maturity).fill_null(False),
        )
        .collect(engine="streaming")
        .sort(score, descending=True)
    )
    groups = {(): rows} | rows.partition_by(BY, as_dict=True, include_key=False)
    tables = pl.collect_all([_figures(frame.lazy()) for frame in groups.values()])
    return {
        f"{'/'.join(key)} {name}": value
        for key, table in zip(groups, tables, strict=True)
        for name, value in table.row(0, named=True).items()
    }


def _figures(rows):
    """Return the figures of sorted rows. The areas need only the scores that catch something."""
    import polars as pl

    label, score, tp, fp = pl.col("label"), pl.col("champion"), pl.col("tp"), pl.col("fp")
    running = label.cum_sum().cast(pl.Float64)
    corners = (
        rows.select(score, tp=running, fp=pl.int_range(1, pl.len() + 1) - running)
        .filter(score.ne_missing(score.shift(-1)))
        .select(
            tp,
            fp,
            caught=tp - tp.shift(1, fill_value=0),
            before=fp.shift(1, fill_value=0),
            negatives=fp.last(),
        )
        .filter(pl.col("caught") > 0)
    )
    caught, negatives = pl.col("caught"), pl.col("negatives").first()
    areas = corners.select(
        (tp.filter(fp / negatives <= MOST_FPR).max().fill_null(0) / tp.last()).alias(METRIC),
        roc_auc=1 - (caught * (fp + pl.col("before"))).sum() / (2 * tp.last() * negatives),
        average_precision=(caught * tp / (tp + fp)).sum() / tp.last(),
    )
    flagged, amount = score >= THRESHOLD, pl.col("amount")
    point = rows.select(
        rows=pl.len(),
        tp=(flagged & label).sum(),
        fp=(flagged & ~label).sum(),
        amount_recall=amount.filter(flagged & label).sum() / amount.filter(label).sum(),
    )
    return areas.join(point, how="cross")


if __name__ == "__main__":
    sys.path.pop(0)
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
