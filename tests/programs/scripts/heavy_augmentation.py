"""Its workers fill every core. The fix is to do the costly part once, beforehand."""

from __future__ import annotations

from typing import Any

import numpy as np
from common import Examples, fit, make_loader, options, pick
from decoders import IMAGE, decode_image
from pacing import cpu_time


def resize(seconds: float) -> None:
    for _ in cpu_time(seconds):
        IMAGE.reshape(48, 2, 48, 2, 3).mean(axis=(1, 3))


def elastic_warp(seconds: float) -> None:
    for _ in cpu_time(seconds):
        np.take(IMAGE, np.random.permutation(96), axis=1)


def build_neighbour_graph(seconds: float) -> None:
    points = np.random.rand(64, 3)
    for _ in cpu_time(seconds):
        np.argsort(np.linalg.norm(points[:, None] - points, axis=2))


def load_sample(index: int) -> Any:
    sample = decode_image(0.001, index)
    if not options.fixed:
        pick(resize, elastic_warp, build_neighbour_graph)(pick(0.008, 0.014, 0.020))
    return sample


def main() -> None:
    fit(make_loader(Examples(load_sample), workers=pick(2, 2, 3)), pick(0.012, 0.020, 0.020))


if __name__ == "__main__":
    main()
