"""Measures what reading threads and stacks costs the daemon and the job. See docs/reference/performance.md."""

import argparse
import contextlib
import json
import os
import signal
import statistics
import sys
import time
from pathlib import Path

from budgets import GPUS, PROCESSES_PER_GPU, WORKLOAD, median_times, show
from stage import PROGRAMS, Stage, cpu_seconds, family, staged

STARVED_JOB = [sys.executable, str(Path(__file__).with_name("starved_job.py"))]
STREAM = str(PROGRAMS.parent / "lib/gpuyard/libgpuyard-stream.so")


def percent_of_a_core(daemons: list[int], seconds: float) -> list[dict[str, float]]:
    """For each daemon, by the name of its process."""
    before = {pid: cpu_seconds(pid) for daemon in daemons for pid in family(daemon)}
    time.sleep(seconds)
    return [
        {name_of(pid): 100 * (cpu_seconds(pid) - before.get(pid, 0)) / seconds for pid in family(daemon)}
        for daemon in daemons
    ]


def name_of(pid: int) -> str:
    return Path(f"/proc/{pid}/comm").read_text().strip()


def beside_baseline(baseline: Path, seconds: float) -> None:
    """Both daemons run at once, each with jobs of its own."""
    with contextlib.ExitStack() as stack:
        stages = [stack.enter_context(staged()) for _ in range(2)]
        folders = (PROGRAMS, baseline)
        daemons = [
            stage.start_daemon(folder / "gpuyard", "--simulate", f"{GPUS}x80GiB")
            for stage, folder in zip(stages, folders, strict=True)
        ]
        runs = [
            f"env GPUYARD_SOCKET={stage.folder}/socket {folder}/gpuyard run -- /bin/true"
            for stage, folder in zip(stages, folders, strict=True)
        ]
        for stage in stages:
            for _ in range(GPUS):
                stage.start(["gpuyard", "run", "--", "sh", "-c", f"{WORKLOAD} & " * PROCESSES_PER_GPU + "wait"])
        time.sleep(10)
        ours, theirs = (sum(one.values()) for one in percent_of_a_core(daemons, seconds))
        show("healthy jobs: the daemon's CPU", ours, "% of a core", None)
        show("  against the baseline's", ours / theirs, "times", 1.1)
        for stage in stages:
            for job in stage.started[1:]:
                os.killpg(job.pid, signal.SIGTERM)
                job.wait()
        ours, theirs = median_times(stages[0], runs)
        show("gpuyard run -- /bin/true, against the baseline's", ours / theirs, "times", None)


def start_starved(stage: Stage, ranks: int, *words: str) -> int:
    daemon = stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB")
    stage.start(["gpuyard", "run", "--gpus", str(ranks), "--", *STARVED_JOB, STREAM, str(ranks), *words])
    time.sleep(15)
    if not json.loads(stage.output("gpuyard", "report", "e2", "--json"))["findings"][0].get("where"):
        raise SystemExit("the job's stacks are not being sampled")
    return daemon


def large_starved_job(seconds: float) -> None:
    with staged() as stage:
        (costs,) = percent_of_a_core([start_starved(stage, GPUS, "8")], seconds)
        show("8 starved ranks with 64 workers: all of gpuyard", sum(costs.values()), "% of a core", 1)
        for name, cost in costs.items():
            show(f"  {name}", cost, "% of a core", None)


def lost_speed(pairs: int) -> None:
    """The job keeps every core busy, while its sampler is stopped and continued in turns."""
    with staged() as stage:
        count = stage.folder / "steps"
        daemon = start_starved(stage, 1, str(os.cpu_count()), str(count))
        sampler = next(pid for pid in family(daemon) if name_of(pid) == "gpuyard-stacks")

        def steps_after(how: signal.Signals) -> int:
            os.kill(sampler, how)
            before = count.stat().st_size
            time.sleep(2)
            return count.stat().st_size - before

        losses = [100 * (1 - steps_after(signal.SIGCONT) / steps_after(signal.SIGSTOP)) for _ in range(pairs)]
        os.kill(sampler, signal.SIGCONT)
        show("speed that a starved job loses to its sampler", statistics.median(losses), "%", 0.5)
        show("  standard error of the mean", statistics.stdev(losses) / pairs**0.5, "%", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, metavar="BIN", help="the bin folder of another build, to compare with")
    parser.add_argument("--seconds", type=float, default=60, help="how long each measurement takes")
    parser.add_argument("--only", choices=["healthy", "starved", "speed"])
    arguments = parser.parse_args()
    if arguments.baseline and arguments.only in (None, "healthy"):
        beside_baseline(arguments.baseline, arguments.seconds)
    if arguments.only in (None, "starved"):
        large_starved_job(arguments.seconds)
    if arguments.only in (None, "speed"):
        lost_speed(max(2, int(arguments.seconds / 4)))


if __name__ == "__main__":
    main()
