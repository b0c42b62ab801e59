"""Measures `report --from` on a week of 8 GPUs, in each format. See docs/reference/performance.md."""

import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from budgets import show
from stage import PROGRAMS

SECONDS, GPUS = 7 * 86400, 8
START = 1772442000
# Readings repeat after this many rows, which spares the writer and not the reader.
PATTERN = 9973


class Format(NamedTuple):
    header: str
    time: str
    rest: Callable[[random.Random], str]
    gpu: str
    header_every: int = SECONDS


def series_readings(dice: random.Random) -> str:
    return (
        f"{dice.uniform(85, 100):.2f},{dice.randrange(40 << 30, 41 << 30)},85520809984,{dice.uniform(500, 650):.1f},"
        f"700,{dice.randrange(10**9)},{dice.randrange(10**8)},{dice.uniform(40, 50):.3f},64,"
        f"{dice.randrange(300 << 30, 310 << 30)},549755813888\n"
    )


def query_readings(dice: random.Random) -> str:
    return (
        f"NVIDIA H100 80GB, {dice.randint(85, 100)} %, {dice.randint(30, 60)} %, {dice.randint(40000, 41000)} MiB, "
        f"81559 MiB, {dice.uniform(500, 650):.2f} W, 700.00 W, {dice.randint(60, 70)}, 1980 MHz, 0x0000000000000000\n"
    )


def dmon_readings(dice: random.Random) -> str:
    power, heat, load = dice.randint(500, 650), dice.randint(60, 70), dice.randint(85, 100)
    cells = [power, heat, heat, load, 50, 0, 0, "-", "-", 2619, 1980, 0, 0, dice.randint(40000, 41000), 5, 0, 0, 0, 0]
    return "".join(f"{cell:>7}" for cell in [*cells, dice.randrange(999), dice.randrange(99)]) + " \n"


FORMATS = {
    "series CSV": Format(
        "time,node,gpu,gpu_utilization_percent,gpu_memory_used_bytes,gpu_memory_limit_bytes,gpu_power_watts,"
        "gpu_power_limit_watts,pcie_to_gpu_bytes_per_second,pcie_from_gpu_bytes_per_second,cpu_cores,"
        "cpu_allocated_cores,memory_used_bytes,memory_limit_bytes\n",
        "%Y-%m-%dT%H:%M:%SZ",
        series_readings,
        ",g1,{0},",
    ),
    "nvidia-smi CSV": Format(
        "timestamp, index, name, utilization.gpu [%], utilization.memory [%], memory.used [MiB], memory.total [MiB], "
        "power.draw [W], power.limit [W], temperature.gpu, clocks.current.sm [MHz], clocks_event_reasons.active\n",
        "%Y/%m/%d %H:%M:%S",
        query_readings,
        ".1{0}0, {0}, ",
    ),
    "dmon": Format(
        "#Date Time gpu pwr gtemp mtemp sm mem enc dec jpg ofa mclk pclk pviol tviol fb bar1 ccpm sbecc dbecc pci "
        "rxpci txpci\n#YYYYMMDD HH:MM:SS Idx W C C % % % % % % MHz MHz % bool MB MB MB errs errs errs MB/s MB/s\n",
        " %Y%m%d    %H:%M:%S",
        dmon_readings,
        "{0:>8}",
        header_every=5,
    ),
}


def write_week(path: Path, form: Format) -> None:
    dice = random.Random(1)
    readings = [form.rest(dice) for _ in range(PATTERN)]
    gpus = [form.gpu.format(gpu) for gpu in range(GPUS)]
    with path.open("w") as file:
        for second in range(SECONDS):
            stamp = time.strftime(form.time, time.gmtime(START + second))
            rows = [stamp + label + readings[(second * GPUS + gpu) % PATTERN] for gpu, label in enumerate(gpus)]
            file.write(("" if second % form.header_every else form.header) + "".join(rows))


def write_week_of_tables(path: Path) -> None:
    """As R550 prints them every 10 s, with a process on each GPU."""
    dice = random.Random(1)
    border = f"+{'-' * 41}+{'-' * 24}+{'-' * 22}+\n"

    def row(left: str = "", middle: str = "", right: str = "") -> str:
        return f"| {left:<39} | {middle:>22} | {right:>20} |\n"

    def wide(text: str) -> str:
        return f"| {text:<87} |\n"

    heading = (
        border
        + wide("NVIDIA-SMI 550.54.15              Driver Version: 550.54.15      CUDA Version: 12.4")
        + f"|{border[1:]}"
        + row("GPU  Name                 Persistence-M", "Bus-Id          Disp.A", "Volatile Uncorr. ECC")
        + row("Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M.")
        + row(right="MIG M.")
        + f"|{'=' * 41}+{'=' * 24}+{'=' * 22}|\n"
    )
    titles = ["Processes:", " GPU   GI   CI        PID   Type   Process name", "       ID   ID", "=" * 87]
    processes = [f"{gpu:>4}   N/A  N/A     41234      C   python {'40000MiB':>45}" for gpu in range(GPUS)]
    ending = f"{' ' * 91}\n{border}{''.join(map(wide, titles + processes))}{border}"
    with path.open("w") as file:
        for second in range(0, SECONDS, 10):
            cards = [
                row(f"{gpu:>3}  NVIDIA H100 80GB HBM3          On", f"00000000:1{gpu}:00.0 Off", "0")
                + row(
                    f"N/A   {dice.randint(60, 70)}C    P0            {dice.randint(500, 650)}W /  700W",
                    f"{dice.randint(40000, 41000)}MiB /  81559MiB",
                    f"{dice.randint(85, 100)}%      Default",
                )
                + row(right="Disabled")
                + border
                for gpu in range(GPUS)
            ]
            file.write(f"{time.asctime(time.gmtime(START + second))}       \n{heading}{''.join(cards)}{ending}")


def main() -> None:
    writers: dict[str, Callable[[Path], None]] = {
        name: partial(write_week, form=form) for name, form in FORMATS.items()
    }
    for name, write in (writers | {"nvidia-smi tables at 10 s": write_week_of_tables}).items():
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            path = Path(folder) / "week"
            write(path)
            # A child of this process would start with its peak memory.
            timed = ["/usr/bin/time", "--format", "%e %U %S %M", str(PROGRAMS / "gpuyard")]
            ran = subprocess.run(
                [*timed, "report", "--from", str(path), "--json"], check=True, capture_output=True, text=True
            )
            report = json.loads(ran.stdout)
            if len(report["gpus"]) != GPUS or round(report["elapsed_seconds"]) != SECONDS:
                raise SystemExit(f"the {name} was misread: {report}")
            wall, user, system, kibibytes = map(float, ran.stderr.split())
            show(f"a week as {name}, {path.stat().st_size / 1e6:.0f} MB", wall, "s", 5)
            show("  CPU time", user + system, "s", None)
            show("  peak memory (RSS)", kibibytes * 1024 / 1e6, "MB", 32)


if __name__ == "__main__":
    main()
