"""One rank has more to do in each step, and the other waits for it. The fix takes that away."""

from __future__ import annotations

import zlib

import ranks
import remote
from common import Trainer, options, pick, random_batch
from decoders import IMAGE, TEXT
from pacing import cpu_time


def filter_long_documents() -> None:
    for _ in cpu_time(0.070):
        sorted(TEXT.split())


def write_summaries() -> None:
    remote.request(0.120)


def render_samples() -> None:
    for _ in cpu_time(0.150):
        zlib.compress(IMAGE.tobytes())


def main() -> None:
    ranks.join()
    trainer = Trainer(pick(0.025, 0.040, 0.050))
    is_slow = pick(1, 0, 0) == ranks.RANK and not options.fixed
    going_on = True
    while going_on:
        if is_slow:
            pick(filter_long_documents, write_summaries, render_samples)()
        going_on = ranks.average_gradients(trainer, trainer.step(random_batch()))
    ranks.leave(trainer)


if __name__ == "__main__":
    main()
