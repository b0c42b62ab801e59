"""The parts that generated jobs are made of: a random set-up, and the usual phases of training."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace

from cases import GIB
from recording import CARDS, Phase, Setup

INTERVALS = (0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300)
FEWEST_SAMPLES = 40

# Readings that a log has or lacks together, and the share of logs that lack them.
READINGS = {
    "cpu": (0.15, ("cpu_cores", "cpu_allocated_cores", "memory_used_bytes", "memory_limit_bytes")),
    "allocation": (0.1, ("cpu_allocated_cores", "memory_limit_bytes")),
    "gpu memory": (0.05, ("gpu_memory_used_bytes", "gpu_memory_limit_bytes")),
    "power": (0.15, ("gpu_power_watts", "gpu_power_limit_watts")),
    "pcie": (0.25, ("pcie_to_gpu_bytes_per_second", "pcie_from_gpu_bytes_per_second")),
    "io": (0.5, ("io_read_bytes_per_second", "io_written_bytes_per_second", "io_pressure_percent")),
    "sm activity": (0.75, ("gpu_sm_activity_percent",)),
    "clocks": (
        0.5,
        (
            "gpu_temperature_celsius",
            "gpu_sm_clock_megahertz",
            *(f"gpu_throttled_{reason}_percent" for reason in ("power", "heat", "hardware")),
        ),
    ),
    "name": (0.5, ("gpu_name", "gpu_booking")),
}


class Draft:
    """A job in the making. A scenario changes the set-up, lays out the phases, and returns the label."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.phases: list[Phase] = []
        self.missing = {name for name, (share, _) in READINGS.items() if rng.random() < share}
        self.setup = Setup(
            card=rng.choice(list(CARDS)),
            nodes=1,
            gpus_per_node=1,
            cores=1,
            memory=GIB,
            seconds=self.spread(300, 3 * 86400),
            interval=1,
            spot_window=rng.choice((None, None, 1 / 6, 1.0)),
            noise=self.spread(0.01, 0.08),
        )
        self.shape(*rng.choice(((1, 1),) * 6 + ((1, 2), (1, 2), (1, 4), (1, 4), (1, 8), (2, 4), (4, 2))))

    def between(self, low: float, high: float) -> float:
        return self.rng.uniform(low, high)

    def spread(self, low: float, high: float) -> float:
        """Every order of magnitude is as likely."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def has(self, *readings: str) -> bool:
        return self.missing.isdisjoint(readings)

    def needs(self, *readings: str) -> None:
        self.missing.difference_update(readings)

    def shape(self, nodes: int, gpus_per_node: int) -> None:
        self.setup.nodes, self.setup.gpus_per_node = nodes, gpus_per_node
        self.setup.cores = self.rng.choice((4, 6, 8, 12, 16)) * self.ranks
        self.setup.memory = self.rng.choice((16, 32, 64)) * GIB * self.ranks

    def several_gpus(self) -> None:
        if self.setup.gpus < 2:
            self.shape(*self.rng.choice(((1, 2), (1, 4), (1, 4), (1, 8), (2, 4))))

    def lasts_at_least(self, seconds: float) -> None:
        if self.setup.seconds < seconds:
            self.setup.seconds = self.spread(seconds, 8 * seconds)

    @property
    def ranks(self) -> int:
        """The training processes on each node."""
        return max(1, self.setup.gpus_per_node)

    def training(self) -> Phase:
        """The loaders keep their queue full, so the GPUs hardly wait."""
        cores_per_rank = self.setup.cores / self.ranks
        return Phase(
            load=self.between(92, 100),
            duty=self.between(0.96, 1),
            period=self.spread(0.1, 3),
            effort=self.between(0.55, 0.97),
            gpu_memory=self.between(0.35, 0.88),
            memory=self.between(0.5, 0.85),
            cores=self.ranks * cores_per_rank * self.between(0.45, 0.8),
            to_gpu=self.spread(0.002, 0.04),
            from_gpu=self.spread(0.0003, 0.005),
            read_bytes=self.spread(1e5, 2e8),
            io_pressure=self.between(0, 2),
        )

    def pause(self, work: Phase, seconds: float) -> Phase:
        """The model stays on the GPUs while they wait."""
        cores = self.between(0.4, 1) * self.ranks
        return Phase(seconds, gpu_memory=work.gpu_memory, memory=work.memory, cores=cores)

    def start_up(self, work: Phase, seconds: float) -> list[Phase]:
        """Imports, then a context and the weights."""
        imports = Phase(0.6 * seconds, cores=0.8 * self.ranks, memory=0.02, memory_end=work.memory / 2, read_bytes=5e7)
        weights = replace(imports, seconds=0.4 * seconds, memory=work.memory / 2, memory_end=work.memory)
        if work.gpu_memory:
            weights = replace(weights, load=1, gpu_memory=0.01, gpu_memory_end=work.gpu_memory / 3, to_gpu=0.05)
        return [imports, weights]

    def lay_out(self, *parts: tuple[float, Phase], cycles: int = 1) -> None:
        """Each phase for its share of the job, between an ordinary start-up and exit."""
        seconds = self.setup.seconds
        cycle = [replace(phase, seconds=share * seconds / cycles) for share, phase in parts]
        start_up = self.start_up(cycle[0], min(self.spread(5, 240), 0.07 * seconds))
        self.phases = [*start_up, *cycle * cycles, self.pause(cycle[-1], min(self.spread(1, 40), 0.02 * seconds))]

    def steady(self, work: Phase) -> None:
        self.lay_out((1, work))

    def goes_wrong(self, trouble: Phase) -> None:
        """From the start or, in one job out of five, after a good third to half."""
        if self.rng.random() < 0.8:
            self.steady(trouble)
            return
        good = self.between(0.3, 0.5)
        before = replace(self.training(), gpu_memory=trouble.gpu_memory, memory=trouble.memory)
        self.lay_out((good, before), (1 - good, trouble))

    def choose_interval(self) -> None:
        setup = self.setup
        most_rows = 40_000 if self.rng.random() < 0.02 else 3_000
        fitting: Sequence[float] = [
            interval
            for interval in INTERVALS
            if FEWEST_SAMPLES <= setup.seconds / interval <= most_rows / max(setup.gpus, setup.nodes)
        ]
        setup.interval = self.rng.choice(fitting or INTERVALS[-1:])

    def missing_columns(self) -> set[str]:
        return {column for name in self.missing for column in READINGS[name][1]}
