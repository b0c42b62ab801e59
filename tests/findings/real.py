"""Traces of real jobs, from the folder that GPUYARD_TEST_CORPUS names, as logs that gpuyard reads."""

import csv
import gzip
import itertools
import json
import os
import statistics
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from cases import GIB, LOAD, MIB, Case, Row, series_case
from real_labels import LABELS

# What the traces leave out about their machines.
L40S_NODE_CORES, L40S_WATTS = 48, 350
SONAR_CARD_BYTES = 40 * GIB
CORES_PER_NODE = {"emmy": 20, "fritz": 72}
# An hour.
SONAR_FEWEST_SAMPLES = 12
PLATO_COLUMNS = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,temperature.gpu,power.draw"


def traces_folder() -> Path | None:
    corpus = os.environ.get("GPUYARD_TEST_CORPUS")
    return Path(corpus, "data/traces") if corpus else None


def labelled(name: str, rows: list[Row]) -> Case:
    label, reason = LABELS[name]
    return series_case(name, reason, label, rows)


def milabench(path: Path) -> Case:
    """The `process` readings are left out: one file has two of them, and the other's are all 0."""
    events = [json.loads(line) for line in path.read_text().splitlines() if line]
    start, end = (next(e["data"]["time"] for e in events if e["event"] == kind) for kind in ("start", "end"))
    data = [event["data"] for event in events if event["event"] == "data"]
    samples = [item for item in data if "gpudata" in item]
    hosts = [item["cpudata"] for item in data if "cpudata" in item]
    rows: list[Row] = []
    for place, (sample, host) in enumerate(itertools.zip_longest(samples, hosts)):
        for index, gpu in sample["gpudata"].items():
            row: Row = {
                # Samples without a time are spread evenly over the run.
                "time": sample.get("time", start + (end - start) * place / len(samples)),
                "gpu": index,
                LOAD: 100 * gpu["load"],
                "gpu_memory_used_bytes": gpu["memory"][0] * MIB,
                "gpu_memory_limit_bytes": gpu["memory"][1] * MIB,
                "gpu_temperature_celsius": gpu["temperature"],
            }
            if "power" in gpu:
                row |= {"gpu_power_watts": gpu["power"], "gpu_power_limit_watts": L40S_WATTS}
            if host:
                row |= {"cpu_cores": host["load"] / 100 * L40S_NODE_CORES, "memory_used_bytes": host["memory"][0]}
            rows.append(row)
    return labelled(f"milabench/{path.stem}", rows)


def sonar(folder: Path) -> Iterator[Case]:
    jobs: dict[str, list[Row]] = defaultdict(list)
    for path in sorted(folder.glob("*.csv")):
        for time, _, _, _, job, command, cpu, kib, mask, load, _, gpu_kib in csv.reader(path.read_text().splitlines()):
            if "<defunct>" in command:
                continue
            row: Row = {
                "time": datetime.fromisoformat(time).timestamp(),
                "cpu_cores": float(cpu) / 100,
                "memory_used_bytes": int(kib) * 1024,
            }
            if mask != "0":
                row |= {
                    "gpu": len(mask) - 1,
                    LOAD: float(load),
                    "gpu_memory_used_bytes": int(gpu_kib) * 1024,
                    "gpu_memory_limit_bytes": SONAR_CARD_BYTES,
                }
            jobs[job].append(row)
    return (labelled(f"sonar/{job}", rows) for job, rows in jobs.items() if len(rows) >= SONAR_FEWEST_SAMPLES)


def clustercockpit(folder: Path) -> Case:
    meta = json.loads((folder / "meta.json").read_text())
    packed = folder / "data.json.gz"
    data = json.loads(gzip.decompress(packed.read_bytes()) if packed.exists() else (folder / "data.json").read_bytes())
    load = data["cpu_load"]["node"]
    memory = {series["hostname"]: series["data"] for series in data["mem_used"]["node"]["series"]}
    rows: list[Row] = [
        {
            "time": meta["startTime"] + place * load["timestep"],
            "node": series["hostname"],
            "cpu_cores": cores,
            "cpu_allocated_cores": CORES_PER_NODE[meta["cluster"]],
            "memory_used_bytes": None if gigabytes is None else gigabytes * 1e9,
        }
        for series in load["series"]
        for place, (cores, gigabytes) in enumerate(zip(series["data"], memory[series["hostname"]], strict=False))
    ]
    return labelled(f"clustercockpit/{folder.name}", sorted(rows, key=lambda row: float(row["time"] or 0)))


def prmon(path: Path) -> Case:
    lines = csv.DictReader(path.read_text().splitlines(), delimiter="\t")
    rows: list[Row] = []
    for before, after in itertools.pairwise(lines):
        seconds = int(after["Time"]) - int(before["Time"])
        # The counters are those of the living processes, so they can fall.
        rate = {name: max(0, int(after[name]) - int(before[name])) / seconds for name in after}
        rows.append(
            {
                "time": before["Time"],
                "cpu_cores": rate["utime"] + rate["stime"],
                "memory_used_bytes": int(after["pss"]) * 1024,
                "io_read_bytes_per_second": rate["read_bytes"],
                "io_written_bytes_per_second": rate["write_bytes"],
            }
        )
    return labelled("prmon/prmon", rows)


def nvidia_smi(path: Path, separator: str | None, load_column: int, *flags: str) -> Case:
    """These go in as they are. The load is read here only for the peers' rule."""
    name, text = f"nvidia-smi/{path.stem}", path.read_text()
    cells = [line.split(separator)[load_column].strip(" %") for line in text.splitlines() if line]
    label, reason = LABELS[name]
    return Case(name, reason, label, text, statistics.fmean(int(cell) for cell in cells if cell.isdigit()), flags)


def real_cases(traces: Path) -> list[Case]:
    return [
        *map(milabench, sorted(traces.glob("milabench/*/*.data"))),
        *sonar(traces / "sonar"),
        *map(clustercockpit, sorted(traces.glob("clustercockpit/*"))),
        prmon(traces / "prmon/prmon.txt"),
        nvidia_smi(traces / "nvidia-smi/point-flow-gpu_usage.csv", ",", 3),
        nvidia_smi(traces / "nvidia-smi/plato-gpu_log.csv", ",", 1, "--columns", PLATO_COLUMNS),
        nvidia_smi(traces / "nvidia-smi/chimere-dmon-M2.txt", None, 5),
    ]
