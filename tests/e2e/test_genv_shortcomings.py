"""What goes wrong in Genv, seen through its own commands to go right."""

import os
import pwd
import resource
import signal

import pytest
from harness import ADA, BEN, PYTHON, eventually, is_running
from plumbing import book, genv, hold, out, snapshot, work_in

WHO_HAS_WHAT = "devices query --query eids"

# Gives a PID to a second process, inside a PID namespace where nothing else takes it first.
REUSE_A_PID = """
import signal, subprocess, sys

def start_daemon():
    daemon = subprocess.Popen(sys.argv[1:], stderr=subprocess.PIPE, text=True)
    assert any("pages at" in line for line in daemon.stderr)
    return daemon

holder = subprocess.Popen(["sleep", "600"])
daemon = start_daemon()
subprocess.run(f"genv envs activate --eid old --pid {holder.pid}".split())
subprocess.run("genv devices attach --eid old --count 2".split())
daemon.kill(), daemon.wait(), holder.kill(), holder.wait()

with open("/proc/sys/kernel/ns_last_pid", "w") as file:
    file.write(str(holder.pid - 1))
assert subprocess.Popen(["sleep", "600"]).pid == holder.pid
daemon = start_daemon()
print("ready", flush=True)
signal.pause()
"""


def test_killing_the_daemon_in_the_middle_of_changes_loses_no_booking(node):
    book(node, "train")
    hold(node, "busy")
    change = "genv devices attach --eid busy --count 1 && genv devices detach --eid busy --quiet"
    for _ in range(3):
        changer = node.start("sh", "-c", f"while {change}; do :; done")
        assert [changer.stdout.readline() for _ in range(3)] == ["1\n"] * 3
        node.stop_daemon(signal.SIGKILL)
        os.killpg(changer.pid, signal.SIGKILL)
        node.start_daemon("--simulate", "2x16GiB")
        assert out(node, "devices find --eid train") == "0\n"
        assert out(node, "devices attach --eid busy --count 1") == "1\n"


def test_a_listing_writes_nothing(node):
    book(node, "train")
    assert "train" in node.call("sh", "-c", "ulimit -f 0; genv envs && genv devices").stdout
    assert "cannot write" in node.call("sh", "-c", "genv envs >/dev/full", status=1).stderr
    assert out(node, WHO_HAS_WHAT) == "train\n\n"


