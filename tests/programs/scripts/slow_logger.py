"""Waits for its logger in each step. The fix is to log every 50 steps."""

from __future__ import annotations

import json
import subprocess
import time

import remote
from common import Trainer, options, pick, random_batch


def log_metrics(values: dict[str, float]) -> None:
    json.dumps(values)
    remote.request(0.040)


class Dashboard:
    def publish(self, values: dict[str, float]) -> None:
        for _ in values:
            time.sleep(0.045)


def sync_run(values: dict[str, float]) -> None:
    subprocess.run(["sleep", "0.08"], check=True)


def main() -> None:
    trainer = Trainer(pick(0.015, 0.030, 0.020))
    log = pick(log_metrics, Dashboard().publish, sync_run)
    while trainer.running():
        loss = trainer.step(random_batch())
        if trainer.every(50 if options.fixed else 1):
            log({"step": trainer.steps, "loss": loss.item()})
    trainer.finish()


if __name__ == "__main__":
    main()
