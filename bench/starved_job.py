"""A starved job with no PyTorch: `starved_job.py LIBRARY RANKS WORKERS [COUNT_FILE]`.

Each rank waits for a pool of workers under 25 frames, as a real loop does. Every process wakes several times a second.
With COUNT_FILE the workers compute instead of sleeping, and the steps so far are kept in that file.
"""

import ctypes
import itertools
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

DEPTH = 25


def deep(levels: int, work: Callable[[], object]) -> None:
    if levels > 0:
        deep(levels - 1, work)
    else:
        work()


def load(_index: int) -> None:
    deep(DEPTH, lambda: sum(range(200_000)) if sys.argv[4:] else time.sleep(0.3))


def train(rank: int) -> None:
    workers = int(sys.argv[3])
    with multiprocessing.Pool(workers) as pool:
        gpu = ctypes.CDLL(sys.argv[1])
        gpu.gpuyardStreamOpen(rank)
        count = Path(sys.argv[4]).open("wb", buffering=0) if sys.argv[4:] else None  # noqa: SIM115
        for _step in itertools.count():
            deep(DEPTH, lambda: pool.map(load, range(workers), chunksize=1))
            gpu.gpuyardStreamLaunch(ctypes.c_double(0.001))
            if count:
                count.write(b".")


def main() -> None:
    for rank in range(1, int(sys.argv[2])):
        if os.fork() == 0:
            train(rank)
    train(0)


if __name__ == "__main__":
    main()
