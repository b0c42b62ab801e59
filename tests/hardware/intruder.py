"""Uses a GPU without a booking: `intruder.py [STREAM_LIBRARY]`.

It loads what it needs, reads the GPU's UUID from stdin, prints a line once it is at work, and runs until it is ended.
"""

from __future__ import annotations

import importlib
import os
import random
import sys
import time
from collections.abc import Callable
from typing import Any

from plan import INTRUDER_BYTES, INTRUDER_LOAD_PERCENT
from stream import Stream

BURST_SECONDS = 0.03


def simulated_burst(library: str) -> Callable[[], None]:
    stream = Stream(library)
    stream.allocate(INTRUDER_BYTES)

    def burst() -> None:
        stream.launch(BURST_SECONDS)
        time.sleep(BURST_SECONDS)  # Spinning would take a core from the job on a small machine.

    return burst


def cuda_burst(torch: Any) -> Callable[[], None]:
    held = torch.zeros(INTRUDER_BYTES, dtype=torch.uint8, device="cuda")

    def burst() -> None:
        due = time.monotonic() + BURST_SECONDS
        while time.monotonic() < due:
            held.add_(1)
            torch.cuda.synchronize()

    return burst


def main(library: str | None = None) -> None:
    torch = None if library else importlib.import_module("torch")
    os.environ["CUDA_VISIBLE_DEVICES"] = input()
    burst = simulated_burst(library) if library else cuda_burst(torch)
    burst()
    print("at work", flush=True)
    while True:
        time.sleep(BURST_SECONDS * (100 / INTRUDER_LOAD_PERCENT - 1) * random.uniform(0.5, 1.5))
        burst()


if __name__ == "__main__":
    main(*sys.argv[1:])
