"""Each contender's way from a Parquet file to `threshold, tp, fp` and both areas.

Each returns its curve, if it has one, and its figures. Each imports only what it uses, since
`python benchmarks/contenders/peers.py NAME FILE` times it as a whole process.
"""

import json
import sys


def scoresweep(path, weight=None, amount=None):
    import scoresweep as ss

    result = ss.evaluate(path, score="score", label="label", weight=weight, amount=amount)
    curve = result.curve(["threshold", "tp", "fp", *(["amount_recall"] if amount else [])])
    return curve, {"roc_auc": result.roc_auc, "average_precision": result.average_precision}


def floor(path, weight=None, amount=None):
    """Only decode the columns, a row group to a thread."""
    import os
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow.parquet as pq

    def decode(group):
        with pq.ParquetFile(path, pre_buffer=False) as file:
            return file.read_row_group(group, columns, use_threads=False).num_rows

    columns = [name for name in ("score", "label", weight, amount) if name]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sum(pool.map(decode, range(pq.read_metadata(path).num_row_groups)))
    return None, {}


def polars_steps(frame, weight=None, amount=None, few=False):
    """Return the curve, lazily. With `few` distinct scores, it pays to group before sorting."""
    import polars as pl

    label, score = pl.col("label"), pl.col("score")
    if few:
        counts = frame.group_by("score").agg(tp=label.cast(pl.Int64).sum(), rows=pl.len())
        return counts.sort("score", descending=True).select(
            threshold=score, tp=pl.col("tp").cum_sum(), fp=(pl.col("rows") - pl.col("tp")).cum_sum()
        )
    if weight:
        sums = {
            "tp": (label * pl.col(weight)).cum_sum(),
            "fp": ((1 - label) * pl.col(weight)).cum_sum(),
        }
    else:
        tp = label.cast(pl.Int64).cum_sum()
        sums = {"tp": tp, "fp": pl.int_range(1, pl.len() + 1) - tp}
    if amount:
        money = label * pl.col(amount)
        sums["amount_recall"] = money.cum_sum() / money.sum()
    threshold = pl.col("threshold")
    steps = frame.sort("score", descending=True).select(threshold=score, **sums)
    return steps.filter(threshold.ne_missing(threshold.shift(-1)))


def polars_areas():
    import polars as pl

    tp, fp = pl.col("tp").cast(pl.Float64), pl.col("fp").cast(pl.Float64)
    caught = tp - tp.shift(1, fill_value=0)
    lost = (caught * (fp + fp.shift(1, fill_value=0))).sum()
    return {
        "roc_auc": 1 - lost / (2 * tp.last() * fp.last()),
        "average_precision": (caught * tp / (tp + fp)).sum() / tp.last(),
    }


def polars(path, weight=None, amount=None, few=False):
    import polars as pl

    curve = polars_steps(pl.scan_parquet(path), weight, amount, few).collect()
    return curve, curve.lazy().select(**polars_areas()).collect().row(0, named=True)


def polars_without_curve(path, engine="auto"):
    import polars as pl

    areas = polars_steps(pl.scan_parquet(path)).select(**polars_areas())
    return None, areas.collect(engine=engine).row(0, named=True)


def polars_curve_file(path, file):
    """Write the columns of `--curve`. Polars' default, zstd with statistics, takes longer."""
    import polars as pl

    tp, fp = pl.col("tp"), pl.col("fp")
    curve = polars_steps(pl.scan_parquet(path)).with_columns(
        fn=tp.last() - tp,
        tn=fp.last() - fp,
        precision=tp / (tp + fp),
        recall=tp / tp.last(),
        fpr=fp / fp.last(),
    )
    curve.sink_parquet(file, compression="lz4", statistics=False)
    return None, {}


def polars_out_of_core(path):
    return polars_without_curve(path, "streaming")


