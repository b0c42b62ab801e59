"""Healthy: it decodes in the main process, but while the GPU works on the step before."""

from __future__ import annotations

from functools import partial

from common import Examples, fit, make_loader, pick
from decoders import decode_image, spectrogram, tokenize


def main() -> None:
    load = partial(pick(decode_image, tokenize, spectrogram), pick(0.002, 0.005, 0.008))
    fit(make_loader(Examples(load), workers=0), pick(0.030, 0.060, 0.090))


if __name__ == "__main__":
    main()
