"""After training for a while, one rank blocks for good, and the other waits for it in a collective."""

from __future__ import annotations

import os
import queue
import threading
from typing import Any

import ranks
from common import Trainer, options, pick, random_batch


def wait_for_uploads() -> None:
    uploads: queue.Queue[str] = queue.Queue()
    uploads.put("last.pt")
    if options.fixed:
        uploads.task_done()
    uploads.join()


def update_best_score() -> None:
    lock: Any = threading.RLock() if options.fixed else threading.Lock()
    with lock, lock:
        pass


def read_evaluation() -> None:
    reading, writing = os.pipe()
    if options.fixed:
        os.close(writing)
    os.read(reading, 1)


def main() -> None:
    ranks.join()
    trainer = Trainer(pick(0.05, 0.10, 0.08))
    while ranks.average_gradients(trainer, trainer.step(random_batch())):
        pass
    if pick(0, 1, 0) == ranks.RANK:
        pick(wait_for_uploads, update_best_score, read_evaluation)()
    ranks.average_gradients(trainer, trainer.step(random_batch()))
    ranks.leave(trainer)


if __name__ == "__main__":
    main()
