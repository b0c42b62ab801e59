"""Whose a container is, with a real runtime: root's processes, under another parent, in cgroups of their own."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from engine import Engine
from harness import ADA, BEN, GIB, eventually
from offenders import incidents
from scripts import install_package

pytestmark = pytest.mark.root

TICKET = "GPUYARD_CONTAINER_TICKET"
STRICT = '[enforce]\nnon_env_processes = "stop"\nenv_memory = "stop"\ngrace = "1s"\nexempt_users = []\n'


@pytest.fixture
def engine(machine):
    made = Engine(machine)
    yield made
    made.clean_up()


def work(engine, memory="1GiB"):
    return [*engine.image, "gpuyard-workload", "--gpu-memory", memory, "--cpu", "0.2", "--seconds", "100"]


def on_gpu(machine, index, count=1):
    def listed():
        found = machine.json("gpus")["gpus"][index]["processes"]
        return len(found) == count and found

    return eventually(listed)


def charged(machine, index):
    return eventually(lambda: on_gpu(machine, index)[0]["job_id"])


def test_a_container_is_charged_to_the_environment_and_outlives_a_restart(machine, engine):
    machine.start_daemon("--simulate", "2x16GiB", config=STRICT)
    machine.start_job("sleep", "100", gpus=1, user=BEN)
    command = ["docker", "run", "--gpus", "all", *work(engine)]
    job = machine.start_job(*command, gpus=1, flags=["--gpu-memory", "4GiB"], user=ADA)
    assert charged(machine, 1) == job.id
    [process] = on_gpu(machine, 1)
    assert (process["uid"], process["container"]) == (ADA, engine.podman("ps", "-q").stdout.strip())
    gpu = machine.json("gpus")["gpus"][1]
    assert (gpu["holders"][0]["memory_used_bytes"], gpu["unbooked_processes"]) == (GIB, [])

    machine.stop_daemon(signal.SIGKILL)
    machine.start_daemon("--simulate", "2x16GiB", config=STRICT)
    assert charged(machine, 1) == job.id
    eventually(lambda: machine.report(job.id)["cpu"]["seconds"] > 0.5)
    assert (incidents(machine), job.poll()) == ([], None)


def test_a_containers_stacks_are_its_jobs_owners_though_it_runs_as_root(machine, engine):
    machine.start_daemon("--simulate", "2x16GiB")
    program = "import time\ndef wait_in_the_container(): time.sleep(100)\nwait_in_the_container()"
    command = ["docker", "run", "--gpus", "all", *engine.image, "python3", "-c", program]
    job = machine.start_job(*command, gpus=1, user=ADA)
    eventually(lambda: "wait_in_the_container" in machine.gpuyard("profile", job.id, user=ADA, status=None).stdout, 40)


def test_a_container_over_its_environments_limit_is_stopped_though_root_is_exempt(machine, engine):
    machine.start_daemon("--simulate", "2x16GiB", config=STRICT.replace("[]", '["root"]'))
    command = ["docker", "run", "--gpus", "1", *work(engine, "6GiB")]
    job = machine.start_job(*command, gpus=1, flags=["--gpu-memory", "4GiB"], user=ADA)
    assert job.wait(30) != 0
    told = " ".join(event["text"] for event in machine.report(job.id)["events"])
    assert "over the 4.0 GiB that it booked" in told
    assert " in container " in told


def test_nobody_can_charge_another_user(machine, engine):
    machine.start_daemon("--simulate", "2x16GiB")
    job = machine.start_job("docker", "run", "--name", "adas", "--gpus", "all", *work(engine), gpus=1, user=ADA)
    charged(machine, 0)
    assert machine.ask_as(BEN, {"op": "container", "id": job.id})["error"]["code"] == "forbidden"

    # Whoever can use the engine can read a used ticket, and the ids are public.
    settings = json.loads(engine.podman("inspect", "adas").stdout)[0]["Config"]["Env"]
    [ticket] = [setting for setting in settings if setting.startswith(f"{TICKET}=")]
    machine.ask_as(ADA, {"op": "container", "id": job.id})
    ids = machine.naming(job.id) | {"GENV_ENVIRONMENT_ID": job.pid}
    copied = ["-e", ticket, *(word for name, value in ids.items() for word in ("-e", f"{name}={value}"))]
    stray = machine.call("docker", "run", "-d", *copied, "--gpus", "device=1", *work(engine), user=BEN).stdout.strip()
    on_gpu(machine, 1)
    eventually(lambda: stray[:12] in str(incidents(machine)))
    assert on_gpu(machine, 1)[0]["job_id"] is None

    # Nor can anyone make a running container their own, and so have it stopped.
    bens = machine.start_job("sleep", "100", user=BEN)
    claim = {"op": "container", "id": bens.id, "container": stray, "ticket": "any"}
    assert machine.ask_as(BEN, claim)["error"]["code"] == "forbidden"
    assert f"gpuyard-workloa in container {stray[:12]}" in machine.gpuyard("gpus").stdout
    assert "in container" in machine.gpuyard("top").stdout


@pytest.mark.parametrize("user", [BEN, 0], ids=["guest", "its own user"])
def test_a_later_process_shows_a_ticket_only_for_a_container_of_its_own_user(machine, engine, user):
    machine.start_daemon("--simulate", "2x16GiB")
    bens = machine.start_job("sleep", "100", user=BEN)
    ticket = machine.ask_as(BEN, {"op": "container", "id": bens.id})["ticket"]
    engine.podman("run", "-d", "--name", "hub", "--device", "nvidia.com/gpu=0", *work(engine))
    engine.podman("exec", "-d", f"--user={user}", "-e", f"{TICKET}={ticket}", "hub", "sleep", "100")
    # Tickets are read in one go, so once a younger container is charged, this one has been looked at.
    adas = machine.start_job("docker", "run", "--gpus", "all", *work(engine), gpus=1, flags=["--index", "1"], user=ADA)
    assert charged(machine, 1) == adas.id
    assert on_gpu(machine, 0)[0]["job_id"] == (None if user == BEN else bens.id)


def test_podman_gets_the_environments_gpus_by_cdi(machine, engine):
    machine.start_daemon("--simulate", "2x16GiB")
    machine.start_job("sleep", "100", gpus=1)
    job = machine.start_job("podman", "run", "--device", "nvidia.com/gpu=all", *work(engine), gpus=1)
    assert charged(machine, 1) == job.id


@pytest.mark.parametrize("daemons_user", [None, BEN], ids=["root", "member"])
def test_genv_docker_books_within_the_quota_while_a_detached_container_lives(machine, engine, daemons_user):
    machine.start_daemon("--simulate", "2x16GiB", config="[limits]\nmax_gpus = 1\n", user=daemons_user)
    words = ["genv-docker", "run", "-d", "--gpus", "1", "--gpu-memory", "4g", "--name", "fit"]
    # It is idle at first, so only the container itself can keep the booking.
    script = f"until test -e {machine.state}/simulation/go; do sleep 0.1; done; exec {shlex.join(work(engine)[2:])}"
    # On a busy machine, a container's command may start only after `docker run -d` has ended.
    late = f"""exec env -u {TICKET} sh -c 'sleep 1; exec env {TICKET}=$0 sh -c "$1"' "${TICKET}" "$0\""""
    machine.call(*words, *engine.image, "sh", "-c", late, script, user=ADA)
    rows = len(machine.rows("e1"))
    eventually(lambda: len(machine.rows("e1")) > rows + 8)
    [environment] = machine.json("envs")["environments"]
    assert (environment["uid"], environment["name"], environment["gpus"][0]["fraction_bytes"]) == (ADA, "fit", 4e9)
    refused = machine.call("genv-docker", "run", "--gpus", "2", *work(engine), user=ADA, status=1)
    assert "quota" in refused.stderr

    (machine.state / "simulation/go").touch()
    assert charged(machine, 0) == "e1"
    engine.podman("kill", "fit")
    eventually(lambda: machine.report("e1")["end"])
    assert machine.gpu_states() == ["free", "free"]


