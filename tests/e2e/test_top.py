"""`gpuyard top` in a real terminal, under a shell with job control."""

import os
import re
import signal

import pytest
from harness import ADA, MIB, eventually, is_running, process_state

WORK = ("gpuyard-workload", "--gpu-load", "90", "--gpu-memory", "9GiB", "--memory", "50MiB", "--cpu", "0.1")


class Pane:
    """Its shell is dash, which does not mend a terminal that a program has left in disorder."""

    def __init__(self, machine):
        self.machine = machine
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "env", "PS1=ready$ ", "dash")
        self.shows("ready")
        self.at_rest = self.state()

    def tmux(self, *words):
        return self.machine.call("tmux", "-u", "-f", "/dev/null", "-S", self.machine.folder / "tmux", *words).stdout

    def state(self):
        shown = self.tmux("display", "-p", "#{pane_tty} #{alternate_on}#{cursor_flag}#{wrap_flag}").split()
        return shown[1], self.machine.call("stty", "-g", "-F", shown[0]).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def shows(self, pattern):
        try:
            eventually(lambda: re.search(pattern, self.screen()))
        except AssertionError:
            pytest.fail(f"{pattern} is not in:\n{self.screen()}")

    def start_top(self, variables="", flags=""):
        self.press(f"ulimit -c 0; {variables} sh -c 'echo $$ >pid; exec gpuyard top --interval 200ms {flags}'", "Enter")
        self.shows("Jobs")
        return int((self.machine.folder / "pid").read_text())


@pytest.fixture
def pane(node):
    made = Pane(node)
    yield made
    made.tmux("kill-server")


def test_it_shows_holders_strays_and_the_queue_and_a_chosen_jobs_link(node, pane):
    job = node.start_job(*WORK, gpus=1, flags=("--name", "学習"))
    node.start_unbooked(1)
    eventually(lambda: node.gpu_states() == ["booked", "in-use"])
    node.start("gpuyard", "run", "--wait", "--gpus", 2, "--name", "patient", "--", "true")
    pane.start_top()
    for expected in ("simulated", rf"{job.id} +\S+ +学習 +0 +90%", "9.0/15.8G", "unbooked", "patient  2 GPUs"):
        pane.shows(expected)
    pane.press("Down")
    pane.shows(re.escape(node.report(job.id)["url"]))
    for width, height in ((20, 6), (150, 45)):
        pane.tmux("resize-window", "-x", width, "-y", height)
        pane.shows("simulated")
    pane.shows("│ JOB .{143}│")


@pytest.mark.parametrize("end", ["q", "C-c", "C-\\", signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV, signal.SIGABRT])
def test_it_restores_the_terminal(pane, end):
    pid = pane.start_top()
    assert pane.state() != pane.at_rest
    pane.press(end) if isinstance(end, str) else os.kill(pid, end)
    eventually(lambda: not is_running(pid))
    eventually(lambda: pane.state() == pane.at_rest)


def test_it_can_be_suspended_and_brought_back(pane):
    pid = pane.start_top()
    pane.press("C-z")
    eventually(lambda: process_state(pid) == "T" and pane.state() == pane.at_rest)
    pane.press("bg; sleep 0.2; echo still-$((1+1))", "Enter")
    pane.shows("still-2")
    assert pane.state() == pane.at_rest
    pane.press("fg", "Enter")
    pane.shows("Jobs")
    pane.press("q")
    eventually(lambda: not is_running(pid) and pane.state() == pane.at_rest)


def test_it_ends_with_its_terminal_even_if_hangups_are_ignored(pane):
    pane.press("trap '' HUP", "Enter")
    pid = pane.start_top()
    pane.tmux("respawn-pane", "-k", "dash")
    eventually(lambda: not is_running(pid))


def test_it_outlives_a_daemon_that_hangs_or_restarts(node, pane):
    job = node.start_job(*WORK, gpus=1)
    pane.start_top()
    node.daemon.send_signal(signal.SIGSTOP)
    pane.shows(r"This screen is \d+s old")
    pane.press("Down")
    pane.shows(f"/job/{job.id}")
    node.stop_daemon(signal.SIGKILL)
    pane.shows("cannot reach the daemon")
    node.start_daemon("--simulate", "2x16GiB")
    eventually(lambda: "old" not in pane.screen() and job.id in pane.screen())


@pytest.mark.parametrize(("variables", "flags"), [("NO_COLOR=1 LC_ALL=C", ""), ("", "--no-color --ascii")])
def test_it_does_without_colour_and_unicode(node, pane, variables, flags):
    node.start_job(*WORK, gpus=1)
    pane.start_top(variables, flags)
    pane.shows(r"load #+\.+ +90%")
    assert pane.screen("-e").isascii()
    assert not re.search(r"[\[;]3[1-6]m", pane.screen("-e"))


def test_a_dumb_terminal_gets_one_plain_frame(pane):
    pane.press("TERM=dumb gpuyard top; echo status-$?", "Enter")
    pane.shows(r"(?s)No job is running.*status-0")
    assert "\x1b" not in pane.screen("-e")


def test_piped_it_prints_one_frame_and_json_has_usage_and_the_past(node):
    job = node.start_job(*WORK, gpus=1, flags=("--name", "train"))
    picture = eventually(lambda: (p := node.json("top"))["history"][0]["utilization_percent"].count(90) > 1 and p)
    [running] = picture["jobs"]
    assert (running["id"], running["gpu_utilization_percent"]) == (job.id, 90)
    assert 50 * MIB < running["memory_used_bytes"] < 100 * MIB
    assert running["cpu_cores"] < 1
    assert running["findings"][0]["title"]
    assert node.json("top", "--no-history")["history"] == []

    node.simulate("gpu1.state = lost")
    frame = eventually(lambda: "LOST" in (text := node.gpuyard("top", env={"COLUMNS": "100"}).stdout) and text)
    assert "\x1b" not in frame
    assert re.search(rf"{job.id} +\S+ +train +0 +90% +9.0G", frame)
    assert max(map(len, frame.splitlines())) == 100


@pytest.mark.root
def test_an_ordinary_user_sees_others_jobs_but_no_command_line(node):
    job = node.start_job("sh", "-c", "sleep 60 # secret", gpus=1, flags=("--name", "train"))
    text = node.gpuyard("top", "--json", user=ADA).stdout
    assert f'"{job.id}"' in text
    assert "secret" not in text


def test_mistakes_are_named(machine):
    assert "cannot reach the daemon" in machine.gpuyard("top", status=1).stderr
    assert "at least 100ms" in machine.gpuyard("top", "--interval", "1ms", status=2).stderr


def test_a_key_cancels_the_chosen_job_once_that_is_confirmed(node, pane):
    job = node.start_job("sleep", 100, gpus=1)
    pane.start_top()
    pane.shows(job.id)
    pane.press("Down", "c")
    pane.shows(rf"Cancel job {job.id} \(sh\)\? y or n")
    pane.press("n", "y")
    pane.shows("c cancel")
    assert node.report(job.id)["state"] == "running"
    pane.press("c", "y")
    pane.shows(f"Job {job.id} is cancelled")
    assert job.wait(20) == -signal.SIGTERM
