"""A job's figures are its own, or are marked as the card's, or are missing."""

import csv
import io
import re

import pytest
from harness import ADA, BEN, GIB, eventually

WORK = ["gpuyard-workload", "--gpu-load", "20", "--gpu-memory", "2GiB"]
INTRUDER = ["--gpu-load", "70", "--gpu-memory", "13500MiB"]


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def samples(machine, job, column, value, **options):
    rows = csv.DictReader(io.StringIO(machine.gpuyard("export", job.id, **options).stdout))
    return [row[column] for row in rows].count(value)


def ended(machine, job):
    job.terminate()
    job.wait()
    return machine.report(job.id)


@pytest.mark.parametrize("user", [None, pytest.param(BEN, marks=pytest.mark.root)], ids=["the owner's", "another's"])
@pytest.mark.parametrize("flags", [[], ["--gpu-memory", "3GiB"]], ids=["whole", "fraction"])
def test_an_intruders_work_is_not_the_jobs(node, user, flags):
    # The intruder is there first, so for a while it looks like a server that works for the job.
    job = node.start_job("sh", "-c", 'read go; exec "$@"', "sh", *WORK, gpus=1, flags=flags, stdin=-1)
    node.start_unbooked(0, *INTRUDER, user=user)
    eventually(lambda: node.json("gpus")["gpus"][0]["utilization_percent"] == 70)
    before = len(node.rows(job.id))
    eventually(lambda: len(node.rows(job.id)) > before + 3)
    job.stdin.write("\n")
    job.stdin.flush()
    eventually(lambda: samples(node, job, "gpu_utilization_percent", "20") >= 12)

    report = node.report(job.id)
    (gpu,) = report["gpus"]
    assert {row["gpu_utilization_percent"] for row in node.rows(job.id)} <= {"", "0", "20"}
    assert (gpu["peak_memory_bytes"], gpu["card_figures"], gpu["shared"]) == (2 * GIB, False, True)
    assert 0 < gpu["mean_utilization_percent"] <= 20 and gpu["contended_seconds"] > 2
    assert codes(report) == ["gpu-contended"]
    assert "70 % load and up to 13.2 GiB" in report["findings"][0]["evidence"]
    assert "%, the job's own" in node.gpuyard("report", job.id).stdout
    ended(node, job)
    # A sharer's load counts up to its share of the card.
    total = node.json("waste")["total"]
    assert 0 < total["used_gpu_hours"] <= 0.2 * node.report(job.id)["elapsed_seconds"] / 3600
    assert (
        node.json("report", "--from", "-", feed=node.gpuyard("export", job.id).stdout)["findings"]
        == node.report(job.id)["findings"]
    )


@pytest.mark.root
def test_a_daemon_without_root_sees_another_users_intruder(machine):
    machine.start_daemon("--simulate", "1x16GiB", user=ADA)
    job = machine.start_job(*WORK, gpus=1, user=ADA)
    eventually(lambda: samples(machine, job, "gpu_utilization_percent", "20") > 1)
    machine.start_unbooked(0, *INTRUDER)
    eventually(lambda: "gpu-contended" in codes(machine.report(job.id)))
    assert machine.report(job.id)["gpus"][0]["peak_memory_bytes"] == 2 * GIB


def test_the_work_of_an_outside_server_is_marked_as_the_cards(node):
    job = node.start_job("sleep", "60", gpus=1)
    node.start_unbooked(0, *INTRUDER)
    eventually(lambda: samples(node, job, "gpu_card_figures_percent", "100") >= 12)
    report = node.report(job.id)
    assert report["gpus"][0]["card_figures"] and report["gpus"][0]["peak_memory_bytes"] > 13 * GIB
    assert not {"gpu-contended", "gpu-unused", "stalled"} & set(codes(report))
    assert "the whole GPU's" in node.gpuyard("report", job.id).stdout
    assert "% (whole GPU)" in node.gpuyard("jobs").stdout
    assert "whole 70" in node.gpuyard("top", "--once").stdout


def test_a_script_that_picks_another_gpu_is_told_so(node):
    job = node.start_job("env", "CUDA_VISIBLE_DEVICES=1", *WORK, "--cpu", "0.3", gpus=1)
    eventually(lambda: samples(node, job, "gpu_utilization_percent", "0") >= 12)
    report = ended(node, job)
    assert codes(report) == ["failed", "wrong-gpu"]
    assert "on GPU 1, which it was not given" in report["findings"][1]["evidence"]
    assert [gpu["label"] for gpu in report["wrong_gpus"]] == ["1"]
    assert (
        node.json("report", "--from", "-", feed=node.gpuyard("export", job.id).stdout)["findings"] == report["findings"]
    )


@pytest.mark.parametrize("flags", [[], ["--gpu-memory", "4GiB"]], ids=["whole", "fraction"])
def test_the_sample_in_which_a_process_ends_is_no_zero(node, flags):
    script = "gpuyard-workload --seconds 2 --gpu-load 100; read go"
    job = node.start_job("sh", "-c", script, gpus=1, flags=flags, stdin=-1)

    def loads():
        return "".join({"100": "F", "0": "0", "": "-"}[row["gpu_utilization_percent"]] for row in node.rows(job.id))

    eventually(lambda: re.search("F.*0", loads()))
    assert "F0" not in loads()


def test_a_missing_load_is_given_its_real_reason(machine):
    machine.simulate("errors = nvmlDeviceGetUtilizationRates:3, nvmlDeviceGetProcessUtilization:3", "gpm = no")
    machine.start_daemon("--simulate", "1x16GiB")
    job = machine.start_job(*WORK, gpus=1)
    eventually(lambda: samples(machine, job, "gpu_memory_used_bytes", str(2 * GIB)) > 1)
    ended(machine, job)
    assert "not measured: the driver gives no load for this GPU" in machine.gpuyard("report", job.id).stdout