def test_a_booking_that_cannot_be_saved_is_refused_and_the_rest_stay(node):
    book(node, "train")
    hold(node, "late")
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(node.daemon.pid, resource.RLIMIT_FSIZE, (0, unlimited))
    assert genv(node, "devices attach --eid late --count 1", status=1).stdout == ""
    assert out(node, WHO_HAS_WHAT) == "train\n\n"
    resource.prlimit(node.daemon.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert out(node, "devices attach --eid late --count 1") == "1\n"


@pytest.mark.root
def test_a_reused_pid_holds_nothing(machine):
    isolated = ["unshare", "--pid", "--fork", "--mount-proc"]
    if machine.call(*isolated, "test", "-w", "/proc/sys/kernel/ns_last_pid", status=None).returncode != 0:
        pytest.skip("this machine does not let a test choose PIDs")
    daemon = machine.daemon_command("--simulate", "2x16GiB")
    story = machine.start(*isolated, PYTHON, "-c", REUSE_A_PID, *daemon)
    assert [story.stdout.readline() for _ in range(2)] == ["0,1\n", "ready\n"]
    eventually(lambda: out(machine, "envs --no-header") == "")
    assert out(machine, WHO_HAS_WHAT) == "\n\n"


def test_a_job_that_outlives_its_shell_keeps_its_gpu(node):
    shell = book(node, "train")
    job = work_in(node, "train", 0, "--gpu-memory", "15000MiB")
    shell.kill()
    eventually(lambda: out(node, "envs query --query eid pids") == "train,\n")
    book(node, "next")
    assert out(node, WHO_HAS_WHAT) == "train\nnext\n"
    assert is_running(job.pid)


@pytest.mark.root
def test_nobody_changes_what_is_anothers(node):
    adas = book(node, "train", ADA)
    bens = book(node, "debug", BEN)
    for line in (
        "envs config --eid train gpu-memory --gpu-memory 1m",
        "envs config --job e1 name --name 'x;whoami'",
        "devices attach --eid train --count 0",
        "devices detach --eid train",
    ):
        assert "only its owner or root" in genv(node, line, user=BEN, status=1).stderr
    for line in (f"envs deactivate --pid {adas.pid}", f"envs activate --eid debug --pid {adas.pid}"):
        assert "another user's" in genv(node, line, user=BEN, status=1).stderr
    for holder in (f"--pid {bens.pid}", "--kernel-id k"):
        assert f"--uid {ADA}" in genv(node, f"envs activate --eid y --uid {ADA} {holder}", user=BEN, status=1).stderr
    genv(node, "devices attach --eid debug --index 0 --allow-over-subscription", user=BEN, status=1)

    assert out(node, "devices --reset query --query eids", user=BEN) == "train\n\n"
    assert out(node, "envs --reset query --query eid config.name config.gpu_memory", user=BEN) == "train,,\n"
    assert out(node, "envs --reset --no-header") == ""
    assert is_running(adas.pid)


@pytest.mark.root
def test_two_users_may_choose_one_eid_or_kernel_id(node):
    book(node, "train", ADA)
    book(node, "train", BEN)
    assert [out(node, "devices find --eid train", user=user) for user in (ADA, BEN)] == ["0\n", "1\n"]
    assert "several users" in genv(node, "devices detach --eid train", status=2).stderr
    assert [environment["eid"] for environment in snapshot(node, "envs")] == ["train", "e2"]
    assert out(node, "devices detach --job e2") == "\n"

    genv(node, "envs activate --eid train --kernel-id k", user=BEN)
    assert [out(node, "envs find --kernel-id k", user=user) for user in (ADA, BEN)] == ["", "train\n"]


def test_the_user_and_the_quota_follow_the_uid(machine):
    name = pwd.getpwuid(os.getuid()).pw_name
    machine.start_daemon("--simulate", "2x16GiB", config=f"[limits.users.{name}]\nmax_gpus = 1\n")
    as_bob = {"LOGNAME": "bob", "USER": "bob"}
    genv(machine, f"envs activate --eid x --pid {os.getpid()} --username bob", env=as_bob)
    assert out(machine, "envs query --query username", env=as_bob) == f"{name}\n"
    assert "quota" in genv(machine, "devices attach --eid x --count 2", env=as_bob, status=1).stderr


def test_sizes_are_checked_and_a_new_one_is_booked(node):
    book(node, "first", memory="4GB")
    resize = "envs config --eid first gpu-memory --gpu-memory"
    for size in ("0", "-4g", "lots", "4 parsecs"):
        assert "cannot read the size" in genv(node, f"{resize}='{size}'", status=2).stderr
    assert "cannot read --count" in genv(node, "envs config --eid first gpus --count=-1", status=2).stderr
    genv(node, f"{resize} 999g", status=1)
    assert snapshot(node, "devices")[0]["attachments"][0]["gpu_memory"] == "4g"

    genv(node, f"{resize} 16g")
    book(node, "second", memory="12g")
    assert out(node, WHO_HAS_WHAT) == "first\nsecond\n"
    hold(node, "huge")
    genv(node, "envs config --eid huge gpu-memory --gpu-memory 999g")
    genv(node, "devices attach --eid huge --count 1 --allow-over-subscription", status=1)


@pytest.mark.root
def test_a_gpu_in_use_without_a_booking_is_not_handed_out(node):
    node.start_unbooked(0, user=ADA)
    eventually(lambda: node.gpu_states() == ["in-use", "free"])
    book(node, "x", BEN)
    assert out(node, WHO_HAS_WHAT) == "\nx\n"
    assert "without a booking" in genv(node, "devices attach --eid x --index 0", user=BEN, status=1).stderr


def test_gpus_that_are_added_later_are_listed_and_booked(node):
    book(node, "x")
    node.stop_daemon()
    node.start_daemon("--simulate", "4x16GiB")
    assert out(node, "devices attach --eid x --index 3") == "0,3\n"
    assert out(node, WHO_HAS_WHAT) == "x\n\n\nx\n"


def test_what_the_driver_cannot_tell_is_missing(machine):
    machine.simulate("gpu1.errors = nvmlDeviceGetMemoryInfo:4", "unknown_process_memory = yes")
    machine.start_daemon("--simulate", "2x16GiB")
    machine.start_unbooked(0)
    assert out(machine, "devices query --query index total_memory") == "0,16384mi\n1,\n"
    assert snapshot(machine, "devices")[1]["total_memory"] is None
    (process,) = eventually(lambda: snapshot(machine, "processes"))
    assert process["used_gpu_memory"] == [{"index": 0, "gpu_memory": None}]


def test_a_hung_gpu_stalls_nobody(node):
    book(node, "stuck")
    node.simulate("gpu0.state = hung")
    eventually(lambda: node.gpu_states() == ["hung", "free"])
    book(node, "next")
    assert out(node, WHO_HAS_WHAT) == "stuck\nnext\n"


def test_a_broken_driver_is_named_and_bookings_outlast_it(node):
    book(node, "x")
    node.stop_daemon()
    node.simulate("init = not-loaded")
    node.start_daemon("--simulate", "2x16GiB")
    listed = genv(node, "devices query --query index eids total_memory")
    assert listed.stdout == "0,x,\n"
    assert "no GPUs: " in listed.stderr
    assert "driver" in genv(node, "devices attach --eid x --count 2", status=1).stderr
