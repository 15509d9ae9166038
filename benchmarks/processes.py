"""Run a whole process, and measure the most memory that it held."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

LEAST_MEMORY_MIB = 320
"""The tight `memory_limit` under which joins are measured."""

# A child starts with its parent's peak, so a small process stands between us and the command.
_WATCHER = """
import os, sys, threading, time
most_bytes, most_seconds, *command = sys.argv[1:]
pid = os.posix_spawn(command[0], command, os.environ)

def guard():
    deadline = time.monotonic() + float(most_seconds)
    while time.monotonic() < deadline:
        with open(f"/proc/{pid}/status") as status:
            held = [int(line.split()[1]) * 1024 for line in status if line.startswith("RssAnon")]
        if sum(held) > int(most_bytes):
            break
        time.sleep(0.05)
    late = time.monotonic() >= deadline
    print(f"\\nunfinished after {most_seconds} s" if late else "\\nout of memory", file=sys.stderr)
    os.kill(pid, 9)

if int(most_bytes):
    threading.Thread(target=guard, daemon=True).start()
_, status, usage = os.wait4(pid, 0)
print("\\n", usage.ru_maxrss, file=sys.stderr, flush=True)
os._exit(os.waitstatus_to_exitcode(status))
"""


class Finished(NamedTuple):
    json: dict
    peak_bytes: int


class Failed(Exception):
    """The process failed. The message is its exception, or else its last line of errors."""


def measure(command, most_bytes=0, most_seconds=0, **environment):
    """Return the JSON that a command prints, and its peak resident memory.

    With both limits, the process is killed past either, as in a container.
    """
    done = subprocess.run(
        [sys.executable, "-S", "-c", _WATCHER, *map(str, [most_bytes, most_seconds, *command])],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    *errors, peak = filter(str.strip, done.stderr.splitlines())
    if done.returncode:
        raised = [line for line in errors if re.match(r"[\w.]+(Error|Exception): ", line)]
        raise Failed((raised or errors or [f"exit code {done.returncode}"])[-1])
    return Finished(json.loads(done.stdout), int(peak) * (1 if sys.platform == "darwin" else 1024))


def evaluation(path, *flags):
    """Return the command that evaluates a generated log."""
    columns = ["--score", "score", "--label", "label"]
    return [sys.executable, "-m", "scoresweep", "eval", path, *columns, "--json", *flags]


def peer(name, path):
    """Return the command that runs one of `peers.py` as a script."""
    return [sys.executable, str(Path(__file__).parent / "contenders" / "peers.py"), name, path]
