"""Numba's options, set once.

Kernels are serial and release the GIL: Numba's own threading layers abort when two threads call
them or after a fork. A kernel calls nothing from another file, since the cache would miss an edit
there. Indices are unsigned where it matters, which spares a test for negative ones.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[Any]

# Numba widens a mix of signed and unsigned integers to float64, so constants are unsigned too.
U: Any = np.uint64
ZERO, ONE, TWO = U(0), U(1), U(2)

# Kernels allocate nothing, so they need no reference counts; that and the C wrapper cost a good
# part of the compile time.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing the whole compiler, and SciPy with it.

    That takes half a second, and kernels need nothing from it, since they use no runtime.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: F) -> F:
    """Compile on first use, and cache on disk if any folder is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def inner(function: F) -> F:
    """Compile a function that only kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def frozen(values: Array) -> Array:
    """Return a read-only view. Arrow's arrays are read-only, and each kind compiles apart."""
    view = values.view()
    view.setflags(write=False)
    return view


def bits(scores: Array) -> Array:
    """View floats as unsigned integers of the same width."""
    return scores.view(np.uint64 if scores.itemsize == 8 else np.uint32)
