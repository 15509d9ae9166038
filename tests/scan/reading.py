"""Reads a source without the engine, so that a test can look at the rows themselves."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.io.source import BATCH_ROWS
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats

SCORES = [0.9, 0.7, 0.4, 0.2]
LABELS = [1, 0, 1, 0]


def select(source=None, **options):
    """Build options whose score is "s" and whose label is "y", unless told otherwise."""
    usual = () if "predicted" in options else (options.get("score", "s"),)
    options["score"] = options.pop("scores", usual)
    if "events" not in options:
        options.setdefault("label", "y")
    return Options(source=source, **options)


def read(source=None, **options):
    return drain(Scanner(select(source, **options)))


def drain(scan):
    all_stats = [ScanStats() for _ in scan.fragments]
    batches = [batch for n, stats in enumerate(all_stats) for batch in scan.read(n, stats)]
    provenance, *_ = scan.finish(all_stats)
    for batch in batches:
        assert 0 < batch.rows <= BATCH_ROWS
        assert all(target.positive.dtype == np.uint8 for target in batch.targets)
        assert tuple(target.scores.dtype for target in batch.targets) == scan.score_dtypes
        arrays = [*(array for target in batch.targets for array in target), *batch.columns.values()]
        assert all(a.flags.c_contiguous and len(a) == batch.rows for a in arrays if a is not None)

    def joined(field):
        parts = [batch.columns.get(field) for batch in batches]
        return None if parts[0] is None else np.concatenate(parts).tolist()

    def keys(encoder, field):
        if encoder is None:
            return None
        known = [tuple(key.values()) for key in encoder.keys().to_pylist()]
        return [known[code] for code in joined(field)]

    by_target = zip(*(batch.targets for batch in batches), strict=True)
    models = [np.concatenate([part.scores for part in target]).tolist() for target in by_target]
    return SimpleNamespace(
        scan=scan,
        provenance=provenance,
        batches=batches,
        models=models,
        scores=models[0],
        labels=np.concatenate([batch.targets[0].positive for batch in batches]).tolist(),
        weights=joined("weight"),
        amounts=joined("amount"),
        groups=keys(scan.groups, "group"),
        clusters=joined("cluster"),
    )


def refusal(source=None, **options):
    """Return the message with which the input is refused."""
    with pytest.raises(InputError) as caught:
        read(source, **options)
    return str(caught.value)


def says(message, *words):
    absent = [word for word in words if word not in message]
    assert not absent, f"{absent} not in: {message}"


def write(path, columns=None, **options):
    """Write a Parquet file; by default, of four rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns or {"s": SCORES, "y": LABELS}), path, **options)
    return path
