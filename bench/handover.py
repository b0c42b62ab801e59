"""Measures how soon a freed GPU reaches the next in line. See docs/reference/performance.md."""

import json
import statistics
import time

from budgets import show
from stage import PROGRAMS, Stage, staged

WAITERS = 100
# The shell's own clock, so that no further program has to start.
STAMP = 'echo "$EPOCHREALTIME" >>"$0"'


def waiting(stage: Stage) -> int:
    return len(json.loads(stage.output("gpuyard", "queue", "--json"))["queue"])


def main() -> None:
    with staged() as stage:
        stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", "1x80GiB")
        stamps = stage.folder / "stamps"
        holder = stage.start(["gpuyard", "run", "--", "sleep", "1d"])
        while "held by" not in stage.output("gpuyard", "gpus"):
            time.sleep(0.02)
        job = ["bash", "-c", f"{STAMP}; sleep 0.05; {STAMP}", str(stamps)]
        sweep = [stage.start(["gpuyard", "run", "--wait", "--", *job]) for _ in range(WAITERS)]
        while waiting(stage) < WAITERS:
            time.sleep(0.1)
        holder.terminate()
        for process in sweep:
            process.wait()
        times = [float(word) for word in stamps.read_text().split()]
        gaps = [1000 * (start - end) for end, start in zip(times[1::2], times[2::2], strict=False)]
        show(f"from one job's end to the next one's start, {WAITERS} in line", statistics.median(gaps), "ms", 50)
        show("  the longest", max(gaps), "ms", None)


if __name__ == "__main__":
    main()
