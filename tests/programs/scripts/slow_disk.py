"""Its workers block on the disk, in state D. The fix is to keep the data in memory."""

from __future__ import annotations

import functools
import mmap
import os
import random
from typing import Any, BinaryIO

from common import Examples, example, fit, make_loader, options, pick
from pacing import wall_time

BLOCK = 1 << 20
BLOCKS = 32
SECONDS = pick(0.012, 0.010, 0.020)
DATA = options.scratch / "data.bin"


@functools.cache
def aligned_buffer(size: int) -> mmap.mmap:
    """One for each worker, since faulting in new pages would take more CPU time than the reads do."""
    return mmap.mmap(-1, size)


def open_uncached() -> BinaryIO:
    return open(os.open(DATA, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0)


def read_record(index: int) -> Any:
    with open_uncached() as file:
        for _ in wall_time(SECONDS):
            os.preadv(file.fileno(), [aligned_buffer(BLOCK)], random.randrange(BLOCKS) * BLOCK)
    return example()


def update_cache(index: int) -> Any:
    with (options.scratch / f"cache-{os.getpid()}").open("wb", buffering=0) as file:
        for _ in wall_time(SECONDS):
            file.write(b"entry\n")
            os.fsync(file.fileno())
    return example()


def load_volume(index: int) -> Any:
    with open_uncached() as file:
        for _ in wall_time(SECONDS):
            os.preadv(file.fileno(), [aligned_buffer(4 * BLOCK)], random.randrange(BLOCKS - 4) * BLOCK)
    return example()


def read_from_memory(index: int) -> Any:
    return example()


def main() -> None:
    DATA.write_bytes(os.urandom(BLOCK) * BLOCKS)
    load = read_from_memory if options.fixed else pick(read_record, update_cache, load_volume)
    fit(make_loader(Examples(load), workers=pick(2, 1, 2)), pick(0.015, 0.020, 0.025))


if __name__ == "__main__":
    main()
