"""Ways to make one example, each of which takes `seconds` of a core."""

from __future__ import annotations

import re
import zlib
from typing import Any

import numpy as np
from common import example
from pacing import cpu_time

IMAGE = np.random.default_rng(0).integers(0, 32, (96, 96, 3), dtype=np.uint8)
COMPRESSED = zlib.compress(IMAGE.tobytes())
TEXT = "The quick brown fox jumps over the lazy dog. " * 40


def decode_image(seconds: float, index: int) -> Any:
    for _ in cpu_time(seconds):
        np.frombuffer(zlib.decompress(COMPRESSED), np.uint8).reshape(IMAGE.shape)
    return example()


def tokenize(seconds: float, index: int) -> Any:
    vocabulary: dict[str, int] = {}
    for _ in cpu_time(seconds):
        for word in re.findall(r"\w+", TEXT.lower()):
            vocabulary.setdefault(word, len(vocabulary))
    return example()


def spectrogram(seconds: float, index: int) -> Any:
    for _ in cpu_time(seconds):
        np.abs(np.fft.rfft(IMAGE.reshape(-1, 512)))
    return example()
