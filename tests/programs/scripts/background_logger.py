"""Healthy: its logger is slow, but has a thread of its own."""

from __future__ import annotations

import queue
import threading

import remote
from common import Trainer, pick, random_batch


def send_logs(lines: queue.Queue[float]) -> None:
    while True:
        lines.get()
        remote.request(pick(0.2, 0.5, 0.1))


def main() -> None:
    lines: queue.Queue[float] = queue.Queue()
    threading.Thread(target=send_logs, args=(lines,), daemon=True).start()
    trainer = Trainer(pick(0.020, 0.050, 0.010))
    while trainer.running():
        loss = trainer.step(random_batch())
        if trainer.every(pick(10, 5, 50)):
            lines.put(loss.item())
    trainer.finish()


if __name__ == "__main__":
    main()
