"""`allocator.py cuda|torch [STREAM]`: takes GPU memory when it is told to.

Each line on stdin is a size in MiB. It answers `ok`, `full` or the error. Its first line is `none` if it finds
no GPU, and else its GPU's UUID, PyTorch's version or `simulated`.
With STREAM, the simulator's library stands in, and imitates PyTorch's limit.
"""

from __future__ import annotations

import ctypes
import importlib
import os
import re
import sys
import uuid
from collections.abc import Callable
from typing import Any

from stream import Stream

MIB = 1 << 20
SIMULATED_CARD_BYTES = (16 << 30) - 256 * MIB
Allocate = Callable[[int], None]


def start_cuda() -> tuple[str, Allocate]:
    """The driver's own interface, so that any user's Python will do."""
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if status := cuda[name](*arguments):
            raise RuntimeError(f"{name} failed with status {status}")

    context, identity, pointer = ctypes.c_void_p(), ctypes.create_string_buffer(16), ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDeviceGetUuid", identity, 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)

    def allocate(size: int) -> None:
        call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(size))
        call("cuMemsetD8_v2", pointer, 1, ctypes.c_size_t(size))
        # Pinned memory is mapped through a device file.
        call("cuMemHostAlloc", ctypes.byref(pointer), ctypes.c_size_t(size), 0)
        call("cuCtxSynchronize")

    return f"GPU-{uuid.UUID(bytes=identity.raw)}", allocate


def start_torch() -> tuple[str, Allocate]:
    torch: Any = importlib.import_module("torch")
    blocks = [torch.ones(1, device="cuda")]

    def allocate(size: int) -> None:
        try:
            blocks.append(torch.ones(size, dtype=torch.uint8, device="cuda"))
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError from error
        torch.cuda.synchronize()

    return torch.__version__, allocate


def start_simulated(library: str) -> tuple[str, Allocate]:
    stream = Stream(library)
    share = re.search(r"per_process_memory_fraction:([\d.]+)", os.environ.get("PYTORCH_ALLOC_CONF", ""))
    sizes: list[int] = []

    def allocate(size: int) -> None:
        if share and sum(sizes) + size > float(share[1]) * SIMULATED_CARD_BYTES:
            raise MemoryError
        stream.allocate(size)
        sizes.append(size)

    return "simulated", allocate


def main(kind: str, library: str | None = None) -> None:
    try:
        name, allocate = start_simulated(library) if library else start_cuda() if kind == "cuda" else start_torch()
    except RuntimeError as error:
        print("none", error, flush=True)
        return
    print(name, flush=True)
    for line in sys.stdin:
        try:
            allocate(int(line) * MIB)
            print("ok", flush=True)
        except MemoryError:
            print("full", flush=True)
        except RuntimeError as error:
            print(str(error).partition("\n")[0], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
