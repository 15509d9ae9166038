"""Run a whole process, and measure the most memory that it held."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

# A child starts with its parent's peak, so a small process stands between us and the command.
_WATCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", usage.ru_maxrss, file=sys.stderr, end="")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Finished(NamedTuple):
    json: dict
    peak_bytes: int


def measure(command, **environment):
    """Return the JSON that a command prints, and its peak resident memory."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _WATCHER, *map(str, command)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"exit code {done.returncode}: {done.stderr[-2000:]}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Finished(json.loads(done.stdout), unit * int(done.stderr.split()[-1]))
