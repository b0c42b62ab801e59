"""Stands for the framework: queues kernels of a given length, on CUDA or on the simulator's stream.

GPUYARD_STREAM_LIBRARY is the path of libgpuyard-stream.so. Without it, the device is CUDA's.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import operator
import os
from collections.abc import Callable
from typing import Any

import torch

# CUDA holds about a thousand launches, and then makes the caller spin. That many of our products take about this long.
QUEUE_SECONDS = 0.25
MATRIX_SIDE = 4096
RESIDENT_BYTES = 6 << 30


class Cuda:
    name = "cuda"

    def __init__(self, ordinal: int) -> None:
        torch.cuda.set_device(ordinal)
        self._resident = torch.empty(RESIDENT_BYTES, dtype=torch.uint8, device="cuda")
        # Random numbers draw more power than zeros do.
        self._left, self._right, self._product = torch.randn(
            3, MATRIX_SIDE, MATRIX_SIDE, dtype=torch.bfloat16, device="cuda"
        )
        self._time_products(100)  # Loads cuBLAS, and raises the clocks.
        self._product_seconds = self._time_products(400)

    def _multiply(self, count: int) -> None:
        for _ in range(count):
            torch.mm(self._left, self._right, out=self._product)

    def _time_products(self, count: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        self._multiply(count)
        end.record()
        torch.cuda.synchronize()
        return float(start.elapsed_time(end)) / 1000 / count

    def launch(self, seconds: float) -> None:
        self._multiply(max(1, round(seconds / self._product_seconds)))

    def place(self, tensor: Any) -> Any:
        # A copy from pageable memory could wait for the stream.
        return tensor if tensor.is_cuda else tensor.pin_memory().to("cuda", non_blocking=True)


@functools.cache
def _stream() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ["GPUYARD_STREAM_LIBRARY"])


def _after_the_stream(read: Callable[[], Any]) -> Callable[[], Any]:
    """A call that waits for the stream and then reads.

    It is put together from built-ins, because PyTorch's own are C functions. A Python frame named `item` would give a
    profiler a clue that real CUDA does not give.
    """
    results = map(operator.methodcaller("__call__"), (_stream().gpuyardStreamSynchronize, read))
    return functools.partial(next, itertools.islice(results, 1, None))


class SimulatedTensor(torch.Tensor):  # type: ignore[misc]
    """One on the simulated GPU. What is computed from it is there too."""

    @property
    def item(self) -> Callable[[], Any]:
        return _after_the_stream(self.as_subclass(torch.Tensor).item)

    @property
    def tolist(self) -> Callable[[], Any]:
        return _after_the_stream(self.as_subclass(torch.Tensor).tolist)

    @property
    def cpu(self) -> Callable[[], Any]:
        return _after_the_stream(self.as_subclass(torch.Tensor).clone)


def synchronize() -> None:
    _stream().gpuyardStreamSynchronize()


class Simulator:
    name = "cpu"

    def __init__(self, ordinal: int) -> None:
        self._call("Open", ordinal)
        self._call("Allocate", ctypes.c_uint64(RESIDENT_BYTES))
        self._launched_seconds = 0.0
        # A stack shows the real one in PyTorch's file.
        synchronize.__code__ = synchronize.__code__.replace(co_filename=torch.cuda.__file__)
        torch.cuda.synchronize = synchronize

    def _call(self, name: str, *arguments: object) -> None:
        status = getattr(_stream(), f"gpuyardStream{name}")(*arguments)
        if status != 0:
            raise RuntimeError(f"gpuyardStream{name} failed with status {status}")

    def _queued_seconds(self) -> float:
        done = ctypes.c_double()
        self._call("BusySeconds", ctypes.byref(done))
        return self._launched_seconds - done.value

    def launch(self, seconds: float) -> None:
        while self._queued_seconds() > QUEUE_SECONDS:
            pass
        self._call("Launch", ctypes.c_double(seconds))
        self._launched_seconds += seconds

    def place(self, tensor: Any) -> Any:
        return tensor.as_subclass(SimulatedTensor)


def open_device() -> Cuda | Simulator:
    ordinal = int(os.environ.get("LOCAL_RANK", "0"))
    return Simulator(ordinal) if "GPUYARD_STREAM_LIBRARY" in os.environ else Cuda(ordinal)
