"""Finds the log's keys among those of the events, at a cost that does not grow with the events."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.errors import InputError
from scoresweep.sources.buffers import Mask, compute, nans, nulls, to_numpy, truths, wrap
from scoresweep.sources.distinct import decoded
from scoresweep.sources.keytable import RareKeys
from scoresweep.sources.kinds import kind_of
from scoresweep.sources.numbers import without_null_words
from scoresweep.sources.origin import Chunk, Origin

Codes = NDArray[np.int32]
Found = tuple[NDArray[np.intp], Codes, Mask | None]

_HASHED_BYTES = 64
_FAMILIES = {"integer": "numbers", "float": "numbers", "decimal": "numbers"} | dict.fromkeys(
    ("text", "binary"), "text"
)


def index_for(key: str, log: Origin, events: Origin) -> "NumberIndex | TextIndex":
    """Choose how to compare keys. A CSV file's keys take the type of the other side's."""
    held = [
        (kind, file)
        for origin in (log, events)
        for kind, file in origin.types[key].items()
        if kind_of(kind) != "null"
    ]
    families = {_FAMILIES.get(kind_of(kind)) for kind, _ in held}
    if len(families) > 1 or None in families:
        listed = " and ".join(f"{kind} in {file}" for kind, file in held)
        raise InputError(
            f"The keys in column {key!r} cannot be compared: they are {listed}. "
            "Store them as integers on both sides, or as text on both."
        )
    if families != {"numbers"}:
        return TextIndex(key)
    unsigned = any(kind == pa.uint64() for kind, _ in held)
    return NumberIndex(key, pa.uint64() if unsigned else pa.int64())


class NumberIndex:
    def __init__(self, key: str, kind: pa.DataType) -> None:
        self._key, self._type = key, kind
        self.table = RareKeys()

    def __len__(self) -> int:
        return len(self.table)

    def add(self, chunk: Chunk) -> tuple[Codes, Mask | None]:
        """Return the code of each event's key, -1 for a null, and where the nulls are."""
        keys, null = self._integers(chunk)
        if null is None:
            return self.table.encode(keys), None
        codes = np.full(len(keys), -1, np.int32)
        codes[~null] = self.table.encode(keys[~null])
        return codes, null

    def find(self, chunk: Chunk) -> Found:
        """Return the rows whose keys have events, those keys' codes, and where the nulls are."""
        keys, null = self._integers(chunk)
        rows, codes = self.table.find(keys)
        if null is None:
            return rows, codes, None
        return rows[~null[rows]], codes[~null[rows]], null

    def _integers(self, chunk: Chunk) -> tuple[NDArray[np.int64], Mask | None]:
        array = decoded(chunk.columns[self._key])
        try:
            if kind_of(array.type) == "float":  # as pandas holds integers with gaps
                values = to_numpy(array)
                if (rounded := np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)).any():
                    raise pa.ArrowInvalid(f"{values[rounded][0]} is a float that has lost digits")
                array = wrap(values, nans(values))
            elif kind_of(array.type) == "text":
                array = without_null_words(array)
                if truths(compute().ends_with(array, ".0")).any():
                    array = compute().replace_substring_regex(array, r"\.0$", "")
            if array.type != self._type:
                array = array.cast(self._type)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"The keys in column {self._key!r} of {chunk.origin} cannot be compared with the "
                f"other side's as whole numbers ({error}). Store them as integers on both sides, "
                "or as text on both."
            ) from None
        return to_numpy(array).view(np.int64), nulls(array)


class TextIndex:
    """Hashes rule out most rows; the few that are left are compared in full."""

    def __init__(self, key: str) -> None:
        self._key = key
        self.table = RareKeys()
        self._codes: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self._codes)

    def add(self, chunk: Chunk) -> tuple[Codes, Mask | None]:
        keys = self._bytes(chunk)
        self.table.encode(_hashes(keys))
        known = self._codes
        codes = [
            -1 if key is None else known.setdefault(key, len(known)) for key in keys.to_pylist()
        ]
        return np.array(codes, np.int32), nulls(keys)

    def find(self, chunk: Chunk) -> Found:
        keys = self._bytes(chunk)
        rows, _ = self.table.find(_hashes(keys))
        candidates = keys.take(wrap(rows)).to_pylist()
        codes = np.array([self._codes.get(key, -1) for key in candidates], np.int32)
        return rows[codes >= 0], codes[codes >= 0], nulls(keys)

    def _bytes(self, chunk: Chunk) -> pa.Array:
        return decoded(chunk.columns[self._key]).cast(pa.large_binary())


def _hashes(keys: pa.Array) -> NDArray[np.int64]:
    """Hash the length and the last bytes of each key, eight bytes at a time."""
    _, offset_buffer, data = keys.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(keys) + 1, keys.offset * 8)
    first, size = int(offsets[0]), int(offsets[-1] - offsets[0])
    padded = np.zeros(size + 8, np.uint8)
    if size:
        padded[8:] = np.frombuffer(data, np.uint8, size, first)
    ending_at = np.ndarray(size + 1, "<u8", padded, strides=(1,))  # the 8 bytes before each offset
    ends, lengths = offsets[1:] - first, np.diff(offsets)
    shortest, longest = int(lengths.min()), int(lengths.max())
    hashes = lengths.astype(np.uint64)
    for back in range(0, min(longest, _HASHED_BYTES), 8):
        if shortest == longest:
            words = ending_at[longest - back :: longest].copy()
        else:
            words = ending_at[np.maximum(ends - back, 0)]
        if back + 8 > shortest:  # shift out the bytes of the keys before
            words >>= (np.clip(back + 8 - lengths, 0, 8) * 8).astype(np.uint64)
        words *= np.uint64((0x9E3779B97F4A7C15 * (2 * back + 1)) % 2**64)
        hashes += words ^ (words >> np.uint64(32))  # a word of nothing adds nothing
    return hashes.view(np.int64)
