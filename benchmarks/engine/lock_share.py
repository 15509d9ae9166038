"""The share of its time for which one thread holds Python's lock, by sampling.

A timer's signal runs a compiled handler, which asks `PyGILState_Check` and needs no lock itself.
Unlike a profiler in another process, it never stops the work, so the caches stay as they are.
"""

import ctypes
import signal

import numba
import numba.extending
import numpy as np

INTERVAL = 0.001


def lock_share(work):
    """Do the work on the main thread; return the share of samples in which it held the lock."""
    counts = np.zeros(2, np.int64)
    address = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
    holds_lock = ctypes.CFUNCTYPE(ctypes.c_int)(address)
    place = counts.ctypes.data

    @numba.cfunc("void(int32)")
    def handler(_):
        _int64_at(place)[holds_lock()] += 1

    previous = signal.signal(signal.SIGALRM, signal.SIG_IGN)
    ctypes.CDLL(None).signal(signal.SIGALRM, ctypes.c_void_p(handler.address))
    signal.setitimer(signal.ITIMER_REAL, INTERVAL, INTERVAL)
    try:
        work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return float(counts[1] / counts.sum())


@numba.extending.intrinsic
def _int64_at(context, address):
    def emit(context, builder, signature, arguments):
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.int64)(numba.uintp), emit
