"""Healthy: it stops now and then for a validation pass, which starts workers of its own."""

from __future__ import annotations

from functools import partial
from typing import Any

from common import Examples, Trainer, make_loader, pick
from decoders import decode_image


def validate(trainer: Trainer, loader: Any) -> float:
    total = 0.0
    for batch in loader:
        total += trainer.evaluate(batch).item()
    return total


def main() -> None:
    load = partial(decode_image, 0.001)
    held_out = make_loader(Examples(load, batches=pick(20, 25, 12)), workers=pick(0, 1, 2))
    trainer = Trainer(pick(0.030, 0.060, 0.045))
    for batch in make_loader(Examples(load), workers=1):
        trainer.step(batch)
        if trainer.every(pick(120, 80, 70)):
            validate(trainer, held_out)
        if not trainer.running():
            break
    trainer.finish()


if __name__ == "__main__":
    main()
