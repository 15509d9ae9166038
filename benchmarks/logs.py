"""Generated logs: score = sigmoid(N(0, 1.5) - 5 + 3.5 label), in snappy Parquet."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = int(os.environ.get("SCORESWEEP_BENCH_ROWS", 10_000_000))
"""The rows of the usual log. A large one has ten times as many, and the nightly job three times."""
GROUP_ROWS = 1_000_000
EVENTS = 50_000
FOLDER = Path(
    os.environ.get("SCORESWEEP_BENCH_DATA", Path(tempfile.gettempdir()) / "scoresweep-logs")
)


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def one_outlier(scores):
    scores[0] = 1e300
    return scores


SHAPES = {
    "float64": sigmoid,
    "float32": lambda z: sigmoid(z).astype(np.float32),
    "rounded": lambda z: sigmoid(z).round(3),
    "sorted": sigmoid,
    "reversed": sigmoid,
    "constant": lambda z: np.full(len(z), 0.25),
    "narrow band": lambda z: one_outlier(0.5 + 1e-9 * z),
    "saturated": lambda z: sigmoid(20 * (z + 5)),
    "one frequent score": lambda z: np.where(z * 1e6 % 1 < 0.9, 0.01, sigmoid(z)),
    "logits": lambda z: z + 5,
}

EXTRAS = {
    "weight": lambda rng, rows: rng.uniform(0.5, 50, rows),
    "amount": lambda rng, rows: rng.lognormal(3.5, 1.2, rows).round(2),
    "group": lambda rng, rows: rng.integers(0, 1000, rows, np.int32),
    "merchant": lambda rng, rows: rng.integers(0, 100_000, rows, np.int32),
}


def table(rows, shape="float64", rate=0.002, extra=None, seed=0):
    """Return a log with the columns score and label, and one of EXTRAS if it is named."""
    rng = np.random.default_rng(seed)
    label = rng.random(rows) < rate
    score = SHAPES[shape](rng.normal(0, 1.5, rows) - 5 + 3.5 * label)
    if shape in ("sorted", "reversed"):
        order = np.argsort(score if shape == "sorted" else -score)
        score, label = score[order], label[order]
    columns = {"score": score, "label": label.astype(np.int8)}
    return pa.table(columns | ({extra: EXTRAS[extra](rng, rows)} if extra else {}))


def log(rows=ROWS, shape="float64", rate=0.002, extra=None):
    """Return the path of such a log, which is written once and kept in FOLDER."""
    path = FOLDER / f"{shape.replace(' ', '-')}-{rows}-{rate}-{extra or 'plain'}.parquet"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.draft")
        with pq.ParquetWriter(draft, table(1, shape, rate, extra).schema) as writer:
            for seed, start in enumerate(range(0, rows, ROWS)):
                part = table(min(ROWS, rows - start), shape, rate, extra, seed)
                writer.write_table(part, row_group_size=GROUP_ROWS)
        draft.replace(path)
    return str(path)


def kept(name, fill):
    """Return a folder that `fill` writes once."""
    folder = FOLDER / f"{name}-{ROWS}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        draft.mkdir(parents=True, exist_ok=True)
        fill(draft)
        draft.rename(folder)
    return folder


def with_events(keys):
    """Return the folder of a log with random keys, "integer" or "text", and of its events.

    Each positive row has an event, and a tenth of the events come twice.
    """

    def fill(folder):
        rows = table(ROWS, rate=EVENTS / ROWS)
        ids = pa.array(np.random.default_rng(1).permutation(ROWS) * 7919 + 10**12)
        rows = rows.append_column("id", ids if keys == "integer" else ids.cast(pa.string()))
        pq.write_table(rows, folder / "log.parquet", row_group_size=GROUP_ROWS)
        events = rows.select(["id"]).filter(rows["label"].cast(pa.bool_()))
        repeated = pa.concat_tables([events, events[: EVENTS // 10]])
        pq.write_table(repeated, folder / "events.parquet")

    return kept(f"events-{keys}", fill)
