"""Has one busy worker, and a core to spare. The fix is a second worker."""

from __future__ import annotations

from functools import partial

from common import Examples, fit, make_loader, options, pick
from decoders import decode_image, spectrogram, tokenize


def main() -> None:
    load = partial(pick(spectrogram, decode_image, tokenize), pick(0.005, 0.010, 0.016))
    loader = make_loader(Examples(load), workers=2 if options.fixed else 1, start=pick("fork", "spawn", "forkserver"))
    fit(loader, pick(0.012, 0.030, 0.025))


if __name__ == "__main__":
    main()
