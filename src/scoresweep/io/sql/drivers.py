"""Runs a query through an ADBC driver or in DuckDB, and streams its rows.

No change to a database is ever committed, and a database's file is opened read-only.
"""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from scoresweep.core.databases import FILE_SCHEMES, Address, scrubbed, secrets_in_query
from scoresweep.core.errors import Error, InputError, ResourceError, missing_extra
from scoresweep.io.column_paths import top_field
from scoresweep.io.source import ReadOptions
from scoresweep.io.streams import quoted, summary

_SQLITE_ROWS = 1 << 14
"""SQLite's driver takes each column's type from the first batch, so that is as large as the least
memory limit allows for rows of 1 KB."""
_DUCKDB_ROWS = 1 << 17
_DUCKDB_ROWS_OF_TEXT = 1 << 12
"""A batch with text has fewer rows, since the text may be long."""
_STATEMENT_OPTIONS = {
    "sqlite": {"adbc.sqlite.query.batch_rows": _SQLITE_ROWS},
    "postgresql": {"adbc.postgresql.batch_size_hint_bytes": 4 << 20},
}
_DRIVER_OF_SCHEME = {"grpc": "flightsql", "grpc+tcp": "flightsql", "grpc+tls": "flightsql"}
_LEAST_DUCKDB_BYTES = 48 << 20

_DRIVER_PREFIX = re.compile(r"^([A-Z_]+: )?(\[\w+\] )?(Execution error \[\w+\]: )?")
_OUT_OF_REACH = re.compile(
    r"(?i)connection (refused|reset|timed out|to server was lost)|terminating connection"
    r"|closed the connection|no connection|could not (receive|send|translate)|timeout expired"
    r"|SSL SYSCALL|is unreachable|no route to|too many clients|database (is locked|system is)"
)
_CHANGE_OF_TYPE = re.compile(r"Type mismatch in column (\d+)")
_POSSIBLE_PATH = re.compile(r"""'([^']+)'|"([^"]+)"|(\w+(?:\.\w+)+)""")


def query_batches(
    address: Address, folder: str, sql: str, options: ReadOptions, name: str
) -> Generator[pa.RecordBatch, None, None]:
    """Yield the batches of a query that have rows. Closing the generator frees the connection."""
    if address.scheme in FILE_SCHEMES and address.target and not os.path.isfile(address.target):
        raise InputError(
            f"There is no database at {address.target}. Its path follows the two slashes, as in "
            f"{address.scheme}://logs.db or {address.scheme}:///data/logs.db."
        )
    if address.scheme == "duckdb":
        running = _run_in_duckdb(address, folder, sql, options, name)
    else:
        running = _run_through_adbc(address, sql, options)
    rows = 0
    columns: list[str] = []
    try:
        with running as reader:
            columns = reader.schema.names
            for batch in reader:
                rows += batch.num_rows
                if batch.num_rows:
                    yield batch
    except (Error, MemoryError):
        raise
    except Exception as error:  # Each driver has its own exceptions.
        hidden = scrubbed(str(error), [*address.secrets, *secrets_in_query(sql)])
        cause = " ".join(_DRIVER_PREFIX.sub("", summary(hidden)).split()).rstrip(".!")
    else:
        return
    # This is raised outside the handler, so that it does not carry the driver's own message.
    raise _failure(cause, name, rows, columns)


def _failure(cause: str, name: str, rows: int, columns: list[str]) -> Error:
    if change_of_type := _CHANGE_OF_TYPE.search(cause):
        column = columns[int(change_of_type[1])]
        return InputError(
            f"Column {column!r} of {name} changes its type after {rows:,} rows, and SQLite's "
            f"driver keeps that of the first rows. If those are whole numbers, select "
            f"CAST({column} AS REAL). If they are null, add ORDER BY {column} IS NULL."
        )
    progress = f" after {rows:,} rows" if rows else ""
    message = f"Cannot read {name}{progress}: {cause}."
    if _OUT_OF_REACH.search(cause):
        return ResourceError(f"{message} The database is busy or out of reach. Try again later.")
    if cause.startswith("Out of Memory"):
        return ResourceError(f"{message} Raise memory_limit (--memory-limit).")
    if "Failed to connect" in cause:
        return InputError(f"{message} Check the database's URI and password.")
    return InputError(f"{message} Check the query.")


