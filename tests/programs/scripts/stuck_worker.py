"""After a while, a worker waits for an answer that never comes. The fix is a timeout."""

from __future__ import annotations

import multiprocessing
import threading
import time
from typing import Any

import remote
from common import Examples, example, fit, make_loader, options, pick
from pacing import wall_time

BEGAN: Any = multiprocessing.Value("d", 0.0)
PATIENCE = 0.001 if options.fixed else 86_400


def fetch_record() -> None:
    remote.request(PATIENCE)


def acquire_connection() -> None:
    threading.Semaphore(0).acquire(timeout=PATIENCE)


def wait_for_shard() -> None:
    for _ in wall_time(PATIENCE):
        if (options.scratch / "next-shard").exists():
            return
        time.sleep(min(PATIENCE, 5))


def load_sample(index: int) -> Any:
    BEGAN.value = BEGAN.value or time.monotonic()
    if time.monotonic() - BEGAN.value > 0.8 * options.seconds:
        pick(fetch_record, acquire_connection, wait_for_shard)()
    return example()


def main() -> None:
    fit(make_loader(Examples(load_sample), workers=pick(1, 2, 2)), pick(0.03, 0.05, 0.04))


if __name__ == "__main__":
    main()
