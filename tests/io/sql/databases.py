"""A generated log, and the databases that hold it."""

from contextlib import closing
from datetime import date, timedelta

import adbc_driver_sqlite.dbapi
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

COLUMNS = {"score": "s", "label": "y"}
WINDOW = {"time": "day", "as_of": "2026-03-31", "maturity": "5d", "last": "10d"}
"""From 2026-03-16 to 2026-03-25."""


def generated_log(rows=3000):
    """Return a log of March 2026, up to the 30th, with its days as text."""
    generator = np.random.default_rng(24)
    labels = (generator.random(rows) < 0.2).astype(np.int64)
    days = [str(date(2026, 3, 1) + timedelta(number)) for number in range(30)]
    return pa.table(
        {
            "txn": np.arange(rows),
            "s": 1 / (1 + np.exp(-generator.normal(2 * labels - 1))),
            "y": labels,
            "day": pa.array(days).take(np.arange(rows) % 30),
            "country": pa.array(["DE", "FR", "IT"]).take(generator.integers(0, 3, rows)),
        }
    )


LOG = generated_log()


def sqlite_database(path, **tables):
    with closing(adbc_driver_sqlite.dbapi.connect(str(path))) as connection:
        with connection.cursor() as cursor:
            for name, table in tables.items():
                cursor.adbc_ingest(name, table, mode="replace")
        connection.commit()
    return f"sqlite://{path}"


def parquet_file(path, table=LOG):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
    return path


def figures(result):
    """Return a result's JSON, without the count of the rows that a query may not have given."""
    return {name: value for name, value in result.to_dict().items() if name != "left_out"}
