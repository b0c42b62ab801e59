"""Healthy: its first steps are slow, as when kernels are compiled or tuned, or caches are cold."""

from __future__ import annotations

import remote
from common import Trainer, options, pick, random_batch
from decoders import TEXT
from pacing import cpu_time


def tune_kernels(seconds: float) -> None:
    for _ in cpu_time(seconds):
        sorted(TEXT)


def fill_cache(seconds: float) -> None:
    remote.request(seconds)


def main() -> None:
    trainer = Trainer(pick(0.020, 0.040, 0.030))
    slow_steps = pick(1, 8, 20)
    while trainer.running():
        trainer.step(random_batch())
        if trainer.steps <= slow_steps:
            pick(tune_kernels, tune_kernels, fill_cache)(0.12 * options.seconds / slow_steps)
    trainer.finish()


if __name__ == "__main__":
    main()
