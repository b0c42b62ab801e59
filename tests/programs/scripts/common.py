"""What the scripts share, as a researcher's project does: the options, a model, a dataset and a trainer."""

from __future__ import annotations

import argparse
import itertools
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import accelerator
import torch

FEATURES = 64
BATCH_SIZE = 8

T = TypeVar("T")

parser = argparse.ArgumentParser()
parser.add_argument("--variant", type=int, choices=(1, 2, 3), default=1)
parser.add_argument("--fixed", action="store_true", help="follow the advice")
parser.add_argument("--seconds", type=float, default=14, help="how long to train")
parser.add_argument("--scratch", type=Path, default=Path(), help="where files go")
options = parser.parse_args()


def pick(*choices: T) -> T:
    """The one of the three that belongs to this variant."""
    chosen: T = choices[options.variant - 1]
    return chosen


def example() -> Any:
    return torch.randn(FEATURES)


def random_batch() -> Any:
    return torch.randn(BATCH_SIZE, FEATURES)


class Examples:
    def __init__(self, load: Callable[[int], Any], batches: int = 100_000) -> None:
        self.load = load
        self.batches = batches

    def __len__(self) -> int:
        return self.batches * BATCH_SIZE

    def __getitem__(self, index: int) -> Any:
        return self.load(index)


def make_loader(dataset: Any, workers: int, start: str = "fork", **settings: Any) -> Any:
    context = start if workers else None
    return torch.utils.data.DataLoader(
        dataset, batch_size=BATCH_SIZE, num_workers=workers, multiprocessing_context=context, **settings
    )


class Autoencoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.encoder = torch.nn.Linear(FEATURES, 16)
        self.decoder = torch.nn.Linear(16, FEATURES)

    def forward(self, batch: Any) -> Any:
        return self.decoder(self.encoder(batch).relu())


class Trainer:
    """The model is tiny. Each step also queues `step_seconds` of kernels, which stand for a large one."""

    def __init__(self, step_seconds: float) -> None:
        self.step_seconds = step_seconds
        self.device = accelerator.open_device()
        self.model = Autoencoder().to(self.device.name)
        self.steps = 0
        self._gpu_seconds = 0.0
        self._began: float | None = None

    def _loss(self, batch: Any, seconds: float) -> Any:
        if self._began is None:
            self._began = time.monotonic()
            print("training", flush=True)
        inputs = self.device.place(batch).as_subclass(torch.Tensor)
        self.device.launch(seconds)
        self._gpu_seconds += seconds
        return torch.nn.functional.mse_loss(self.model(inputs), inputs)

    def step(self, batch: Any) -> Any:
        """Gives the loss, on the GPU."""
        loss = self._loss(batch, self.step_seconds)
        loss.backward()
        # SGD is written out, since importing torch.optim's dependencies would add seconds to each start.
        with torch.no_grad():
            for parameter in self.model.parameters():
                parameter.sub_(parameter.grad, alpha=0.01)
                parameter.grad = None
        self.steps += 1
        return self.device.place(loss.detach())

    def evaluate(self, batch: Any) -> Any:
        with torch.no_grad():
            return self.device.place(self._loss(batch, self.step_seconds / 3))

    def weights(self) -> Any:
        return self.device.place(self.model.encoder.weight.detach())

    def every(self, steps: int) -> bool:
        return self.steps % steps == 0

    def elapsed(self) -> float:
        return 0.0 if self._began is None else time.monotonic() - self._began

    def running(self) -> bool:
        return bool(self.elapsed() < options.seconds)

    def finish(self) -> None:
        torch.cuda.synchronize()
        seconds = self.elapsed()
        if os.environ.get("RANK", "0") == "0":
            load = 100 * self._gpu_seconds / seconds
            print(f"{self.steps} steps, {self.steps / seconds:.2f} steps/s, GPU load {load:.0f} %", flush=True)


def fit(batches: Iterable[Any], step_seconds: float) -> None:
    trainer = Trainer(step_seconds)
    for batch in batches:
        trainer.step(batch)
        if not trainer.running():
            trainer.finish()  # Leaving the loop ends the workers, which can take seconds.
            return


def fit_in_memory(step_seconds: float) -> None:
    fit((random_batch() for _ in itertools.count()), step_seconds)
