"""Healthy: two ranks with the same work average their gradients after each few steps."""

from __future__ import annotations

import ranks
from common import Trainer, pick, random_batch


def main() -> None:
    ranks.join()
    trainer = Trainer(pick(0.150, 0.040, 0.300))
    going_on = True
    while going_on:
        losses = [trainer.step(random_batch()) for _ in range(pick(1, 4, 1))]
        going_on = ranks.average_gradients(trainer, losses[-1])
    ranks.leave(trainer)


if __name__ == "__main__":
    main()
