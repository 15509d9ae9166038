"""Real tables, written by deltalake and pyiceberg, and the deletes that neither of them writes."""

import json
import struct
import time
from base64 import b85encode
from datetime import UTC, datetime, timedelta
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyroaring import BitMap

import scoresweep as ss

START = datetime(2026, 3, 1, tzinfo=UTC)


def generated(rows=600, seed=0, days=6):
    rng = np.random.default_rng(seed)
    label = rng.random(rows) < 0.3
    micros = np.sort(rng.integers(0, days * 86_400_000_000, rows)).tolist()
    return pa.table(
        {
            "id": np.arange(rows) + seed * rows,
            "s": rng.normal(label, 1),
            "y": label,
            "shop": rng.choice(np.array(["a b", "x%3A:/ü", "007", "7", None], object), rows),
            "ts": pa.array([START + timedelta(microseconds=offset) for offset in micros]),
            "model": [{"p": score, "note": "-"} for score in rng.random(rows)],
        }
    )


def commit_to_delta(folder, *actions):
    log = Path(folder, "_delta_log")
    version = len([*log.glob("*.json")])
    (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def delta_actions(folder, kind):
    lines = (Path(folder, "_delta_log") / f"{0:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def vector_bytes(places):
    """Return a deletion vector as the Delta protocol lays one out, as a 64-bit bitmap."""
    return struct.pack("<iqi", 1681511377, 1, 0) + BitMap(places).serialize()


def z85(data):
    base85 = digits + ascii_uppercase + ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"
    letters = digits + ascii_lowercase + ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#"
    return b85encode(data, pad=True).decode().translate(str.maketrans(base85, letters))


def inline_vector(places):
    data = vector_bytes(places)
    return {
        "storageType": "i",
        "pathOrInlineDv": z85(data),
        "sizeInBytes": len(data),
        "cardinality": len(places),
    }


def iceberg_table(folder, schema, location=None, properties=None, **settings):
    warehouse = location or f"file://{folder}"
    catalog = SqlCatalog("t", uri="sqlite:///:memory:", warehouse=warehouse, **settings)
    catalog.create_namespace("fraud")
    return catalog.create_table("fraud.log", schema, properties=properties or {})


class _DeleteManifest(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES

    @property
    def _meta(self):
        return {**super()._meta, "content": "deletes"}


def add_deletes(table, rows, content=manifest.DataFileContent.POSITION_DELETES):
    """Commit a file of deletes to an Iceberg table, as Spark does when it merges on read."""
    parent = table.current_snapshot()
    root = table.location()
    number = parent.snapshot_id // 2
    sequence = parent.sequence_number + 1
    path = f"{root}/data/{number}-deletes.parquet"
    pq.write_table(rows, path.removeprefix("file://"))
    file = manifest.DataFile.from_args(
        content=content,
        file_path=path,
        file_format=manifest.FileFormat.PARQUET,
        partition=manifest.Record(),
        record_count=len(rows),
        file_size_in_bytes=1,
    )
    output = table.io.new_output(f"{root}/metadata/{number}.avro")
    with _DeleteManifest(table.spec(), table.schema(), output, number, "deflate") as writer:
        added = manifest.ManifestEntryStatus.ADDED
        writer.add(
            manifest.ManifestEntry.from_args(status=added, snapshot_id=number, data_file=file)
        )
    listing = f"{root}/metadata/snap-{number}.avro"
    with manifest.write_manifest_list(
        2, table.io.new_output(listing), number, parent.snapshot_id, sequence, "deflate"
    ) as lister:
        lister.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=number,
        parent_snapshot_id=parent.snapshot_id,
        sequence_number=sequence,
        timestamp_ms=int(time.time() * 1000),
        manifest_list=listing,
        summary=Summary(Operation.DELETE),
        schema_id=table.schema().schema_id,
    )
    branch = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=number)
    table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), branch))
    table.refresh()


def figures(source, **options):
    """Return all that a result and its groups hold, but for where it came from."""
    groups = ss.evaluate_by(source, "shop", **{"score": "s", "label": "y", **options})
    whole = groups.overall
    return whole.curve().to_pylist(), groups.table().to_pylist(), whole.window, whole.warnings


QUESTIONS = [
    {},
    {"score": "model.p"},
    {"where": "shop=a b,x%3A:/ü"},
    {"where": ["id>=250", "s>0.1"]},
    {"where": "shop!=7", "time": "ts", "as_of": "2026-03-06", "last": "2d"},
]
