"""Files that lie among the data files, but whose names are not those of such files.

Most are notes, checksums or models, and are ignored. One that has the wanted columns may hold rows
of the log, as log.csv.1 does, or a copy of them. Only the user can tell which, so it is refused.
"""

import posixpath
import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa

from scoresweep.core.errors import InputError, some_of
from scoresweep.core.uris import is_store_failure
from scoresweep.io.column_paths import match_field
from scoresweep.io.filesystem import REMOTE_REQUESTS, DataFile
from scoresweep.io.formats.registry import apparent_format, format_of, open_format
from scoresweep.io.source import ReadOptions

_SET_ASIDE = re.compile(
    r"(?i)(~|\.(bak|backup|old|orig|tmp|temp|part|partial|inprogress|_copying_))$"
)
_NEVER_DATA = re.compile(r"(?i)\.(md|rst|html?|xml|ya?ml|toml|py|sql|sh|ipynb|md5|sha\d+|png|pdf)$")
_OTHER_TABLES = re.compile(r"(?i)\.(avro|xlsx?|ods|zip|tar|tgz|tar\.\w+)$")
"""Files that may hold rows, though we cannot look into them."""


def is_set_aside(path: str) -> bool:
    """Tell whether a name is that of a backup, or of a file that is still being written."""
    return _SET_ASIDE.search(path) is not None


def check_passed_over(
    files: Sequence[DataFile], read_paths: Collection[str], options: ReadOptions
) -> list[str]:
    """Refuse files that were passed over but have the wanted columns. Warn of doubtful ones."""
    doubtful = []
    suspects = []
    for file in files:
        if is_set_aside(file.path):
            if _SET_ASIDE.sub("", file.path) not in read_paths:
                doubtful.append(file.shown)
        elif _OTHER_TABLES.search(file.path):
            doubtful.append(file.shown)
        elif not _NEVER_DATA.search(file.path) and not _was_declined(file, options):
            suspects.append(file)

    with ThreadPoolExecutor(REMOTE_REQUESTS) as pool:
        findings = list(pool.map(partial(_has_wanted_columns, options=options), suspects))
    logs = []
    for file, has_columns in zip(suspects, findings, strict=True):
        if has_columns is None:
            doubtful.append(file.shown)
        elif has_columns:
            logs.append(file.shown)
    if logs:
        raise InputError(
            "Beside the files that would be read lie others with the same columns, but another "
            f"ending: {some_of(logs)}. To read them too, name them as sources or rename them. To "
            "leave them out, choose with a glob, such as '**/*.parquet'."
        )
    if doubtful:
        return [f"Not read, since the name is not that of a data file: {some_of(doubtful)}."]
    return []


def _was_declined(file: DataFile, options: ReadOptions) -> bool:
    """Tell whether `format` was given, and the file's ending is that of another format."""
    name = posixpath.basename(file.path)
    return options.format is not None and format_of(name, named=False, delimited=False) is not None


def _has_wanted_columns(file: DataFile, options: ReadOptions) -> bool | None:
    """Plan a file in the format that its content shows. Return None if it cannot be opened."""
    keys = [*file.keys, *file.outer_keys]
    names = [name for name in options.names if match_field(name, keys, file.shown) is None]
    try:
        file = file._replace(format=apparent_format(file) or "")
        return bool(file.format and open_format(file.format, options).plan(file, names, ()).types)
    except (InputError, pa.ArrowException, OSError, UnicodeError) as error:
        if file.filesystem.remote and is_store_failure(error):
            raise file.filesystem.failure(file.path, error) from None
        # A file that the system will not open, such as a private one, may hold anything.
        return None if getattr(error, "errno", None) else False
