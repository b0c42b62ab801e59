"""A Slurm job is charged the GPU that it really has, however Slurm numbers them."""

import re

import pytest
from cluster import NVML_INDEX_BY_SLURM_INDEX, Cluster
from harness import GIB, eventually

pytestmark = pytest.mark.root

MINORS_BY_BUS = (2, 3, 0, 1)
CAPS = "/dev/nvidia-caps/nvidia-cap"
INTERLEAVED = "".join(f"Name=gpu Type={kind} File=/dev/nvidia{minor}\n" for minor, kind in enumerate("abab"))
OPEN = {"cgroup.conf.extra": "ConstrainDevices=no\n"}


def detected(*linked):
    """What AutoDetect would find, in the form that Slurm's own tests give it.

    NVML gives the order on the bus as links. Slurm 22.05 refuses a node that has more links than GPUs."""
    ordered = [minor for minor in MINORS_BY_BUS if minor in linked]
    lines = ""
    for minor in MINORS_BY_BUS:
        links = ",".join("-1" if other == minor else "0" for other in ordered) if minor in linked else "(null)"
        lines += f"nvidia_a100|8|0-7|{links}|/dev/nvidia{minor}\n"
    return {"fake_gpus.conf": lines}


def start_four_gpus(cluster):
    for index, minor in enumerate(MINORS_BY_BUS):
        cluster.simulate(f"gpu{index}.minor = {minor}", f"gpu{index}.name = NVIDIA A100")
    cluster.start_daemon("--simulate", "4x16GiB")


def hold(cluster, script="sleep 100", gres="gpu:1"):
    """Gives a job once its script runs."""
    job = cluster.submit(f"echo up; {script}", f"--gres={gres}")
    eventually(lambda: cluster.output(job), 60)
    cluster.wait_until_started(job)
    return job


def cards(cluster, job):
    return [gpu["index"] for gpu in cluster.report(job)["gpus"]]


def mapping_events(cluster, job):
    return [event["text"] for event in cluster.report(job)["events"] if event["kind"] == "gpu-mapping"]


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def gres_checks(cluster, **options):
    text = cluster.gpuyard("doctor", status=None, **options).stdout
    return "".join(re.findall(r"^\w+ +gres .*\n(?: .*\n)*", text, re.MULTILINE))


@pytest.mark.parametrize(
    ("gres", "gres_conf", "files", "minors"),
    [
        ("gpu:a:2,gpu:b:2", INTERLEAVED, {}, [0, 2, 1, 3]),
        ("gpu:b:2,gpu:a:1", INTERLEAVED, {}, [1, 3, 0]),
        ("gpu:a100:3", "AutoDetect=nvml\n", detected(0, 1, 2), [2, 0, 1]),
        ("gpu:3", "AutoDetect=nvml\nName=gpu File=/dev/nvidia[0,2-3]\n", detected(0, 2, 3), [2, 3, 0]),
        ("gpu:4", "AutoDetect=nvidia\n", detected(), [0, 1, 2, 3]),
    ],
    ids=["types", "some-of-a-type", "detected-by-count", "detected-by-file", "detected-without-nvml"],
)
def test_our_numbering_is_the_real_slurms(programs, gres, gres_conf, files, minors):
    with Cluster.running(programs, gres=gres, gres_conf=gres_conf, files=files) as cluster:
        start_four_gpus(cluster)
        tell = "for n in 0 1 2 3; do /usr/bin/test -r /dev/nvidia$n && echo $SLURM_JOB_GPUS:$n; done; echo told"
        jobs = [hold(cluster, f"{tell}; sleep 100") for _ in minors]
        for job in jobs:
            eventually(lambda job=job: "told" in cluster.output(job) and cluster.last_gpu_load(job) == 0)
            may_open = [pair.split(":") for pair in re.findall(r"\d:\d", cluster.output(job))]
            # What gres.conf leaves out is open to every job.
            ((index, minor),) = [(int(index), int(minor)) for index, minor in may_open if int(minor) in minors]
            assert minor == minors[index]
            assert (cards(cluster, job), mapping_events(cluster, job)) == ([MINORS_BY_BUS.index(minor)], [])
        shown = gres_checks(cluster)
        assert shown.startswith(f"ok     gres     gres.conf gives this node {len(minors)} GPUs\n")
        assert [int(minor) for minor in re.findall(r"is /dev/nvidia(\d), which is GPU", shown)] == minors


@pytest.mark.parametrize("files", [f"{CAPS}[156,147]", "/dev/nvidia-cap[1-2]"], ids=["own", "unknown"])
def test_a_mig_instance_that_is_named_by_a_capability(programs, files):
    with Cluster.running(programs, gres="gpu:2", gres_conf=f"Name=gpu File={files}\n") as cluster:
        cluster.simulate("gpu2.mig = 1, 2")
        cluster.start_daemon()
        jobs = [hold(cluster) for _ in range(2)]
        slots = [eventually(lambda job=job: cluster.report(job)["gpus"])[0]["mig_instance"] for job in jobs]
        assert slots == ([1, 0] if CAPS in files else [0, 1])
        assert gres_checks(cluster).startswith("ok" if CAPS in files else "advice")


def test_a_node_called_localhost(node):
    (node.folder / "slurm.conf").write_text("GresTypes=gpu\nNodeName=localhost CPUs=4 Gres=gpu:2\n")
    (node.folder / "gres.conf").write_text("NodeName=localhost Name=gpu File=/dev/nvidia[1-2]\n")
    shown = gres_checks(node, env={"SLURM_CONF": str(node.folder / "slurm.conf")})
    assert re.match(r"FIX +gres +gres.conf gives this node 2 GPUs", shown)
    assert "GPU 1 is /dev/nvidia2, which is no GPU that the driver lists" in shown


