"""Compile a kernel to an object file that needs neither Numba nor Python's lock to run.

The kernel is wrapped in a `numba.cfunc`. That takes each NumPy array as the address of its Python
object, and reads the array's data, shape and flags from there, as NumPy's C macros do. Reading
them in Python would cost more than many a kernel's work.
"""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from scoresweep.kernels.processors import ENTRY, Processor
from scoresweep.kernels.signatures import Parameter, Signature

Function = Callable[..., Any]

# The words of NumPy's PyArrayObject after the header of every Python object, and its flags.
_DATA, _DIMENSIONS, _SHAPE, _FLAGS = 0, 1, 2, 6
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
_INT, _INTP = ir.IntType(32), ir.IntType(8 * np.dtype(np.intp).itemsize)

_C_LIBRARY = ("memcpy", "memmove", "memset")

_ENTRY_SOURCE = """
def entry({parameters}):
    if not layouts_fit(({arrays})):
        return {refused}
    result = kernel({arguments})
    return {result}
"""


def declare(
    inner_functions: Sequence[Function], intrinsics: Mapping[Function, tuple[Function, str]]
) -> None:
    """Tell Numba of the functions that kernels call."""
    for function in inner_functions:
        _declare_inner(function)
    for function, (emitter, returns) in intrinsics.items():
        _declare_intrinsic(function, emitter, returns)


def with_bounds_checks(kernel: Function) -> Any:
    """Return a kernel as Numba alone would run it. Unlike an object file, that can raise."""
    return numba.njit(nogil=True, error_model="numpy", boundscheck=True)(kernel)


def object_file(
    kernel: Function, signature: Signature, processor: Processor, refused: int
) -> bytes:
    """Compile a kernel. Its entry returns `refused` if an array's layout is not as declared.

    The code is valid for any `processor`, but Numba vectorises loops for the one that
    NUMBA_CPU_NAME names, or else for this machine's.
    """
    entry = _entry(kernel, signature, refused)
    module = llvm.parse_assembly(entry.inspect_llvm())
    module.get_function(entry.native_name).name = ENTRY
    machine = processor.target_machine()
    _keep_only_entry(module, machine)
    if missing := _missing_symbols(module):
        warnings.warn(
            f"The kernel {kernel.__name__} may allocate, raise or call a library, or Numba's "
            f"optimiser is off. The process would end if it reached {', '.join(missing)}.",
            RuntimeWarning,
            stacklevel=2,
        )
        module.link_in(llvm.parse_assembly(_traps(missing)))
    return bytes(machine.emit_object(module))


def _keep_only_entry(module: Any, machine: Any) -> None:
    """Drop the code with which Numba would report an exception, if the kernel raises none."""
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name != ENTRY and not symbol.is_declaration:
            symbol.linkage = llvm.Linkage.internal
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))


def _missing_symbols(module: Any) -> list[str]:
    """Return what the code refers to that a process without Numba may lack."""
    return [
        symbol.name
        for symbol in [*module.functions, *module.global_variables]
        if symbol.is_declaration and not symbol.name.startswith(("llvm.", *_C_LIBRARY))
    ]


def _traps(names: Sequence[str]) -> str:
    """Return IR that defines these symbols, since LLVM crashes on loading code that lacks one."""
    traps = [f'define void @"{name}"() {{ call void @llvm.trap() unreachable }}' for name in names]
    return "\n".join(["declare void @llvm.trap()", *traps])


