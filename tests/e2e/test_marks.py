"""`gpuyard mark`."""

import signal
import subprocess

import pytest
from harness import ADA, BEN, fetch
from prometheus import promtool_problems


def texts(report):
    return [mark["text"] for mark in report["marks"]]


def test_marks_are_kept_with_the_job_as_text(node):
    hostile = '\x1b[2J"} <b>é'
    job = node.run_job("sh", "-c", 'gpuyard mark epoch 1; gpuyard mark "$0"; gpuyard mark -- -5 dB', hostile)
    assert texts(job) == ["epoch 1", hostile, "-5 dB"]
    assert promtool_problems(fetch(f"{node.url}/metrics")[2]) == []
    node.stop_daemon()
    node.start_daemon("--simulate", "2x16GiB")
    assert node.report(job["id"])["marks"] == job["marks"]
    assert "3; the last is '-5 dB'" in node.gpuyard("report", job["id"]).stdout
    assert node.json("jobs")["jobs"][0]["marks"] == job["marks"]


def test_a_mark_fails_outside_a_job_and_never_inside_one(node):
    assert "--job" in node.gpuyard("mark", "epoch 1", status=1).stderr
    assert "TEXT is required" in node.gpuyard("mark", status=2).stderr
    job = node.start_job("sh", "-ec", "read -r _; gpuyard mark late; echo went on", stdin=subprocess.PIPE)
    node.stop_daemon(signal.SIGKILL)
    output, errors = job.communicate("\n")
    assert (output, "nothing was marked" in errors) == ("went on\n", True)


@pytest.mark.root
def test_only_its_owner_marks_a_job(node):
    job = node.start_job("sleep", "100", user=ADA)
    node.gpuyard("mark", "--job", job.id, "not mine", user=BEN, status=1)
    node.gpuyard("mark", "--job", job.id, "mine", user=ADA)
    assert texts(node.report(job.id)) == ["mine"]
