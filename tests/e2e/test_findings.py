"""Findings reach the owner wherever a job is shown, and a site's thresholds apply."""

import json
import re

from harness import eventually, fetch

STALLED = ["gpuyard-workload", "--gpu-load", "20", "--gpu-memory", "9GiB"]


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def test_a_finding_ends_the_job_and_is_kept(node):
    said = node.gpuyard("run", "--", *STALLED, "--seconds", 4).stderr
    assert re.search(r"warning: .* \(stalled\)\n +GPU load averaged \d+ %", said)
    assert max(len(line) for line in said.splitlines() if "http" not in line) <= 80
    report = node.report("e1")
    assert codes(report) == ["stalled"]
    assert report["start"] <= report["findings"][0]["from"] < report["findings"][0]["to"] <= report["end"]
    assert json.loads(fetch(node.url + "/api/v1/jobs")[2])["jobs"][0]["findings"] == report["findings"]
    assert re.search(r'gpuyard_job_finding_info\{.*code="stalled",severity="warning"', fetch(node.url + "/metrics")[2])
    node.stop_daemon()
    node.start_daemon("--simulate", "2x16GiB", config="[findings]\nlow_load = 10\nhigh_load = '15 %'")
    assert node.report("e1")["findings"] == report["findings"]
    assert codes(node.run_job(*STALLED, "--seconds", 4, gpus=1)) == ["healthy"]


def test_a_running_job_is_judged_once_it_has_enough_samples(node):
    job = node.start_job(*STALLED, gpus=1)
    eventually(lambda: codes(node.report(job.id)) == ["stalled"])
    eventually(lambda: codes(node.json("jobs")["jobs"][0]) == ["stalled"])


def test_a_short_job_is_not_lectured(node):
    assert "judge" not in node.gpuyard("run", "--", "true").stderr
    assert codes(node.report("e1")) == ["too-short"]
