"""Sites differ: without hooks, with shards or MIG, without GPUs, with a daemon that comes late."""

import signal

import pytest
from cluster import GRES_CONF, NVML_INDEX_BY_SLURM_INDEX, Cluster
from harness import GIB, MIB, PYTHON, eventually

pytestmark = pytest.mark.root


def test_without_hooks_and_without_a_controller_jobs_are_still_found(programs):
    with Cluster.running(programs, hooks=False) as cluster:
        job = cluster.submit("echo up; sleep 60", "-p", "gpu", "--gres=gpu:2", "-J", "late", user="bob")
        eventually(lambda: cluster.output(job))
        cluster.call("sh", "-c", "kill -STOP $(cat /run/sandbox/state/slurmctld.pid)")
        cluster.start_daemon()
        report = cluster.wait_until_started(job)
        assert (report["user"], report["partition"], report["name"], report["cluster"]) == (
            "bob",
            "gpu",
            "late",
            "sandbox",
        )
        gpus = eventually(lambda: [gpu for gpu in cluster.report(job)["gpus"] if gpu["mean_utilization_percent"] == 0])
        assert [gpu["index"] for gpu in gpus] == NVML_INDEX_BY_SLURM_INDEX[:2]
        cluster.call("sh", "-c", "kill -CONT $(cat /run/sandbox/state/slurmctld.pid)")
        cluster.call("scancel", job)
        assert cluster.wait_until_ended(job)["elapsed_seconds"] > 0


@pytest.mark.parametrize("hooks", [True, False], ids=["hooks", "no-hooks"])
def test_a_job_shorter_than_a_sample_is_recorded(programs, hooks):
    with Cluster.running(programs, hooks=hooks) as cluster:
        cluster.start_daemon("--interval", "5m")
        script = "import time; held = bytearray(b'x') * (80 << 20); time.sleep(0.4)"
        cluster.call("srun", "-J", "brief", PYTHON, "-c", script, user="bob")
        report = cluster.wait_until_ended("1")
        assert (report["user"], report["name"]) == ("bob", "brief")
        assert not hooks or report["memory"]["peak_bytes"] == pytest.approx(86 * MIB, rel=0.1)


def test_a_daemon_that_comes_late_or_restarts_has_the_prologs_word_and_the_whole_cpu_time(programs):
    with Cluster.running(programs, slurm_conf="PrologFlags=Contain\n") as cluster:
        script = f"{PYTHON} -c 'import time\nwhile time.process_time() < 1: pass'"
        script += "; echo burnt; exec env SLURM_JOB_PARTITION=gpu sleep 60"
        job = cluster.submit(script, "-A", "lab")
        eventually(lambda: "burnt" in cluster.output(job))
        cluster.start_daemon()
        first = cluster.wait_until_started(job)
        cluster.stop_daemon(signal.SIGKILL)
        cluster.start_daemon()
        cluster.call("scancel", job)
        report = cluster.wait_until_ended(job)
        assert (report["partition"], report["account"], report["start"]) == ("cpu", "lab", first["start"])
        assert report["cpu"]["seconds"] == pytest.approx(1.1, abs=0.15)
        assert len(cluster.json("jobs")["jobs"]) == 1

        # An allocation that runs no step at all is the worst waste.
        cluster.call("salloc", "--gres=gpu:1", "sleep", "2", user="bob")
        assert cluster.wait_until_ended("2")["gpus"][0]["mean_utilization_percent"] == 0


def test_an_id_that_slurm_uses_again_is_another_job(programs):
    with Cluster.running(programs) as cluster:
        cluster.start_daemon()
        cluster.call("srun", "sleep", "1", user="alice")
        first = cluster.wait_until_ended("1")
        cluster.call("scontrol", "shutdown", "slurmctld")
        eventually(lambda: cluster.call("pgrep", "-r", "D,S,R", "slurmctld", status=None).returncode)
        cluster.call("sh", "-c", "rm /run/sandbox/state/job_state*; /usr/sbin/slurmctld -c")
        cluster.call("pkill", "-x", "slurmd")
        eventually(lambda: cluster.call("pgrep", "-r", "D,S,R", "-x", "slurmd", status=None).returncode)
        cluster.call("/usr/sbin/slurmd", "-c")
        assert cluster.call("srun", "printenv", "SLURM_JOB_ID", user="bob").stdout == "1\n"
        assert cluster.wait_until_ended("1")["user"] == "bob"
        assert cluster.json("report", "1", "--at", first["start"]) == first


def test_shards_of_one_card_are_each_charged_their_own_processes(programs):
    with Cluster.running(programs, gres_conf=GRES_CONF + "Name=shard Count=6\n", gres="gpu:fake:3,shard:6") as cluster:
        cluster.start_daemon()
        jobs = {
            cluster.submit(f"train --gpu-load {load} --gpu-memory {load // 10}GiB", "--gres=shard:1"): load
            for load in (20, 50)
        }
        eventually(lambda: any(gpu["utilization_percent"] == 70 for gpu in cluster.json("gpus")["gpus"]), 60)
        for job, load in jobs.items():
            cluster.wait_until_started(job)
            eventually(lambda job=job, load=load: cluster.last_gpu_load(job) == load)
            (gpu,) = cluster.report(job)["gpus"]
            assert (gpu["shared"], gpu["peak_memory_bytes"]) == (True, load // 10 * GIB)


def test_each_mig_instance_is_a_gpu_of_its_own(programs):
    gres_conf = "".join(
        f"Name=gpu Type=fake MultipleFiles=/dev/nvidia1,/dev/{cap}\n" for cap in ("nvidia-cap1", "nvidia-cap2")
    )
    with Cluster.running(programs, gres_conf=gres_conf, gres="gpu:fake:2") as cluster:
        cluster.simulate("gpu2.mig = 1, 2")
        cluster.start_daemon()
        for slot in (0, 1):
            job = cluster.submit("sleep 60", "--gres=gpu:1")
            cluster.wait_until_started(job)
            (gpu,) = eventually(lambda job=job: cluster.report(job)["gpus"])
            assert (gpu["index"], gpu["mig_instance"], gpu["uuid"][:4]) == (2, slot, "MIG-")


def test_a_node_without_a_driver_watches_its_cpu_jobs(programs):
    with Cluster.running(programs) as cluster:
        cluster.simulate("init = not-loaded")
        cluster.start_daemon()
        shown = cluster.call("srun", "sleep", "0.5", user="alice").stderr
        assert "CPU" in shown
        assert "GPU" not in shown
