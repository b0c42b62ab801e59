"""Has short epochs, and starts its workers anew for each. The fix is persistent_workers=True."""

from __future__ import annotations

from functools import partial
from typing import Any

import remote
from common import Examples, Trainer, make_loader, options, pick
from decoders import TEXT, decode_image
from pacing import cpu_time


def build_index(worker: int) -> None:
    for _ in cpu_time(0.6):
        dict.fromkeys(TEXT.split())


def connect(worker: int) -> None:
    remote.request(0.5)


def run_epoch(trainer: Trainer, loader: Any) -> None:
    for batch in loader:
        trainer.step(batch)


def main() -> None:
    loader = make_loader(
        Examples(partial(decode_image, 0.0005), batches=pick(30, 12, 10)),
        workers=pick(2, 2, 4),
        start=pick("spawn", "fork", "fork"),
        worker_init_fn=pick(None, build_index, connect),
        persistent_workers=options.fixed,
    )
    trainer = Trainer(0.020)
    while trainer.running():
        run_epoch(trainer, loader)
    trainer.finish()


if __name__ == "__main__":
    main()
