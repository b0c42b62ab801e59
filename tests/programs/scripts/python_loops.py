"""Prepares each step in loops of its own. The fix is to vectorize them, which leaves a tenth of the work."""

from __future__ import annotations

import random

import torch
from common import Trainer, options, pick, random_batch
from pacing import cpu_time

SECONDS = pick(0.030, 0.070, 0.045) / (10 if options.fixed else 1)


def sample_negatives() -> None:
    seen = set(range(0, 1000, 3))
    for _ in cpu_time(SECONDS):
        [item for item in random.choices(range(1000), k=200) if item not in seen]


def match_anchors() -> None:
    boxes = torch.rand(16, 4)
    for _ in cpu_time(SECONDS):
        for box in boxes:
            torch.minimum(box, boxes[0]).prod()


class Environment:
    def __init__(self) -> None:
        self.position, self.speed = 1.0, 0.0

    def roll_out(self) -> None:
        for _ in cpu_time(SECONDS):
            for _ in range(1000):
                self.speed -= 0.01 * self.position
                self.position += 0.01 * self.speed


def main() -> None:
    trainer = Trainer(pick(0.010, 0.025, 0.010))
    prepare = pick(sample_negatives, match_anchors, Environment().roll_out)
    while trainer.running():
        prepare()
        trainer.step(random_batch())
    trainer.finish()


if __name__ == "__main__":
    main()