def _entry(kernel: Function, signature: Signature, refused: int) -> Any:
    """Return the C function that checks the arrays, and calls the kernel.

    Its source is generated, since a `cfunc` needs a name for each of its parameters.
    """
    names = [f"argument_{number}" for number in range(len(signature))]
    parameters = dict(zip(names, signature, strict=True))
    arrays = {name: kind for name, kind in parameters.items() if kind.is_array}
    has_result = inspect.signature(kernel).return_annotation is not None
    source = _ENTRY_SOURCE.format(
        parameters=", ".join(names),
        arrays="".join(f"{name}, " for name in arrays),
        refused=refused,
        arguments=", ".join(_argument(name, kind) for name, kind in parameters.items()),
        result="np.int64(result)" if has_result else "0",
    )
    namespace = {
        # Inlined, the kernel goes through LLVM's optimiser once, and not twice.
        "kernel": numba.njit(inline="always", error_model="numpy")(kernel),
        "np": np,
        "carray": numba.carray,
        "layouts_fit": _layout_test(list(arrays.values())),
        "data": _data,
        "shape": _shape,
        "read_only": _read_only,
        "__name__": __name__,
    }
    exec(source, namespace)
    c_types = [
        numba.from_dtype(np.dtype(kind.dtype)) if kind.is_number else types.voidptr
        for kind in signature
    ]
    return numba.cfunc(types.int64(*c_types), error_model="numpy")(namespace["entry"])


def _argument(name: str, parameter: Parameter) -> str:
    """Return the expression that makes the kernel's argument from the entry's."""
    if parameter.dtype is None:
        return "None"
    if parameter.is_number:
        return name
    array = f"carray(data({name}), shape({name}, {parameter.dimensions}), np.{parameter.dtype})"
    return array if parameter.is_written else f"read_only({array})"


# What follows builds LLVM's IR directly. Written in Python, it would make compiling much slower.


def _load_field(builder: Any, array_object: Any, word: int, field_type: Any) -> Any:
    offset = _INTP(object.__basicsize__ + word * _INTP.width // 8)
    address = builder.bitcast(builder.gep(array_object, [offset]), ir.PointerType(field_type))
    return builder.load(address)


def _layout_test(parameters: Sequence[Parameter]) -> Any:
    """Return an intrinsic that tells whether a tuple of arrays is laid out as declared."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fits = ir.IntType(1)(1)
        for number, parameter in enumerate(parameters):
            array_object = builder.extract_value(arguments[0], number)
            needed = _INT(_CONTIGUOUS | _ALIGNED | (_WRITEABLE if parameter.is_written else 0))
            flags = builder.and_(_load_field(builder, array_object, _FLAGS, _INT), needed)
            fits = builder.and_(fits, builder.icmp_signed("==", flags, needed))
            dimensions = _load_field(builder, array_object, _DIMENSIONS, _INT)
            declared = _INT(parameter.dimensions)
            fits = builder.and_(fits, builder.icmp_signed("==", dimensions, declared))
        return fits

    def layouts_fit(context: Any, array_objects: Any) -> Any:
        return types.boolean(array_objects), emit

    return extending.intrinsic(layouts_fit)


@extending.intrinsic  # type: ignore[untyped-decorator]
def _data(context: Any, array_object: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load_field(builder, arguments[0], _DATA, arguments[0].type)

    return types.voidptr(array_object), emit


@extending.intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _shape(context: Any, array_object: Any, dimensions: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.ArrayType(_INTP, dimensions.literal_value)
        return builder.load(_load_field(builder, arguments[0], _SHAPE, ir.PointerType(shape)))

    return types.UniTuple(types.intp, dimensions.literal_value)(array_object, dimensions), emit


@extending.intrinsic  # type: ignore[untyped-decorator]
def _read_only(context: Any, array: Any) -> Any:
    """Retype an array, so that a kernel does not compile if it writes to one of its inputs."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0]

    return array.copy(readonly=True)(array), emit


@functools.cache
def _declare_inner(function: Function) -> None:
    extending.register_jitable(error_model="numpy")(function)


@functools.cache
def _declare_intrinsic(function: Function, emitter: Function, returns: str) -> None:
    @functools.wraps(function)
    def result_type(*argument_types: Any) -> Any:
        return getattr(types, returns)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = []
        for kind, argument in zip(signature.args, arguments, strict=True):
            if isinstance(kind, types.Array):
                values.append(context.make_array(kind)(context, builder, argument).data)
            else:
                values.append(None if kind == types.none else argument)
        result = emitter(builder, *values)
        return context.get_dummy_value() if result is None else result

    extending.type_callable(function)(lambda context: result_type)
    extending.lower_builtin(function, types.VarArg(types.Any))(emit)
