"""Arrays from Arrow's pool, which reuses pages; the first touch of a fresh one is slow."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_POOLED_BYTES = 1 << 16


def empty(length: int, dtype: DTypeLike) -> Array:
    """Return an uninitialised array."""
    size = length * np.dtype(dtype).itemsize
    if size < _POOLED_BYTES:
        return np.empty(length, dtype)
    return np.frombuffer(pa.allocate_buffer(size), dtype)


def release() -> None:
    """Hand the pool's unused pages back to the system."""
    pa.default_memory_pool().release_unused()
