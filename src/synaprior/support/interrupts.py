"""Hearing Ctrl-C during calls that cannot be cut short, such as a large matrix's inverse."""

import contextvars
import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
_LONG = 2e9  # Multiplications in one call.


def interruptibly(job: Callable[[], T], work_per_call: float) -> T:
    """``job()``. If its calls are long, it runs on another thread while this one listens.

    An abandoned job ends when its present call returns. Python waits for that before it exits,
    since BLAS crashes if it is unloaded in the middle of a call.
    """
    if work_per_call < _LONG:
        return job()
    pool = ThreadPoolExecutor(1)
    thread = ctypes.c_ulong(pool.submit(threading.get_ident).result())
    outcome = pool.submit(contextvars.copy_context().run, job)
    try:
        while not outcome.done():
            wait([outcome], 0.2)  # On Windows, a wait with no timeout is deaf.
    finally:
        if not outcome.cancel() and not outcome.done():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
        pool.shutdown(wait=False)
    return outcome.result()
