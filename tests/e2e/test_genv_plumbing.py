"""`genv envs`, `devices`, `usage snapshot` and `version`, and the calls of Genv's editor plugins."""

import json
import os
import re
import signal
from datetime import UTC, datetime, timedelta

import pexpect
import pytest
from harness import GIB, PYTHON, eventually
from plumbing import book, genv, hold, out, snapshot, work_in

FOR_PLUGINS = "ps --format csv --no-header --timestamp"
STAMP = r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d"


def plugin_rows(machine, command):
    return [line.split(",") for line in out(machine, f"{command} {FOR_PLUGINS}").splitlines()]


def on_a_terminal(machine, line):
    return pexpect.run(f"{machine.programs}/{line}", env=machine.env, encoding="utf-8")


def test_the_calls_of_the_vs_code_plugin(node):
    host = node.start("sleep", "600")
    eid = host.pid
    assert "envs" in out(node, "")
    assert out(node, f"envs activate --pid {host.pid} --eid {eid} --uid {os.getuid()} --username anyone") == ""
    assert out(node, f'envs config --eid {eid} name --name "my project"') == ""
    assert out(node, f"envs config --eid {eid} gpus --count 2") == ""
    assert out(node, f"devices attach --eid {eid} --count 2") == "0,1\n"
    assert out(node, f"devices detach --eid {eid} --index 0") == "1\n"

    ((its_eid, user, name, created, pids),) = plugin_rows(node, "envs")
    assert (its_eid, name, pids) == (str(eid), "my project", str(host.pid))
    assert re.fullmatch(rf"(\w+\()?{os.getuid()}\)?", user)
    assert re.fullmatch(STAMP, created)
    free, booked = plugin_rows(node, "devices")
    assert (free, booked[:3]) == (["0", "", "", ""], ["1", str(eid), "my project"])
    assert re.fullmatch(STAMP, booked[3])

    book(node, "other")
    refused = genv(node, f"devices attach --eid {eid} --index 0", status=1)
    assert refused.stderr.startswith("Device 0 is not available\ngpuyard: ")
    assert out(node, f"devices attach --eid {eid} --index 0 --allow-over-subscription") == "0,1\n"
    assert out(node, f"devices detach --eid {eid}") == "\n"
    host.kill()
    eventually(lambda: [row[0] for row in plugin_rows(node, "envs")] == ["other"])


def test_the_calls_of_the_jupyterlab_plugin_and_a_kernel_that_restarts(node):
    kernel_id = "0f3c5a1e-7b42-4d0a-9c11-2f6f0c1d9e77"

    def start_kernel():
        wait = "import signal; signal.pause()"
        return node.start(PYTHON, "-c", wait, "-f", f"{node.folder}/runtime/kernel-{kernel_id}.json")

    def members():
        return node.ask({"version": 1, "op": "environment", "eid": "nb", "with_members": True})["members"]

    assert out(node, f"envs find --kernel-id {kernel_id}") == ""
    assert out(node, f"devices find --eid {kernel_id}") == "\n"
    first = start_kernel()
    assert out(node, f"envs activate --eid nb --uid {os.getuid()} --kernel-id {kernel_id}") == ""
    assert out(node, "devices attach --eid nb --index 1") == "1\n"
    eventually(lambda: members() == [first.pid])

    first.kill()
    first.wait()
    eventually(lambda: members() == [])
    assert out(node, f"envs find --kernel-id {kernel_id}") == "nb\n"
    assert out(node, "devices find --eid nb") == "1\n"
    second = start_kernel()
    eventually(lambda: members() == [second.pid])
    assert out(node, "envs query --query job pids kernel_ids") == f"e1,,{kernel_id}\n"


