"""Copies a large tensor from the GPU in each step. The fix is to do it every 50 steps."""

from __future__ import annotations

from typing import Any

import torch
from common import Trainer, options, pick, random_batch


def keep_activations(tensor: Any, kept: dict[str, Any]) -> None:
    kept["hidden"] = tensor.cpu()


def mirror_weights(tensor: Any, kept: dict[str, Any]) -> None:
    for number, layer in enumerate(tensor.chunk(2)):
        kept[f"layer{number}"] = layer.cpu()


def collect_predictions(tensor: Any, kept: dict[str, Any]) -> None:
    kept["scores"] = tensor[:1_000_000].tolist()


def main() -> None:
    trainer = Trainer(pick(0.008, 0.015, 0.006))
    tensor = trainer.device.place(torch.ones(pick(24, 48, 1) << 20))
    copy = pick(keep_activations, mirror_weights, collect_predictions)
    kept: dict[str, Any] = {}
    while trainer.running():
        trainer.step(random_batch())
        if trainer.every(50 if options.fixed else 1):
            copy(tensor, kept)
    trainer.finish()


if __name__ == "__main__":
    main()
