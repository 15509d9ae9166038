"""Explaining the nightly log by 8 columns and their pairs, against decoding them and two peers."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from benchmarks import logs
from benchmarks.contenders import slices
from benchmarks.daily_log import one_day, skewed
from benchmarks.processes import measure

DAYS = 30
ROWS_PER_DAY = logs.ROWS // 10
TEXTS = {"brand": 5, "device": 10, "issuer": 50}
OVER = ["country", "channel", *TEXTS, "mcc", "is_new", "amount"]
BROKEN = ["country=DE", "channel=app"]
THRESHOLD = 0.1
MODEL = {"score": "champion", "label": "is_fraud", "threshold": THRESHOLD}


def write_night(folder):
    """Write the nightly log with five more columns. In BROKEN, the scores know nothing of fraud."""
    for number in range(DAYS):
        log, _ = one_day(number, ROWS_PER_DAY, 3 * ROWS_PER_DAY)
        rng = np.random.default_rng([1, number])
        for name, values in TEXTS.items():
            names = [f"{name}-{value}" for value in range(values)]
            log = log.append_column(name, skewed(rng, names, ROWS_PER_DAY))
        log = log.append_column("mcc", skewed(rng, 5000 + 7 * np.arange(200), ROWS_PER_DAY))
        log = log.append_column("is_new", pa.array(rng.random(ROWS_PER_DAY) < 0.2))
        is_broken = pc.and_(pc.equal(log["country"], "DE"), pc.equal(log["channel"], "app"))
        noise = logs.sigmoid(rng.normal(-4.3, 1.5, ROWS_PER_DAY))
        scores = pc.if_else(is_broken, noise, log["champion"])
        log = log.drop_columns("champion").append_column("champion", scores)
        pq.write_table(log, folder / f"part-{number:02}.parquet", compression="zstd")


@pytest.fixture(scope="module")
def log():
    return str(logs.kept(f"wide-night-{ROWS_PER_DAY}", write_night))


def floor(log, labels=("is_fraud",)):
    """Only decode, a file to a thread."""

    def decode(path):
        coded = ["country", "channel", *TEXTS]
        with pq.ParquetFile(path, pre_buffer=False, read_dictionary=coded) as file:
            columns = ["champion", *labels, *OVER]
            return sum(map(len, file.iter_batches(1 << 18, columns=columns, use_threads=False)))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {"rows": sum(pool.map(decode, sorted(Path(log).glob("*.parquet"))))}


def by_scoresweep(log, metric="recall", **options):
    return figures(ss.explain(log, over=OVER, metric=metric, **MODEL | options).to_dict())


def figures(document):
    first = document["slices"][0]
    assert first["conditions"] == BROKEN
    of_slice = {name: first[name] for name in ("positives", "value")}
    return {"rows": document["rows"], "slice's rows": first["rows"], **of_slice}


CONTENDERS = {
    "floor": floor,
    "scoresweep": by_scoresweep,
    "Polars script": partial(slices.by_polars, over=OVER, threshold=THRESHOLD),
    "sliceline": partial(slices.by_sliceline, over=OVER, threshold=THRESHOLD),
}
TARGETS = {"floor": 1 / 1.5, "Polars script": 1, "sliceline": 1}


@pytest.mark.parametrize("who", CONTENDERS)
def test_recall(race, log, who):
    targets = TARGETS if who == "scoresweep" else None
    race("explain recall, 8 columns", who, partial(CONTENDERS[who], log), targets=targets, rounds=5)


@pytest.mark.parametrize("who", ["floor", "scoresweep"])
@pytest.mark.parametrize("metric", ["fpr", "alert_rate"])
def test_a_metric_of_every_row(race, log, metric, who):
    work = f"explain {metric}, 8 columns"
    label = "is_fraud" if metric == "fpr" else None
    if who == "floor":
        race(work, who, partial(floor, log, [label] if label else []), rounds=3)
        return
    call = partial(by_scoresweep, log, metric, label=label)
    answer = race(work, who, call, targets={"floor": 1 / 4}, rounds=3)
    name = f"{metric}(threshold={THRESHOLD})"
    with ss.evaluate(log, score="champion", label="is_fraud", where=BROKEN) as of_slice:
        assert answer["value"] == pytest.approx(of_slice.metric(name), rel=1e-12)


def test_millions_of_cards_in_bounded_memory(race, log):
    command = [sys.executable, "-m", "scoresweep", "explain", log, "--json", "--metric", "fpr"]
    command += [f"--{name}={value}" for name, value in MODEL.items()]
    command += [f"--over={column}" for column in [*OVER, "card"]]
    race(
        "explain fpr, 8 columns and the card",
        "held to 512 MiB",
        partial(measure, [*command, "--memory-limit", "512MiB"]),
        lambda done: figures(done.json),
        most_bytes=512 << 20,
        rounds=1,
    )
