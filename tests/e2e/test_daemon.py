"""The daemon's processes, its socket, and what survives them."""

import contextlib
import json
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import ADA, children_of, eventually, fetch, is_running


def test_after_kill_9_a_new_daemon_holds_the_booking_and_goes_on_with_the_job(node):
    job = node.start_job(
        "sh", "-c", "gpuyard-workload --seconds 1 --cpu 0.5 --gpu-load 50; times; read x", gpus=1, stdin=subprocess.PIPE
    )
    children = children_of(node.daemon.pid)
    node.stop_daemon(signal.SIGKILL)
    eventually(lambda: not any(is_running(pid) for pid in children.values()))
    job.stdout.readline()
    spent = sum(float(seconds) for seconds in re.findall(r"m([\d.]+)s", job.stdout.readline()))
    node.start_daemon("--simulate", "2x16GiB")
    assert node.gpu_states() == ["booked", "free"]
    assert "exit 0" in job.communicate("\n")[1]
    report = node.report(job.id)
    assert report["cpu"]["seconds"] == pytest.approx(spent, abs=0.05)
    assert [event["kind"] for event in report["events"]] == ["gap"]
    assert node.run_job("true")["id"] == "e2"


def test_a_job_ends_with_its_own_status_when_the_daemon_is_gone_or_stopped(node):
    jobs = [node.start_job("sh", "-c", "read x; exit 9", stdin=subprocess.PIPE) for _ in range(2)]
    for job, how in zip(jobs, (signal.SIGSTOP, signal.SIGKILL), strict=True):
        node.daemon.send_signal(how)
        assert f"job {job.id} ended, exit 9. There is no report now" in job.communicate("\n")[1]
        assert job.returncode == 9
    node.start_daemon()
    eventually(lambda: all(job["end"] for job in node.json("jobs")["jobs"]))


def test_a_daemon_that_was_stopped_still_hears_how_the_command_ended(node):
    job = node.start_job("sh", "-c", "read x; gpuyard-workload --seconds 0.5 --cpu 0.5; exit 3", stdin=subprocess.PIPE)
    node.daemon.send_signal(signal.SIGSTOP)
    job.communicate("\n")
    node.daemon.send_signal(signal.SIGCONT)
    assert eventually(lambda: node.report(job.id)["outcome"]) == "exit 3"
    assert node.report(job.id)["cpu"]["seconds"] > 0.05


def test_a_clean_stop_saves_every_sample(node):
    job = node.start_job("sleep", "60")
    rows = eventually(lambda: len(rows := node.rows(job.id)) > 2 and rows)
    assert node.stop_daemon() == 0
    node.start_daemon()
    assert node.rows(job.id)[: len(rows)] == rows


@pytest.mark.root
def test_the_web_process_has_no_privileges_and_no_files(node):
    assert fetch(f"{node.url}/healthz")[0] == 200
    web = Path(f"/proc/{children_of(node.daemon.pid)['gpuyard-web']}")
    status = dict(line.split(":\t") for line in (web / "status").read_text().splitlines())
    assert "0" not in status["Uid"].split() + status["Gid"].split() + status["Groups"].split()
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"]) == (0, "1")
    assert not any(str(node.state) in str(link.readlink()) for link in (web / "fd").iterdir())


def test_the_socket_ignores_unknown_fields_and_refuses_the_rest(node):
    assert "version" in node.ask({"version": 1, "op": "ping", "later": {"field": 1}})
    for line in (
        "hello",
        "[]",
        '{"op":"launch"}',
        '{"op":"ping","version":2}',
        '{"op":"book","gpus":-1}',
        "[" * 60000,
        "x" * 70000,
    ):
        assert node.ask(line)["error"]["code"] == "invalid"


def test_silent_clients_keep_nobody_waiting(node):
    with contextlib.ExitStack() as stack:
        for _ in range(50):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(node.socket))
            client.send(b'{"op":')
        assert node.run_job("true")["exit_code"] == 0


@pytest.mark.root
def test_clients_find_the_system_daemon_and_start_no_other_when_it_is_down(machine):
    del machine.env["GPUYARD_SOCKET"]
    script = f"""
        mount -t tmpfs -o mode=755 none /run && mount -t tmpfs -o mode=755 none /var/lib
        as_ada() {{ setpriv --reuid {ADA} --regid {ADA} --clear-groups "$@"; }}
        gpuyard daemon --simulate 1x16GiB --listen 127.0.0.1:0 --config /dev/null &
        until test -S /run/gpuyard/gpuyard.sock; do sleep 0.05; done
        as_ada gpuyard run -- gpuyard-workload --seconds 0.1 --gpu-load 5 && gpuyard jobs --json
        kill $!; wait; rm -r /run/gpuyard
        as_ada gpuyard run -- true
    """
    ran = machine.call("unshare", "--mount", "sh", "-c", script, status=125)
    assert json.loads(ran.stdout)["jobs"][0]["user"] == str(ADA)
    assert "ask its admin to start it" in ran.stderr
