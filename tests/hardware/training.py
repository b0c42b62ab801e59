"""A PyTorch training script that keeps an account of what it did.

Its DataLoader gives about ten batches a second, and each step keeps the GPU busy for about 30 ms. On a simulated GPU
the arithmetic is done on the CPU with a small model, and each step's kernels are queued on the simulator's stream.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import random
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from plan import LOADER_WORKERS
from stream import CONTEXT_BYTES, Stream

torch: Any = importlib.import_module("torch")

FEATURES = 64
BATCH_SIZE = 32
BATCH_READ_SECONDS = 0.2
STEP_SECONDS = 0.03
RESIDENT_BYTES = 1 << 30
TOO_MANY_BYTES = 1 << 42


class Examples:
    """Reading one takes a varying time, so that the steps keep no beat with the driver's samples."""

    def __len__(self) -> int:
        return 1_000_000

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        if index % BATCH_SIZE == 0:
            time.sleep(BATCH_READ_SECONDS * random.uniform(0.5, 1.5))
        features = torch.randn(FEATURES)
        return features, (features[0] > 0).long()


class CudaGpu:
    device = "cuda"
    width = 4096
    context_bytes = (0, 3 << 29)

    def __init__(self) -> None:
        self.copies = 32  # Of each batch, to give the step its length.
        self.busy_seconds = 0.0
        self._held: list[Any] = []

    def allocate(self, size: int) -> None:
        self._held.append(torch.empty(size, dtype=torch.uint8, device="cuda"))

    def run(self, step: Callable[[], None]) -> None:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        step()
        end.record()
        torch.cuda.synchronize()
        self.busy_seconds += start.elapsed_time(end) / 1000

    def calibrate(self, step_seconds: float) -> None:
        self.copies = max(1, min(256, round(self.copies * STEP_SECONDS / step_seconds)))

    def memory_bytes(self) -> int:
        return int(torch.cuda.max_memory_reserved())


class SimulatedGpu:
    device = "cpu"
    width = 64
    context_bytes = (CONTEXT_BYTES, CONTEXT_BYTES)
    copies = 1

    def __init__(self, library: str) -> None:
        self.busy_seconds = 0.0
        self._stream = Stream(library)
        self._allocated = 0

    def allocate(self, size: int) -> None:
        self._stream.allocate(size)
        self._allocated += size

    def run(self, step: Callable[[], None]) -> None:
        self._stream.launch(STEP_SECONDS)
        step()
        self._stream.synchronize()
        self.busy_seconds += STEP_SECONDS

    def calibrate(self, step_seconds: float) -> None:
        """Its steps have the right length as they are."""

    def memory_bytes(self) -> int:
        return self._allocated


class Trainer:
    def __init__(self, gpu: CudaGpu | SimulatedGpu) -> None:
        self.gpu = gpu
        nn = torch.nn
        hidden = [layer for _ in range(4) for layer in (nn.Linear(gpu.width, gpu.width), nn.ReLU())]
        self.model = nn.Sequential(nn.Linear(FEATURES, gpu.width), *hidden, nn.Linear(gpu.width, 2)).to(gpu.device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.05)

    def step(self, batch: list[Any]) -> float:
        """Gives the GPU time that it took."""
        features, labels = (part.to(self.gpu.device).repeat_interleave(self.gpu.copies, dim=0) for part in batch)

        def learn() -> None:
            self.optimizer.zero_grad()
            torch.nn.functional.cross_entropy(self.model(features), labels).backward()
            self.optimizer.step()

        before = self.gpu.busy_seconds
        self.gpu.run(learn)
        return self.gpu.busy_seconds - before


def host_account() -> dict[str, float]:
    own, workers = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {
        "cpu_seconds": own.ru_utime + own.ru_stime + workers.ru_utime + workers.ru_stime,
        "peak_resident_bytes": own.ru_maxrss * 1024,
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("account", type=Path, help="where the account goes, as JSON")
    parser.add_argument("hold", type=Path, help="made once the warm-up is over; training lasts until it is removed")
    parser.add_argument("--crash", action="store_true", help="end by running out of GPU memory")
    parser.add_argument("--stream", metavar="LIBRARY", help="use a simulated GPU, and not CUDA")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(
        Examples(), batch_size=BATCH_SIZE, num_workers=LOADER_WORKERS, multiprocessing_context="fork"
    )
    batches = iter(loader)  # The workers are forked before the GPU is opened.
    gpu: CudaGpu | SimulatedGpu = SimulatedGpu(arguments.stream) if arguments.stream else CudaGpu()
    gpu.allocate(RESIDENT_BYTES)
    trainer = Trainer(gpu)
    gpu.calibrate(min(trainer.step(next(batches)) for _ in range(3)))
    step_seconds = min(trainer.step(next(batches)) for _ in range(3))

    progress = [(time.time(), gpu.busy_seconds)]
    arguments.hold.touch()
    while arguments.hold.exists():
        trainer.step(next(batches))
        progress.append((time.time(), gpu.busy_seconds))
    del batches  # This ends the workers, whose CPU time only then counts.

    account = {
        "pid": os.getpid(),
        "start": progress[0][0],
        "end": progress[-1][0],
        "progress": progress,
        "step_seconds": step_seconds,
        "memory_bytes": gpu.memory_bytes(),
        "context_bytes": gpu.context_bytes,
    }
    arguments.account.write_text(json.dumps(account | host_account()))
    if arguments.crash:
        gpu.allocate(TOO_MANY_BYTES)


if __name__ == "__main__":
    main()
