"""Allocate large arrays cheaply.

The first touch of a fresh page is slow, so most arrays come from Arrow's pool, which reuses pages.
"""

import ctypes
import mmap
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

LARGE_ROWS = 1 << 24
"""Past this many rows, holding less counts for more than reusing pages."""
_POOLED_BYTES = 1 << 16
_HUGE_PAGE = 2 << 20

# glibc keeps free memory up to twice the largest block that it has seen freed. Freeing this block,
# which is never touched, lets NumPy's temporary arrays reuse their pages from span to span.
np.empty(6 << 20, np.uint8)


def empty(length: int, dtype: DTypeLike) -> Array:
    """Return an uninitialised array."""
    size = length * np.dtype(dtype).itemsize
    if size < _POOLED_BYTES:
        return np.empty(length, dtype)
    return np.frombuffer(pa.allocate_buffer(size), dtype)


def mapped(length: int, dtype: DTypeLike) -> Array:
    """Return an array whose pages go back to the system the moment that it is dropped."""
    size = length * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE:
        return empty(length, dtype)
    # Spare room lets the array start on a huge page. What is never touched takes no memory.
    pages = mmap.mmap(-1, size + _HUGE_PAGE, access=mmap.ACCESS_COPY)
    start = -np.frombuffer(pages, np.uint8).ctypes.data % _HUGE_PAGE
    with suppress(AttributeError, OSError):  # The system may have no huge pages.
        pages.madvise(mmap.MADV_HUGEPAGE, start, size)
    return np.frombuffer(pages, dtype, length, start)


def kept(values: Array) -> Array:
    """Return an array that will be held for long.

    One that NumPy allocated is copied into the pool, so that the next batch can reuse its pages.
    """
    if values.base is not None or values.nbytes < _POOLED_BYTES:
        return values
    copy = empty(len(values), values.dtype)
    copy[:] = values
    return copy


def release() -> None:
    """Hand unused pages back to the system. The pool and malloc cannot use each other's."""
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError, OSError, TypeError):  # Only glibc has this.
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))
