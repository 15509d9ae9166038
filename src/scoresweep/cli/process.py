"""How the process ends: one message and an exit code, whatever stopped it."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from scoresweep.errors import Error, Infeasible, InputError
from scoresweep.report.text import plain

UNMET = 1
BAD_INPUT = 2
BROKEN = 3
_CLOSED_PIPE = 141  # 128 + SIGPIPE, as a shell reports it
_SIGNALS = [sig for sig in signal.Signals if sig.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class _Stopped(KeyboardInterrupt):
    """A signal arrived. Raising this unwinds, which removes drafts and spill files."""


def exit_code(work: Callable[[], object]) -> int:
    """Do the work, say what went wrong if anything did, and return the exit code."""
    received: list[int] = []
    try:
        with _unwinding_on_signals(received):
            work()
    except click.exceptions.Exit as done:
        return done.exit_code
    except (Exception, KeyboardInterrupt) as error:
        # An interrupted import can turn our exception into another, so trust the record.
        if received or isinstance(error, KeyboardInterrupt):
            return 128 + (received[0] if received else signal.SIGINT)
        if isinstance(error, BrokenPipeError):
            return _CLOSED_PIPE
        code, lines = _explained(error)
        with suppress(OSError):
            click.echo("\n".join(map(plain, lines)), err=True)
        return code
    return 0


def _explained(error: Exception) -> tuple[int, list[str]]:
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        return BAD_INPUT, error.format_message().splitlines()
    if isinstance(error, click.UsageError):
        hint = [f"Try '{error.ctx.command_path} --help'."] if error.ctx else []
        return BAD_INPUT, [f"Error: {error.format_message()}", *hint]
    if isinstance(error, Infeasible):
        return UNMET, [str(error)]
    if isinstance(error, InputError):
        return BAD_INPUT, [f"Error: {error}"]
    if isinstance(error, MemoryError):
        return BROKEN, ["Error: Out of memory. Set a lower --memory-limit, to spill to disk."]
    if isinstance(error, Error | OSError):
        return BROKEN, [f"Error: {error}"]
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return BROKEN, [
        f"Error: scoresweep failed, through a fault of its own. Please report it: "
        f"{type(error).__name__}: {error} ({os.path.basename(place.filename)}:{place.lineno})"
    ]


@contextmanager
def _unwinding_on_signals(received: list[int]) -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        received.append(number)
        if not isinstance(
            sys.exception(), _Stopped
        ):  # A second signal must not cut clean-up short.
            raise _Stopped

    def stop_again(unraisable: Any) -> None:
        # Python discards what is raised in a finaliser or in a callback from the compiler.
        if isinstance(unraisable.exc_value, _Stopped):
            threading.Timer(0.01, os.kill, (os.getpid(), received[0])).start()
        else:
            hook(unraisable)

    # A signal that the caller ignores, as nohup does, stays ignored.
    wanted = [sig for sig in _SIGNALS if signal.getsignal(sig) is not signal.SIG_IGN]
    previous = {sig: signal.signal(sig, stop) for sig in wanted}
    hook, sys.unraisablehook = sys.unraisablehook, stop_again
    try:
        yield
    finally:
        sys.unraisablehook = hook
        for sig, handler in previous.items():
            signal.signal(sig, handler)


def drop_unwritable_output() -> None:
    """Keep Python from complaining at exit of text that a closed pipe or a full disk refused."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
