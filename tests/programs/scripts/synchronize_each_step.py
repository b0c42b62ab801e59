"""Waits for the GPU in each step, so that CPU and GPU take turns. The fix is to wait every 50 steps."""

from __future__ import annotations

import time
from typing import Any

import torch
from common import Trainer, options, pick, random_batch
from pacing import cpu_time

STEP_SECONDS = pick(0.008, 0.020, 0.005)


def mix_up(batch: Any) -> Any:
    """With the step's own Python, this takes as long as the kernels do, and could hide behind them."""
    for _ in cpu_time(STEP_SECONDS - 0.0005):
        batch = batch.lerp(random_batch(), 0.1)
    return batch


def read_clock(loss: Any) -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


class Stopwatch:
    def __init__(self) -> None:
        self.laps: list[float] = []

    def lap(self, loss: Any) -> None:
        torch.cuda.synchronize()
        self.laps.append(time.perf_counter())


def check_finite(loss: Any) -> None:
    if not torch.isfinite(loss).cpu():
        raise ArithmeticError("the loss has diverged")


def main() -> None:
    trainer = Trainer(STEP_SECONDS)
    after_step = pick(read_clock, Stopwatch().lap, check_finite)
    while trainer.running():
        loss = trainer.step(mix_up(random_batch()))
        if trainer.every(50 if options.fixed else 1):
            after_step(loss)
    trainer.finish()


if __name__ == "__main__":
    main()