def test_long_cells_widen_their_column_and_the_others_keep_genvs_widths(node):
    holder = book(node, "a-long-environment-id")
    genv(node, "envs config --eid a-long-environment-id name --name 訓練")
    heading, booked, free = out(node, "devices ps --timestamp").splitlines()
    assert heading == "ID      ENV ID                 ENV NAME        ATTACHED"
    assert re.fullmatch(f"0       a-long-environment-id  訓練            {STAMP}", booked)
    assert free == "1".ljust(47)
    assert re.fullmatch(rf"a-long-environment-id  .* \d+ seconds? ago +{holder.pid}\n", out(node, "envs --no-header"))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("a,b", r"a\x2cb"),
        ('say "hi";bob\'s', r"say \x22hi\x22\x3bbob's"),
        ("=1+1", "'=1+1"),
        ("\x1b[2Jtwo\nlines", r"\x1b[2Jtwo\x0alines"),
        ("[a]", "[a]"),
    ],
)
def test_a_name_stays_text(node, name, cell):
    book(node, "x")
    node.call("genv", "envs", "config", "--eid", "x", "name", "--name", name)
    ((_, _, in_envs, _, _),) = plugin_rows(node, "envs")
    (_, _, in_devices, _), _ = plugin_rows(node, "devices")
    assert in_envs == in_devices == cell
    assert out(node, "envs query --query config.name") == f"{cell}\n"
    assert all(line.isprintable() for line in (out(node, "envs") + out(node, "devices")).split("\n"))
    assert snapshot(node, "envs")[0]["config"]["name"] == node.json("envs")["environments"][0]["name"] == name


def test_times_are_in_the_callers_zone(node):
    hold(node, "x")
    created = datetime.fromisoformat(node.json("envs", "ps")["environments"][0]["created"]).astimezone(UTC)
    in_tokyo = (created + timedelta(hours=9)).strftime("%d/%m/%Y %H:%M:%S\n")
    assert out(node, "envs query --query creation", env={"TZ": "JST-9"}) == in_tokyo


def test_settings_are_set_and_cleared_one_at_a_time(node):
    hold(node, "x")
    settings = "envs query --queries config.name config.gpus config.gpu_memory"
    for words in ("name --name train", "gpus --count=2", "gpu-memory --gpu-mem '1.5 GiB'"):
        genv(node, f"envs config --eid x {words}")
    assert out(node, settings) == "train,2,1.5 GiB\n"
    assert out(node, "devices attach --eid x") == "0,1\n"
    assert out(node, "devices attach --eid x --count 1") == "0\n"
    assert re.fullmatch(r"x\+1536mi\+\S+_\S+\n\n", out(node, "devices query --query attachments"))
    genv(node, "envs config --job e1 gpus --clear")
    assert out(node, settings) == "train,,1.5 GiB\n"
    assert out(node, "devices attach --eid x --count 0") == "\n"


def test_a_run_is_an_environment_named_by_its_pid(node):
    job = node.start_job("sleep", "600", gpus=1, flags=["--name", "train", "--gpu-memory", "4GiB"])
    assert out(node, f"envs find --pid {job.pid}") == f"{job.pid}\n"
    assert node.gpuyard("devices", "find", "--eid", job.pid).stdout == "0\n"
    listed = node.json("devices")
    (attachment,) = listed["devices"][0]["attachments"]
    assert (attachment["job"], attachment["name"], attachment["fraction_bytes"]) == (job.id, "train", 4 * GIB)
    assert listed["simulated"]


def test_deactivating_the_last_holder_ends_the_environment(node):
    first, second = book(node, "x"), hold(node, "x")
    assert out(node, "envs query --query pids") == f"{first.pid} {second.pid}\n"
    genv(node, f"envs deactivate --pid {first.pid}")
    assert out(node, "devices find --eid x") == "0\n"
    genv(node, f"envs deactivate --pid {second.pid}")
    assert out(node, "envs --no-header") == ""
    second.send_signal(signal.SIGKILL)
    second.wait()
    assert genv(node, f"envs deactivate --pid {second.pid}").stderr == ""


