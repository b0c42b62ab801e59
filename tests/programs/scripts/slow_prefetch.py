"""Is fed by one thread of its own, which cannot keep up. The fix is a DataLoader with workers."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from common import BATCH_SIZE, Examples, fit, make_loader, options, pick
from decoders import decode_image, spectrogram

LOAD = partial(pick(decode_image, spectrogram, decode_image), pick(0.005, 0.010, 0.015))


def produce(batches: queue.Queue[Any]) -> None:
    while True:
        batches.put(torch.stack([LOAD(index) for index in range(BATCH_SIZE)]))


def prefetched() -> Iterator[Any]:
    batches: queue.Queue[Any] = queue.Queue(pick(2, 8, 4))
    threading.Thread(target=produce, args=(batches,), daemon=True).start()
    while True:
        yield batches.get()


def main() -> None:
    fit(make_loader(Examples(LOAD), workers=2) if options.fixed else prefetched(), pick(0.012, 0.025, 0.030))
    # A thread that is inside PyTorch aborts an interpreter that shuts down.
    os._exit(0)


if __name__ == "__main__":
    main()
