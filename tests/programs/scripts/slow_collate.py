"""Its workers spend their time on putting batches together. The fix is to do less there."""

from __future__ import annotations

import random
from functools import partial
from typing import Any

import torch
from common import FEATURES, Examples, fit, make_loader, options, pick
from decoders import decode_image
from pacing import cpu_time

SECONDS = 0.004 if options.fixed else pick(0.06, 0.10, 0.05)


def pad_batch(samples: list[Any]) -> Any:
    padded = torch.zeros(len(samples), FEATURES)
    for _ in cpu_time(SECONDS):
        for column in range(FEATURES):
            padded[0, column] = samples[0][column]
    return torch.stack(samples)


def mask_tokens(samples: list[Any]) -> Any:
    for _ in cpu_time(SECONDS):
        random.sample(range(512), 77)
    return torch.stack(samples)


class GraphBatcher:
    def __call__(self, samples: list[Any]) -> Any:
        for _ in cpu_time(SECONDS):
            torch.block_diag(*[sample.view(8, 8) for sample in samples])
        return torch.stack(samples)


def main() -> None:
    collate = pick(pad_batch, mask_tokens, GraphBatcher())
    loader = make_loader(Examples(partial(decode_image, 0.0005)), workers=pick(2, 2, 1), collate_fn=collate)
    fit(loader, pick(0.010, 0.020, 0.015))


if __name__ == "__main__":
    main()
