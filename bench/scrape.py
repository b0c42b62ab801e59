"""Measures what a scrape of /metrics costs, and prints it beside the budget."""

import argparse
import gzip
import socket
import statistics
import time
from urllib.parse import urlsplit

from budgets import GPUS, PROCESSES_PER_GPU, load_machine, show
from stage import PROGRAMS, Stage, cpu_seconds, family, staged

MANY_JOBS = 256


class Scraper:
    """One connection, as Prometheus keeps. Python's HTTP client would add a good part of the budget."""

    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        self.connection = socket.create_connection((address.hostname, address.port or 80))
        self.answers = self.connection.makefile("rb")

    def scrape(self, encoding: str) -> tuple[float, bytes]:
        began = time.perf_counter()
        self.connection.sendall(
            f"GET /metrics HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: {encoding}\r\n\r\n".encode()
        )
        head = list(iter(self.answers.readline, b"\r\n"))
        length = next(int(line.split()[1]) for line in head if line.startswith(b"Content-Length:"))
        body = self.answers.read(length)
        return time.perf_counter() - began, body


def start_daemon(stage: Stage, nvitop: bool) -> int:
    config = stage.folder / "gpuyard.toml"
    config.write_text(f'[metrics]\nnvitop = {str(nvitop).lower()}\nkeep_ended = "1s"')
    (stage.folder / "state/simulation").mkdir(parents=True)
    (stage.folder / "state/simulation/settings").write_text("nvlinks = 18\n")
    return stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB", "--config", str(config))


def measure(stage: Stage, daemon: int, seconds: int, expected: tuple[str, int], budget: float | None) -> None:
    def cpu() -> float:
        return sum(cpu_seconds(pid) for pid in family(daemon))

    time.sleep(10)
    before = cpu()
    time.sleep(seconds)
    show("  CPU of the daemon's processes, never scraped", 100 * (cpu() - before) / seconds, "% of a core", None)
    scraper = Scraper(stage.url)
    for encoding in ("identity", "gzip"):
        body = scraper.scrape(encoding)[1]
        text = (gzip.decompress(body) if encoding == "gzip" else body).decode()
        series = [line.split() for line in text.splitlines() if not line.startswith("#")]
        if sum(float(words[-1]) for words in series if words[0].startswith(expected[0] + "{")) != expected[1]:
            raise SystemExit(f"{expected[0]} does not add up to {expected[1]}")
        before = cpu()
        times = []
        # A second apart, so that each finds the caches as cold as Prometheus does.
        for _ in range(seconds):
            time.sleep(1)
            times.append(scraper.scrape(encoding)[0] * 1000)
        used = 100 * (cpu() - before) / seconds
        show(f"  {encoding}: {len(series)} series", len(body) / 1000, "kB", None)
        show("    median scrape", statistics.median(times), "ms", budget)
        show("    slowest scrape", max(times), "ms", None)
        show("    CPU, scraped each second", used, "% of a core", None)


def busy_gpus(seconds: int, nvitop: bool) -> None:
    print(f"{GPUS} GPUs, {GPUS * PROCESSES_PER_GPU} processes, nvitop = {str(nvitop).lower()}")
    with staged() as stage:
        daemon = start_daemon(stage, nvitop)
        load_machine(stage)
        measure(stage, daemon, seconds, ("gpuyard_gpu_processes", GPUS * PROCESSES_PER_GPU), 3)


def many_jobs(seconds: int) -> None:
    print(f"{MANY_JOBS} jobs without a GPU")
    with staged() as stage:
        daemon = start_daemon(stage, nvitop=False)
        for _ in range(MANY_JOBS):
            stage.start(["gpuyard", "run", "--gpus", "0", "--", "sleep", "1d"])
        measure(stage, daemon, seconds, ("gpuyard_job_running", MANY_JOBS), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["gpus", "nvitop", "jobs"])
    parser.add_argument("--seconds", type=int, default=30, help="how long to measure each figure")
    arguments = parser.parse_args()
    if arguments.only in (None, "gpus"):
        busy_gpus(arguments.seconds, nvitop=False)
    if arguments.only in (None, "nvitop"):
        busy_gpus(arguments.seconds, nvitop=True)
    if arguments.only in (None, "jobs"):
        many_jobs(arguments.seconds)


if __name__ == "__main__":
    main()
