"""A training loop whose workers cannot keep up. `gpuyard demo` runs it, to show a finding that names a line.

It needs only Python's own library, and queues its steps on the simulator's stream: demo-training.py LIBRARY SECONDS
"""

import ctypes
import multiprocessing
import sys
import time


def decode(index: int) -> bytes:
    return index.to_bytes(4, "little") * 200_000


def augment(image: bytes) -> int:
    brightness = 0
    for pixel in image:
        brightness += pixel * 3 // 4
    return brightness


def load(index: int) -> int:
    return augment(decode(index))


def train(library: str, seconds: float) -> None:
    end = time.monotonic() + seconds
    with multiprocessing.Pool(1) as workers:
        gpu = ctypes.CDLL(library)
        gpu.gpuyardStreamOpen(0)
        gpu.gpuyardStreamAllocate(ctypes.c_uint64(9 << 30))
        for _batch in workers.imap(load, range(10_000)):
            gpu.gpuyardStreamLaunch(ctypes.c_double(0.01))
            if time.monotonic() > end:
                break


if __name__ == "__main__":
    train(sys.argv[1], float(sys.argv[2]))
