"""The main job under gVisor, which hosted GPU services use, and whose /proc tells less than Linux's."""

import json

import pytest
from harness import GIB, MIB

MAIN_JOB = """
gpuyard daemon --config /dev/null --state-dir state --listen 127.0.0.1:0 --interval 200ms --simulate 1x16GiB &
until gpuyard gpus >/dev/null 2>&1; do sleep 0.1; done
gpuyard run -- gpuyard-workload --seconds 4 --memory 200MiB --gpu-load 90 --gpu-memory 2GiB --cpu 0.3 "$@"
gpuyard report e1 --json
"""


@pytest.mark.root
@pytest.mark.parametrize("flags", [[], ["--workers", "3"]], ids=["one process", "forked workers"])
def test_a_job_has_its_figures_under_gvisor(machine, flags):
    sandbox = ["runsc", "--root", machine.folder / "runsc", "--network=none", "--ignore-cgroups", "do"]
    ran = machine.call(*sandbox, "sh", "-c", MAIN_JOB, "sh", *flags)
    report = json.loads(ran.stdout)
    assert report["state"] == "succeeded"
    assert 200 * MIB <= report["memory"]["peak_bytes"] <= 240 * MIB
    assert report["cpu"]["seconds"] > 0.2
    assert report["gpus"][0]["peak_memory_bytes"] == 2 * GIB
    assert report["gpus"][0]["mean_utilization_percent"] <= 90
    # In GPU-seconds, since a busy host stretches the job's start, and so lowers its mean.
    busy_seconds = report["gpus"][0]["mean_utilization_percent"] / 100 * report["elapsed_seconds"]
    assert busy_seconds == pytest.approx(0.9 * 4, rel=0.25)
