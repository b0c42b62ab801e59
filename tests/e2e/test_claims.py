"""The daemons of one machine keep off each other's GPUs."""

import os
import signal

import pytest
from harness import eventually
from offenders import incidents

SHOW_AND_STAY = ("sh", "-c", "echo $CUDA_VISIBLE_DEVICES; exec sleep 60")


@pytest.fixture
def neighbours(machine, newcomers):
    """Makes users who all see the same three simulated GPUs, through the loader as they would real ones."""
    machine.simulate("count = 3")
    simulation = machine.state / "simulation"
    (simulation / "declarations").touch()
    (simulation / "declarations").chmod(0o666)
    libraries = machine.programs.parent / "lib/gpuyard"
    machine.env |= {"GPUYARD_SIMULATION": str(simulation), "LD_LIBRARY_PATH": str(libraries)}
    return newcomers


def start_run(user, *flags):
    return user.machine.start("gpuyard", "run", *flags, "--", *SHOW_AND_STAY, **user.identity)


@pytest.mark.root
def test_users_who_start_together_get_a_gpu_each_and_the_next_is_told_whose_they_are(neighbours):
    users = [neighbours() for _ in range(4)]
    runs = [start_run(user) for user in users[:3]]
    assert sorted(run.stdout.readline() for run in runs) == ["0\n", "1\n", "2\n"]
    refusal = users[3].gpuyard("run", "--", "true", status=125).stderr
    assert all(str(user.user) in refusal for user in users[:3])


def test_one_user_with_two_homes_waits_for_the_others_job(neighbours):
    first = neighbours()
    holder = start_run(first, "--gpus", "3")
    assert holder.stdout.readline() == "0,1,2\n"
    waiter = start_run(neighbours(first.user), "--wait")
    assert "waiting" in waiter.stderr.readline()
    holder.terminate()
    assert waiter.stdout.readline() == "0\n"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_claim_outlasts_its_daemon_passes_to_the_next_and_ends_with_the_job(neighbours, how):
    first = neighbours()
    holder = start_run(first, "--gpus", "3")
    assert holder.stdout.readline() == "0,1,2\n"
    assert first.stop_daemons(how) == 1
    second = neighbours(first.user)
    second.gpuyard("run", "--", "true", status=125)
    assert "held by" in first.gpuyard("run", "--", "true", status=125).stderr
    assert first.stop_daemons(how) == 1
    second.gpuyard("run", "--", "true", status=125)
    holder.send_signal(signal.SIGKILL)
    second.gpuyard("run", "--", "true", status=125)
    os.killpg(holder.pid, signal.SIGKILL)
    second.gpuyard("run", "--wait", "--gpus", "3", "--", "true")


@pytest.mark.root
def test_a_system_daemon_that_starts_later_neither_books_nor_stops_what_a_personal_one_has_booked(machine, neighbours):
    user = neighbours()
    job = machine.start_job("gpuyard-workload", "--gpu-memory", "1GiB", gpus=1, **user.identity)
    machine.env["GPUYARD_SOCKET"] = str(machine.socket)
    machine.start_daemon(config="[enforce]\nnon_env_processes = 'stop'\ngrace = 0")
    eventually(lambda: "gpuyard-workloa" in machine.gpuyard("gpus").stdout)
    assert f"booked by {user.user} through another gpuyard daemon" in machine.gpuyard("gpus").stdout
    stray = machine.start_unbooked(2)
    assert stray.wait(20) == -signal.SIGTERM
    assert job.poll() is None
    assert {incident["uid"] for incident in incidents(machine)} == {0}
    assert machine.gpuyard("run", "--gpus", "2", "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES").stdout == "1,2\n"


@pytest.mark.root
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_claims_of_roots_daemon_last_through_its_restart(machine, neighbours, how):
    system = {"env": {"GPUYARD_SOCKET": str(machine.socket)}}
    machine.start_daemon(**system)
    holder = machine.start_job("sleep", "60", gpus=3, **system)
    user = neighbours()
    waiter = start_run(user, "--wait")
    assert "waiting" in waiter.stderr.readline()
    machine.stop_daemon(how)
    assert "through another" in user.gpuyard("run", "--", "true", status=125).stderr
    machine.start_daemon(**system)
    assert "through another" in user.gpuyard("run", "--", "true", status=125).stderr
    holder.terminate()
    assert waiter.stdout.readline() == "0\n"
