"""What Delta and Iceberg have alike: versions, and files that a log names by their URIs."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

from scoresweep.errors import Error, InputError
from scoresweep.io.filesystem import DataFile, FileSystem, ObjectStore, filesystem_for
from scoresweep.io.source import ReadOptions
from scoresweep.uris import Uri, is_remote, is_store_failure


def asked_version(options: ReadOptions) -> int | None:
    version = options.table_version
    if version is None:
        return None
    if isinstance(version, bool) or not isinstance(version, Integral) or not 0 <= version < 2**63:
        raise InputError(f"table_version must be a whole number, at least 0, not {version!r}.")
    return int(version)


def located(location: str, table: FileSystem) -> tuple[FileSystem, str]:
    """Return where a table's file lies. In the table's own store, it takes the same credentials."""
    if not is_remote(location):
        local = FileSystem("/") if table.remote else table
        return local, "/" + location.removeprefix("file:").lstrip("/")
    uri = Uri(location)
    if isinstance(table, ObjectStore) and uri.scheme == table.uri.scheme:
        if uri.host == table.uri.host:
            return table, table.path_of(uri.key)
        other = ObjectStore(table.uri.beside(uri))
    else:
        other = filesystem_for(location)  # type: ignore[assignment]
    return other, other.root


@contextmanager
def table_errors(table: DataFile) -> Iterator[None]:
    """Word the failures of a table's library, which are of many types."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        if table.filesystem.remote and is_store_failure(error):
            raise table.filesystem.failure(table.path, error) from None
        reason = table.filesystem.scrub(str(error))[:500]
        raise InputError(
            f"Cannot read {table.shown} as a table in the {table.format} format: {reason}. If old "
            "files have been cleaned up, read a later version."
        ) from None
