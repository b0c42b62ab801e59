"""Measures what the longest allowed queue costs, and how fast it drains. See docs/reference/performance.md."""

import json
import time

from budgets import show
from handover import waiting
from stage import PROGRAMS, cpu_seconds, family, proc_figure, staged

GPUS = 64
WAITERS = 1000
SECONDS_WATCHED = 60


def main() -> None:
    with staged() as stage:
        daemon = stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB")
        holders = [stage.start(["gpuyard", "run", "--", "sleep", "1d"]) for _ in range(GPUS)]
        while stage.output("gpuyard", "gpus").count("held by") < GPUS:
            time.sleep(0.1)
        sweep = [stage.start(["gpuyard", "run", "--wait", "--", "true"]) for _ in range(WAITERS)]
        while waiting(stage) < sum(process.poll() is None for process in sweep):
            time.sleep(0.5)

        sides = {"the daemon's processes": family(daemon), "the waiting commands": [one.pid for one in sweep]}
        before = {name: sum(map(cpu_seconds, pids)) for name, pids in sides.items()}
        time.sleep(SECONDS_WATCHED)
        used = {name: 100 * (sum(map(cpu_seconds, sides[name])) - before[name]) / SECONDS_WATCHED for name in sides}
        show(f"CPU while {WAITERS} wait for {GPUS} GPUs", sum(used.values()), "% of a core", 1)
        for name, percent in used.items():
            show(f"  {name}", percent, "% of a core", None)
        show("the daemon's memory", proc_figure(daemon, "smaps_rollup", "Pss:") * 1024 / 1e6, "MB PSS", None)

        began = time.monotonic()
        for holder in holders:
            holder.terminate()
        lost = sum(process.wait() != 0 for process in sweep)
        show("time for each run as they drain", 1000 * (time.monotonic() - began) / WAITERS, "ms", 10)
        jobs = json.loads(stage.output("gpuyard", "jobs", "--state", "succeeded", "--limit", "1000", "--json"))["jobs"]
        show("runs that failed or left no record", max(lost, WAITERS - len(jobs)), "", 0)


if __name__ == "__main__":
    main()
