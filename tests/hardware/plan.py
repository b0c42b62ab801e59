"""What the loads, their rehearsal and the checks agree on."""

from __future__ import annotations

from dataclasses import dataclass

ALLOCATION_BYTES = 4 << 30
LOADER_WORKERS = 2
LOAD_NAMES = ("matrix-products", "allocation", "copy-to-gpu", "copy-from-gpu", "starved-loader")

FRACTION_BYTES = 6 << 30
# Far more than a context takes, so that a job that is charged with it stands out.
INTRUDER_BYTES = 3 << 30
INTRUDER_LOAD_PERCENT = 60


@dataclass(frozen=True)
class TrainingCase:
    fraction: bool
    intruder: bool
    crash: bool


TRAINING_CASES = {
    f"training-{booking}-{event}": TrainingCase(booking == "fraction", event == "intruder", event == "crash")
    for booking in ("whole", "fraction")
    for event in ("alone", "intruder", "crash")
}

# What is asked of nvidia-smi during each training case, both through gpuyard's view and past it.
SMI_QUESTIONS: dict[str, list[str]] = {
    "table": [],
    "list": ["-L"],
    "details": ["-q"],
    "xml": ["-q", "-x"],
    "gpus": ["--query-gpu=uuid,memory.used,memory.total", "--format=csv,noheader,nounits"],
    "processes": ["--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"],
}
