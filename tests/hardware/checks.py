"""Compares gpuyard's figures for each load with their references. It only reads what a run has recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import isolation
from comparing import MIB, SMI, Check, Job, mean, number, scaled
from health_checks import health
from plan import LOAD_NAMES, LOADER_WORKERS, TRAINING_CASES
from training_checks import training

MB = 1e6
# A twentieth of a core at the usual interval. The driver's library is most of both.
MOST_MILLISECONDS_PER_SAMPLE = 50
MOST_RESIDENT_MIB = 300


def matrix_products(job: Job) -> Iterator[Check]:
    yield from job.gpu_load(85, 100)
    yield job.like_smi("power, W", "gpu_power_watts", "power.draw", 0.1, 5)
    yield job.like_smi("power limit, W", "gpu_power_limit_watts", "enforced.power.limit", 0, 1)
    yield job.like_smi("temperature, C", "gpu_temperature_celsius", "temperature.gpu", 0, 3)
    yield job.like_smi("SM clock, MHz", "gpu_sm_clock_megahertz", "clocks.current.sm", 0.1, 0)
    watts = mean(job.samples, "power.draw", job.record["began"], job.record["ended"], margin=0)
    joules = None if watts is None else watts * (job.record["ended"] - job.record["began"])
    yield job.near("energy of the job, J", job.gpu["energy_joules"], joules, SMI, 0.2, 0)
    has_gpm = job.ours("gpu_sm_activity_percent") is not None
    yield job.expected("SM activity, %", "gpu_sm_activity_percent", 60, 100, has_gpm)
    yield job.expected("tensor activity, %", "gpu_tensor_activity_percent", 30, 100, has_gpm)
    yield from health(job)


def allocation(job: Job) -> Iterator[Check]:
    before = mean(job.series, "gpu_memory_used_bytes", job.done["before"], job.done["until"])
    after = job.ours("gpu_memory_used_bytes")
    growth = None if before is None or after is None else (after - before) / MIB
    yield job.near("memory growth, MiB", growth, job.done["bytes"] / MIB, "bytes allocated", 0, 64)
    used = job.theirs("memory.used")
    yield job.near("memory used, MiB", scaled(after, MIB), used, SMI, 0, 16)
    yield job.near("peak in the report, MiB", scaled(job.gpu["peak_memory_bytes"], MIB), used, SMI, 0, 64)
    total = number(job.card.get("memory.total"))
    usable = None if total is None else total - (number(job.card.get("memory.reserved")) or 0)
    yield job.near("memory limit, MiB", scaled(job.gpu["memory_limit_bytes"], MIB), usable, SMI, 0, 2)
    yield from job.gpu_load(0, 5)


def copy(job: Job, busy: str, quiet: str) -> Iterator[Check]:
    rate = job.done["bytes"] / (job.done["end"] - job.done["start"]) / MB
    # The counters include packet headers, and the requests and acknowledgements that travel the other way.
    for way, reference, low, high in ((busy, rate, 0.85, 1.35), (quiet, 0, 0, 0.25)):
        figure = f"PCIe {way} GPU, MB/s"
        ours = scaled(job.ours(f"pcie_{way}_gpu_bytes_per_second"), MB)
        if ours is None and job.card and number(job.card.get("memory.total")) is None:
            yield Check(job.name, figure, None, reference, "unified memory", "", "skipped")
        else:
            yield job.within(figure, ours, reference, "bytes copied", rate * low, rate * high)


def starved_loader(job: Job) -> Iterator[Check]:
    yield from job.gpu_load(0, 60)
    kernel = job.record["kernel_cpu_seconds"]
    yield job.near("CPU time, s", job.record["report"]["cpu"]["seconds"], kernel, "wait4", 0.02, 0.1)
    yield job.expected("CPU load, cores", "cpu_cores", 0.2, LOADER_WORKERS + 1.5, given=True)


CHECKS: dict[str, Callable[[Job], Iterator[Check]]] = {
    "matrix-products": matrix_products,
    "allocation": allocation,
    "copy-to-gpu": lambda job: copy(job, "to", "from"),
    "copy-from-gpu": lambda job: copy(job, "from", "to"),
    "starved-loader": starved_loader,
    **dict.fromkeys(TRAINING_CASES, training),
}


def daemon_cost(run: dict[str, Any]) -> Iterator[Check]:
    """Not in the training cases, where the suite keeps asking the daemon."""
    records = [record for name, record in run["loads"].items() if name in LOAD_NAMES and "daemon_cost" in record]
    if not records:
        return
    samples = sum(record["ended"] - record["began"] for record in records) / run["node"]["interval_seconds"]
    milliseconds = 1000 * sum(record["daemon_cost"]["cpu_seconds"] for record in records) / samples
    resident = max(record["daemon_cost"]["resident_bytes"] for record in records) / MIB
    for figure, ours, most in (
        ("CPU time for each sample, ms", milliseconds, MOST_MILLISECONDS_PER_SAMPLE),
        ("resident memory, MiB", resident, MOST_RESIDENT_MIB),
    ):
        yield Check("the daemon", figure, ours, None, "/proc", f"up to {most}", "pass" if ours <= most else "FAIL")


def judge(run: dict[str, Any]) -> list[Check]:
    checks: list[Check] = []
    for name, record in run["loads"].items():
        if "error" in record:
            checks.append(Check(name, "it ran", None, None, "", "", "FAIL"))
            continue
        if name in isolation.RECORDERS:
            checks.extend(isolation.judge(name, record))
            continue
        job = Job(name, record, run["cards"])
        # Without this, an nvidia-smi that fails would leave most checks skipped, and the suite passing.
        if job.gpu["uuid"].startswith("GPU-") and not job.samples:
            checks.append(Check(name, "nvidia-smi answered", None, None, SMI, "", "FAIL"))
        checks.extend(CHECKS[name](job))
    return [*checks, *daemon_cost(run)]


def table(checks: list[Check]) -> str:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}"

    rows = [("Load", "Figure", "gpuyard", "Reference", "From", "Allowed", "Verdict")]
    rows += [(c.load, c.figure, cell(c.ours), cell(c.reference), c.source, c.allowed, c.verdict) for c in checks]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip() for row in rows
    )