def _from_extra(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra("sql", "A query") from None


@contextmanager
def _run_through_adbc(
    address: Address, sql: str, options: ReadOptions
) -> Iterator[pa.RecordBatchReader]:
    with _connect(address) as connection, connection.cursor() as cursor:
        if address.scheme == "postgresql":
            # The dates in the query must begin when the window's days do.
            cursor.execute("SELECT set_config('TimeZone', $1, false)", [_zone_name(options)])
            cursor.fetch_arrow_table()
            # The driver puts the query in brackets, which a last comment or semicolon would break.
            sql = sql.rstrip().rstrip(";") + "\n"
        cursor.adbc_statement.set_options(**_STATEMENT_OPTIONS.get(address.scheme, {}))
        cursor.execute(sql)
        yield cursor.fetch_record_batch()


def _connect(address: Address) -> Any:
    if address.scheme == "sqlite":
        uri = f"file:{quote(address.target)}?mode=ro"
        return _from_extra("adbc_driver_sqlite.dbapi").connect(uri)
    if address.scheme == "postgresql":
        return _from_extra("adbc_driver_postgresql.dbapi").connect(address.target)
    manager = _from_extra("adbc_driver_manager.dbapi")
    driver = _DRIVER_OF_SCHEME.get(address.scheme, address.scheme)
    # The manager finds the drivers that have a manifest, but not those that pip installed.
    if find_spec(f"adbc_driver_{driver}"):
        return import_module(f"adbc_driver_{driver}.dbapi").connect(uri=address.target)
    try:
        return manager.connect(driver=driver, uri=address.target)
    except manager.Error as error:
        if f"Could not load `{driver}`" not in str(error):
            raise
    raise ResourceError(
        f"There is no ADBC driver for {address.scheme}://. Check the URI's scheme, or install the "
        f"driver: as the Python package adbc_driver_{driver}, or with a manifest named {driver}."
    )


@contextmanager
def _run_in_duckdb(
    address: Address, folder: str, sql: str, options: ReadOptions, name: str
) -> Iterator[pa.RecordBatchReader]:
    duckdb = _from_extra("duckdb")
    settings: dict[str, Any] = {"threads": options.threads, "python_enable_replacements": False}
    limit = options.query_limit
    if limit:
        settings["memory_limit"] = f"{max(limit.memory, _LEAST_DUCKDB_BYTES)}B"
    if not os.path.samefile(folder, os.curdir):
        _check_search_path(folder, sql, name)
        settings["file_search_path"] = folder
    with (
        TemporaryDirectory(prefix="scoresweep-", dir=limit and limit.folder) as spill_folder,
        duckdb.connect(config=settings | {"temp_directory": spill_folder}) as connection,
    ):
        connection.execute("SET TimeZone = ?", [_zone_name(options)])
        if address.target:
            # To attach the file, and not to open it, lets each query keep its own settings.
            path = quoted(address.target, "'")
            connection.execute(f"ATTACH {path} AS source (READ_ONLY); USE source")
        relation = connection.sql(sql)
        if relation is None:
            raise InputError(f"There are no rows in {name}, since it does not end with a SELECT.")
        fields = dict.fromkeys(
            top_field(wanted, relation.columns, name)[0] for wanted in options.names
        )
        needed = relation.project(", ".join(quoted(field, '"') for field in fields))
        has_text = any(kind in str(needed.types) for kind in ("VARCHAR", "BLOB"))
        with needed.to_arrow_reader(_DUCKDB_ROWS_OF_TEXT if has_text else _DUCKDB_ROWS) as reader:
            yield reader


def _check_search_path(folder: str, sql: str, name: str) -> None:
    """Refuse a query in which DuckDB would take a relative path from anywhere but `folder`.

    It looks for a file in the current folder first, and it splits its search path at commas.
    """
    remedy = "Run from that folder, or write the query's paths in full."
    if "," in folder:
        raise InputError(f"DuckDB cannot look for files in {folder}, which has a comma. Rename it.")
    for groups in _POSSIBLE_PATH.findall(sql):
        path = "".join(groups)
        meant = os.path.join(folder, path)
        if os.path.isfile(path) and os.path.realpath(path) != os.path.realpath(meant):
            raise InputError(
                f"DuckDB would take {path!r} in {name} from the current folder, and not from "
                f"{folder}. {remedy}"
            )


def _zone_name(options: ReadOptions) -> str:
    return options.zone.key if options.zone else "UTC"