def test_genv_docker_frees_its_gpus_with_the_container_or_with_its_failure(machine, engine):
    machine.start_daemon("--simulate", "1x16GiB")
    run = ["genv-docker", "run", "--rm", "--gpus", "1", *engine.image]
    assert machine.call(*run, "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; exit 3", user=ADA, status=3).stdout == "0\n"
    machine.call(*run, "no-such-program", user=BEN, status=127)
    machine.call(*run, "true", user=ADA)
    eventually(lambda: machine.gpu_states() == ["free"])


def test_shims_show_a_container_its_fraction(machine, engine):
    machine.start_daemon("--simulate", "2x16GiB")
    machine.start_job("gpuyard-workload", "--gpu-memory", "3GiB", gpus=1, flags=["--gpu-memory", "4GiB"], user=BEN)
    # Where NVIDIA's toolkit would put the real one.
    tool = engine.home / "image/real/nvidia-smi"
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\nexec /simulator/nvidia-smi "$@"')
    tool.chmod(0o755)
    mounts = [
        "-v",
        f"{machine.programs.parent}/lib/gpuyard:/simulator",
        "-e",
        f"PATH=/real:{machine.programs}:/usr/bin",
    ]
    ask = "nvidia-smi -i 0 --query-gpu=memory.used,memory.total --format=csv,noheader,nounits"
    script = f"gpuyard-workload --gpu-memory 1GiB & until {ask} | grep -v -e ^0, -e ^3072,; do sleep 0.1; done"

    def seen(flag):
        words = ["--rm", "--gpu-memory", "2GiB", flag, *mounts, *engine.image, "sh", "-c", script]
        return machine.call("genv-docker", "run", *words, user=ADA).stdout

    assert (seen("--no-shims").split()[1], seen("--shims")) == ("16384", "1024, 2048\n")


