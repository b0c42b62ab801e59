"""What `remote` lists, enforces and serves, on hosts with gpuyard and on one that answers as Genv does."""

import json
import os
import pwd
import re
import time

import pytest
from harness import ADA, BEN, eventually, fetch, is_running
from offenders import Shell
from plumbing import book

ME = pwd.getpwuid(os.getuid()).pw_name
THEN = "01/03/2026 09:00:00"
CONFIG = {"name": "a,\x1b[2Jb", "gpu_memory": None, "gpus": 1}
ENVIRONMENT = {
    "eid": "7",
    "uid": 2001,
    "creation": THEN,
    "username": "ada",
    "config": CONFIG,
    "pids": [7],
    "kernel_ids": [],
}
PROCESS = {"pid": 8, "used_gpu_memory": [{"index": 0, "gpu_memory": "10mi"}], "eid": "7"}
DEVICE = {"index": 0, "total_memory": "16384mi", "attachments": [{"eid": "7", "gpu_memory": None, "time": THEN}]}
GENV = """#!/bin/sh
case "$*" in
  "usage snapshot") cat all ;;
  "usage snapshot --type "*) cat "$4" ;;
  "usage execute") cat >orders ;;
  "enforce --interval 0") ;;
  *) echo "genv: error: invalid choice: '$1'" >&2; exit 2 ;;
esac
"""


def add_without_gpuyard(pool, name, **programs):
    host = pool.add(name, None, env={"PATH": f"{pool.laptop.folder}/{name}:/usr/bin:/bin"})
    (pool.laptop.folder / name).mkdir()
    for program, text in {"nvidia-smi": "#!/bin/sh\necho '0, 41, [N/A], 10, 16384'\n", **programs}.items():
        (pool.laptop.folder / name / program).write_text(text)
        (pool.laptop.folder / name / program).chmod(0o755)
    return host


@pytest.fixture
def old(pool):
    host = add_without_gpuyard(pool, "old", genv=GENV)
    parts = {"envs": {"envs": [ENVIRONMENT]}, "devices": {"devices": [DEVICE]}, "processes": {"processes": [PROCESS]}}
    for name, content in (parts | {"all": parts}).items():
        (host.folder / name).write_text(json.dumps(content))
    return host


def test_listings_take_in_genvs_hosts_and_their_text_stays_text(pool, old):
    book(pool.add("new"), "train")
    assert pool.remote("devices", "--format", "csv").stdout == (
        "HOST,TOTAL,AVAILABLE\nold,1,0\nnew,2,1\n\nTotal 3 devices with 1 available on 2 hosts\n"
    )
    lines = pool.remote("envs").stdout.splitlines()
    assert lines[0] == "HOST                     ID      USER            NAME            CREATED"
    assert lines[1].split()[:4] == ["old", "7", "ada", "a,\\x1b[2Jb"]
    assert re.fullmatch(rf"new +\S+ +{ME} .* seconds? ago", lines[2])
    assert lines[3:] == ["", "Total 2 environments on 2 hosts"]
    query = pool.remote("query", "--name", CONFIG["name"], "--query", "hostname", "eid", "creation")
    assert query.stdout == f"old,7,{THEN}\n"
    assert [one["id"] for one in json.loads(pool.remote("envs", "--json").stdout)["environments"]] == [None, "e1"]
    assert "on old (it runs Genv" in pool.remote("jobs").stderr

    (old.folder / "devices").write_text("{")
    assert "on old (this is not what" in pool.remote("devices").stderr


def test_jobs_are_merged_and_an_id_that_repeats_needs_its_host(pool):
    one, two = pool.add("one"), pool.add("two")
    for host, command in ((one, "true"), (two, "id"), (one, "pwd")):
        host.run_job(command)
        time.sleep(1)  # Hosts tell starts to the second.
    rows = [line.split()[:3] for line in pool.remote("jobs").stdout.splitlines()]
    assert rows == [["HOST", "ID", "NAME"], ["one", "e2", "pwd"], ["two", "e1", "id"], ["one", "e1", "true"]]
    listed = json.loads(pool.remote("jobs", "--json", "--limit", "2", "--since", "1h").stdout)["jobs"]
    assert [(job["host"], job["id"]) for job in listed] == [("one", "e2"), ("two", "e1")]

    assert "one:e1, two:e1" in pool.remote("report", "e1", status=2).stderr
    assert json.loads(pool.remote("report", "two:e1", "--json").stdout) == two.report("e1") | {"host": "two"}
    alone = pool.remote("report", "e2")
    assert re.search(r"(?s)On one:.*pwd.*ssh -L (\d+):127.0.0.1:\1 one", alone.stdout)
    assert alone.stderr == ""
    assert "no host has a job 'e9'" in pool.remote("report", "e9", status=1).stderr


def test_a_host_answers_for_its_own_jobs_though_it_has_an_address_to_ask(pool):
    host = pool.add("one")
    (host.folder / ".config/gpuyard").mkdir(parents=True)
    (host.folder / ".config/gpuyard/gpuyard.toml").write_text(f'[client]\nurl = "{host.url}/elsewhere"\n')
    assert pool.remote("report", "7", status=1).stderr.startswith("gpuyard: no host has a job '7'")


