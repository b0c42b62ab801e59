"""Healthy: it saves two or three times in all."""

from __future__ import annotations

from typing import Any

import remote
import torch
from common import Trainer, options, pick, random_batch


def save_checkpoint(state: dict[str, Any]) -> None:
    torch.save(state, options.scratch / f"step-{state['step']}.pt")
    remote.request(pick(0.01, 0.4, 0.1))


def main() -> None:
    moments = torch.randn(pick(16, 8, 24) << 20)
    trainer = Trainer(pick(0.020, 0.050, 0.030))
    while trainer.running():
        trainer.step(random_batch())
        if trainer.every(pick(200, 120, 200)):
            save_checkpoint({"step": trainer.steps, "model": trainer.weights().cpu(), "optimizer": moments})
    trainer.finish()


if __name__ == "__main__":
    main()