def test_a_snapshot_has_genvs_keys_order_and_indent(node):
    holder = book(node, "x", memory="4 GB")
    inside = work_in(node, "x", 0, "--gpu-memory", "3000MiB")
    node.start_unbooked(1, "--display")
    outside = node.start_unbooked(1)
    eventually(lambda: len(snapshot(node, "processes")) == 2)
    eventually(lambda: node.json("gpus")["gpus"][1]["memory_used_bytes"] >= 1000 << 20)
    username = out(node, "envs query --query username").strip() or None
    processes = [
        {"pid": inside.pid, "used_gpu_memory": [{"index": 0, "gpu_memory": "3000mi"}], "eid": "x"},
        {"pid": outside.pid, "used_gpu_memory": [{"index": 1, "gpu_memory": "500mi"}], "eid": None},
    ]
    environment = {"eid": "x", "uid": os.getuid(), "creation": "T", "username": username}
    environment |= {"config": {"name": None, "gpu_memory": "4g", "gpus": None}, "pids": [holder.pid], "kernel_ids": []}
    devices = [
        {"index": 0, "total_memory": "16384mi", "attachments": [{"eid": "x", "gpu_memory": "4g", "time": "T"}]},
        {"index": 1, "total_memory": "16384mi", "attachments": []},
    ]
    expected = {
        "processes": {"processes": sorted(processes, key=lambda process: process["pid"])},
        "envs": {"envs": [environment]},
        "devices": {"devices": devices},
    }
    assert re.sub(STAMP, "T", out(node, "usage snapshot --format json")) == json.dumps(expected, indent=2) + "\n"


def test_mig_instances_are_rows_of_their_own_and_fractions_in_a_snapshot(machine):
    machine.simulate("gpu0.mig = 1, 2")
    machine.start_daemon("--simulate", "1x16GiB")
    hold(machine, "x")
    assert out(machine, "devices attach --eid x --index 0:1") == "0:1\n"
    assert out(machine, "devices query --query index eids") == "0:0,\n0:1,x\n"
    assert out(machine, "devices find --eid x").startswith("MIG-")
    (card,) = snapshot(machine, "devices")
    assert re.fullmatch(r"\d+[mg]i", card["attachments"][0]["gpu_memory"])


def test_a_terminal_is_told_what_the_table_cannot_show(node):
    node.start_unbooked(1)
    eventually(lambda: node.gpu_states() == ["free", "in-use"])
    shown = on_a_terminal(node, "genv devices")
    assert "these GPUs are simulated" in shown
    assert "GPU 1: used without a booking" in shown
    assert genv(node, "devices").stderr == ""


def test_each_name_has_its_version(machine):
    own = machine.gpuyard("version").stdout.strip()
    ran = genv(machine, "version")
    assert (ran.stdout, ran.stderr) == ("1.4.3\n", "")
    assert f"this is gpuyard {own}" in on_a_terminal(machine, "genv version")


def test_mistakes_are_named_and_change_nothing(node):
    book(node, "x")
    mistakes = [
        ("envs --reset bogus", 2, "must be one of ps, activate"),
        ("devices --reset ps --format xml", 2, "--format must be one of tui, csv, not 'xml'"),
        ("envs --reset query --query colour", 2, "not 'colour'"),
        ("devices query", 2, "--query is required"),
        ("envs activate --eid y", 2, "--pid or --kernel-id is required"),
        ("envs activate --eid y --pid 1 --kernel-id k", 2, "excludes"),
        ("envs activate --eid y --pid 0", 2, "--pid takes a process's number"),
        ("envs activate --eid y --pid 2000000000", 1, "there is no process 2000000000"),
        ("envs config gpus --count 1", 2, "--eid is required"),
        ("envs config --eid x", 2, "must be one of gpus, name, gpu-memory"),
        ("envs config --eid x name", 2, "--name or --clear is required"),
        ("envs config --eid ghost gpus --count 1", 1, "no live environment 'ghost'"),
        ("envs query --eid ghost --query eid", 1, "no live environment 'ghost'"),
        ("devices attach --eid ghost --count 1", 1, "no live environment 'ghost'"),
        ("devices attach --eid x --count 3", 1, "Requested more devices (3) than total available (2)\n"),
        ("devices attach --eid x --index 7", 1, "has no GPU '7'"),
        ("devices detach --eid x --index 9", 1, "has no GPU '9'"),
        ("devices detach --eid x --index=-1", 1, "has no GPU '-1'"),
        ("devices detach --eid x --index ''", 1, "has no GPU ''"),
        ("usage", 2, "must be one of snapshot"),
        ("usage snapshot --type users", 2, "--type must be one of devices, envs, processes"),
    ]
    for line, status, words in mistakes:
        ran = genv(node, line, status=None)
        assert (ran.returncode, ran.stdout, words in ran.stderr) == (status, "", True), (line, ran.stderr)
    assert out(node, "devices query --query eids") == "x\n\n"
