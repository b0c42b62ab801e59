"""Data-parallel training under torchrun, with gloo."""

from __future__ import annotations

import datetime
import os
from typing import Any

import torch
import torch.distributed as dist
from common import Trainer, options

RANK = int(os.environ["RANK"])


def join() -> None:
    # The ranks meet in a file, since a TCP store listens on every address. The timeout outlasts a watched deadlock.
    dist.init_process_group(
        "gloo",
        init_method=f"file://{options.scratch.resolve()}/ranks",
        rank=RANK,
        world_size=int(os.environ["WORLD_SIZE"]),
        timeout=datetime.timedelta(hours=12),
    )


def average_gradients(trainer: Trainer, loss: Any) -> bool:
    """Also agrees on whether to go on, since the ranks' clocks differ."""
    bucket = torch.zeros(4096)
    bucket[0] = not trainer.running()
    bucket[1] = loss.cpu()
    dist.all_reduce(bucket)
    return not bucket[0]


def leave(trainer: Trainer) -> None:
    trainer.finish()
    dist.destroy_process_group()
