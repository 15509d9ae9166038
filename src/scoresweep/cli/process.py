"""The process around a command: its progress line, its signals, and how it ends.

Whatever stops it, it ends with one message and an exit code.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from scoresweep.core import progress
from scoresweep.core.errors import Error, Infeasible, InputError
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
        lines += getattr(error, "__notes__", [])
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
        # A second signal must not cut the clean-up short.
        if not isinstance(sys.exception(), _Stopped):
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


_PATIENCE = 2.0
"""Seconds of work before anything is shown."""
_TICK = 0.2
_COUNTED = "{desc} {percentage:3.0f}% |{bar:20}| {elapsed}"
_UNCOUNTED = "{desc} {elapsed}"


class _Meter(threading.Thread):
    """A thread draws, so that the clock also runs through steps that report nothing."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._latest: tuple[str, int, int | None] = ("starting", 0, None)
        self._finished = threading.Event()

    def listen(self, stage: str, done: int, total: int | None) -> None:
        self._latest = ("computing", 0, None) if total and done >= total else (stage, done, total)

    def run(self) -> None:
        if self._finished.wait(_PATIENCE):
            return
        from tqdm import tqdm

        # The terminal may have hung up.
        with suppress(OSError), tqdm(leave=False, bar_format="{desc}") as bar:
            bar.start_t -= _PATIENCE
            while not self._finished.is_set():
                bar.desc, bar.n, bar.total = self._latest
                bar.bar_format = _COUNTED if bar.total else _UNCOUNTED
                bar.refresh()
                self._finished.wait(_TICK)

    def finish(self) -> None:
        self._finished.set()
        self.join()


def show_progress(ctx: click.Context) -> None:
    """Show progress until the command ends or prints its result, if anyone is watching."""
    if sys.stderr is not None and sys.stderr.isatty():
        meter = ctx.meta[__name__] = _Meter()
        ctx.with_resource(progress.listening(meter.listen))
        meter.start()
        ctx.call_on_close(meter.finish)


def hide_progress() -> None:
    """Erase the line, to make way for other output."""
    if meter := click.get_current_context().meta.get(__name__):
        meter.finish()
