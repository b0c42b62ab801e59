"""Reads values from the GPU in each step, so that CPU and GPU take turns. The fix is to read every 50 steps."""

from __future__ import annotations

from typing import Any

import torch
from common import Trainer, options, pick, random_batch
from pacing import cpu_time

STEP_SECONDS = pick(0.006, 0.012, 0.004)


def next_batch() -> Any:
    """With the step's own Python, this takes as long as the kernels do, and could hide behind them."""
    for _ in cpu_time(STEP_SECONDS - 0.0005):
        random_batch()
    return random_batch()


def is_time_to_read(trainer: Trainer) -> bool:
    return not options.fixed or trainer.every(50)


def train_epoch(trainer: Trainer) -> None:
    total: Any = 0.0
    history = []
    while trainer.running():
        total = total + trainer.step(next_batch())
        if is_time_to_read(trainer):
            history.append(total.item())


def record_losses(history: list[float], losses: list[Any]) -> None:
    history.extend(torch.stack(losses).tolist())
    losses.clear()


def train_with_history(trainer: Trainer) -> None:
    history: list[float] = []
    losses = []
    while trainer.running():
        losses.append(trainer.step(next_batch()))
        if is_time_to_read(trainer):
            record_losses(history, losses)


def gradient_norm(layers: list[Any]) -> float:
    total = 0.0
    for layer in layers:
        total += layer.norm().item() ** 2
    return float(total**0.5)


def train_with_norms(trainer: Trainer) -> None:
    layers = [trainer.weights()] * 600
    while trainer.running():
        trainer.step(random_batch())
        if is_time_to_read(trainer):
            gradient_norm(layers)


def main() -> None:
    trainer = Trainer(STEP_SECONDS)
    pick(train_epoch, train_with_history, train_with_norms)(trainer)
    trainer.finish()


if __name__ == "__main__":
    main()
