"""Gives work a length in time, so that a program has the same fault on a fast machine as on a slow one."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator

_thread = threading.local()


def cpu_time(seconds: float) -> Iterator[None]:
    """Repeats a loop's body until the thread has had that much of a core.

    What a loop overruns is taken off the next, since some kernels count CPU time in ticks of 10 ms.
    """
    end = time.thread_time() + seconds - getattr(_thread, "overrun", 0.0)
    while (now := time.thread_time()) < end:
        yield
    _thread.overrun = now - end


def wall_time(seconds: float) -> Iterator[None]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield
