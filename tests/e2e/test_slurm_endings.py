"""How a Slurm job ended, and what is left of one that the daemon missed."""

import json
import re
import signal
import sqlite3
import time
from pathlib import Path

import pytest
from cluster import NVML_INDEX_BY_SLURM_INDEX, Cluster
from harness import epoch, eventually, fetch

pytestmark = pytest.mark.root


@pytest.fixture
def cluster(programs):
    """Its links outlast a restart of the daemon."""
    with Cluster.running(programs) as made:
        start(made)
        yield made


def start(cluster):
    cluster.start_daemon("--listen", "127.0.0.1:9900")


def follow_link(text):
    (link,) = re.findall(r"https?://\S+", text)
    return json.loads(
        eventually(lambda: (answer := fetch(link.replace("/job/", "/api/v1/jobs/")))[0] == 200 and answer)[2]
    )


def not_measured(report):
    return [event["text"] for event in report["events"] if event["kind"] == "not-measured"]


def test_a_failed_srun_is_told_only_what_was_measured(cluster):
    work = ["train", "--gpu-load", "95", "--seconds", "5", "--exit", "7"]
    told = cluster.call("srun", "-p", "gpu", "--gres=gpu:1", *work, user="alice", status=7).stderr
    assert "GPU load was high" in told and "well used" not in told


def test_the_epilogs_exit_code_is_recorded_and_judged_and_0_is_no_success(cluster):
    scripts = {
        "train --seconds 2 --gpu-load 95; exit 3": ("failed", 3, None),
        "kill -SEGV $$": ("failed", None, signal.SIGSEGV),
        "true": ("ended", None, None),
    }
    for script, expected in scripts.items():
        job = cluster.submit(script, "--gres=gpu:1")
        cluster.wait_until_ended(job)
        eventually(lambda job=job, state=expected[0]: cluster.report(job)["state"] == state)
        report = cluster.report(job)
        assert (report["state"], report["exit_code"], report["signal"], not_measured(report)) == (*expected, [])
        assert ([finding["code"] for finding in report["findings"]][:1] == ["failed"]) == (expected[0] == "failed")
    eventually(lambda: re.search(r'job_id="1".*code="failed"', fetch(cluster.url + "/metrics")[2]))
    assert 'code="healthy"' not in fetch(cluster.url + "/metrics")[2]
    eventually(lambda: not list(Path(f"{cluster.socket}.epilogs").iterdir()))


def test_an_epilog_that_comes_after_a_restart_finds_the_stored_job(programs):
    late = "#!/bin/sh\nuntil test -e /run/sandbox/go; do sleep 0.1; done\n" + f"{programs}/gpuyard slurm epilog\n"
    with Cluster.running(programs, slurm_conf="Epilog=/run/sandbox/epilog\n", files={"epilog": late}) as cluster:
        (cluster.box / "epilog").chmod(0o755)
        cluster.start_daemon()
        job = cluster.submit("sleep 1; exit 7")
        stored = eventually(lambda: (report := cluster.known(job)) and report["end"] and report, 60)
        assert stored["state"] == "ended"
        cluster.stop_daemon()
        cluster.start_daemon()
        (cluster.box / "go").touch()
        eventually(lambda: cluster.report(job)["exit_code"] == 7)
        assert [listed["end"] for listed in cluster.json("jobs")["jobs"]] == [stored["end"]]


