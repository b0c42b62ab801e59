"""A job's CPU time and memory agree with the kernel's own account."""

import os
import re

import pytest
from harness import MIB, PYTHON, eventually

BURN = """
import os, time
def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
"""


def run_against_the_kernel(node, script):
    """The job's report, and the CPU time of its whole tree as wait4 tells it, less the wrapper's own few ms."""
    process = node.start("gpuyard", "run", "--gpus", "0", "--", PYTHON, "-c", BURN + script)
    job = re.search(r"job (\S+)", process.stderr.read())[1]
    usage = os.wait4(process.pid, 0)[2]
    return node.report(job), usage.ru_utime + usage.ru_stime


def test_workers_that_live_50_ms_are_counted(node):
    report, kernel = run_against_the_kernel(
        node,
        """
for _ in range(20):
    for _ in range(2):
        if os.fork() == 0: burn(0.05); os._exit(0)
    os.wait(); os.wait()
""",
    )
    assert kernel > 2
    assert report["cpu"]["seconds"] == pytest.approx(kernel, rel=0.02)
    in_series = sum(float(row["cpu_cores"]) * float(row["duration_seconds"]) for row in node.rows(report["id"]))
    assert report["events"] or in_series == pytest.approx(kernel, rel=0.1)


def test_children_that_detach_are_counted(node):
    report, kernel = run_against_the_kernel(
        node,
        """
reading, writing = os.pipe()
for seconds in (0.05, 0.05, 0.7, 0.7):
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0: os.environ.clear(); burn(seconds)
        os._exit(0)
os.close(writing); os.read(reading, 1); time.sleep(0.2)
""",
    )
    assert kernel > 1.5
    assert report["cpu"]["seconds"] == pytest.approx(kernel, rel=0.02)


def test_a_job_shorter_than_a_sample_gets_a_true_report(machine):
    machine.start_daemon("--simulate", "1x16GiB", "--interval", "5m")
    script = (
        BURN + "held = bytearray(b'x') * (200 << 20); burn(0.2); print(time.process_time(), flush=True); os._exit(0)"
    )
    ran = machine.gpuyard("run", "--", PYTHON, "-c", script)
    report = machine.report("e1")
    assert float(ran.stdout) <= report["cpu"]["seconds"] + 0.001 < float(ran.stdout) * 1.5
    assert report["memory"]["peak_bytes"] == pytest.approx(210 * MIB, rel=0.05)
    assert report["gpus"][0]["mean_utilization_percent"] == (None if "too short for a sample" in ran.stderr else 0)


def test_memory_that_workers_share_is_counted_once_and_their_copies_too(node):
    script = """
import mmap, os, sys, time
data = bytearray(b"x") * (200 << 20)
shared = mmap.mmap(-1, 100 << 20)
for at in range(0, len(shared), 4096): shared[at] = 1
for _ in range(4):
    if os.fork() == 0:
        sum(shared[at] for at in range(0, len(shared), 4096))
        os.write(1, b"forked\\n")
        while not os.path.exists("copy"): time.sleep(0.05)
        for at in range(0, 50 << 20, 4096): data[at] = 0
        break
time.sleep(120)
"""
    job = node.start_job(PYTHON, "-c", script)
    for _ in range(4):
        job.stdout.readline()
    before = len(node.rows(job.id))
    eventually(lambda: len(node.rows(job.id)) > before + 5)
    assert node.report(job.id)["memory"]["peak_bytes"] == pytest.approx(310 * MIB, rel=0.05)
    (node.folder / "copy").touch()
    eventually(lambda: node.report(job.id)["memory"]["peak_bytes"] == pytest.approx(510 * MIB, rel=0.05), 60)


@pytest.mark.alone
def test_a_process_started_elsewhere_joins_by_the_id_in_its_variables(node):
    job = node.start_job("sleep", "60")
    node.start(PYTHON, "-c", BURN + "burn(0.5); time.sleep(60)", env={"GPUYARD_JOB_ID": job.id})
    eventually(lambda: (node.report(job.id)["cpu"]["seconds"] or 0) > 0.5)


def test_another_daemons_job_of_the_same_id_stays_apart(node):
    job = node.start_job("sleep", "60")
    node.call(PYTHON, "-c", BURN + "burn(1)", env={"GPUYARD_JOB_ID": job.id, "GPUYARD_JOB_DAEMON": "/elsewhere"})
    assert node.report(job.id)["cpu"]["seconds"] < 0.1


def test_a_nested_job_is_charged_once(node):
    node.gpuyard(
        "run", "--gpus", "0", "--", "sh", "-c", f"gpuyard run --gpus 0 -- {PYTHON} -c '{BURN}burn(1)'; sleep 0.5"
    )
    assert node.report("e2")["cpu"]["seconds"] > 1
    assert node.report("e1")["cpu"]["seconds"] < 0.1


def test_the_allocation_is_what_the_job_may_use(node):
    core = min(os.sched_getaffinity(0))
    node.call("taskset", "-c", core, "gpuyard", "run", "--gpus", "0", "--", "true")
    assert node.report("e1")["cpu"]["allocated_cores"] == 1
