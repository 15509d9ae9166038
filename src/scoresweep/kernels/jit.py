"""Numba's options, set once.

Kernels are serial and release the GIL: Numba's own threading layers abort when two threads call
them or after a fork. A kernel calls nothing from a file other than its own and this one, since the
cache would miss an edit there. Indices are unsigned where it matters, which spares a test
for negative ones.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from scoresweep.kernels.cache import enable_cache

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[Any]

# Numba widens a mix of signed and unsigned integers to float64, so constants are unsigned too.
U: Any = np.uint64
ZERO, ONE, TWO = U(0), U(1), U(2)
_WORDS = {size: np.dtype(f"u{size}") for size in (2, 4, 8)}

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
with suppress(AttributeError):
    # Kernels allocate nothing, so they can do without Numba's runtime. The option is private.
    if hasattr(numba.core.cpu.CPUTargetOptions, "_nrt"):
        _OPTIONS["_nrt"] = False


def kernel(function: F) -> F:
    """Compile on first use, and cache on disk if any folder is writable."""
    if numba.config.DISABLE_JIT:
        # As in machine code, integers wrap and floats overflow in silence.
        return np.errstate(all="ignore")(function)
    compiled = numba.njit(**_OPTIONS)(function)
    enable_cache(compiled, quick="_nrt" in _OPTIONS)
    return cast(F, compiled)


def inner(function: F) -> F:
    """Mark a function that only kernels call. It is compiled with their options."""
    return cast(F, numba.extending.register_jitable(**_OPTIONS)(function))


def intrinsic(emitter: Callable[..., Any]) -> Callable[[F], F]:
    """Compile calls of a function to `emitter`'s vector code. With the JIT off, its body runs."""
    if numba.config.DISABLE_JIT:
        return lambda function: function
    return lambda _: cast(Any, numba.extending.intrinsic(emitter))


def _emit_prefetch(context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        shape = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, index), emit


@intrinsic(_emit_prefetch)
def prefetch(array: Array, index: Any) -> None:
    """Ask for the cache line of `array[index]`. An index out of bounds is harmless."""


def frozen(values: Array) -> Array:
    """Return a read-only view. Arrow's arrays are read-only, and each kind compiles apart."""
    view = values.view()
    view.setflags(write=False)
    return view


def bits(scores: Array) -> Array:
    """View numbers as unsigned integers of the same width."""
    return scores.view(_WORDS[scores.itemsize])