def duckdb_steps(database, path, weight=None, amount=None):
    """Yield the curve in parts. DuckDB sorts and NumPy counts, which beats any window query."""
    import numpy as np

    names = [name for name in ("score", "label", weight, amount) if name]
    ordered = database.read_parquet(path).select(*names).order("score DESC")
    last = {}
    for batch in ordered.to_arrow_reader(1 << 17):
        rows = {name: batch[name].to_numpy() for name in names}
        score, label, weights = rows["score"], rows["label"], rows.get(weight, 1)
        terms = {"tp": label * weights, "fp": (1 - label) * weights}
        terms |= {"amount_recall": label * rows[amount]} if amount else {}
        steps = {name: np.cumsum(term) + last.get(name, 0) for name, term in terms.items()}
        steps = {"threshold": score} | steps
        if last and last["threshold"][0] != score[0]:
            yield last
        ends = score[:-1] != score[1:]
        yield {name: column[:-1][ends] for name, column in steps.items()}
        last = {name: column[-1:] for name, column in steps.items()}
    yield last


def areas_of_steps(parts):
    import numpy as np

    tp, fp, lost, precision = [0.0], [0.0], 0.0, 0.0
    for part in parts:
        tp, fp = np.append(tp[-1], part["tp"]), np.append(fp[-1], part["fp"])
        at = np.flatnonzero(tp[1:] != tp[:-1]) + 1
        caught = tp[at] - tp[at - 1]
        lost += np.sum(caught * (fp[at] + fp[at - 1]))
        precision += np.sum(caught * tp[at] / (tp[at] + fp[at]))
    return {"roc_auc": 1 - lost / (2 * tp[-1] * fp[-1]), "average_precision": precision / tp[-1]}


DUCKDB_GROUPED = """
    SELECT score AS threshold, (sum(p) OVER down)::BIGINT AS tp, (sum(n) OVER down)::BIGINT AS fp
    FROM (
        SELECT score, sum(label) AS p, count(*) - sum(label) AS n
        FROM read_parquet($path) GROUP BY score
    )
    WINDOW down AS (ORDER BY score DESC ROWS UNBOUNDED PRECEDING)"""


def duckdb(path, weight=None, amount=None, few=False):
    import duckdb
    import pyarrow as pa

    if few:
        parts = [duckdb.sql(DUCKDB_GROUPED, params={"path": path}).fetchnumpy()]
    else:
        parts = list(duckdb_steps(duckdb, path, weight, amount))
    if amount:
        total = parts[-1]["amount_recall"][-1]
        parts = [part | {"amount_recall": part["amount_recall"] / total} for part in parts]
    return pa.Table.from_batches(map(pa.record_batch, parts)), areas_of_steps(parts)


def duckdb_out_of_core(path):
    """Its limit leaves room for the rest of a process that has 1 GiB."""
    import tempfile

    import duckdb

    settings = {"memory_limit": "600MiB", "temp_directory": tempfile.gettempdir()}
    with duckdb.connect(config=settings) as database:
        database.execute("SET enable_progress_bar = false")
        return None, areas_of_steps(duckdb_steps(database, path))


def rapidstats(path, weight=None, amount=None):
    """Only the ROC AUC: each further figure would sort again."""
    import polars as pl
    import rapidstats

    frame = pl.read_parquet(path)
    weights = frame[weight] if weight else None
    return None, {"roc_auc": rapidstats.metrics.roc_auc(frame["label"], frame["score"], weights)}


def scikit_learn(path, weight=None, amount=None):
    """One sort, with the areas taken from its counts and not from two more calls."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
    from sklearn.metrics import auc, confusion_matrix_at_thresholds

    log = pq.read_table(path)
    weights = log[weight].to_numpy() if weight else None
    _, fp, _, tp, thresholds = confusion_matrix_at_thresholds(
        log["label"].to_numpy(), log["score"].to_numpy(), sample_weight=weights
    )
    return pa.table({"threshold": thresholds, "tp": tp, "fp": fp}), {
        "roc_auc": auc(np.append(0, fp), np.append(0, tp)) / (tp[-1] * fp[-1]),
        "average_precision": np.dot(np.diff(tp, prepend=0), tp / (tp + fp)) / tp[-1],
    }


if __name__ == "__main__":
    sys.path.pop(0)
    name, *paths = sys.argv[1:]
    _, figures = globals()[name](*paths)
    print(json.dumps({"metrics": figures}))
