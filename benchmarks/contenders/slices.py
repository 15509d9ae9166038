"""Finding the slice with the most missed positives: in a Polars script, and with SliceLine."""

from itertools import combinations

import numpy as np
import polars as pl


def positives(log, over, threshold):
    """Return the positives' columns, with amounts in deciles, and whether each was missed."""
    return (
        pl.scan_parquet(f"{log}/**/*.parquet")
        .filter("is_fraud")
        .select(*over, missed=pl.col("champion") < threshold)
        .collect()
        .with_columns(amount=10 * (pl.col("amount").rank("min") - 1) // pl.len())
    )


def figures_of(log, frame, values):
    """Return a slice's recall and its counts. Its rows take another scan, of its own columns."""
    inside = frame.filter(**values)
    rows = pl.scan_parquet(f"{log}/**/*.parquet").filter(**values).select(pl.len()).collect().item()
    return {"slice's rows": rows, "positives": len(inside), "value": 1 - inside["missed"].mean()}


def by_polars(log, over, threshold):
    """Count every value and pair of values, and take the highest z-score. It tests nothing."""
    frame = positives(log, over, threshold)
    rate = frame["missed"].mean()
    z_score = (pl.col("missed").sum() - rate * pl.len()) / pl.len().sqrt()
    keys = [*combinations(over, 1), *combinations(over, 2)]
    tops = pl.collect_all(
        frame.lazy().group_by(key).agg(z=z_score).top_k(1, by="z") for key in keys
    )
    best = max(tops, key=lambda top: top["z"][0])
    return figures_of(log, frame, best.drop("z").row(0, named=True))


def by_sliceline(log, over, threshold):
    """Polars reads the positives for it. With its default `alpha`, it names nothing."""
    from sliceline.slicefinder import Slicefinder

    frame = positives(log, over, threshold)
    columns = frame.select(pl.col(over).cast(pl.String))
    finder = Slicefinder(alpha=0.99, k=1, max_l=2, min_sup=10, verbose=False)
    finder.fit(columns.to_numpy(), frame["missed"].to_numpy().astype(np.float64))
    top = zip(over, finder.top_slices_[0], strict=True)
    values = {name: value for name, value in top if value is not None}
    return figures_of(log, columns.with_columns(frame["missed"]), values)
