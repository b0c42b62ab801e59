"""Healthy: its workers are busy, and keep up."""

from __future__ import annotations

from functools import partial

from common import Examples, fit, make_loader, pick
from decoders import decode_image, spectrogram, tokenize


def main() -> None:
    load = partial(pick(decode_image, tokenize, spectrogram), pick(0.002, 0.004, 0.005))
    loader = make_loader(Examples(load), workers=pick(2, 1, 3), start=pick("fork", "spawn", "fork"))
    fit(loader, pick(0.030, 0.060, 0.080))


if __name__ == "__main__":
    main()
