"""Fractions, choosing GPUs, quotas and `release`."""

import grp
import pwd

import pytest
from harness import ADA, BEN, GIB, eventually, is_running

SHOW = ("sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES"')


def visible(node, *flags, **options):
    return node.gpuyard("run", *flags, "--", *SHOW, **options).stdout.strip()


def refusal(node, *flags, **options):
    return node.gpuyard("run", *flags, "--", "true", status=125, **options).stderr


def variables(node, *command, **options):
    return dict(line.split("=", 1) for line in node.gpuyard("run", *command, "env", **options).stdout.splitlines())


@pytest.mark.root
def test_a_refusal_says_who_holds_what_since_when_until_when_and_how_idle(node):
    train = node.start_job("gpuyard-workload", "--gpu-load", "90", gpus=1, flags=("--time", "8h"), user=ADA)
    debug = node.start_job("sleep", "60", gpus=1, flags=("--gpu-memory", "4GB", "--name", "debug"), user=BEN)
    assert visible(node, "--gpu-memory", "4 GB") == "1"
    lines = eventually(lambda: "idle for" in (text := refusal(node, user=BEN)) and text).splitlines()
    assert "no GPU is free" in lines[0]
    assert f"GPU 0 (simulated): held by {ADA} (job e1" in lines[1]
    assert ", until 20" in lines[1]
    assert f"GPU 1 (simulated): 4 GB (3.7 GiB) held by {BEN} (job e2, debug) since 20" in lines[2]
    assert ", idle for " in lines[2]
    assert train.poll() is None
    assert debug.poll() is None


@pytest.mark.parametrize(
    ("typed", "size"), [("4g", 4e9), ("4G", 4e9), ("4 GB", 4e9), ("4GiB", 4 * GIB), ("1.5g", 1.5e9)]
)
def test_a_fraction_is_the_jobs_limit(node, typed, size):
    node.gpuyard("run", "--gpu-memory", typed, "--", "true")
    gpu = node.report("e1")["gpus"][0]
    assert (gpu["memory_limit_bytes"], gpu["shared"]) == (size, True)


def test_on_a_shared_card_each_job_is_charged_its_own_use(node):
    jobs = {
        load: node.start_job(
            "gpuyard-workload", "--gpu-load", load, "--gpu-memory", f"{load}MiB", gpus=1, flags=("--gpu-memory", "4g")
        )
        for load in (20, 50)
    }
    for load, job in jobs.items():
        eventually(
            lambda job=job, load=load: any(row["gpu_utilization_percent"] == str(load) for row in node.rows(job.id))
        )
        assert node.report(job.id)["gpus"][0]["peak_memory_bytes"] == load << 20
    assert node.gpu_states() == ["booked", "free"]


def test_mixed_cards_are_chosen_by_index_type_or_memory(machine):
    machine.simulate("gpu1.name = A100", "gpu2.memory = 80GiB")
    machine.start_daemon("--simulate", "3x16GiB")
    assert visible(machine, "--index", "2,0") == "0,2"
    assert visible(machine, "--gpu-type", "a100") == "1"
    assert visible(machine, "--min-memory", "80GiB") == "2"
    assert visible(machine, "--gpu-memory", "20GiB") == "2"
    assert "has no GPU '7'" in refusal(machine, "--index", "7")
    assert "name them all" in refusal(machine, "--index", "0", "--gpus", "2")
    assert "no GPU to hand out that has 'h100' in its name" in refusal(machine, "--gpu-type", "h100", "--wait")


def test_frameworks_are_kept_to_a_fraction_unless_the_user_has_said_otherwise(node):
    fraction = ("--gpu-memory", "4GiB", "--")
    given = variables(node, *fraction)
    assert given["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
    assert given["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert 0.2 < float(given["XLA_PYTHON_CLIENT_MEM_FRACTION"]) < 0.25
    own = variables(node, *fraction, env={"TF_FORCE_GPU_ALLOW_GROWTH": "false", "XLA_CLIENT_MEM_FRACTION": ".1"})
    assert own["TF_FORCE_GPU_ALLOW_GROWTH"] == "false"
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION" not in own
    assert variables(node, *fraction, "gpuyard", "run", "--")["GENV_GPU_MEMORY"] == "4GiB"
    whole_beside_a_fraction = variables(node, *fraction, "gpuyard", "run", "--index", "1", "--")
    assert not [name for name in whole_beside_a_fraction if name.startswith(("XLA", "TF_", "GENV_GPU_MEMORY"))]


@pytest.mark.root
def test_over_subscribing_anothers_card_is_the_admins_choice(machine):
    machine.start_daemon("--simulate", "1x16GiB")
    first = machine.start_job("sleep", "60", gpus=1, user=ADA)
    assert "over_subscribe = true" in refusal(machine, "-o", user=BEN)
    machine.stop_daemon()
    machine.start_daemon("--simulate", "1x16GiB", config="[limits]\nover_subscribe = true\n")
    assert "no GPU is free" in refusal(machine, user=BEN)
    assert visible(machine, "-o", user=BEN) == "0"
    assert machine.report(first.id)["gpus"][0]["shared"]


def test_quotas_refuse_with_the_numbers(machine):
    machine.start_daemon(
        "--simulate", "3x16GiB", config='[limits]\nmax_gpus = 2\nmax_gpu_memory = "20GiB"\nmax_time = "8h"\n'
    )
    job = machine.start_job("sleep", "60", gpus=1, flags=("--time", "7h"))
    assert "your quota is 2 GPUs; you hold 1, and this would make 3" in refusal(
        machine, "--gpus", "2", "--gpu-memory", "1g"
    )
    assert "your quota is 20.0 GiB of GPU memory; you hold 15.8 GiB, and this would make 31.5 GiB" in refusal(machine)
    assert "for 9h 00m: your quota allows a booking of at most 8h 00m" in refusal(
        machine, "--gpu-memory", "1g", "--time", "9h"
    )
    assert "your quota allows this booking until" in machine.gpuyard("run", "--gpu-memory", "4g", "--", "true").stderr
    assert "7h 29m from now" in machine.gpuyard("extend", job.id, "30m").stdout.replace("7h 30m", "7h 29m")
    assert "the quota allows at most 8h 00m" in machine.gpuyard("extend", job.id, "1h", status=1).stderr


@pytest.mark.root
def test_a_quota_follows_the_uid_to_its_user_and_groups(machine):
    member = pwd.getpwnam("daemon")
    group = grp.getgrgid(member.pw_gid).gr_name
    config = f"[limits]\nmax_gpus = 0\n[limits.users.{ADA}]\nmax_gpus = 1\n[limits.groups.{group}]\nmax_gpus = 2\n"
    machine.start_daemon("--simulate", "2x16GiB", config=config)
    assert visible(machine, "--gpus", "2", user=member.pw_uid) == "0,1"
    assert visible(machine, user=ADA) == "0"
    assert "your quota is 0 GPUs" in refusal(machine, user=BEN, env={"USER": "daemon", "LOGNAME": "daemon"})


def test_release_frees_the_gpu_and_signals_nothing(node):
    job = node.start_job("sh", "-c", "echo $$; while ! test -e go; do sleep 0.05; done; exit 3", gpus=2)
    command = int(job.stdout.readline())
    assert f"Released job {job.id}" in node.gpuyard("release", job.id).stdout
    assert node.gpu_states() == ["free", "free"]
    assert node.report(job.id)["outcome"] == "released by its owner"
    assert is_running(command)
    (node.folder / "go").touch()
    assert job.wait() == 3
    assert "no job 'e1' has a booking now" in node.gpuyard("release", job.id, status=1).stderr


@pytest.mark.root
def test_only_its_owner_or_root_can_release_or_extend_a_job(node):
    job = node.start_job("sleep", "60", gpus=1, flags=("--time", "1h"), user=ADA)
    for words in (("release", job.id), ("extend", job.id, "1h")):
        assert "only its owner or root" in node.gpuyard(*words, user=BEN, status=1).stderr
    node.gpuyard("release", job.id)
    assert node.report(job.id)["outcome"] == "released by root"


@pytest.mark.root
def test_one_member_can_run_the_daemon_for_all(machine):
    machine.start_daemon("--simulate", "2x16GiB", user=ADA)
    job = machine.start_job(
        "gpuyard-workload", "--gpu-load", "60", "--cpu", "0.1", gpus=1, flags=("--time", "1h"), user=BEN
    )
    assert "cannot signal your processes" in job.stderr.readline()
    assert eventually(lambda: machine.report(job.id)["gpus"][0]["mean_utilization_percent"])
    assert machine.report(job.id)["cpu"]["seconds"] > 0
    assert visible(machine, user=ADA) == "1"
