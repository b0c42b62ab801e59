"""Calls torch.save every few steps. The fix is to do it a hundredth as often."""

from __future__ import annotations

import os
from typing import Any

import torch
from common import Trainer, options, pick, random_batch


def save_checkpoint(state: dict[str, Any]) -> None:
    torch.save(state, options.scratch / "last.pt")


def write_safely(state: dict[str, Any]) -> None:
    draft = options.scratch / "draft.pt"
    with draft.open("wb") as file:
        torch.save(state, file)
        os.fsync(file.fileno())
    draft.replace(options.scratch / "best.pt")


class Snapshots:
    def keep(self, state: dict[str, Any]) -> None:
        torch.save(state, options.scratch / f"step-{state['step'] % 3}.pt")


def main() -> None:
    moments = [torch.randn(1 << 18) for _ in range(pick(48, 128, 64))]
    trainer = Trainer(pick(0.010, 0.010, 0.008))
    save = pick(save_checkpoint, write_safely, Snapshots().keep)
    while trainer.running():
        trainer.step(random_batch())
        if trainer.every(pick(1, 4, 2) * (100 if options.fixed else 1)):
            save({"step": trainer.steps, "model": trainer.weights().cpu(), "optimizer": moments})
    trainer.finish()


if __name__ == "__main__":
    main()
