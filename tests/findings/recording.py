"""What a monitor would log of a job: a timeline of phases in, noisy rows out."""

import bisect
import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cases import GIB, LOAD, MIB, Row

EPOCH = 1_772_442_000
# Seconds in which the reported power covers most of a step in load.
POWER_LAG = 1.2


@dataclass(frozen=True)
class Card:
    memory: int
    idle_watts: float
    # With a context, clocks stay up even when no kernel runs.
    awake_watts: float
    limit_watts: float
    pcie_bytes_per_second: float
    megahertz: float


CARDS = {
    "Tesla T4": Card(15 * GIB, 10, 27, 70, 12e9, 1590),
    "NVIDIA GeForce RTX 2080 Ti": Card(11 * GIB, 18, 58, 250, 12e9, 1850),
    "Tesla V100-SXM2-32GB": Card(32 * GIB, 40, 58, 300, 12e9, 1530),
    "NVIDIA GeForce RTX 3090": Card(24 * GIB, 25, 110, 350, 24e9, 1900),
    "NVIDIA GeForce RTX 4090": Card(24 * GIB, 20, 62, 450, 24e9, 2700),
    "NVIDIA A100-SXM4-40GB": Card(40 * GIB, 52, 64, 400, 24e9, 1410),
    "NVIDIA L40S": Card(45 * GIB, 35, 105, 350, 24e9, 2520),
    "NVIDIA H100 80GB HBM3": Card(80 * GIB, 70, 118, 700, 50e9, 1980),
}


@dataclass(frozen=True)
class Phase:
    """A stretch of one behaviour. The GPUs work for `duty` of each `period` and wait for the rest."""

    seconds: float = 0
    load: float = 0
    duty: float = 1
    period: float = 1
    # How hard the kernels drive the card: 0 spins in a wait, 1 reaches the power limit.
    effort: float = 0.8
    # Shares of the limit. A second figure is where it has grown to by the end of the phase.
    gpu_memory: float = 0
    gpu_memory_end: float | None = None
    memory: float = 0.5
    memory_end: float | None = None
    # Per node. Saturated workers hold a level; workers that wait on a full queue wander.
    cores: float = 0
    cores_wander: float = 0.1
    # Shares of the link's speed.
    to_gpu: float = 0
    from_gpu: float = 0
    read_bytes: float = 0
    written_bytes: float = 0
    io_pressure: float = 0
    throttle: str | None = None
    # GPUs that differ from the rest, by their place in the job.
    ranks: dict[int, "Phase"] = field(default_factory=dict)

    def busy_share(self, start: float, end: float, duty: float) -> float:
        def busy_until(time: float) -> float:
            cycles, rest = divmod(time, self.period)
            return cycles * duty * self.period + min(rest, duty * self.period)

        return (busy_until(end) - busy_until(start)) / (end - start)


@dataclass
class Setup:
    """What the job was given, and how it was watched."""

    card: str
    nodes: int
    gpus_per_node: int
    cores: int
    memory: int
    seconds: float
    interval: float
    # A spot reading covers the driver's last window; otherwise a row is the mean of its interval.
    spot_window: float | None
    noise: float
    fraction: int | None = None
    gaps: Sequence[tuple[float, float]] = ()
    killed_for_memory: bool = False

    @property
    def gpus(self) -> int:
        return self.nodes * self.gpus_per_node


def clamp(value: float, most: float) -> float:
    return max(0.0, min(value, float(most)))


def grown(start: float, end: float | None, progress: float) -> float:
    return start if end is None else start + (end - start) * progress


