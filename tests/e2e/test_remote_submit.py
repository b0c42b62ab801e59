"""`remote submit`, `logs`, `wait` and `cancel`, and `remote run --detach`, through real sshds."""

import json
import re
import signal
import time

from harness import eventually, is_running

GATED = ["sh", "-c", "echo begun; until [ -e go ]; do sleep 0.1; done; echo ended"]


def submit(pool, *words, **options):
    return pool.remote("submit", *words, **options).stdout.strip()


def start_remote(pool, *words):
    return pool.laptop.start("gpuyard", "remote", "-H", ",".join(pool.hosts), *words)


def states(host):
    return [job["state"] for job in host.json("jobs", "--state", "waiting,running,succeeded,failed,cancelled")["jobs"]]


def test_a_job_waits_on_the_host_that_can_serve_it_and_is_followed_from_before_its_start(pool):
    pool.add("small", "1x16GiB")
    big = pool.add("big")
    blocker = big.start_job("sleep", 600, gpus=1)
    job = submit(pool, "--gpus", 2, "--", *GATED)
    assert job == "big:e2"
    follow = start_remote(pool, "logs", "-f", job)
    assert "has not started" in follow.stderr.readline()
    assert (
        json.loads(pool.remote("wait", job, "--timeout", "1s", "--json", status=124).stdout)["jobs"][0]["host"] == "big"
    )
    waiting = start_remote(pool, "wait", job)
    blocker.terminate()
    assert follow.stdout.readline() == "begun\n"
    (pool.laptop.folder / "go").touch()
    assert (follow.wait(20), waiting.wait(20)) == (0, 0)
    assert re.match(r"ended\ngpuyard: job e2", follow.stdout.read())
    assert waiting.stdout.read().startswith("[big] job e2")


def test_login_files_count_for_the_job_and_for_finding_its_log(pool):
    host = pool.add("g1")
    (host.folder / ".profile").write_text("echo Welcome; export XDG_STATE_HOME=$HOME/elsewhere SEED=7\n")
    script = 'printf "{task} $SEED $PYTHONUNBUFFERED $PWD\\0\\n"; exit {task}'
    job = json.loads(submit(pool, "--json", "--array", "0-1", "--", "sh", "-c", script))
    assert (job["host"], job["id"], job["tasks"]) == ("g1", "e1", 2)
    assert job["log"].startswith(f"{host.folder}/elsewhere/")
    pool.remote("wait", "e1_0")
    pool.remote("wait", "last", status=1)
    assert pool.remote("logs", "e1_1").stdout.startswith(f"1 7 1 {pool.laptop.folder}\0\n")


def test_after_follows_its_host_and_cancel_and_last_span_the_pool(pool):
    first, second = pool.add("g1", "1x16GiB"), pool.add("g2", "1x16GiB")
    assert submit(pool, "--name", "lr", "sleep", 600) == "g1:e1"
    eventually(lambda: first.gpu_states() == ["booked"])
    assert submit(pool, "--after", "g1:e1", "--name", "next", "true") == "g1:e2"
    time.sleep(1)
    assert submit(pool, "--name", "lr", "sleep", 600) == "g2:e1"
    assert "one host" in pool.remote("submit", "--after", "g1:e1,g2:e1", "true", status=2).stderr
    assert pool.remote("cancel", "last", "g1:e2").stdout == "Cancelled g2:e1, g1:e2.\n"
    assert json.loads(pool.remote("cancel", "--name", "lr", "--json").stdout)["cancelled"][0] == "g1:e1"
    pool.remote("wait", "g1:e1", "g2:e1", status=1)
    assert states(first) + states(second) == ["cancelled"] * 3


