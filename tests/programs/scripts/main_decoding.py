"""Decodes in the main process. The fix is to have workers."""

from __future__ import annotations

from functools import partial

from common import Examples, fit, make_loader, options, pick
from decoders import decode_image, spectrogram, tokenize


def main() -> None:
    load = partial(pick(decode_image, tokenize, spectrogram), pick(0.004, 0.008, 0.015))
    fit(make_loader(Examples(load), workers=2 if options.fixed else 0), pick(0.010, 0.025, 0.030))


if __name__ == "__main__":
    main()