class Recorder:
    def __init__(self, setup: Setup, phases: Sequence[Phase], rng: random.Random) -> None:
        self.setup, self.rng, self.card = setup, rng, CARDS[setup.card]
        self.phases = [phase for phase in phases if phase.seconds > 0]
        self.edges = [0.0, *itertools.accumulate(phase.seconds for phase in self.phases)]
        self.watts = [self.card.idle_watts] * setup.gpus
        self.card_bias = [rng.gauss(1, 0.02) for _ in range(setup.gpus)]
        # Steps are never quite regular, and the pace of a job drifts over minutes.
        self.slip, self.pace, self.cpu_pace = rng.uniform(0, 100), 0.0, 0.0

    def rows(self) -> list[Row]:
        setup, rng = self.setup, self.rng
        rows: list[Row] = []
        count = max(1, int(self.edges[-1] / setup.interval))
        kept = math.exp(-setup.interval / 90)
        for sample in range(count):
            start, end = sample * setup.interval, (sample + 1) * setup.interval
            self.slip += rng.gauss(0, 0.1 * math.sqrt(setup.interval))
            self.pace = kept * self.pace + rng.gauss(0, math.sqrt(1 - kept**2))
            self.cpu_pace = kept * self.cpu_pace + rng.gauss(0, math.sqrt(1 - kept**2))
            if any(first <= start < last for first, last in setup.gaps):
                continue
            time = EPOCH + start + (rng.uniform(0, 0.02) if setup.spot_window else 0.0)
            for node in range(setup.nodes):
                host: Row = {"time": time, "node": f"g{node + 1}", "gpu": None, **self.host(start, end)}
                if setup.killed_for_memory:
                    host["job_oom_kills"] = int(node == 0)
                gpus = range(setup.gpus_per_node)
                rows += [host | {"gpu": gpu} | self.gpu(node * len(gpus) + gpu, start, end) for gpu in gpus] or [host]
        return rows

    def pieces(self, start: float, end: float) -> Iterator[tuple[Phase, float, float]]:
        for place in range(bisect.bisect_right(self.edges, start) - 1, len(self.phases)):
            if self.edges[place] >= end:
                return
            yield self.phases[place], max(start, self.edges[place]), min(end, self.edges[place + 1])

    def at(self, time: float) -> tuple[Phase, float]:
        place = min(bisect.bisect_left(self.edges, time), len(self.phases)) - 1
        return self.phases[place], min(1.0, (time - self.edges[place]) / self.phases[place].seconds)

    def noisy(self, value: float, scale: float = 1) -> float:
        return value * self.rng.lognormvariate(0, self.setup.noise * scale)

    def host(self, start: float, end: float) -> Row:
        """CPU time and I/O come from counters, so they are means however the GPUs are sampled."""
        setup = self.setup
        cores = read = written = pressure = 0.0
        for phase, first, last in self.pieces(start, end):
            weight = (last - first) / (end - start)
            cores += weight * phase.cores * math.exp(phase.cores_wander * self.cpu_pace)
            read += weight * phase.read_bytes
            written += weight * phase.written_bytes
            pressure += weight * phase.io_pressure
        phase, progress = self.at(end)
        used = self.noisy(grown(phase.memory, phase.memory_end, progress), 0.1)
        return {
            "cpu_cores": clamp(self.noisy(cores), setup.cores),
            "cpu_allocated_cores": setup.cores,
            "memory_used_bytes": clamp(used, 1) * setup.memory,
            "memory_limit_bytes": setup.memory,
            "io_read_bytes_per_second": self.noisy(read, 5),
            "io_written_bytes_per_second": self.noisy(written, 5),
            "io_pressure_percent": clamp(self.noisy(pressure, 3), 100),
        }

    def gpu(self, rank: int, start: float, end: float) -> Row:
        setup, card = self.setup, self.card
        seen_from = max(0.0, end - setup.spot_window) if setup.spot_window else start
        load = drive = to_gpu = from_gpu = 0.0
        for shared, first, last in self.pieces(seen_from, end):
            phase = shared.ranks.get(rank, shared)
            weight = (last - first) / (end - seen_from)
            duty = clamp(phase.duty + 4 * phase.duty * (1 - phase.duty) * setup.noise * self.pace, 1)
            busy = weight * phase.busy_share(first + self.slip, last + self.slip, duty)
            load += busy * phase.load
            drive += busy * phase.load / 100 * phase.effort
            to_gpu += weight * phase.to_gpu
            from_gpu += weight * phase.from_gpu
        shared, progress = self.at(end)
        phase = shared.ranks.get(rank, shared)
        # The scatter of a share vanishes at both ends of its range.
        load = clamp(load + self.rng.gauss(0, 2 * setup.noise * math.sqrt(max(0.0, load * (100 - load)))), 100)
        rest = card.awake_watts if phase.gpu_memory else card.idle_watts
        target = rest + drive * (card.limit_watts - rest) * self.card_bias[rank]
        self.watts[rank] += (target - self.watts[rank]) * (1 - math.exp(-setup.interval / POWER_LAG))
        heat = self.watts[rank] / card.limit_watts
        limit = setup.fraction or card.memory
        # The driver counts PCIe bytes for 20 ms, so a spot reading scatters widely.
        scatter = 10 if setup.spot_window else 3
        return {
            LOAD: round(load) if setup.spot_window else load,
            "gpu_memory_used_bytes": int(grown(phase.gpu_memory, phase.gpu_memory_end, progress) * limit / MIB) * MIB,
            "gpu_memory_limit_bytes": limit,
            "gpu_power_watts": clamp(self.noisy(self.watts[rank], 0.5), 1.03 * card.limit_watts),
            "gpu_power_limit_watts": card.limit_watts,
            "pcie_to_gpu_bytes_per_second": clamp(self.noisy(to_gpu, scatter), 1) * card.pcie_bytes_per_second,
            "pcie_from_gpu_bytes_per_second": clamp(self.noisy(from_gpu, scatter), 1) * card.pcie_bytes_per_second,
            "gpu_sm_activity_percent": clamp(self.noisy(90 * drive), load),
            "gpu_temperature_celsius": round(self.rng.gauss(89 if phase.throttle == "heat" else 32 + 45 * heat, 1)),
            "gpu_sm_clock_megahertz": round(
                card.megahertz * {"heat": 0.6, "hardware": 0.3}.get(phase.throttle or "", 1)
            ),
            **{
                f"gpu_throttled_{reason}_percent": clamp(self.noisy(85, 3), 100) if phase.throttle == reason else 0
                for reason in ("power", "heat", "hardware")
            },
            "gpu_name": setup.card,
            "gpu_booking": "part" if setup.fraction else "whole",
        }
