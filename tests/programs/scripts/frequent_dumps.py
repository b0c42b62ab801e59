"""Saves its state with pickle or NumPy in each step. The fix is to do it every 200 steps."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np
from common import Trainer, options, pick, random_batch


def dump_state(arrays: dict[str, Any]) -> None:
    with (options.scratch / "state.pkl").open("wb") as file:
        pickle.dump(arrays, file)


def export_weights(arrays: dict[str, Any]) -> None:
    np.savez(options.scratch / "weights.npz", **arrays)


def archive(arrays: dict[str, Any]) -> None:
    np.savez_compressed(options.scratch / "weights.npz", **arrays)


def main() -> None:
    arrays = {f"layer{number}": np.random.rand(1 << 17) for number in range(pick(64, 48, 3))}
    trainer = Trainer(pick(0.008, 0.012, 0.025))
    save = pick(dump_state, export_weights, archive)
    while trainer.running():
        trainer.step(random_batch())
        if trainer.every(200 if options.fixed else 1):
            save(arrays | {"encoder": trainer.weights().cpu().numpy()})
    trainer.finish()


if __name__ == "__main__":
    main()
