"""Declare kernels, and call their machine code.

To add a kernel, write a function in Numba's subset of Python, in any file of this package, and
declare its signatures. `signatures` has their syntax:

    @kernel("{score}[], float64, out uint8[]", score=FLOATS)
    def flag(scores: Array, threshold: float, flags: Array) -> None:
        for i in range(U(scores.size)):
            flags[i] = scores[i] >= threshold

That is all: `make wheel` builds each signature, and a call with types that are not declared warns,
which fails the tests. A kernel returns an integer or None, and neither allocates nor raises. It
calls only functions of its own file and of this one, since its machine code is named by a digest of
those. An array that it writes must be contiguous; one that it reads is copied if it is not.

A call takes the machine code from the wheel, or else from the cache, or else compiles it. Only the
last imports Numba. For debugging, NUMBA_DISABLE_JIT=1 runs kernels as Python, and
NUMBA_BOUNDSCHECK=1 checks their indices.

Kernels are serial and release Python's lock: Numba's own threading layers abort when two threads
call them, or after a fork. Indices are unsigned where speed matters, which spares a test for
negative ones.
"""

import ctypes
import functools
import gc
import hashlib
import inspect
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from scoresweep.core import cache
from scoresweep.kernels.signatures import Parameter, Signature, expand

if TYPE_CHECKING:
    from scoresweep.kernels.processors import Processor

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
Array = NDArray[Any]

# Numba widens a mix of signed and unsigned integers to float64, so constants are unsigned too.
U: Any = np.uint64
ZERO, ONE, TWO = U(0), U(1), U(2)
_WORDS = {size: np.dtype(f"u{size}") for size in (2, 4, 8)}

_RUN_AS_PYTHON = os.environ.get("NUMBA_DISABLE_JIT", "") not in ("", "0")
_CHECK_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK", "") not in ("", "0")

_REFUSED = -(2**63) + 1
"""What machine code returns, having done nothing, if an array's layout is not as declared."""
_TOOLCHAIN = ("jit.py", "signatures.py", "compiler.py", "processors.py")

KERNELS: list["Kernel"] = []
"""The kernels of the modules that have been imported."""
_inner_functions: list[Function] = []
_intrinsics: dict[Function, tuple[Function, str]] = {}
_loading = threading.Lock()


def kernel(*templates: str, **choices: Sequence[str]) -> Callable[[F], F]:
    """Declare a kernel's signatures. Each keyword lists the types that a `{name}` stands for."""

    def decorate(function: F) -> F:
        declared = Kernel(function, templates, choices)
        KERNELS.append(declared)
        if _RUN_AS_PYTHON:
            # As in machine code, integers wrap and floats overflow in silence.
            return np.errstate(all="ignore")(function)
        entries = declared.entries
        ndarray = np.ndarray

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            # This holds Python's lock at every call, so it does as little as it can.
            if keywords:
                arguments = declared.parameters.bind(*arguments, **keywords).args
            types = tuple([a.dtype if isinstance(a, ndarray) else type(a) for a in arguments])
            entry = entries.get(types) or declared.load(types, arguments)
            result = entry(*arguments)
            if result == _REFUSED:
                result = entry(*declared.laid_out(arguments))
            return result

        return cast(F, call)

    return decorate


def inner(function: F) -> F:
    """Declare a function that only kernels call."""
    _inner_functions.append(function)
    return function


def intrinsic(emitter: Function, returns: str = "none") -> Callable[[F], F]:
    """Declare a function whose calls compile to the code that `emitter` builds.

    The emitter gets llvmlite's `IRBuilder` and the arguments, each array as a pointer to its data.
    It imports `llvmlite.ir` itself, since only compiling needs that. The function's own body says
    what the code does, and runs when the JIT is off.
    """

    def decorate(function: F) -> F:
        _intrinsics[function] = (emitter, returns)
        return function

    return decorate


