"""Spends longer on preparing its data than on training. The fix is to do that once, and keep the result."""

from __future__ import annotations

import remote
from common import fit_in_memory, options, pick
from decoders import IMAGE, TEXT
from pacing import cpu_time, wall_time


def build_vocabulary(seconds: float) -> None:
    counts: dict[str, int] = {}
    for _ in cpu_time(seconds):
        for word in TEXT.split():
            counts[word] = counts.get(word, 0) + 1


def compute_statistics(seconds: float) -> None:
    for _ in cpu_time(seconds):
        IMAGE.std(axis=(0, 1))


def download_dataset(seconds: float) -> None:
    for _ in wall_time(seconds):
        remote.request(0.2)


def main() -> None:
    if not options.fixed:
        pick(build_vocabulary, compute_statistics, download_dataset)(options.seconds * pick(1.0, 1.4, 1.2))
    fit_in_memory(pick(0.020, 0.040, 0.060))


if __name__ == "__main__":
    main()
