"""Computes metrics on the CPU in each step. The fix is to do it every 50 steps."""

from __future__ import annotations

from typing import Any

import numpy as np
from common import Trainer, options, pick, random_batch
from decoders import TEXT
from pacing import cpu_time


def roc_auc(scores: Any) -> None:
    for _ in cpu_time(0.035):
        np.cumsum(np.argsort(np.tile(scores, 8)))


def edit_distance(scores: Any) -> None:
    for _ in cpu_time(0.080):
        row = list(range(20))
        for letter in TEXT[:20]:
            for column in range(1, 20):
                row[column] = min(row[column] + 1, row[column - 1] + (letter != TEXT[column]))


def confusion_matrix(scores: Any) -> None:
    for _ in cpu_time(0.050):
        np.histogram2d(scores, scores[::-1], bins=20)


def main() -> None:
    trainer = Trainer(pick(0.012, 0.025, 0.020))
    metric = pick(roc_auc, edit_distance, confusion_matrix)
    while trainer.running():
        trainer.step(random_batch())
        if trainer.every(50 if options.fixed else 1):
            metric(trainer.weights().cpu().numpy().ravel())
    trainer.finish()


if __name__ == "__main__":
    main()