class Kernel:
    """A kernel's source and signatures, and the machine code that this process has loaded."""

    def __init__(
        self, function: Function, templates: Sequence[str], choices: Mapping[str, Sequence[str]]
    ) -> None:
        self.function = function
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self.entries: dict[tuple[Any, ...], Function] = {}
        """The code for each combination of the arguments' types that calls have had."""
        self._templates = templates
        self._choices = choices
        self._loaded: dict[Signature, Function] = {}
        # The source is read now, since its file may change while the process runs.
        self._source_digest = _source_digest(function.__code__.co_filename)

    @functools.cached_property
    def signatures(self) -> list[Signature]:
        return expand(self._templates, self._choices)

    @functools.cached_property
    def parameters(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def load(self, types: tuple[Any, ...], arguments: Sequence[Any]) -> Function:
        """Return the code for these arguments, and remember it for others of their types."""
        signature = self._signature_of(arguments)
        with _loading:
            if signature not in self._loaded:
                self._loaded[signature] = self._entry(signature)
        self.entries[types] = self._loaded[signature]
        return self._loaded[signature]

    def laid_out(self, arguments: Sequence[Any]) -> list[Any]:
        """Return the arguments with contiguous, aligned copies of the inputs that need them."""
        usable = []
        signature = self._signature_of(arguments)
        for number, (parameter, argument) in enumerate(zip(signature, arguments, strict=True), 1):
            if parameter.is_array:
                if argument.ndim != parameter.dimensions:
                    raise self._wrong(number, f"{parameter.dimensions}-dimensional")
                if not parameter.is_written:
                    argument = np.require(argument, requirements=["C_CONTIGUOUS", "ALIGNED"])
                elif not argument.flags.carray:
                    raise self._wrong(number, "contiguous, aligned and writable")
            usable.append(argument)
        return usable

    def file_name(self, signature: Signature, processor: "Processor") -> str:
        """Return a name for the machine code, which depends on all that the code depends on."""
        # The code reads arrays past the header of a Python object, whose size varies by build.
        identity = (self._source_digest, signature, processor, object.__basicsize__)
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:24]
        return f"{self.name}-{processor.cpu}-{digest}.kernel"

    def cached_or_compiled(self, signature: Signature, processor: "Processor") -> bytes:
        """Return the object file from the cache, or else compile it and add it to the cache."""
        name = self.file_name(signature, processor)
        code = cache.read_cached(name)
        if code is None:
            with _without_garbage_collection():
                code = _compiler().object_file(self.function, signature, processor, _REFUSED)
            cache.write_cached(name, code)
        return code

    def _entry(self, signature: Signature) -> Function:
        # Loading LLVM takes a twentieth of a second, so it waits for the first call of a kernel.
        from scoresweep.kernels import processors

        if _CHECK_BOUNDS:
            return cast(Function, _compiler().with_bounds_checks(self.function))
        for level in processors.runnable_levels():
            code = cache.read_shipped(self.file_name(signature, level))
            if code is not None:
                break
        else:
            code = self.cached_or_compiled(signature, processors.host())
        return cast(Function, processors.load(code, [_c_type(kind) for kind in signature]))

    def _signature_of(self, arguments: Sequence[Any]) -> Signature:
        declared = self.signatures[0]
        if len(arguments) != len(declared):
            raise TypeError(f"The kernel {self.name} takes {len(declared)} arguments.")
        parameters = []
        for number, (parameter, argument) in enumerate(zip(declared, arguments, strict=True), 1):
            if parameter.is_number:
                parameters.append(parameter)
            elif argument is None:
                parameters.append(parameter._replace(dtype=None))
            elif isinstance(argument, np.ndarray) and argument.dtype.isnative:
                parameters.append(parameter._replace(dtype=argument.dtype.name))
            else:
                raise self._wrong(number, "an array in this machine's byte order")
        signature = tuple(parameters)
        if signature not in self.signatures:
            types = ", ".join(str(parameter.dtype) for parameter in signature)
            message = f"The kernel {self.name} does not declare ({types}), so no wheel has it."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return signature

    def _wrong(self, number: int, wanted: str) -> TypeError:
        return TypeError(f"Argument {number} of the kernel {self.name} must be {wanted}.")


def _c_type(parameter: Parameter) -> Any:
    if parameter.is_number:
        return np.ctypeslib.as_ctypes_type(np.dtype(parameter.dtype))
    return ctypes.py_object


def _source_digest(path: str) -> str:
    return hashlib.sha256(_toolchain_digest() + Path(path).read_bytes()).hexdigest()


@functools.cache
def _toolchain_digest() -> bytes:
    sources = [Path(__file__).with_name(name).read_bytes() for name in _TOOLCHAIN]
    return hashlib.sha256(b"".join(sources)).digest()


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Numba makes so many objects that looking for cycles takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _compiler() -> ModuleType:
    from scoresweep.kernels import compiler

    compiler.declare(_inner_functions, _intrinsics)
    return compiler


def _emit_prefetch(builder: Any, array: Any, index: Any) -> None:
    from llvmlite import ir

    pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    address = builder.bitcast(builder.gep(array, [index]), pointer)
    function_type = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
    for_reading, into_all_caches, is_data = flag(0), flag(3), flag(1)
    builder.call(function, [address, for_reading, into_all_caches, is_data])


@intrinsic(_emit_prefetch)
def prefetch(array: Array, index: Any) -> None:
    """Ask for the cache line of `array[index]`. An index out of bounds is harmless."""


def load_vector(builder: Any, array: Any, start: Any, lanes: int) -> Any:
    """For an emitter: load so many values from `array[start:]`. Bounds are unchecked."""
    return builder.load(_vector_address(builder, array, start, lanes), align=1)


def store_vector(builder: Any, vector: Any, array: Any, start: Any, align: int = 1) -> Any:
    """For an emitter: store a vector at `array[start:]`. Bounds are unchecked."""
    address = _vector_address(builder, array, start, vector.type.count)
    return builder.store(vector, address, align=align)


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    """For an emitter: return a vector with the same value in each lane."""
    from llvmlite import ir

    index = ir.IntType(32)
    in_first_lane = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, index(0))
    return builder.shuffle_vector(in_first_lane, in_first_lane, ir.VectorType(index, lanes)(None))


def _vector_address(builder: Any, array: Any, start: Any, lanes: int) -> Any:
    from llvmlite import ir

    vector = ir.VectorType(array.type.pointee, lanes)
    return builder.bitcast(builder.gep(array, [start]), vector.as_pointer())


def bits(scores: Array) -> Array:
    """View numbers as unsigned integers of the same width."""
    return scores.view(_WORDS[scores.itemsize])