def test_mistakes_get_their_line_and_their_code(pool):
    host = pool.add("g1")
    for words, status, code, advice in [
        ("submit --json trian", 2, "invalid", "command not found"),
        ("submit --json --array 3-1 true", 2, "invalid", "3-1"),
        ("submit --json --gpus 3 true", 1, "refused", "only 2 GPUs"),
        ("submit --json --after e9 true", 1, "not-found", "e9"),
        ("logs --json e9", 1, "not-found", "e9"),
        ("wait --json e9", 1, "not-found", "e9"),
        ("cancel --json e9", 1, "not-found", "e9"),
        ("cancel --json --name lr", 1, "not-found", "lr"),
        ("cancel --json other:e1", 2, "invalid", "not in the pool"),
    ]:
        ran = pool.remote(*words.split(), status=status)
        assert json.loads(ran.stdout)["error"]["code"] == code, words
        assert advice in ran.stderr, words
    assert states(host) == []
    assert "name one host" in pool.remote("stop", "e1", hosts="g1,g2", status=2).stderr
    assert "HOST:last" in pool.remote("cancel", "last", hosts="g1,down", status=1).stderr
    assert "down" in pool.remote("cancel", "--all", hosts="g1,down", status=1).stderr


def test_a_detached_job_outlives_the_connection_and_the_printed_lines_work(pool):
    host = pool.add("g1")
    ran = pool.remote("run", "--detach", "--", "sh", "-c", 'echo "pid $$"; sleep 600; true')
    assert ran.stdout == "g1 e1\n"
    assert "with GPU 0" in ran.stderr
    assert host.gpu_states() == ["booked", "free"]
    follow = pool.laptop.start("sh", "-c", re.search(r"To follow it:\s+\$ (.*)", ran.stderr)[1])
    job = int(follow.stdout.readline().split()[1])
    pool.laptop.call("sh", "-c", re.search(r"To stop it:\s+\$ (.*)", ran.stderr)[1])
    assert "job e1" in follow.stdout.read()
    assert not is_running(job)
    assert states(host) == ["cancelled"]


def test_stop_with_kill_does_not_wait_for_a_job_that_ignores_sigterm(pool):
    host = pool.add("g1")
    pool.remote("run", "--detach", "--", "sh", "-c", "trap '' TERM; touch ready; sleep 600")
    eventually((pool.laptop.folder / "ready").exists)
    pool.remote("stop", "--kill", "e1")
    eventually(lambda: states(host) == ["cancelled"], 5)


def test_detach_is_refused_where_it_would_have_to_wait(pool):
    full, strict = pool.add("full", "1x16GiB"), pool.add("strict", config="[limits]\nmax_gpus = 1\n")
    for host in (full, strict):
        host.start_job("sleep", 600, gpus=1)
    said = pool.remote("run", "--detach", "touch", "ran", status=125).stderr
    assert "[full]" in said
    assert "[strict]" in said
    eventually(lambda: "waiting" not in states(full) + states(strict))
    assert not (pool.laptop.folder / "ran").exists()


def test_detach_waits_on_every_host_and_runs_on_one(pool):
    hosts = [pool.add(name, "1x16GiB") for name in ("g1", "g2")]
    blockers = [host.start_job("sleep", 600, gpus=1) for host in hosts]

    def waits_on_both():
        waiter = start_remote(pool, "run", "--detach", "--wait", "sh", "-c", "echo ran >>runs")
        assert all("waiting" in waiter.stderr.readline() for _ in hosts)
        return waiter

    waits_on_both().send_signal(signal.SIGINT)
    eventually(lambda: all(sorted(states(host)) == ["cancelled", "running"] for host in hosts))

    waiter = waits_on_both()
    # Both grant before it can choose.
    waiter.send_signal(signal.SIGSTOP)
    for blocker in blockers:
        blocker.terminate()
    eventually(lambda: all(host.report("e3")["state"] == "running" for host in hosts))
    waiter.send_signal(signal.SIGCONT)
    assert waiter.wait(20) == 0
    eventually(lambda: all(host.report("e3")["end"] for host in hosts))
    assert sorted(host.report("e3")["state"] for host in hosts) == ["cancelled", "succeeded"]
    assert (pool.laptop.folder / "runs").read_text() == "ran\n"
