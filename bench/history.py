"""How long `jobs`, `report`, `waste` and the pages' requests take with many stored jobs, and how that grows."""

import argparse
import contextlib
import json
import random
import sqlite3
import statistics
import struct
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from stage import PROGRAMS, Stage, cpu_seconds, staged

BUDGET_MS = 100
MOST_GROWTH = 2
USERS, PARTITIONS, ACCOUNTS = 200, 6, 25
DAYS = 700
ROUNDS = 40
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))
GPU_UTILIZATION = 6  # The stored number of that channel.
CAUSES = {
    "cpu-bound": "The CPU cannot keep up",
    "stalled": "Both GPU and CPU wait",
    "small-workload": "Too little work for this GPU",
    "gpu-low": "GPU load is low",
}
JOB = "10050000"
# A command's words, or the paths that a page asks for.
QUESTIONS = [
    "jobs",
    "jobs --user=user150 --since=365d",
    "jobs --user=user150 --partition=part3",
    f"report {JOB}",
    "waste",
    "waste --since=365d --by=account",
    f"waste --since={DAYS + 30}d",
    "/ /api/v1/nodes /api/v1/node /api/v1/owners /api/v1/jobs?limit=100",
    f"/job/{JOB} /api/v1/jobs/{JOB} /api/v1/jobs/{JOB}/series",
    "/waste /api/v1/owners /api/v1/waste",
]


def generated_jobs(count: int, now: float) -> Iterator[tuple[object, ...]]:
    """Rows of "jobs" whose series have expired. The median job takes half an hour, and a few take days."""
    chance = random.Random(1)
    for number in range(count):
        start = now - DAYS * 86400 * (1 - number / count)
        seconds = min(chance.lognormvariate(7.5, 1.6), 7 * 86400, now - start)
        user = int(USERS * chance.random() ** 2)
        load = 100 * chance.random() ** (0.2 + user % 7 / 5)
        gpus = chance.choice((1, 1, 1, 2, 4))
        gpu = f'{{"simulated":true,"holds":[{{"from":{start},"to":{start + seconds}}}],"joules":{seconds * 3 * load}}}'
        findings = ""
        if load < 40:
            code = chance.choice(list(CAUSES))
            hours = gpus * seconds * (1 - load / 100) / 3600
            findings = f'{{"code":"{code}","title":"{CAUSES[code]}","severity":"warning","gpu_hours":{hours}}}'
        detail = f'{{"gpus":[{",".join([gpu] * gpus)}],"findings":[{findings}]}}'
        cells = (struct.pack("<3B2d", place, GPU_UTILIZATION, 6, load, 0.99 * seconds) for place in range(gpus))
        owner = f"user{user}", f"part{(user + (chance.random() < 0.2)) % PARTITIONS}", f"lab{user % ACCOUNTS}"
        times = int(start * 1e6), int((start + seconds) * 1e6)
        yield str(10_000_000 + number), *owner, *times, detail, struct.pack("<H", gpus) + b"".join(cells)


def fill_history(path: Path, count: int) -> None:
    """Leaves the sums to the daemon's next start, as an upgrade does."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        database.executemany(
            "INSERT INTO jobs (cluster, node, kind, name, uid, has_series, id, user, partition, account, start, end,"
            " detail, totals) VALUES ('hpc', 'g1', 'slurm', 'train', 1000, 0, ?, ?, ?, ?, ?, ?, ?, ?)",
            generated_jobs(count, time.time()),
        )
        database.execute("INSERT INTO settings VALUES ('charges_due', '')")


def serve_history(stage: Stage, count: int) -> None:
    config = stage.folder / "config.toml"
    config.write_text('[history]\nmax_size = "20GiB"\n')
    flags = "--simulate", "2x16GiB", "--config", str(config)
    stage.start_daemon(PROGRAMS / "gpuyard", *flags)
    stage.started[-1].terminate()
    stage.started[-1].wait()
    history = stage.folder / "state/history.db"
    fill_history(history, count)
    size = history.stat().st_size
    daemon = stage.start(["gpuyard", "daemon", "--state-dir", str(history.parent), "--listen", "127.0.0.1:0", *flags])
    while subprocess.run(["gpuyard", "gpus"], env=stage.env, check=False, capture_output=True).returncode != 0:
        if daemon.poll() is not None:
            raise SystemExit("the daemon did not start")
        time.sleep(0.5)
    stage.url = json.loads(stage.output("gpuyard", "report", "e1", "--json"))["url"].removesuffix("/job/e1")
    growth = (history.stat().st_size - size) / count
    print(f"{count:,} jobs: adding them up took {cpu_seconds(daemon.pid):.1f} s of CPU, and {growth:.0f} bytes a job")
    assert json.loads(stage.output("gpuyard", "waste", "--json", "--since", "1000d"))["total"]["jobs"] == count


def ask(stage: Stage, question: str) -> None:
    if not question.startswith("/"):
        stage.output("gpuyard", *question.split())
        return
    for path in question.split():
        with WITHOUT_PROXY.open(stage.url + path) as reply:
            reply.read()


def measure(stages: list[Stage], question: str) -> tuple[list[float], list[float]]:
    """Each stage's median time, and its daemon's mean CPU time, in ms. They take turns, so noise hits them alike."""
    times: list[list[float]] = [[] for _ in stages]
    cpu = [0.0 for _ in stages]
    for _ in range(ROUNDS):
        for place, stage in enumerate(stages):
            daemon = stage.started[-1].pid
            began, cpu_before = time.perf_counter(), cpu_seconds(daemon)
            ask(stage, question)
            times[place].append(1000 * (time.perf_counter() - began))
            cpu[place] += 1000 * (cpu_seconds(daemon) - cpu_before) / ROUNDS
    return [statistics.median(taken) for taken in times], cpu


def compared(few: float, many: float) -> str:
    verdict = "" if many < BUDGET_MS and many < MOST_GROWTH * few else " (over budget)"
    return f"{few:5.1f} ms, {many:5.1f} ms, {many / few:.2f} times{verdict}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000, help="compared with a tenth as many")
    jobs = parser.parse_args().jobs
    with staged() as small, staged() as large:
        serve_history(small, jobs // 10)
        serve_history(large, jobs)
        print(f"budgets: {BUDGET_MS} ms, and {MOST_GROWTH} times the smaller history's time")
        for question in QUESTIONS:
            times, cpu = measure([small, large], question)
            print(f"{question[:38]:40}{compared(*times)}; the daemon's CPU {compared(*cpu)}")


if __name__ == "__main__":
    main()
