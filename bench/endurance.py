"""What does not grow: a job's cost with its length, the daemon with its jobs, a job's time with the daemon."""

import argparse
import contextlib
import os
import signal
import sqlite3
import statistics
import subprocess
import sys
import time
from pathlib import Path

from budgets import GPUS, median_times, show
from stage import PROGRAMS, Stage, cpu_seconds, family, proc_figure, staged

# Each books and leaves in a loop, within the rate that one process may ask at.
CHURN = """
import sys, gpuyard
for _ in range(int(sys.argv[1])):
    gpuyard.activate(gpu_memory="1GiB").release()
"""
CHURNERS = 2
# Prints, for each line of input, the rounds that it has done since the last.
SPINNER = """
import select, sys
while True:
    rounds = 0
    while not select.select([0], [], [], 0)[0]:
        sum(range(20000))
        rounds += 1
    input()
    print(rounds, flush=True)
"""
PAIRS = 30


def store_long_job(stage: Stage, days: int) -> int:
    """Gives the bytes that it takes in the file."""
    history = stage.folder / "state/history.db"
    history.parent.mkdir()
    stage.output(str(PROGRAMS.parent / "bench/long_job"), str(history), str(days))
    stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", "1x16GiB")
    with contextlib.closing(sqlite3.connect(history)) as database:
        size = "length(detail) + length(totals) + sum(length(chunk))"
        return int(database.execute(f"SELECT {size} FROM jobs JOIN series ON job = key WHERE id = '1'").fetchone()[0])


def long_jobs() -> None:
    with staged() as short, staged() as long:
        sizes = store_long_job(short, 3), store_long_job(long, 30)
        show(f"30 days against 3: bytes, of {sizes[0] / 1000:.0f} kB", sizes[1] / sizes[0], "times", 1.2)
        for words in ("report 1", "report 1 --html /dev/null"):
            times = median_times(
                short, [f"env GPUYARD_SOCKET={one.folder}/socket gpuyard {words}" for one in (short, long)], 8
            )
            show(f"  `{words}`, of {times[0] * 1000:.1f} ms", times[1] / times[0], "times", 1.2)


def churn() -> None:
    with staged() as stage:
        daemon = stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB")
        stage.env["PYTHONPATH"] = str(Path(__file__).resolve().parents[1] / "python")
        figures = []
        for jobs in (10_000, 90_000):
            churners = [stage.start([sys.executable, "-Bc", CHURN, str(jobs // CHURNERS)]) for _ in range(CHURNERS)]
            if any(churner.wait() for churner in churners):
                raise SystemExit("a booking failed")
            time.sleep(9)  # Until after the next checkpoint.
            memory = sum(proc_figure(pid, "status", "RssAnon:") for pid in family(daemon)) * 1024 / 1e6
            figures.append((memory, sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in family(daemon))))
        for name, few, many in zip(("MB of its own memory", "descriptors"), *figures, strict=True):
            show(f"100,000 jobs against 10,000: {few:.1f} {name}", many / few, "times", 1.1)


def slowdown() -> None:
    """A job that keeps every core busy, with the daemon running and stopped in turns."""
    with staged() as stage:
        daemon = stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB")
        spinners = [
            stage.start(["gpuyard", "run", "--", sys.executable, "-c", SPINNER], subprocess.PIPE)
            for _ in os.sched_getaffinity(0)
        ]

        time.sleep(1)
        workers = [pid for spinner in spinners for pid in family(spinner.pid)]

        def pace(state: signal.Signals) -> tuple[float, float]:
            """The job's rounds and CPU seconds, for each second."""
            for pid in family(daemon):
                os.kill(pid, state)
            began, used = time.perf_counter(), sum(map(cpu_seconds, workers))
            time.sleep(2)
            seconds, used = time.perf_counter() - began, sum(map(cpu_seconds, workers)) - used
            rounds = 0
            for spinner in spinners:
                assert spinner.stdin is not None and spinner.stdout is not None
                os.write(spinner.stdin.fileno(), b"\n")
                rounds += int(spinner.stdout.readline())
            return rounds / seconds, used / seconds

        pace(signal.SIGCONT)
        pairs = [(pace(signal.SIGSTOP), pace(signal.SIGCONT)) for _ in range(PAIRS)]
        for place, measure in enumerate(("work done", "CPU time that it got")):
            losses = [100 * (1 - beside[place] / alone[place]) for alone, beside in pairs]
            show(f"loss of a job on every core: {measure}", statistics.median(losses), "%", 0.5)
            show("  standard error of the mean", statistics.stdev(losses) / PAIRS**0.5, "%", None)


def main() -> None:
    parts = {"length": long_jobs, "churn": churn, "slowdown": slowdown}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for part in [parts[only]] if only else parts.values():
        part()


if __name__ == "__main__":
    main()
