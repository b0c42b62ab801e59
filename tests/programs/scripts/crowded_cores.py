"""Keeps its GPU busy if it has its cores to itself. The fault and the fix are outside it."""

from __future__ import annotations

from functools import partial

from common import Examples, fit, make_loader, pick
from decoders import decode_image, spectrogram, tokenize


def main() -> None:
    load = partial(pick(decode_image, spectrogram, tokenize), pick(0.002, 0.004, 0.005))
    fit(make_loader(Examples(load), workers=pick(0, 1, 2)), pick(0.020, 0.040, 0.035))


if __name__ == "__main__":
    main()
