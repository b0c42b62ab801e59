"""The simulator's stream, through ctypes."""

from __future__ import annotations

import ctypes

OUT_OF_MEMORY = 2
CONTEXT_BYTES = 256 << 20


class Stream:
    """On the first visible GPU. `library` is the path of libgpuyard-stream.so."""

    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        self._call("Open", 0)

    def _call(self, name: str, *arguments: object) -> None:
        status = self._library[f"gpuyardStream{name}"](*arguments)
        if status == OUT_OF_MEMORY:
            raise MemoryError("the simulated GPU is out of memory")
        if status != 0:
            raise RuntimeError(f"gpuyardStream{name} failed with status {status}")

    def allocate(self, size: int) -> None:
        self._call("Allocate", ctypes.c_uint64(size))

    def free(self, size: int) -> None:
        self._call("Free", ctypes.c_uint64(size))

    def launch(self, seconds: float) -> None:
        self._call("Launch", ctypes.c_double(seconds))

    def synchronize(self) -> None:
        self._call("Synchronize")

    def busy_seconds(self) -> float:
        seconds = ctypes.c_double()
        self._call("BusySeconds", ctypes.byref(seconds))
        return seconds.value