@pytest.mark.root
def test_a_private_host_that_lacks_a_job_has_not_failed(pool):
    host = pool.add("private", config="[web]\nprivate = true\n")
    login = host.folder / "login"
    login.write_text(login.read_text().replace('exec "$SHELL" -c', f'exec setpriv --reuid {ADA} "$SHELL" -c'))
    host.run_job("true")
    assert pool.remote("report", "e1", status=1).stderr.startswith("gpuyard: no host has a job 'e1'")


def test_top_shows_every_host_and_why_one_is_missing(pool):
    pool.add("one").start_job("sleep", "60", gpus=1, flags=["--name", "training"])
    frame = pool.remote("top", hosts="one,down").stdout
    assert "training" in frame
    assert "Connection refused" in frame
    pool.remote("top", hosts="down", status=1)
    (host,) = json.loads(pool.remote("top", "--json").stdout)["hosts"]
    assert (host["host"], host["jobs"][0]["name"]) == ("one", "training")


def test_a_quota_is_summed_over_hosts_and_the_first_is_trimmed_first(pool):
    first, second = Shell(pool.add("one")).activate(), Shell(pool.add("two")).activate(gpus=2)
    stopped, spared = first.start(0, "100MiB"), second.start(1, "100MiB")
    pool.alias("again", f"Port {pool.hosts['two'].port}")
    once = ["enforce", "--interval", "0", "--max-devices-per-user"]
    assert pool.remote(*once, "3", hosts="one,two,again").stdout == ""
    assert f"[one] Would stop process {stopped}" in pool.remote(*once, "1", "--dry-run").stdout
    assert (first.gpus(), second.gpus()) == ([0], [0, 1])

    assert pool.remote(*once, "1").stdout.splitlines() == [
        f"User {ME} is using 3 devices on 2 hosts which is 2 more than the maximum allowed",
        f"[one] Terminating process {stopped} from environment {first.eid} that is running on GPU(s) 0",
        f"[one] Detaching environment {first.eid} of user {ME} from device 0",
        f"[two] Detaching environment {second.eid} of user {ME} from device 0",
    ]
    eventually(lambda: not is_running(stopped))
    assert (first.gpus(), second.gpus(), is_running(spared)) == ([], [1], True)

    astray = second.start(0, "100MiB")
    assert f"[two] Terminating process {astray} " in pool.remote("enforce", "--interval", "0").stdout


def test_cards_of_a_user_who_is_exempt_on_their_host_do_not_count(pool):
    bound = Shell(pool.add("strict")).activate()
    exempt = Shell(pool.add("lenient", config=f'[enforce]\nexempt_users = ["{ME}"]\n')).activate(gpus=2)
    once = ["enforce", "--interval", "0", "--max-devices-per-user"]
    assert pool.remote(*once, "1").stdout == ""
    assert f"User {ME} is using 1 devices on 1 hosts" in pool.remote(*once, "0").stdout
    assert (bound.gpus(), exempt.gpus()) == ([], [0, 1])


@pytest.mark.root
def test_a_quota_reaches_an_environment_whose_eid_another_user_had_first(pool):
    host = pool.add("one")
    first, second = (Shell(host, user).activate(eid="train") for user in (ADA, BEN))
    stopped = second.start(1, "100MiB")
    pool.remote("enforce", "--interval", "0", "--max-devices-for-user", f"{BEN}=0")
    assert (first.gpus(), second.gpus()) == ([0], [])
    eventually(lambda: not is_running(stopped))


def test_genv_gets_its_orders_with_exactly_its_own_keys(pool, old):
    pool.remote("enforce", "--interval", "0", "--max-devices-for-user", "ada=0")
    orders = json.loads((old.folder / "orders").read_text())
    assert orders == {"terminate": {"processes": [PROCESS]}, "detach": {"0": {"envs": [ENVIRONMENT]}}}


def test_the_monitor_labels_hosts_and_drops_one_that_goes(pool, old):
    new = pool.add("new")
    add_without_gpuyard(pool, "bare")
    monitor = pool.laptop.start("genv", "remote", "-H", "old,new,bare", "monitor", "-p", "0", "-i", "1")
    url = re.search(r"metrics at (\S+)", monitor.stderr.readline() + monitor.stderr.readline())[1]
    page = fetch(url)[2]
    assert {
        'genv_is_installed{hostname="bare"} 0',
        'genv_is_installed{hostname="old"} 1',
        'genv_device_temperature{hostname="bare",index="0"} 41',
        'genv_user_attached_devices_total{hostname="old",username="ada"} 1',
        'genv_device_memory_total_bytes{hostname="new",index="1"} 17179869184',
        'genv_gpus_simulated{hostname="new"} 1',
    } <= set(page.splitlines())
    assert 'genv_device_utilization{hostname="bare"' not in page
    new.stop_daemon()
    eventually(lambda: '"new"' not in fetch(url)[2])
    monitor.terminate()
    assert monitor.wait() == 0
