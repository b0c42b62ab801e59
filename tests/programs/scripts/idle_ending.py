"""Keeps its GPU long after training. The fix is to leave the rest to a job without one."""

from __future__ import annotations

import zlib

import numpy as np
import remote
from common import Trainer, options, pick, random_batch
from decoders import IMAGE
from pacing import cpu_time, wall_time


def upload_results(seconds: float) -> None:
    for _ in wall_time(seconds):
        remote.request(0.3)


def plot_embeddings(seconds: float) -> None:
    points = np.random.rand(128, 2)
    for _ in cpu_time(seconds):
        np.exp(-np.square(points[:, None] - points).sum(axis=2))


def pack_outputs(seconds: float) -> None:
    for _ in cpu_time(seconds):
        zlib.compress(IMAGE.tobytes(), 9)


def main() -> None:
    trainer = Trainer(pick(0.020, 0.040, 0.030))
    while trainer.running():
        trainer.step(random_batch())
    trainer.finish()
    if not options.fixed:
        pick(upload_results, plot_embeddings, pack_outputs)(options.seconds * pick(1.3, 1.1, 1.5))


if __name__ == "__main__":
    main()
