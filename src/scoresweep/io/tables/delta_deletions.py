"""Delta's deletion vectors, as "Deletion Vector Format" in its protocol lays them out.

`deltalake` can read them too, but only all at once, and not in a table whose types were widened.
"""

import posixpath
import struct
import zlib
from base64 import b85decode
from collections.abc import Callable, Mapping
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any
from uuid import UUID

import numpy as np
from pyroaring import BitMap64

from scoresweep.io.filesystem import DataFile
from scoresweep.io.tables.table_format import RowIndices

_MAGIC_NUMBER = struct.pack("<i", 1681511377)
_UUID_LETTERS = 20
_Z85_TO_BASE85 = str.maketrans(
    digits + ascii_lowercase + ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#",
    digits + ascii_uppercase + ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~",
)


def deleted_rows(vector: Mapping[str, Any] | None, locate: Callable[[str], DataFile]) -> RowIndices:
    """Return the rows that a vector marks, in order. `locate` finds a path of the table's log."""
    if vector is None or not vector["storageType"]:
        return np.empty(0, np.int64)
    size = vector["sizeInBytes"]
    if vector["storageType"] == "i":
        stored = _from_z85(vector["pathOrInlineDv"])[:size]
    else:
        file = locate(_path_of(vector))
        with file.open() as handle:
            framed = handle.read_at(size + 8, vector["offset"] or 0)
        stored = framed[4:-4]
        if framed != struct.pack(">I", size) + stored + struct.pack(">I", zlib.crc32(stored)):
            raise ValueError(f"the deletion vector in {file.shown} is damaged")
    if not stored.startswith(_MAGIC_NUMBER):
        raise ValueError("a deletion vector is in an unknown format")
    rows = BitMap64.deserialize(stored.removeprefix(_MAGIC_NUMBER))
    if len(rows) != vector["cardinality"]:
        raise ValueError("a deletion vector does not have as many rows as the log says")
    return np.array(rows.to_array(), np.int64)


def _path_of(vector: Mapping[str, Any]) -> str:
    location: str = vector["pathOrInlineDv"]
    if vector["storageType"] == "p":
        return location
    name = UUID(bytes=_from_z85(location[-_UUID_LETTERS:]))
    return posixpath.join(location[:-_UUID_LETTERS], f"deletion_vector_{name}.bin")


def _from_z85(text: str) -> bytes:
    return b85decode(text.translate(_Z85_TO_BASE85))
