"""An unfit card, from the simulated driver to every view, and to a real Slurm's drain."""

import json
import re
import signal

import pytest
from cluster import Cluster
from harness import ADA, eventually, fetch
from manual import blocks
from prometheus import Prometheus, promtool_problems
from view import VictoriaMetrics, View, watch

CAUSE = "it needs a reset (Xid 95: uncontained memory error; 2 uncorrectable ECC errors)"
GUIDE = "admin/cluster.md"


def damage(node, index):
    # An Xid reaches only those who were listening.
    eventually(lambda: node.gpuyard("health", status=None).returncode == 0)
    node.simulate(f"gpu{index}.ecc_uncorrected = 2", f"gpu{index}.xids = 31, 95")
    eventually(lambda: CAUSE in node.gpuyard("gpus").stdout)


def samples(node, family):
    return re.findall(
        rf'^{family}{{[^\n]*?gpu="([\d:]+)",uuid="[^"]*",?(.*)}} (\S+)$', fetch(f"{node.url}/metrics")[2], re.M
    )


def test_an_unfit_card_is_shown_everywhere_and_not_handed_out_until_it_is_reset(node):
    job = node.start_job("gpuyard-workload", "--gpu-load", "80", gpus=1, flags=["--gpu-memory", "1GiB"])
    damage(node, 0)
    assert node.gpu_states() == ["unfit", "free"]
    told = node.gpuyard("health", status=1).stdout
    assert told.startswith(f"GPU 0 is unfit: {CAUSE}\n")
    assert told.count("stop the daemon, run `nvidia-smi --gpu-reset -i 0`") == 1
    assert node.json("health", status=1)["gpus"][0]["hardware"]["ecc_errors_uncorrected"] == 2
    assert CAUSE in node.gpuyard("doctor", status=None).stdout
    assert "UNFIT" in node.gpuyard("top", "--once").stdout
    assert CAUSE in node.call("genv", "devices").stderr
    assert node.json("devices")["devices"][0]["problem"] == CAUSE
    assert CAUSE in node.gpuyard("run", "--index", 0, "--gpu-memory", "1GiB", "--", "true", status=None).stderr
    assert samples(node, "gpuyard_gpu_unfit") == [("0", "", "1"), ("1", "", "0")]
    assert ("0", 'type="uncorrected"', "2") in samples(node, "gpuyard_gpu_ecc_errors_total")
    assert not [line for line in promtool_problems(fetch(f"{node.url}/metrics")[2]) if line.startswith("gpuyard_")]
    assert job.poll() is None

    node.stop_daemon(signal.SIGKILL)
    node.start_daemon("--simulate", "2x16GiB")
    assert CAUSE in node.gpuyard("health", status=1).stdout
    assert [(xid["index"], xid["code"]) for xid in node.json("health", "--xids")["xids"]] == [(0, 31), (0, 95)]

    node.stop_daemon()
    node.simulate("gpu0.ecc_uncorrected = 0")
    node.start_daemon("--simulate", "2x16GiB")
    assert node.gpuyard("health").stdout == "2 GPUs (simulated) are fit\n"
    assert node.gpu_states() == ["booked", "free"]


@pytest.mark.root
def test_a_mig_cards_instances_are_unfit_with_it_until_root_clears_it(machine):
    machine.simulate("gpu0.mig = 1, 2, 3", "gpu0.forbidden_slots = 2")
    machine.start_daemon("--simulate", "1x16GiB")
    skipped = "1 of its MIG instances cannot be read"
    eventually(lambda: skipped in machine.gpuyard("gpus").stdout)
    assert skipped in machine.gpuyard("health").stdout and skipped in machine.log.read_text()
    machine.simulate("gpu0.xids = 94:1")
    eventually(lambda: machine.gpu_states() == ["partitioned", "unfit", "unfit"])
    assert "Xid 94" in machine.gpuyard("run", "--", "true", status=None).stderr
    assert "only root" in machine.gpuyard("health", "--clear", 0, user=ADA, status=3).stderr
    machine.gpuyard("health", "--clear", "0:1")
    assert machine.gpu_states() == ["partitioned", "free", "free"]


