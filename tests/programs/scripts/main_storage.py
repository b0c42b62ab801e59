"""Waits for distant data in the main process. The fix is to have workers, which wait side by side."""

from __future__ import annotations

import time
from typing import Any

import remote
from common import BATCH_SIZE, Examples, example, fit, make_loader, options, pick
from decoders import decode_image


def download(index: int) -> Any:
    remote.request(0.006)
    return example()


def query_features(index: int) -> Any:
    if index % BATCH_SIZE == 0:
        remote.request(0.090)
    return example()


def open_image(index: int) -> Any:
    time.sleep(0.012)
    return decode_image(0.001, index)


def main() -> None:
    dataset = Examples(pick(download, query_features, open_image))
    fit(make_loader(dataset, workers=4 if options.fixed else 0), pick(0.015, 0.030, 0.025))


if __name__ == "__main__":
    main()
