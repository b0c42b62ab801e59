"""Genv's `enforce` and `usage execute`: its lines, and none of its defects."""

import json
import signal

import pytest
from harness import ADA, BEN, eventually, is_running
from offenders import IGNORING_SIGTERM, Shell, incidents, pids_on_gpus, record, start_enforcing

CAROL = 61103


def enforce(machine, *flags, **options):
    return machine.call("genv", "enforce", "--interval", "0", *flags, **options).stdout.splitlines()


def await_end(machine, *pids):
    eventually(lambda: not any(map(is_running, pids)) and not set(pids) & set(pids_on_gpus(machine)))


@pytest.mark.root
def test_the_rules_about_processes(node):
    ada = Shell(node, ADA).activate()
    ben = Shell(node, BEN).activate(memory="4g")
    training, astray = ada.start(0, "9000MiB"), ada.start(1, "100MiB")
    older, newer = ben.start(1, "3000MiB"), ben.start(1, "2000MiB")
    stray = Shell(node, CAROL).start(0, "700MiB")
    lines = [
        f"Process {astray} from environment {ada.eid} is using non-attached GPU(s) 1",
        f"Environment {ben.eid} is using 5242m on device 1 which is 1242m over its capacity of 4g",
        f"Terminating process {astray} from environment {ada.eid} that is running on GPU(s) 1",
        f"Terminating process {newer} from environment {ben.eid} that is running on GPU(s) 1",
    ]
    assert enforce(node, env={"GENV_TERMINATE_PROCESSES": "0"}) == lines
    assert enforce(node, "--dry-run")[1:5] == lines
    assert enforce(node, "--dry-run", user=BEN)[1:4] == [*lines[1::2], "The rules in the daemon's configuration find:"]
    assert enforce(node, user=CAROL) == []
    assert enforce(node, "--no-env-devices", "--no-env-memory") == []
    assert all(action in ("warned", "told-holder") for _, action in record(node))

    assert enforce(node) == lines
    await_end(node, astray, newer)
    assert enforce(node, "--non-env-processes") == [
        f"Process {stray} is not running in a GPU environment",
        f"Terminating process {stray} from environment N/A that is running on GPU(s) 0",
    ]
    await_end(node, stray)
    assert is_running(training)
    assert is_running(older)
    stops = [one for one in incidents(node) if one["action"] == "terminated"]
    assert [one["pids"] for one in stops] == [[astray], [newer], [stray]]
    assert stops[0]["text"].endswith("(root ran `enforce`)")


@pytest.mark.root
def test_the_most_devices_of_a_user(node):
    ada = Shell(node, ADA).activate(gpus=2)
    first, second = ada.start(0, "9000MiB"), ada.start(1, "500MiB")
    assert enforce(node, "--max-devices-per-user", "1", "--max-devices-for-user", f"{ADA}=2") == []
    assert enforce(node, "--max-devices-per-user", "0", user=BEN) == []
    lines = [
        f"User {ADA} is using 2 devices which is 1 more than the maximum allowed",
        f"Terminating process {first} from environment {ada.eid} that is running on GPU(s) 0",
        f"Detaching environment {ada.eid} of user {ADA} from device 0",
    ]
    assert enforce(node, "--dry-run", "--max-devices-for-user", f"{ADA}=1")[1:4] == lines
    assert ada.gpus() == [0, 1]
    assert enforce(node, "--max-devices-per-user", "1") == lines
    await_end(node, first)
    assert is_running(second)
    assert ada.gpus() == [1]


@pytest.mark.parametrize("disguise", ["env -u GENV_ENVIRONMENT_ID", "env GENV_ENVIRONMENT_ID=x GPUYARD_JOB_ID=e99"])
def test_neither_a_variable_nor_ignoring_sigterm_is_an_escape(machine, disguise):
    start_enforcing(machine, "grace = '1s'")
    shell = Shell(machine).activate(memory="1g")
    over = shell.start(0, "8000MiB", prefix=f"{disguise} {IGNORING_SIGTERM}")
    assert enforce(machine)[0].endswith("is using 8388m on device 0 which is 7388m over its capacity of 1g")
    await_end(machine, over)
    assert record(machine)[-2:] == [("env_memory", "terminated"), ("env_memory", "killed")]


def test_a_job_that_outlives_its_shell_is_no_stray(node):
    shell = Shell(node).activate()
    shell.start(0, "15000MiB", prefix="nohup")
    shell.process.stdin.close()
    shell.process.wait(20)
    assert enforce(node, "--non-env-processes") == []


def test_a_missing_reading_stops_nothing_and_ends_no_loop(machine):
    machine.simulate("gpu0.unknown_process_memory = yes")
    start_enforcing(machine)
    shell = Shell(machine).activate(gpus=2, memory="1g")
    overs = [shell.start(gpu, "2GiB") for gpu in (0, 1)]
    machine.simulate("gpu1.state = lost")
    eventually(lambda: machine.gpu_states()[1] == "lost")
    loop = machine.start("genv", "enforce", "--interval", "100ms")
    for _ in range(2):
        assert "GPU 1 has no fresh reading" in loop.stderr.readline()
    loop.send_signal(signal.SIGINT)
    assert (loop.wait(20), loop.stdout.read()) == (0, "")
    assert all(map(is_running, overs))


@pytest.mark.root
def test_a_report_is_carried_out_only_as_far_as_the_caller_may(node):
    ada = Shell(node, ADA).activate()
    training = ada.start(0, "1GiB")
    processes = [{"pid": pid, "used_gpu_memory": [], "eid": str(ada.eid)} for pid in (training, ada.process.pid)]
    environments = {"envs": [{"eid": str(ada.eid), "uid": ADA, "username": None}]}
    report = json.dumps({"terminate": {"processes": processes}, "detach": {"0": environments}})

    refused = node.call("genv", "usage", "execute", feed=report, user=BEN, status=1)
    assert (refused.stdout, refused.stderr.count("only its owner or root")) == ("", 2)
    assert node.call("genv", "usage", "execute", feed=report, user=ADA).stdout.splitlines() == [
        f"Terminating process {training} from environment {ada.eid} that is running on GPU(s) 0",
        f"Detaching environment {ada.eid} of user {ADA} from device 0",
    ]
    await_end(node, training)
    assert (ada.gpus(), ada.process.poll()) == ([], None)
    assert record(node) == [("request", "terminated"), ("request", "took-back")]


def test_bad_input_is_told_what_to_write(node):
    for flags, advice in [("--interval=-1", "seconds"), ("--max-devices-for-user=ada", "USER=N")]:
        assert advice in node.call("genv", "enforce", flags, status=2).stderr
    for report in ("", "[]", "{}", '{"terminate": {"processes": [{"pid": "x"}]}}'):
        assert "write one such as" in node.call("genv", "usage", "execute", feed=report, status=2).stderr
