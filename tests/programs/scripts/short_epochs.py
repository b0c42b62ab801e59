"""Healthy: its epochs are short, but its workers persist."""

from __future__ import annotations

from functools import partial

from common import Examples, Trainer, make_loader, pick
from decoders import decode_image


def main() -> None:
    dataset = Examples(partial(decode_image, 0.001), batches=pick(10, 25, 40))
    loader = make_loader(dataset, workers=2, start=pick("fork", "fork", "spawn"), persistent_workers=True, shuffle=True)
    trainer = Trainer(pick(0.040, 0.030, 0.025))
    while trainer.running():
        for batch in loader:
            trainer.step(batch)
    trainer.finish()


if __name__ == "__main__":
    main()
