"""How many threads and how much memory a run may use."""

import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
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
from scoresweep.core.uris import local_path

MIB = 1 << 20
PROCESS_BYTES = 240 * MIB
"""Python, Arrow and Numba themselves, while they compile."""
THREAD_BYTES = 80 * MIB
"""One thread's buffers, scratch and waiting results, with weights and amounts."""
LEAST_LIMIT = 320 * MIB
MOST_THREADS = 1024

_ASSUMED_MEMORY = 4096 * MIB
"""The size of the machine's memory, where the system does not tell."""
_MEMORY_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
_PREFIX_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


class Workspace(NamedTuple):
    """What work on sorted rows may use: threads, bytes beyond the rows', and a spill folder."""

    threads: int
    memory: int = sys.maxsize
    folder: str = ""

    def less(self, size: int) -> "Workspace":
        """Return what is left once `size` bytes are in use."""
        return self._replace(memory=max(0, self.memory - size))

    def of_one_thread(self) -> "Workspace":
        """Return one thread's share."""
        return Workspace(1, self.memory // self.threads, self.folder)


@dataclass(frozen=True)
class Budget:
    """The threads, the bytes for the whole process, and the spill folder of a run."""

    threads: int
    limit: int
    spill_dir: str | None = None

    @classmethod
    def of(cls, resources: Resources) -> "Budget":
        """Check the caller's resources, and take what is not given from the container."""
        threads = _checked_threads(resources.threads)
        limit = _checked_limit(resources.memory_limit)
        spill_dir = _checked_spill_dir(resources.spill_dir)
        # Threads may take two thirds of what is left; the rows need the rest.
        affordable_threads = max(1, 2 * (limit - PROCESS_BYTES) // (3 * THREAD_BYTES))
        return cls(min(threads, affordable_threads), limit, spill_dir)

    @property
    def row_bytes(self) -> int:
        """The bytes that are left for rows."""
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
    """Return the bytes that a run needs apart from its rows."""
    # A lone thread keeps no results waiting.
    return PROCESS_BYTES + (THREAD_BYTES // 2 if threads == 1 else threads * THREAD_BYTES)


def _checked_threads(threads: int | None) -> int:
    if threads is None:
        return min(_usable_cores(), MOST_THREADS)
    if not isinstance(threads, Integral) or not 1 <= threads <= MOST_THREADS:
        raise InputError(f"threads is {threads!r}. Give a whole number from 1 to {MOST_THREADS}.")
    return int(threads)


def _checked_limit(memory_limit: int | str | None) -> int:
    if memory_limit is None:
        return max(_usable_memory() // 2, LEAST_LIMIT)
    limit = parse_size(memory_limit)
    if limit < LEAST_LIMIT:
        raise InputError(
            f"The memory limit {memory_limit!r} is too small to run in. "
            f"Give at least {size_text(LEAST_LIMIT)} as memory_limit (--memory-limit)."
        )
    return limit


def _checked_spill_dir(spill_dir: str | os.PathLike[str] | None) -> str | None:
    if spill_dir is None:
        return None
    folder = local_path(as_path(spill_dir, "spill_dir"))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(
            f"The spill folder {folder} is not a folder that can be written to. "
            "Create it, or give another as spill_dir (--spill-dir)."
        )
    return os.path.abspath(folder)  # A result may spill after the working directory has changed.


def parse_size(size: object) -> int:
    """Return the bytes in a number, or in a text such as "512MiB" or "2 GB"."""
    match = re.fullmatch(r"\s*(\d{1,20}(?:\.\d*)?)\s*(?:([kmgt])(i?))?(b?)\s*", str(size).lower())
    if not match:
        raise InputError(f"Cannot read the memory limit {size!r}. Write it like 512MiB or 2GiB.")
    number, prefix, letter_i, letter_b = match.groups("")
    # "2GB" is decimal. "2GiB" is binary, and so is "2G".
    base = 1000 if letter_b and not letter_i else 1024
    return int(float(number) * base ** _PREFIX_POWERS[prefix])


def size_text(size: int) -> str:
    """Return a size as `parse_size` reads it, rounded up."""
    mib = math.ceil(size / MIB)
    return f"{mib}MiB" if mib < 4096 else f"{math.ceil(mib / 102.4) / 10:g}GiB"


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    container_cores, _ = container_limits()
    return max(1, min(cores or 1, container_cores or MOST_THREADS))


def _usable_memory() -> int:
    physical = _ASSUMED_MEMORY
    with suppress(AttributeError, OSError, ValueError):
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    _, container_memory = container_limits()
    return min(physical, container_memory or physical)


@cache
def container_limits(root: Path = Path("/")) -> tuple[int | None, int | None]:
    """Return the fewest cores and bytes that this process's cgroups, v1 or v2, allow."""
    cores = []
    memory = []
    for folder in _cgroup_folders(root):
        for name in _MEMORY_FILES:
            memory += _read_numbers(folder / name)
        quota_and_period = _read_numbers(folder / "cpu.max") or _read_numbers(
            folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        )
        if quota_and_period and quota_and_period[0] > 0:
            quota, period = quota_and_period
            cores.append(math.ceil(quota / period))
    return min(cores, default=None), min(memory, default=None)


def _cgroup_folders(root: Path) -> Iterator[Path]:
    """Yield the folders in which this process's cgroups, or their parents, may be."""
    listing = root / "proc/self/cgroup"
    if not listing.exists():
        return
    for line in listing.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        cgroup = Path(path.lstrip("/"))
        # Version 1 may list its controllers in another order than the name of their folder has.
        for names in permutations(controllers.split(",")[:4]):
            mount = root / "sys/fs/cgroup" / ",".join(names)
            for folder in (cgroup, *cgroup.parents):
                yield mount / folder


def _read_numbers(*paths: Path) -> list[int]:
    """Return the numbers in some files, or none if a file is missing or says "max"."""
    try:
        return [int(word) for path in paths for word in path.read_text().split()]
    except (OSError, ValueError):
        return []
