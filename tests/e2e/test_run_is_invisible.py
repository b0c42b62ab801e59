"""`gpuyard run` leaves its command's streams, terminal, signals and status as they would be without it."""

import os
import signal
import subprocess

import pexpect
import pytest
from harness import PYTHON, children_of, eventually, is_running, process_state

RUN = ("run", "--gpus", "0", "--")

# Prints each signal as it arrives. Python's own handlers would merge two that come together.
COUNTER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (got := signal.sigwait(wanted)) != signal.SIGUSR2:
    print("got", got.name, flush=True)
"""


@pytest.fixture
def shell(node):
    (node.folder / "counter.py").write_text(COUNTER)
    env = node.env | {"PS1": "prompt> ", "TERM": "dumb"}
    terminal = pexpect.spawn(
        "bash", ["--norc", "-i"], env=env, cwd=node.folder, encoding="utf-8", timeout=20, echo=False
    )
    terminal.expect("prompt> ")
    yield terminal
    terminal.close(force=True)


def test_streams_pass_through_and_the_report_goes_to_stderr(node):
    ran = node.gpuyard(*RUN, "sh", "-c", "cat; echo oops >&2; exit 7", feed="one\ntwo", status=7)
    assert ran.stdout == "one\ntwo"
    assert ran.stderr.startswith("oops\ngpuyard: job e1 (sh) ended after")
    assert node.report("e1")["exit_code"] == 7


def test_arguments_arrive_exactly_as_typed(node):
    words = ["--gpus", "3", "", "[a,b]", "--", "-h", "a b", "++"]
    for separator in (["--"], []):
        ran = node.gpuyard("run", "--gpus=0", *separator, "printf", "%s|", *words)
        assert ran.stdout == "|".join(words) + "|"


def test_descriptors_masks_and_dispositions_are_inherited_unchanged(node):
    probe = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    setting = "exec 7</dev/null <&-; exec env --ignore-signal=CHLD,HUP --block-signal=USR1 {} {}"
    for command in probe.split("; "):
        bare, wrapped = (
            node.call("sh", "-c", setting.format(wrapper, command)) for wrapper in ("", "gpuyard run --gpus 0 --")
        )
        assert wrapped.stdout == bare.stdout
        assert "exit 0" in wrapped.stderr


def test_a_reader_sees_the_end_when_the_command_closes_its_output(node):
    job = node.start_job("sh", "-c", "exec >&-; exec sleep 60")
    assert job.stdout.read() == ""
    assert job.poll() is None


def test_a_closed_stderr_does_not_change_the_status(node):
    reading, writing = os.pipe()
    os.close(reading)
    assert node.start("gpuyard", *RUN, "sh", "-c", "exit 3", stderr=writing).wait(20) == 3
    os.close(writing)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV])
def test_death_by_a_signal_is_passed_on_as_such(node, number):
    ran = node.gpuyard(*RUN, "sh", "-c", f"ulimit -c 0; kill -{int(number)} $$", status=-number)
    assert f"killed by {number.name}" in ran.stderr


def test_a_command_that_cannot_start_gives_the_shells_status_and_frees_its_gpu(node):
    assert node.gpuyard("run", "--", "no-such-program", status=127).stderr.endswith("command not found\n")
    assert "Permission denied" in node.gpuyard("run", "--", "/etc/passwd", status=126).stderr
    assert node.gpu_states() == ["free", "free"]


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to-the-process", "to-the-group"])
def test_each_signal_arrives_exactly_once(node, send):
    job = node.start_job(PYTHON, "-c", COUNTER)
    assert job.stdout.readline() == "ready\n"
    eventually(lambda: "signal-witness" in children_of(job.pid))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        send(job.pid, number)
        assert job.stdout.readline() == f"got {number.name}\n"
    os.kill(job.pid, signal.SIGUSR2)
    assert job.stdout.read() == ""
    assert job.wait(20) == 0


def test_a_command_stopped_and_continued_from_outside_takes_run_along(node):
    job = node.start_job("cat", stdin=subprocess.PIPE)
    command = eventually(lambda: children_of(job.pid).get("cat"))
    os.kill(command, signal.SIGSTOP)
    eventually(lambda: process_state(job.pid) == "T")
    os.kill(command, signal.SIGCONT)
    job.stdin.close()
    assert job.wait(20) == 0


def test_killing_run_itself_does_not_harm_the_command(node):
    job = node.start_job("sleep", "60", gpus=1)
    command = eventually(lambda: children_of(job.pid).get("sleep"))
    job.kill()  # And it stays a zombie meanwhile.
    rows = len(node.rows(job.id))
    eventually(lambda: len(node.rows(job.id)) > rows + 2)
    job.wait()
    assert is_running(command)
    assert node.gpu_states()[0] == "booked"
    os.kill(command, signal.SIGKILL)
    assert eventually(lambda: node.report(job.id)["outcome"]) == "exit status unknown"


def test_the_terminal_is_the_commands_and_ctrl_c_arrives_once(shell):
    shell.sendline("gpuyard run --gpus 0 -- sh -c 'test -t 0 -a -t 1 && read x </dev/tty && echo \"<$x>\"'")
    shell.sendline("typed")
    shell.expect("<typed>")
    shell.expect("prompt> ")
    shell.sendline(f"gpuyard run --gpus 0 -- {PYTHON} counter.py")
    shell.expect("ready")
    shell.sendintr()
    shell.expect("got SIGINT")
    os.kill(children_of(shell.pid)["gpuyard"], signal.SIGUSR2)
    shell.expect("exit 0")
    assert "got" not in shell.before


def test_ctrl_c_stops_a_loop_of_jobs(shell):
    shell.sendline(
        """bash -c 'for i in 1 2; do gpuyard run --gpus 0 -- sh -c "echo round\\ $i; exec sleep 60"; done'"""
    )
    shell.expect("round 1")
    shell.sendintr()
    shell.expect("killed by SIGINT")
    assert shell.expect(["prompt> ", "round 2"]) == 0


def test_ctrl_z_then_bg_and_fg(shell):
    shell.sendline("gpuyard run --gpus 0 -- sh -c 'echo start$((1+1)); read x; echo \"<$x>\"; exit 5'")
    shell.expect("start2")
    shell.sendcontrol("z")
    shell.expect("Stopped")
    shell.sendline("bg; wait; echo waited$((1+1))")
    shell.expect("waited2")
    shell.sendline("fg; echo status=$?")
    shell.sendline("again")
    shell.expect("<again>")
    shell.expect("status=5")


def test_an_interactive_shell_can_be_the_command(shell):
    shell.sendline("PS1='inner> ' gpuyard run --gpus 0 -- bash --norc -i")
    shell.expect("inner> ")
    shell.sendline("sh -c 'echo go$((1+1)); exec sleep 60'")
    shell.expect("go2")
    shell.sendintr()
    shell.expect("inner> ")
    shell.sendline("exit 4")
    shell.expect("exit 4\r\n  CPU")
