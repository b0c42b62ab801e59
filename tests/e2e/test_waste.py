"""`gpuyard waste` adds up, for environments and for Slurm's jobs."""

import csv
import io
import json
import time

import pytest
from cluster import GRES_CONF, Cluster
from harness import ADA, eventually, fetch

HOUR = 3600
LONG_NAME = "speech-recognition-and-synthesis-group"


def seconds(figures, part="allocated"):
    return figures[f"{part}_gpu_hours"] * HOUR


def test_hours_and_energy_agree_with_the_jobs_reports(node):
    job = node.run_job("gpuyard-workload", "--seconds", 3, "--gpu-load", "80,20", gpus=2)
    node.run_job("true")
    waste = node.json("waste")
    total = waste["total"]
    assert (total["jobs"], total["simulated"]) == (1, True)
    assert seconds(total) == pytest.approx(2 * job["elapsed_seconds"], abs=0.05)
    parts = [seconds(total, part) for part in ("used", "idle", "unmeasured")]
    assert sum(parts) == pytest.approx(seconds(total), abs=1e-4)
    load = sum(gpu["mean_utilization_percent"] for gpu in job["gpus"]) / 200
    assert parts[0] / (parts[0] + parts[1]) == pytest.approx(load, abs=0.01)
    assert total["energy_joules"] == pytest.approx(sum(gpu["energy_joules"] for gpu in job["gpus"]), abs=2)
    assert waste["groups"] == [{"name": job["user"], **total}]
    assert [(worst["id"], worst["url"], worst["running"]) for worst in waste["worst_jobs"]] == [
        (job["id"], job["url"], False)
    ]

    middle = f"{time.time() - 1.5:.3f}"
    halves = [seconds(node.json("waste", flag, middle)["total"]) for flag in ("--until", "--since")]
    assert sum(halves) == pytest.approx(seconds(total), abs=1e-4)

    node.stop_daemon()
    node.start_daemon("--simulate", "2x16GiB")
    assert json.loads(fetch(f"{node.url}/api/v1/waste")[2])["total"] == total
    (row,) = csv.DictReader(io.StringIO(node.gpuyard("waste", "--csv", "--by", "Partition").stdout))
    assert (row["partition"], row["jobs"], row["simulated"]) == (job["partition"], "1", "true")
    assert float(row["idle_gpu_hours"]) == pytest.approx(total["idle_gpu_hours"], abs=1e-6)
    assert fetch(f"{node.url}/api/v1/waste.csv?by=account")[2].startswith("account,jobs,allocated_gpu_hours,")


def test_running_jobs_count_and_idle_ones_are_named(node):
    name = "\x1b[31m" + "very long 名前 " * 9
    idle = node.start_job("sleep", 60, gpus=1, flags=("--name", name, "--gpu-memory", "4GiB"))
    busy = node.start_job("gpuyard-workload", "--gpu-load", 100, gpus=1)
    eventually(lambda: len(node.rows(busy.id)) > 10)
    waste = eventually(lambda: (now := node.json("waste")) and len(now["idle_now"]) == 1 and now)
    assert [(job["id"], job["idle_gpus"], job["held_gpus"]) for job in waste["idle_now"]] == [(idle.id, 1, 1)]
    assert waste["total"]["jobs"] == 2
    (worst,) = (job for job in waste["worst_jobs"] if job["id"] == idle.id)
    assert worst["running"]
    assert seconds(worst, "idle") == pytest.approx(waste["idle_now"][0]["idle_seconds"] / 4, rel=0.2)
    assert node.json("waste", "--user", "nobody-at-all")["idle_now"] == []

    text = node.gpuyard("waste").stdout
    assert "with simulated GPUs" in text and "1 of 1 simulated" in text and f"{node.url}/job/{idle.id}\n" in text
    assert "\x1b" not in text
    assert max(len(line) for line in text.splitlines()) <= 80


def test_an_empty_history_and_bad_input_are_explained(node):
    assert "No job held a GPU" in node.gpuyard("waste").stdout
    assert node.json("waste", "--since", "1970-01-01")["total"]["energy_joules"] is None
    assert "user, partition or account" in node.gpuyard("waste", "--by", "colour", status=2).stderr
    assert "before 'until'" in node.gpuyard("waste", "--since", "1h", "--until", "2h", status=2).stderr
    assert node.ask({"version": 1, "op": "waste", "by": "colour"})["error"]["code"] == "invalid"
    assert [fetch(f"{node.url}/api/v1/waste?{query}")[0] for query in ("by=colour", "since=soon")] == [400, 400]


@pytest.mark.root
def test_an_ordinary_user_sees_everyone(node):
    node.run_job("sleep", 0.3, gpus=1)
    node.run_job("sleep", 0.3, gpus=1, user=ADA)
    assert {group["name"] for group in node.json("waste", user=ADA)["groups"]} == {"root", str(ADA)}


@pytest.mark.root
def test_slurm_jobs_are_charged_once_and_shards_split_their_card(programs):
    with Cluster.running(programs, gres_conf=GRES_CONF + "Name=shard Count=6\n", gres="gpu:fake:3,shard:6") as cluster:
        cluster.start_daemon()
        inside = "gpuyard run -- gpuyard-workload --seconds 3 --gpu-load 90"
        whole = cluster.submit(inside, "-p", "gpu", "--gres=gpu:1", "-A", "vision")
        shards = [cluster.submit("sleep 100", "--gres=shard:1", "-A", LONG_NAME, user="bob") for _ in range(2)]
        eventually(lambda: {job["id"] for job in cluster.json("waste")["idle_now"]} >= set(shards))
        report = cluster.wait_until_ended(whole)
        cluster.call("scancel", *shards)
        shared = [cluster.wait_until_ended(job) for job in shards]
        assert shared[0]["gpus"][0]["uuid"] == shared[1]["gpus"][0]["uuid"]

        waste = cluster.json("waste", "--by", "account", user="alice")
        speech, vision = sorted(waste["groups"], key=lambda group: group["name"])
        assert [(group["name"], group["jobs"]) for group in (speech, vision)] == [(LONG_NAME, 2), ("vision", 1)]
        assert seconds(vision) == pytest.approx(report["elapsed_seconds"], abs=1)
        assert seconds(vision, "used") == pytest.approx(2.7, abs=0.8)
        assert seconds(speech) == pytest.approx(max(job["elapsed_seconds"] for job in shared), abs=1.5)
        assert seconds(speech, "used") == 0
        assert speech["energy_joules"] == pytest.approx(max(job["gpus"][0]["energy_joules"] for job in shared), rel=0.3)
        assert {job["url"] for job in waste["worst_jobs"]} == {job["url"] for job in (report, *shared)}
        assert max(map(len, cluster.gpuyard("waste", "--by", "account").stdout.splitlines())) == 80
        assert [group["name"] for group in cluster.json("waste", "--user", "bob")["groups"]] == ["bob"]