def test_gpuyards_own_failures_are_not_an_unfit_card(machine):
    def cannot_tell(*flags):
        ran = machine.gpuyard("health", *flags, status=3)
        assert ran.stdout == ""
        return ran.stderr

    assert "does not answer" in cannot_tell()
    machine.simulate("init = blocked")
    machine.start_daemon("--simulate", "1x16GiB")
    assert "blocked by a cgroup" in cannot_tell()
    machine.daemon.send_signal(signal.SIGSTOP)
    assert "does not answer" in cannot_tell("--timeout", "200ms")
    machine.stop_daemon(signal.SIGKILL)
    machine.simulate("init = not-loaded")
    machine.start_daemon("--simulate", "1x16GiB")
    assert machine.gpuyard("health", status=1).stdout.startswith("every GPU is unfit: the NVIDIA driver is not loaded")
    assert json.loads(machine.gpuyard("health", "--force", "--json", status=2).stdout)["error"]["code"] == "invalid"


def test_it_starts_no_personal_daemon(newcomers):
    ada = newcomers()
    ada.gpuyard("health", status=3)
    assert ada.daemons() == []


def test_the_recipe_for_nhc_dies_only_of_an_unfit_card(node):
    [recipe] = blocks(GUIDE, "With NHC")

    def check(status):
        script = f"die() {{ eval echo \"'$2'\"; }}\n{recipe.replace('/usr/local/bin:', '')}check_gpuyard"
        return node.call("bash", "-c", script, status=status).stdout

    assert check(0) == ""
    damage(node, 1)
    assert check(1) == f"GPU 1 is unfit: {CAUSE}\n"
    node.stop_daemon()
    assert check(0) == ""


def test_the_pool_names_an_unfit_card_and_does_not_count_it_as_available(pool):
    damage(pool.add("gpu-server-1"), 1)
    ran = pool.remote("devices")
    assert "2 devices with 1 available" in ran.stdout
    assert f"GPU 1 of gpu-server-1 is unfit: {CAUSE}" in ran.stderr


@pytest.mark.parametrize("store", [Prometheus, VictoriaMetrics])
def test_a_view_tells_why_a_card_is_unfit_and_when_it_no_longer_is(node, programs, store):
    node.simulate("gpu1.pcie_width = 4")
    node.start_unbooked(1, "--gpu-load", "90")
    damage(node, 0)
    view = View(programs)
    try:
        watch(node, view, store)
        eventually(lambda: [gpu["problem"] for gpu in view.json("gpus")["gpus"]] == [CAUSE, None])
        assert view.gpu_states() == ["unfit", "in-use"]
        assert view.get("nodes")[1]["nodes"][0]["faulty"] == 1
        eventually(lambda: "warning: under load its PCIe link ran with 4 of 16 lanes" in view.gpuyard("gpus").stdout)
        node.simulate("gpu0.ecc_uncorrected = 0")
        eventually(lambda: view.gpu_states() == ["free", "in-use"], 60)
    finally:
        view.clean_up()


@pytest.mark.root
def test_the_recipe_for_slurm_drains_a_node_for_an_unfit_card_and_not_for_a_daemon_that_is_away(programs):
    program = programs.parent / "gpu-health"
    script, settings = blocks(GUIDE, "With HealthCheckProgram")
    script = script.replace("PATH=", f"PATH={programs}:")
    settings = settings.replace("/etc/slurm/gpu-health", str(program)).replace("Interval=60", "Interval=1")
    # Each run leaves a line, so that the test knows when one has ended.
    program.write_text(script.replace("\n", "\ntrap 'echo >>/run/health-runs' EXIT\n", 1))
    program.chmod(0o755)
    with Cluster.running(programs, slurm_conf=settings) as cluster:

        def standing():
            return cluster.call("sinfo", "--noheader", "--partition=gpu", "--format=%T|%E").stdout.strip()

        eventually(lambda: cluster.call("test", "-s", "/run/health-runs", status=None).returncode == 0, 60)
        assert standing() == "idle|none"
        cluster.start_daemon()
        job = cluster.submit("sleep 100", "-p", "gpu", "--gres=gpu:1")
        cluster.wait_until_started(job)
        damage(cluster, 2)
        eventually(lambda: standing() == f"draining|GPU 2 is unfit: {CAUSE}", 90)
        assert cluster.call("squeue", "--noheader", "--format=%T").stdout == "RUNNING\n"
