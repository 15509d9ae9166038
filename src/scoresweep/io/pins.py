"""What the first read of some files found, which later reads use and do not look up again."""

from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True, eq=False)
class Pins:
    """Reads that share these open the same files, and the same version of each table.

    So neither a new file, a new version nor another working directory changes their rows.
    """

    listings: dict[tuple[Any, ...], Any] = field(default_factory=dict)
    """The `Listing` of some paths, by those paths and the options that choose among files."""
    snapshots: dict[tuple[str, int | None], Any] = field(default_factory=dict)
    """The `Snapshot` of a Delta or Iceberg table, by its path and `table_version`."""
    states: dict[str, Any] = field(default_factory=dict)
    """The `FileState` of each file that had rows, by its path. A later read refuses another."""
    query_days: dict[tuple[str, ...], Any] | None = None
    """A query cannot be pinned. If this is set, its reads compare the days that they share, and
    leave their digests here, by their `where`. See `scan.shared_days`."""

    def without_states(self) -> "Pins":
        """Return the pins of a read that checks its rows itself, and so allows rewritten files."""
        return replace(self, states={}, query_days=None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pins, ()  # Dask's workers only read what has been planned.
