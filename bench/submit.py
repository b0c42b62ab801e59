"""Measures what ten thousand submitted jobs cost, waiting and starting. See docs/reference/performance.md."""

import json
import subprocess
import time
from pathlib import Path

from budgets import show
from stage import PROGRAMS, Stage, cpu_seconds, family, proc_figure, staged

GPUS = 8
TASKS = 10_000
DRAINED = 1000
SECONDS_WATCHED = 30


def milliseconds(stage: Stage, *words: str) -> float:
    began = time.monotonic()
    stage.output("gpuyard", *words)
    return 1000 * (time.monotonic() - began)


def main() -> None:
    with staged() as stage:
        stage.env["HOME"] = str(stage.folder)
        daemon = stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB")
        holder = stage.start(["gpuyard", "run", "--gpus", str(GPUS), "--", "sleep", "1d"])
        while "held by" not in stage.output("gpuyard", "gpus"):
            time.sleep(0.1)
        show(f"submit of {TASKS} tasks", milliseconds(stage, "submit", "--array", f"1-{TASKS}", "true"), "ms", None)
        time.sleep(2)
        starter = json.loads(stage.output("gpuyard", "queue", "--json"))["queue"][0]["pid"]
        users = family(int(Path(f"/proc/{starter}/stat").read_text().rpartition(")")[2].split()[1]))
        everything = family(daemon) + users
        before = sum(map(cpu_seconds, everything))
        time.sleep(SECONDS_WATCHED)
        used = 100 * (sum(map(cpu_seconds, everything)) - before) / SECONDS_WATCHED
        show("CPU of the daemon, the runner and the starters", used, "% of a core", 1)
        memory = sum(proc_figure(pid, "smaps_rollup", "Pss:") for pid in users) * 1024 / 1e6
        show(f"memory of the user's {len(users)} processes", memory, "MB PSS", None)
        show("queue", milliseconds(stage, "queue"), "ms", None)
        show("cancel of them all", milliseconds(stage, "cancel", "last"), "ms", None)

        stage.output("gpuyard", "submit", "--array", f"1-{DRAINED}", "true")
        began = time.monotonic()
        holder.terminate()
        waited = subprocess.run(["gpuyard", "wait", "last", "--json"], env=stage.env, capture_output=True, check=False)
        show("time for each task as they drain", 1000 * (time.monotonic() - began) / DRAINED, "ms", None)
        groups = json.loads(waited.stdout)["jobs"][0]["task_states"]
        succeeded = sum(group["count"] for group in groups if group["state"] == "succeeded")
        show("tasks that failed or left no record", DRAINED - succeeded, "", 0)


if __name__ == "__main__":
    main()
