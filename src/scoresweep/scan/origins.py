"""Record where a scan's rows came from, so that a merge can tell if two parts share any."""

import pyarrow as pa

from scoresweep.core.origin import Origin, digest, digest_of_files
from scoresweep.io.source import Source
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.temporal import (
    Times,
)
from scoresweep.scan.stats import ScanStats

_DIGESTED_ROWS = 256


def origin_of(source: Source, roles: Roles, where: tuple[str, ...], stats: ScanStats) -> Origin:
    files = source.files if source.portable else ()
    if files:
        contents = digest_of_files(files, source.version)
    elif source.query_digest is None or roles.time is not None:
        contents = source.query_digest or stats.first_rows
    else:
        # With no days to set two reads apart, another count of rows shows that the log has changed.
        contents = digest(f"{source.query_digest} {stats.rows + stats.left_out.total()}")
    return Origin(frozenset(map(digest, files)), contents, where, by=tuple(roles.by))


def digest_of_first_rows(scores: pa.Array, times: Times, log_rows: int | None) -> str:
    """Return what identifies a log that has no files: its size, and its first days and scores."""
    days = times.days[:_DIGESTED_ROWS].tolist()
    return digest(f"{log_rows} {days} {scores[:_DIGESTED_ROWS].to_string(window=_DIGESTED_ROWS)}")
