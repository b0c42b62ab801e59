"""Its workers take turns on one handle to a slow store. The fix is a handle for each."""

from __future__ import annotations

import fcntl
import multiprocessing
import os
import threading
import time
from typing import Any

import remote
from common import Examples, example, fit, make_loader, options, pick

LOCK = multiprocessing.Lock()
SLOTS = multiprocessing.Semaphore(4 if options.fixed else 1)


def read_slice(index: int) -> Any:
    lock: Any = threading.Lock() if options.fixed else LOCK
    with lock:
        time.sleep(0.006)
    return example()


def look_up(index: int) -> Any:
    name = f"lock-{os.getpid()}" if options.fixed else "lock"
    with (options.scratch / name).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        remote.request(0.009)
    return example()


def run_query(index: int) -> Any:
    with SLOTS:
        remote.request(0.012)
    return example()


def main() -> None:
    fit(make_loader(Examples(pick(read_slice, look_up, run_query)), workers=pick(4, 3, 4)), pick(0.015, 0.025, 0.025))


if __name__ == "__main__":
    main()
