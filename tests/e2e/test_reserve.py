"""`reserve`, and GPUs that are kept, as the commands and the API show them."""

import re
import signal
import time
from datetime import datetime

import pytest
from harness import eventually
from test_queue import wait_in_line


def seconds_ahead(text):
    return datetime.fromisoformat(text).timestamp() - time.time()


def test_a_reservation_is_shown_outlasts_the_daemon_and_is_released(machine):
    machine.start_daemon("--simulate", "2x16GiB")
    made = machine.gpuyard("reserve", "--gpus", "1", "--from", "now", "--for", "1h", "--name", "demo")
    assert made.stdout == "r1\n"
    later = machine.json("reserve", "--gpus", "2", "--from", "2h", "--for", "30m")
    assert (later["id"], later["gpus"]) == ("r2", [0, 1])
    assert seconds_ahead(later["from"]) == pytest.approx(7200, abs=60)
    machine.stop_daemon(signal.SIGKILL)
    machine.start_daemon("--simulate", "2x16GiB")

    eventually(lambda: machine.gpu_states() == ["kept", "free"])
    status = machine.json("gpus")
    assert [one["id"] for one in status["reservations"]] == ["r1", "r2"]
    assert status["gpus"][0]["kept_for"]["reservation_id"] == "r1"
    assert status["gpus"][0]["bookable_bytes"] == 0
    table = machine.gpuyard("gpus").stdout
    assert "(reservation r1, demo)" in table
    assert "when it is reserved" in table
    assert machine.gpuyard("release", "r1").stdout == "Released reservation r1.\n"
    assert machine.gpu_states() == ["free", "free"]


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["reserve", "--from", "soon", "--for", "1h"], 2, "cannot read the time 'soon'"),
        (["reserve", "--from", "yesterday", "--for", "1h"], 2, "has passed"),
        (["reserve", "--from", "30d", "--for", "1h"], 1, "at most 14d 00h ahead"),
        (["reserve", "--from", "now"], 2, "for how long"),
        (["reserve", "--gpus", "3", "--from", "now", "--for", "1h"], 1, "only 2 GPUs"),
        (["release", "r7"], 1, "no reservation 'r7'"),
    ],
)
def test_bad_input_gets_one_line(node, words, status, said):
    ran = node.gpuyard(*words, status=status)
    assert ran.stdout == ""
    assert said in ran.stderr
    assert ran.stderr.count("\n") == 1


def test_a_kept_gpu_is_never_called_free_and_a_short_job_has_it_meanwhile(node):
    holder = node.start("gpuyard", "run", "--time", "2h", "--", "sleep", "60")
    eventually(lambda: node.gpu_states() == ["booked", "free"])
    large = wait_in_line(node, "large", "--gpus", "2")
    status = node.json("gpus")
    assert [gpu["state"] for gpu in status["gpus"]] == ["booked", "kept"]
    assert status["queue"] == node.json("queue")["queue"]
    assert status["queue"][0]["estimated_start"] == status["gpus"][0]["holders"][0]["until"]
    assert re.search("in (1h 59m|2h 00m)", node.gpuyard("queue").stdout)
    screen = node.gpuyard("top", "--once").stdout
    assert "0 of 2 GPUs free  1 kept" in screen
    assert "kept for" in screen
    assert node.json("top")["node"]["gpus"][1]["state"] == "kept"

    assert "with --time 1h5" in node.gpuyard("run", "--", "true", status=125).stderr
    assert node.gpuyard("run", "--time", "1h", "--", "true").returncode == 0
    holder.terminate()
    assert large.wait() == 0


def test_a_pool_does_not_offer_a_kept_gpu(pool):
    first = pool.add("first", "1x16GiB")
    second = pool.add("second", "2x16GiB")
    first.start_job("sleep", "60", gpus=1)
    second.start_job("sleep", "60", gpus=1)
    wait_in_line(second, "large", "--gpus", "2")
    listed = pool.laptop.json("remote", "-H", "first,second", "devices")
    assert [host["available"] for host in listed["hosts"]] == [0, 0]
    assert "kept for" in pool.laptop.gpuyard("remote", "-H", "first,second", "run", "--", "true", status=125).stderr
