"""Calls gc.collect in each step. The fix is to do it every 200 steps."""

from __future__ import annotations

import gc

import torch
from common import Trainer, options, pick, random_batch


def free_memory() -> None:
    gc.collect()


class MemoryCallback:
    def on_batch_end(self) -> None:
        gc.collect()
        torch.cuda.empty_cache()


def clean_up() -> None:
    for generation in range(3):
        gc.collect(generation)


def main() -> None:
    # The collector's time grows with the number of objects.
    labels = [{"boxes": [number]} for number in range(pick(100_000, 300_000, 50_000))]
    trainer = Trainer(pick(0.015, 0.030, 0.010))
    after_step = pick(free_memory, MemoryCallback().on_batch_end, clean_up)
    while trainer.running():
        trainer.step(random_batch())
        if trainer.every(200 if options.fixed else 1):
            after_step()
    trainer.finish()
    labels.clear()


if __name__ == "__main__":
    main()
