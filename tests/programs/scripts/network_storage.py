"""Its workers wait for a distant store. The fix is a local copy."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from typing import Any

import remote
import torch
from common import FEATURES, Examples, example, fit, make_loader, options, pick
from decoders import decode_image

LATENCY = 0.001 if options.fixed else pick(0.012, 0.035, 0.020)


def fetch_object(index: int) -> Any:
    remote.request(LATENCY)
    return decode_image(0.0005, index)


def read_from_share(index: int) -> Any:
    time.sleep(LATENCY * random.uniform(0.5, 1.5))
    return example()


class ShardStream(torch.utils.data.IterableDataset):  # type: ignore[misc]
    def download_shard(self) -> list[Any]:
        remote.request(LATENCY * 32)
        return list(torch.randn(32, FEATURES))

    def __iter__(self) -> Iterator[Any]:
        while True:
            yield from self.download_shard()


def main() -> None:
    dataset = pick(Examples(fetch_object), Examples(read_from_share), ShardStream())
    fit(make_loader(dataset, workers=pick(2, 4, 2)), pick(0.015, 0.020, 0.025))


if __name__ == "__main__":
    main()