@pytest.mark.parametrize("locker", ["genv lock", "python3 -c"])
def test_a_lock_in_a_container_and_one_outside_take_turns(machine, engine, locker):
    # Its own serial number, since a GPU's lock is the whole machine's.
    machine.simulate(f"serial = {os.getpid() % 1_000_000}")
    machine.start_daemon("--simulate", "2x16GiB")
    install_package(machine)
    turns = machine.state / "simulation/turns"
    outside = f"genv lock sh -c 'echo held; read -r _; echo outside >>{turns}'"
    job = machine.start_job("sh", "-c", outside, gpus=1, flags=["--index", "1"], stdin=subprocess.PIPE)
    assert job.stdout.readline() == "held\n"
    program = f"from genv import sdk\nwith sdk.lock(): print('inside', file=open('{turns}', 'a'))"
    program += "\nassert sdk.attached() == [1]"
    inside = [program] if "python" in locker else ["sh", "-c", f"echo inside >>{turns}"]
    package = machine.env["PYTHONPATH"]
    words = [
        "--rm",
        "--shims",
        "-v",
        f"{package}:{package}",
        "-e",
        "PYTHONPATH",
        *engine.image,
        *locker.split(),
        *inside,
    ]
    run = ["genv-docker", "run", "--no-activate", "--eid", job.pid]
    assert "--device-locks" in machine.call(*run, *words, status=1).stdout
    waiter = machine.start(*run, "--device-locks", *words)
    lock = Path("/var/tmp/gpuyard-locks", machine.json("gpus")["gpus"][1]["uuid"])
    eventually(lambda: re.search(rf"-> FLOCK .*:{lock.stat().st_ino} ", Path("/proc/locks").read_text()))
    job.communicate("\n")
    assert (waiter.wait(30), turns.read_text()) == (0, "outside\ninside\n")
    lock.unlink()
