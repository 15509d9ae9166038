"""How many threads and how much memory a run may use."""

import math
import os
import re
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from scoresweep.core.errors import InputError
from scoresweep.core.options import Resources
from scoresweep.core.outputs import as_path

MIB = 1 << 20
PROCESS_BYTES = 240 * MIB
"""Python, Arrow and Numba themselves, while they compile."""
THREAD_BYTES = 80 * MIB
"""One thread's buffers, scratch and waiting results, with weights and amounts."""
LEAST_LIMIT = 320 * MIB
MOST_THREADS = 1024

_ASSUMED_MEMORY = 4096 * MIB
"""Where the system does not tell."""
_MEMORY_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


class Workspace(NamedTuple):
    """What work on sorted rows may use: threads, bytes beside the rows, and then a folder."""

    threads: int
    memory: int = sys.maxsize
    folder: str = ""

    def less(self, size: int) -> "Workspace":
        return self._replace(memory=max(0, self.memory - size))

    def of_one_thread(self) -> "Workspace":
        return Workspace(1, self.memory // self.threads, self.folder)


@dataclass(frozen=True)
class Budget:
    threads: int
    limit: int
    spill_dir: str | None = None

    @classmethod
    def of(cls, resources: Resources) -> "Budget":
        """Check the caller's resources, and fill in the container's."""
        threads, spill_dir = resources.threads, resources.spill_dir
        if threads is None:
            threads = min(_cores(), MOST_THREADS)
        elif not isinstance(threads, Integral) or not 1 <= threads <= MOST_THREADS:
            raise InputError(
                f"threads is {threads!r}. Give a whole number from 1 to {MOST_THREADS}."
            )
        if resources.memory_limit is None:
            limit = max(_memory() // 2, LEAST_LIMIT)
        elif (limit := parse_size(resources.memory_limit)) < LEAST_LIMIT:
            raise InputError(
                f"The memory limit {resources.memory_limit!r} is too small to run in. "
                f"Give at least {size_text(LEAST_LIMIT)} as memory_limit (--memory-limit)."
            )
        if spill_dir is not None:
            spill_dir = as_path(spill_dir, "spill_dir")
            if not os.path.isdir(spill_dir) or not os.access(spill_dir, os.W_OK | os.X_OK):
                raise InputError(
                    f"The spill folder {spill_dir} is not a folder that can be written to. "
                    "Create it, or give another as spill_dir (--spill-dir)."
                )
        # Threads may take two thirds of what is left; the rows need the rest.
        affordable = max(1, 2 * (limit - PROCESS_BYTES) // (3 * THREAD_BYTES))
        return cls(min(int(threads), affordable), limit, spill_dir)

    @property
    def row_bytes(self) -> int:
        """What is left for rows."""
        return self.limit - _overhead(self.threads)

    def share(self, parts: int) -> "Budget":
        """Return the budget of one of so many users of the memory for rows."""
        return replace(self, limit=self.limit - self.row_bytes * (parts - 1) // parts)

    @property
    def spill_folder(self) -> str:
        return self.spill_dir or tempfile.gettempdir()

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.threads, self.row_bytes, self.spill_folder)


def _overhead(threads: int) -> int:
    # A lone thread keeps no results waiting.
    return PROCESS_BYTES + (THREAD_BYTES // 2 if threads == 1 else threads * THREAD_BYTES)


def parse_size(size: object) -> int:
    """Return the bytes in a number, or in a text such as "512MiB" or "2 GB"."""
    found = re.fullmatch(r"\s*(\d{1,20}(?:\.\d*)?)\s*(?:([kmgt])(i?))?(b?)\s*", str(size).lower())
    if not found:
        raise InputError(f"Cannot read the memory limit {size!r}. Write it like 512MiB or 2GiB.")
    number, prefix, binary, byte = found.groups("")
    base = 1000 if byte and not binary else 1024
    return int(float(number) * base ** _UNITS[prefix])


def size_text(size: int) -> str:
    """Return a size as `parse_size` reads it, rounded up."""
    mib = math.ceil(size / MIB)
    return f"{mib}MiB" if mib < 4096 else f"{math.ceil(mib / 102.4) / 10:g}GiB"


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(usable or 1, container_limits()[0] or MOST_THREADS))


def _memory() -> int:
    physical = _ASSUMED_MEMORY
    with suppress(AttributeError, OSError, ValueError):
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(physical, container_limits()[1] or physical)


@cache
def container_limits(root: Path = Path("/")) -> tuple[int | None, int | None]:
    """Return the tightest cores and bytes that this process's cgroups, v1 or v2, allow."""

    def numbers(*paths: Path) -> list[int]:
        try:
            return [int(word) for path in paths for word in path.read_text().split()]
        except (OSError, ValueError):  # no such controller, or "max"
            return []

    listing = root / "proc/self/cgroup"
    cores, memory = [], []
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        # Version 1 may list its controllers in another order than the name of their folder has.
        mounts = (
            root / "sys/fs/cgroup" / ",".join(each)
            for each in permutations(controllers.split(",")[:4])
        )
        for folder in (mount / each for mount in mounts for each in (own, *own.parents)):
            memory += [size for name in _MEMORY_FILES for size in numbers(folder / name)]
            quota = numbers(folder / "cpu.max") or numbers(
                folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
            )
            if quota and quota[0] > 0:
                cores.append(math.ceil(quota[0] / quota[1]))
    return min(cores, default=None), min(memory, default=None)
