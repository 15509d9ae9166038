"""Compile every signature of every kernel for a wheel.

`python -m scoresweep.kernels.prebuild FOLDER LEVEL` builds for one level of x86-64, in a process of
its own, since Numba chooses its processor once, as it is imported.
"""

import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from scoresweep import kernels
from scoresweep.core import cache
from scoresweep.kernels.jit import KERNELS, Kernel
from scoresweep.kernels.processors import LEVELS, Processor, runnable_levels


def all_kernels() -> list[Kernel]:
    """Return the kernels of every module of the package."""
    for module in pkgutil.iter_modules(kernels.__path__):
        if module.name != "compiler":  # it has none, and would import Numba
            import_module(f"{kernels.__name__}.{module.name}")
    return [kernel for kernel in KERNELS if kernel.function.__module__.startswith(kernels.__name__)]


def build(folder: Path) -> None:
    """Write the machine code for all levels to a folder. What the cache has is taken from there."""
    if not runnable_levels():
        raise SystemExit("The kernels of a wheel can be built only on x86-64 Linux.")
    # Numba's other settings would change the code, for example by turning its optimiser off.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("NUMBA_") or name == "NUMBA_CACHE_DIR"
    }
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "scoresweep.kernels.prebuild"]
    processes = [
        subprocess.Popen(
            [*command, folder, level],
            env=environment | {"NUMBA_CPU_NAME": level, "NUMBA_CPU_FEATURES": ""},
        )
        for level in LEVELS
    ]
    exit_codes = [process.wait() for process in processes]
    if any(exit_codes):
        raise SystemExit("A kernel did not compile.")


def _build_level(folder: Path, level: str) -> None:
    processor = Processor.of_level(level)
    for kernel in all_kernels():
        for signature in kernel.signatures:
            code = kernel.cached_or_compiled(signature, processor)
            cache.write(folder / kernel.file_name(signature, processor), code)


if __name__ == "__main__":
    _build_level(Path(sys.argv[1]), sys.argv[2])
