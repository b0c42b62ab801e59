"""Runs small parallel operations, with far more OpenMP threads than cores. The fix is in its environment."""

from __future__ import annotations

import os
from typing import Any

import torch
from common import Examples, example, fit, make_loader, pick

# These loops are counted and not timed, since the threads are what makes them slow.


def normalize(index: int) -> Any:
    image = torch.ones(3, 128, 128)
    for _ in range(25):
        image.mul_(0.5).add_(0.5)
    return example()


def color_jitter(index: int) -> Any:
    image = torch.ones(3, 160, 160)
    for _ in range(20):
        image.mul_(1.1).clamp_(0, 1)
    return example()


def use_all_threads(worker: int) -> None:
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))


def main() -> None:
    dataset = Examples(pick(normalize, color_jitter, normalize))
    fit(make_loader(dataset, workers=pick(0, 0, 2), worker_init_fn=use_all_threads), pick(0.008, 0.012, 0.008))


if __name__ == "__main__":
    main()
