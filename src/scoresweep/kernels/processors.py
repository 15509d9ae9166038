"""The processors that machine code is made for, and the loading of that code into this process."""

import ctypes
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

ENTRY = "scoresweep_entry"
"""The one function that each object file exports."""

_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2}
"""The levels of x86-64 that a wheel has code for, best first, and the instructions that each needs.

Arrow's own wheels need the lowest.
"""
_LINUX = "x86_64-unknown-linux-gnu"

_engines: list[Any] = []
"""Code stays in memory for as long as the engine that loaded it."""


class Processor(NamedTuple):
    """A kind of processor and an operating system, in LLVM's terms."""

    triple: str
    cpu: str
    features: str = ""

    @classmethod
    def of_level(cls, level: str) -> "Processor":
        return cls(_LINUX, level)

    def target_machine(self) -> Any:
        """Return LLVM's code generator, with the settings that Numba gives its own."""
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(self.triple)
        relocation = {"x86-64": "static", "ppc64le": "pic"}.get(target.name, "default")
        return target.create_target_machine(
            self.cpu, self.features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
        )


@cache
def host() -> Processor:
    """Return this machine's processor, with the instructions that its system has enabled."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on some systems, and then goes by the name
        features = ""
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


@cache
def runnable_levels() -> list[Processor]:
    """Return the levels whose code this machine can run, best first."""
    architecture, _, system = host().triple.split("-")[:3]
    if (architecture, system) != ("x86_64", "linux"):
        return []
    present = {name[1:] for name in host().features.split(",") if name.startswith("+")}
    return [Processor.of_level(level) for level, needed in LEVELS.items() if needed <= present]


def load(object_file: bytes, argument_types: list[Any]) -> Any:
    """Return the entry of an object file as a function, which runs without Python's lock."""
    empty = llvm.parse_assembly("")
    engine = llvm.create_mcjit_compiler(empty, host().target_machine())
    # An engine must start with a module. Compiling even an empty one takes longer than the rest.
    engine.remove_module(empty)
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    _engines.append(engine)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *argument_types)
    return prototype(engine.get_function_address(ENTRY))
