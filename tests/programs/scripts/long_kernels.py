"""Healthy: it reads the loss in each step, and so mostly spins, but its steps are long."""

from __future__ import annotations

from functools import partial

from common import Examples, Trainer, make_loader, pick
from decoders import decode_image


def main() -> None:
    trainer = Trainer(pick(0.060, 0.150, 0.400))
    history = []
    for batch in make_loader(Examples(partial(decode_image, 0.001)), workers=pick(1, 2, 0)):
        history.append(trainer.step(batch).item())
        if not trainer.running():
            break
    trainer.finish()


if __name__ == "__main__":
    main()