def mislead(cluster):
    """slurmd keeps the order that it has read."""
    (cluster.box / "etc/gres.conf").write_text("Name=gpu Type=fake File=/dev/nvidia[0-2]\n")


def test_an_idle_jobs_cgroup_outranks_the_files(programs):
    with Cluster.running(programs) as cluster:
        mislead(cluster)
        cluster.start_daemon()
        assert gres_checks(cluster).startswith("ok")
        job = hold(cluster)
        (event,) = eventually(lambda: mapping_events(cluster, job))
        assert "taken for GPU 1, but its cgroup may open GPU 2" in event
        assert cards(cluster, job) == NVML_INDEX_BY_SLURM_INDEX[:1]
        assert event in cluster.log.read_text()
        eventually(lambda: re.match(r"FIX.*Slurm's GPU 0 has turned out to be GPU 2", gres_checks(cluster), re.DOTALL))
        assert [gpu["state"] for gpu in cluster.json("gpus")["gpus"]] == ["free", "free", "booked"]


def test_where_a_job_works_outranks_the_files_and_nothing_of_the_guess_stays(programs):
    with Cluster.running(programs) as cluster:
        mislead(cluster)
        cluster.simulate("gpu1.memory = 8GiB")
        # As under its systemd unit on cgroup v2, the daemon cannot ask the kernel.
        read_only = 'mount -o remount,bind,ro /sys/fs/cgroup/devices && exec "$@"'
        cluster.start_daemon(prefix=["unshare", "--mount", "sh", "-c", read_only, "sh"])
        go = cluster.folder / "go"
        busy = hold(cluster, f"until test -e {go}; do sleep 0.1; done; train --gpu-load 70")
        idle = hold(cluster)
        eventually(lambda: cluster.last_gpu_load(busy) == 0)
        assert (cards(cluster, busy), cards(cluster, idle)) == ([1], [2])
        assert float(cluster.rows(busy)[-1]["gpu_memory_limit_bytes"]) <= 8 * GIB
        go.touch()
        eventually(lambda: cluster.last_gpu_load(busy) == 70)
        cluster.call("scancel", busy, idle)
        reports = [cluster.wait_until_ended(job) for job in (busy, idle)]
        assert (cards(cluster, busy), cards(cluster, idle)) == ([2], [1])
        assert min(float(row["gpu_memory_limit_bytes"] or "inf") for row in cluster.rows(busy)) > 8 * GIB
        assert reports[1]["gpus"][0]["mean_utilization_percent"] == 0
        for report in reports:
            assert (report["gpus"][0]["shared"], report["wrong_gpus"]) == (False, [])
            assert mapping_events(cluster, report["id"])


@pytest.mark.parametrize("files", [{}, OPEN], ids=["confined", "open"])
def test_a_script_that_picks_anothers_gpu_is_told_so_and_so_is_that_job(programs, files):
    in_order = "".join(f"Name=gpu Type=fake File=/dev/nvidia{minor}\n" for minor in (2, 0, 1))
    with Cluster.running(programs, gres_conf=in_order, files=files) as cluster:
        cluster.start_daemon()
        work = "CUDA_VISIBLE_DEVICES=0 gpuyard-workload --gpu-memory 2GiB --gpu-load"
        rightful = hold(cluster, f"{work} 20")
        eventually(lambda: cluster.last_gpu_load(rightful) == 20)
        picker = hold(cluster, f"{work} 70")
        eventually(lambda: "wrong-gpu" in codes(cluster.report(picker)), 60)
        eventually(lambda: "gpu-contended" in codes(cluster.report(rightful)), 60)
        assert (cards(cluster, rightful), cards(cluster, picker)) == ([0], [1])
        assert cluster.last_gpu_load(rightful) == 20
        assert gres_checks(cluster).startswith("ok")


def test_an_unconfined_job_has_the_gpu_that_cuda_finds_under_slurms_index(programs):
    with Cluster.running(programs, files=OPEN) as cluster:
        cluster.start_daemon()
        assert "ConstrainDevices=yes" in gres_checks(cluster)
        job = hold(cluster, "gpuyard-workload --gpu-load 70")
        eventually(lambda: cluster.last_gpu_load(job) == 70)
        assert (cards(cluster, job), cluster.report(job)["wrong_gpus"]) == ([0], [])


def test_where_slurm_hands_out_no_gpus_a_job_is_charged_those_that_it_uses(programs):
    with Cluster.running(programs, gres="gpu:0", gres_conf="") as cluster:
        cluster.start_daemon()
        job = hold(cluster, "CUDA_VISIBLE_DEVICES=1 gpuyard-workload --gpu-load 70", gres="none")
        eventually(lambda: cluster.last_gpu_load(job) == 70)
        assert (cards(cluster, job), cluster.report(job)["wrong_gpus"]) == ([1], [])


def test_a_daemon_that_finds_no_slurm_conf_takes_the_prologs(programs):
    with Cluster.running(programs) as cluster:
        cluster.start_daemon(env={"SLURM_CONF": "/nowhere/slurm.conf"})
        assert "the daemon has no slurm.conf" in cluster.gpuyard("doctor", status=None).stdout
        job = hold(cluster)
        eventually(lambda: cluster.last_gpu_load(job) == 0)
        assert (cards(cluster, job), mapping_events(cluster, job)) == (NVML_INDEX_BY_SLURM_INDEX[:1], [])
