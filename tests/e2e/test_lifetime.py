"""A booking lasts while its job does, however that detaches, and a `run` inside a booking uses its GPUs."""

import os
import re
import signal

import pytest
from harness import eventually, is_running
from scripts import run_script
from shells import INIT, Terminal, lines, script

# It is slow to reach the GPU, as a program that imports PyTorch is.
JOB = "sh -c 'echo $$ >pid; sleep 1; exec gpuyard-workload --gpu-memory 12GiB' </dev/null >/dev/null 2>&1"
SHOW = "sh -c 'echo $GPUYARD_JOB_ID $CUDA_VISIBLE_DEVICES'"


@pytest.fixture
def strict(machine):
    rules = "[enforce]\nnon_env_processes = 'stop'\nenv_devices = 'stop'\ngrace = 0"
    machine.start_daemon("--simulate", "1x16GiB", config=rules)
    yield machine
    if (machine.folder / "pid").exists() and is_running(pid := pid_of_job(machine)):
        os.kill(pid, signal.SIGKILL)


def pid_of_job(machine):
    file = machine.folder / "pid"
    return int(eventually(lambda: file.exists() and file.read_text()))


def check_that_the_job_keeps_its_gpu(machine):
    assert "held by" in machine.gpuyard("run", "--", "true", status=125).stderr
    eventually(lambda: (machine.report("e1")["gpus"][0]["peak_memory_bytes"] or 0) >= 12 << 30)
    assert machine.json("enforce", "--log")["incidents"] == []
    os.kill(pid_of_job(machine), signal.SIGKILL)
    eventually(lambda: machine.gpu_states() == ["free"])


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
@pytest.mark.parametrize("detach", ["nohup", "setsid"])
def test_a_job_that_a_script_starts_in_its_last_line(strict, shell, detach):
    lines(strict, f"genv activate --gpus 1; {detach} {JOB} &", shell)
    check_that_the_job_keeps_its_gpu(strict)


@pytest.mark.parametrize(
    "command", [f"nohup {JOB} &", f"setsid -f {JOB}", f"tmux -f /dev/null -S tmux new -d {JOB.partition(' <')[0]}"]
)
def test_a_job_that_the_command_of_a_run_detaches(strict, command):
    told = strict.gpuyard("run", "--", "sh", "-c", command).stderr
    assert len(re.findall(r"job e1 keeps its booking for .*`kill \d+.*`gpuyard release e1`", told)) == 1
    check_that_the_job_keeps_its_gpu(strict)
    assert strict.report("e1")["outcome"] == "exit 0"


def test_a_tmux_server_that_is_running_already_is_not_handed_a_job(node):
    tmux = ("tmux", "-f", "/dev/null", "-S", "tmux")
    node.call(*tmux, "new", "-d", "sleep 60")
    try:
        refused = node.gpuyard("run", "--", *tmux, "new", "-d", "touch ran", status=125)
        assert "tmux new -d 'gpuyard run -- COMMAND'" in refused.stderr
        assert node.json("jobs")["jobs"] == []
    finally:
        node.call(*tmux, "kill-server")


def test_a_detached_run_does_not_wait_for_the_shell_that_it_outlives(strict):
    assert lines(strict, f"genv activate --gpus 1; setsid -f gpuyard run --wait -- {SHOW}") == ["e2 0"]


def test_a_job_without_variables_that_a_script_started_from_a_terminal(strict):
    kept = 'PATH="$PATH" GPUYARD_SIMULATION="$GPUYARD_SIMULATION"'
    (strict.folder / "script").write_text(f"{INIT}; genv activate --gpus 1; env -i {kept} nohup {JOB} &")
    with Terminal(strict) as terminal:
        terminal.type("bash script")
        check_that_the_job_keeps_its_gpu(strict)


def test_pythons_helpers_do_not_keep_a_booking_and_its_other_children_do(strict):
    text = """
        from multiprocessing import resource_tracker
        for _ in range(2):
            with gpuyard.activate():
                resource_tracker.ensure_running()
        with gpuyard.activate():
            child = subprocess.Popen(["sleep", "60"])
        assert gpuyard.devices()[0]["state"] == "booked"
        child.kill()
    """
    assert re.findall(r"job (e\d) keeps its booking", run_script(strict, text).stderr) == ["e3"]


def test_a_job_whose_shell_deactivates_before_it_is_on_the_gpu(strict):
    told = strict.call(*script(f"genv activate --gpus 1; {JOB} & genv deactivate")).stderr
    assert "job e1 keeps its booking for" in told
    check_that_the_job_keeps_its_gpu(strict)


def test_a_command_without_variables_whose_run_is_killed_before_the_first_sample(machine):
    machine.start_daemon("--simulate", "1x16GiB", "--interval", "60s")
    job = machine.start("gpuyard", "run", "--", "env", "-i", "sh", "-c", "echo; exec sleep 60")
    job.stdout.readline()
    job.kill()
    job.wait()
    machine.gpuyard("run", "--", "true", status=125)
    assert machine.report("e1")["state"] == "running"


def test_a_child_that_follows_its_parent_at_once_is_not_worth_a_line(node):
    assert node.run_job("sh", "-c", "sleep 0.05 &", gpus=1)["outcome"] == "exit 0"


@pytest.mark.parametrize("shell", ["bash", "zsh", "dash"])
@pytest.mark.parametrize("victim", ["$!", "$(cat pids)"])
def test_killing_a_run_that_the_hook_started_in_the_background_ends_it(node, shell, victim):
    start = "gpuyard run -- sh -c 'echo $$ >pid; exec sleep 60' >/dev/null 2>&1 &"
    listing = "jobs -p >pids" if shell != "zsh" else "echo $! >pids"
    lines(node, f"{start} {listing}; until test -s pid; do sleep 0.05; done; kill {victim}", shell)
    assert eventually(lambda: node.report("e1")["outcome"]) == "killed by SIGTERM"
    assert node.gpu_states() == ["free", "free"]


def test_killing_a_shells_job_signals_the_command_once(node):
    (node.folder / "count").write_text("trap 'echo >>got' TERM; echo $$ >pid; while :; do sleep 0.05; done")
    with Terminal(node) as terminal:
        terminal.type("gpuyard run -- sh count >/dev/null 2>&1 & until test -s pid; do sleep 0.05; done")
        terminal.type("kill %1; until test -s got; do sleep 0.05; done; sleep 0.5")
        os.kill(pid_of_job(node), signal.SIGKILL)
    assert (node.folder / "got").read_text() == "\n"


def test_a_run_in_a_shell_uses_that_shells_gpus_first_and_is_not_counted_twice(machine):
    machine.start_daemon("--simulate", "3x16GiB", config="[limits]\nmax_gpus = 2")
    runs = f"gpuyard run --wait -- {SHOW}; gpuyard run --gpus 2 -- {SHOW}; gpuyard run -- sleep 2"
    assert lines(machine, f"genv activate --index 1; {runs}") == ["e2 1", "e3 0,1"]
    eventually(lambda: machine.report("e1")["end"])
    elapsed = {job["id"]: job["elapsed_seconds"] for job in machine.json("jobs")["jobs"]}
    booked = machine.json("waste")["total"]["allocated_gpu_hours"] * 3600
    assert booked == pytest.approx(elapsed["e1"] + elapsed["e3"], abs=0.5)
