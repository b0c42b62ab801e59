"""`--wait`, and bookings under a daemon that keeps being killed."""

import random
import signal
import time
from collections import Counter

import pytest
from harness import eventually


def wait_in_line(node, name, *flags, command=("true",), **options):
    """Gives the process once it has been told its place."""
    waiter = node.start("gpuyard", "run", "--wait", "--name", name, *flags, "--", *command, **options)
    waiter.told = waiter.stderr.readline()
    assert "waiting, place" in waiter.told
    return waiter


def line(node):
    return [waiter["name"] for waiter in node.json("queue")["queue"]]


def test_a_waiter_is_told_its_place_and_leaves_on_ctrl_c(node):
    holder = node.start_job("sleep", "60", gpus=2)
    first = wait_in_line(node, "first")
    second = wait_in_line(node, "second", "--gpu-memory", "4GiB")
    assert "place 2 of 2: no GPU has that much left" in second.told
    assert "1 x 4.0 GiB" in node.gpuyard("queue").stdout.splitlines()[2]
    first.send_signal(signal.SIGINT)
    assert first.wait() == -signal.SIGINT
    assert "place 1 of 1" in second.stderr.readline()
    holder.terminate()
    assert second.wait() == 0
    assert [job["name"] for job in node.json("jobs")["jobs"]] == ["second", "sh"]
    assert node.gpuyard("queue").stdout == "Nobody is waiting.\n"


def test_a_waiter_that_is_suspended_keeps_its_place_and_holds_up_nobody(node):
    holder = node.start_job("sleep", "60", gpus=1)
    sleeper = wait_in_line(node, "sleeper", "--gpus", "2")
    sleeper.send_signal(signal.SIGSTOP)
    # It may be told a place first, if the daemon has yet to notice.
    assert node.gpuyard("run", "--wait", "--", "true").returncode == 0
    assert line(node) == ["sleeper"]
    holder.terminate()
    sleeper.send_signal(signal.SIGCONT)
    assert sleeper.wait() == 0


SWEEP = "for i in $(seq 100); do gpuyard run --wait --name $i -- echo $i 2>>told & done; wait"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_sweep_survives_a_restart_in_order(machine, how):
    machine.start_daemon("--simulate", "1x16GiB")
    holder = machine.start_job("sleep", "60", gpus=1)
    told = machine.folder / "told"
    told.touch()
    sweep = machine.start("bash", "-c", SWEEP)
    eventually(lambda: told.read_text().count("waiting, place") >= 100)
    order = line(machine)
    assert len(order) == 100
    machine.stop_daemon(how)
    machine.start_daemon("--simulate", "1x16GiB")
    assert line(machine) == order
    holder.terminate()
    assert sweep.communicate()[0].split() == order


HOLD = 'entry="$GPUYARD_JOB_ID $CUDA_VISIBLE_DEVICES $0"; echo "+ $entry" >>ledger; sleep 0.2; echo "- $entry" >>ledger'
# In quarters of a card, which has 15.75 GiB to hand out.
SHAPES = [(("--gpus", "2"), 4), ((), 4), (("--gpu-memory", "7.8GiB"), 2), *[(("--gpu-memory", "3.9GiB"), 1)] * 3]
RETRY = 'until gpuyard run --wait "$@"; do test $? = 125 || exit 1; sleep 0.3; done 2>/dev/null'


def test_no_card_is_over_booked_and_no_booking_lost_while_the_daemon_is_killed(machine):
    """The jobs keep the ledger themselves, so it does not rest on the daemon's word."""
    chance = random.Random(4)
    machine.start_daemon("--simulate", "6x16GiB")
    lasting = machine.start_job("sleep", "600", gpus=1)
    clients = []
    for _ in range(200):
        flags, quarters = chance.choice(SHAPES)
        clients.append(
            machine.start("sh", "-c", RETRY, "sh", *flags, "--", "sh", "-c", HOLD, quarters, stdout=None, stderr=None)
        )
    kills = 0
    while any(client.poll() is None for client in clients):
        time.sleep(chance.uniform(0.05, 1.0))
        machine.stop_daemon(signal.SIGKILL)
        machine.start_daemon("--simulate", "6x16GiB")
        kills += 1
    assert kills >= 3
    assert [client.returncode for client in clients] == [0] * 200

    booked = Counter({"0": 4})
    started = []
    for entry in (machine.folder / "ledger").read_text().splitlines():
        sign, job, gpus, quarters = entry.split()
        started += [job] * (sign == "+")
        for gpu in gpus.split(","):
            booked[gpu] += int(sign + quarters)
            assert booked[gpu] <= 4, entry
    assert len(set(started)) == 200
    jobs = {job["id"]: job for job in machine.json("jobs")["jobs"]}
    assert set(started) <= set(jobs)
    assert jobs[lasting.id]["end"] is None
    eventually(lambda: machine.gpu_states() == ["booked"] + ["free"] * 5)