def test_a_job_that_the_daemon_missed_has_a_link_and_a_record_without_figures(cluster):
    cluster.stop_daemon()
    before = time.time()
    job = cluster.submit("srun train --seconds 2 --gpu-load 90; exit 4", "-p", "gpu", "--gres=gpu:2", user="bob")
    cluster.wait_until_idle()
    after = time.time()
    assert "not measured" in cluster.output(job)
    cluster.call("sh", "-c", "cat /run/gpuyard/gpuyard.sock.epilogs/*", user="alice", status=1)
    start(cluster)
    report = follow_link(cluster.output(job))
    assert (report["id"], report["user"], report["partition"], report["exit_code"]) == (job, "bob", "gpu", 4)
    assert before - 1 <= epoch(report["start"]) <= epoch(report["end"]) - 2 <= after - 2
    assert [gpu["index"] for gpu in report["gpus"]] == NVML_INDEX_BY_SLURM_INDEX[:2]
    assert {report["gpus"][0]["mean_utilization_percent"], report["cpu"]["mean_cores"]} == {None}
    assert "not measured" in not_measured(report)[0]
    assert "not measured" in cluster.gpuyard("report", job).stdout
    total = cluster.json("waste")["total"]
    assert total["unmeasured_gpu_hours"] == pytest.approx(2 * report["elapsed_seconds"] / 3600, abs=1e-4)
    assert total["unmeasured_gpu_hours"] == total["allocated_gpu_hours"] > 0
    cluster.stop_daemon()
    start(cluster)
    assert len(cluster.json("jobs")["jobs"]) == 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_that_ends_while_the_daemon_is_away_has_its_true_end(cluster, how):
    go = cluster.folder / "go"
    job = cluster.submit(
        f"train --gpu-load 90 & until test -e {go}; do sleep 0.1; done; sleep 3; exit 5", "--gres=gpu:1"
    )
    cluster.wait_until_started(job)
    eventually(lambda: cluster.last_gpu_load(job) == 90)
    cluster.stop_daemon(how)
    released = time.time()
    go.touch()
    cluster.wait_until_idle()
    after = time.time()
    start(cluster)
    eventually(lambda: cluster.report(job)["exit_code"] == 5)
    report = follow_link(cluster.output(job))
    assert released + 2 <= epoch(report["end"]) <= after
    assert re.fullmatch(r"the last .* of the job were not measured: the daemon was away", *not_measured(report))
    assert cluster.json("waste")["total"]["unmeasured_gpu_hours"] >= 2.5 / 3600


def test_an_srun_gets_one_link_even_before_any_daemon_has_run(programs):
    with Cluster.running(programs) as cluster:
        shown = cluster.call("srun", "-n3", "true", user="alice").stderr
        assert "http" not in cluster.call("srun", "--export=ALL,GPUYARD_REPORT=off", "true", user="alice").stderr
        cluster.wait_until_idle()
        cluster.start_daemon("--listen", "127.0.0.1:9847")
        assert (follow_link(shown)["id"], follow_link(shown)["state"]) == ("1", "ended")


def test_a_job_that_a_restart_of_the_machine_cut_off_is_a_node_failure(cluster):
    job = cluster.submit("sleep 100")
    cluster.wait_until_started(job)
    cluster.stop_daemon()
    cluster.call("scancel", job)
    cluster.wait_until_idle()
    # A boot empties /run, and has another id.
    cluster.call("rm", "-r", "/run/gpuyard")
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    database = sqlite3.connect(cluster.state / "history.db")
    with database:
        database.execute("UPDATE running SET resume_state = replace(resume_state, ?, 'earlier')", (boot,))
    database.close()
    start(cluster)
    report = cluster.wait_until_ended(job)
    assert (report["state"], len(not_measured(report))) == ("node-failure", 1)


@pytest.mark.parametrize("gres", ["gpu:1", "shard:1"])
def test_the_last_samples_of_a_job_are_neither_a_false_0_nor_an_intruders(programs, gres):
    shards = "Name=gpu Type=fake File=/dev/nvidia0\nName=shard Count=2\n"
    with Cluster.running(programs, gres="gpu:fake:1,shard:2", gres_conf=shards) as cluster:
        cluster.start_daemon("--interval", "1s")
        job = cluster.submit(
            "CUDA_VISIBLE_DEVICES=1 exec gpuyard-workload --seconds 4 --gpu-load 100", f"--gres={gres}"
        )
        (gpu,) = cluster.wait_until_ended(job)["gpus"]
        loads = " ".join(row["gpu_utilization_percent"] or "none" for row in cluster.rows(job))
        # Where Slurm is slow to end the job, it has truly idle samples, but only after the one in which its work ended.
        assert re.search(r"\b100(( none)+( 0)*)?$", loads)
        assert gpu["contended_seconds"] == 0
        assert all(float(row["memory_used_bytes"] or 1) > 0 for row in cluster.rows(job))
