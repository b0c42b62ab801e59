"""The hook on a terminal: the prompt, waiting in the queue, and completion."""

import signal

import pytest
from harness import eventually
from shells import Terminal, hold, lines

SHELLS = ["bash", "zsh", "fish"]
SHOW = 'echo "<$GENV_ENVIRONMENT_ID|$(printenv CUDA_VISIBLE_DEVICES || echo unset)>"'


@pytest.mark.parametrize("shell", SHELLS)
def test_the_prompt_is_marked_and_deactivate_prints_the_link(node, shell):
    with Terminal(node, shell) as terminal:
        assert terminal.type("genv activate --gpus 1") == ""
        assert terminal.type("sh -c 'exit 7'") == ""
        assert terminal.prompt.endswith("(genv) [7] ")
        assert terminal.type("genv deactivate") == f"gpuyard: job e1 ended: {node.report('e1')['url']}"
        assert "(genv)" not in terminal.prompt


@pytest.mark.parametrize("shell", SHELLS)
def test_the_prompt_notices_a_change_and_the_end_once(node, shell):
    with Terminal(node, shell) as terminal:
        terminal.type("genv activate --id 5 --gpus 1")
        assert "job e1 now has GPUs 0,1" in terminal.type("command genv attach --count 2; sh -c 'exit 7'")
        assert terminal.status == 7
        assert terminal.type(SHOW) == "<5|0,1>"
        assert terminal.type("export CUDA_VISIBLE_DEVICES=1") == ""
        assert terminal.type(SHOW) == "<5|1>", "the user's own choice among their GPUs stays"
        assert "job e1 now has no GPU, and this shell's variables have changed" in terminal.type("command genv detach")
        node.gpuyard("release", "e1")
        assert "job e1 has ended, so this shell sees no GPU" in terminal.type("true")
        assert "(genv)" not in terminal.prompt
        assert terminal.type(SHOW) == "<|>"
        terminal.type("genv activate --id 6 --gpus 1")
        assert terminal.type(SHOW) == "<6|0>"


def test_an_end_brings_back_the_users_own_value(node):
    with Terminal(node) as terminal:
        terminal.type("export CUDA_VISIBLE_DEVICES=1; genv activate --index 0")
        assert "CUDA_VISIBLE_DEVICES is back to '1'" in terminal.type("gpuyard release e1")
        assert terminal.type(SHOW) == "<|1>"


def test_a_shell_inside_run(node):
    with Terminal(node, wrapper=["gpuyard", "run", "--quiet", "--"]) as terminal:
        assert "gpuyard:" not in terminal.greeting
        terminal.type("genv activate --gpus 1")
        assert "job e2 has ended, so this shell is back in job e1" in terminal.type("gpuyard release e2")
        assert terminal.type(SHOW).endswith("|0>")
        assert "sees no GPU" in terminal.type("gpuyard release e1")
        assert terminal.type("(exit 3); " + SHOW) == "<|>"


def test_a_slurm_job_started_from_an_environment_keeps_slurms_gpus(node):
    with Terminal(node) as terminal:
        terminal.type("genv activate --id 5 --gpus 1")
        assert terminal.type("export SLURM_JOB_ID=7 CUDA_VISIBLE_DEVICES=1; gpuyard release e1 >/dev/null") == ""
        assert terminal.type(SHOW) == "<5|1>"


def test_deactivate_says_that_others_hold_the_booking(node):
    hold(node, "--id 5 --gpus 1")
    with Terminal(node) as terminal:
        assert "keeps its booking, since it still has 1 other process" in terminal.type(
            "genv activate --id 5; genv deactivate"
        )


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_the_prompt_is_quiet_while_the_daemon_is_away(node, how):
    with Terminal(node) as terminal:
        terminal.type("set -eu; genv activate --id 5 --gpus 1")
        node.daemon.send_signal(how)
        assert terminal.type("false && true") == ""
        assert terminal.status == 1
        assert terminal.type(SHOW) == "<5|0>"


def test_the_prompt_starts_no_daemon_and_outside_no_process(machine):
    del machine.env["GPUYARD_SOCKET"]
    with Terminal(machine) as terminal:
        assert terminal.type("export GPUYARD_JOB_ID=e99999") == ""
        assert not (machine.folder / ".local").exists()
        assert terminal.type("unset GPUYARD_JOB_ID; _gpuyard_apply() { echo asked; }") == ""
        assert terminal.type("GPUYARD_JOB_ID=e99999") == "asked"


@pytest.mark.parametrize("shell", SHELLS)
def test_waiting_ends_with_ctrl_c_or_a_gpu(node, shell):
    holder = hold(node, "--gpus 2")
    with Terminal(node, shell) as terminal:
        terminal.send("genv activate --wait && echo went on")
        terminal.child.expect("place 1 of 1.*Ctrl-C leaves the queue")
        terminal.child.sendintr()
        assert "went on" not in terminal.answer()
        assert terminal.status != 0
        eventually(lambda: node.json("queue")["queue"] == [])
        assert terminal.type(SHOW) == "<|unset>"

        terminal.send("genv activate --id 5 --wait")
        terminal.child.expect("place 1 of 1")
        holder.stdin.close()
        terminal.answer()
        assert terminal.type(SHOW) == "<5|0>"


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("genv deac", "deactivate"),
        ("gpuyard activate --name x --gpu-m", "--gpu-memory"),
        ("gpuyard run --wa", "--wait"),
        ("genv config --save gpu-", "gpu-memory"),
        ("genv lock cat daemon.l", "daemon.log"),
    ],
)
@pytest.mark.parametrize("shell", SHELLS)
def test_completion(node, shell, typed, completed):
    if shell == "fish":
        assert [line.split("\t")[0] for line in lines(node, f"complete -C '{typed}'", shell)] == [completed]
        return
    with Terminal(node, shell) as terminal:
        if shell == "zsh":
            terminal.type("setopt zle; autoload compinit; compinit -u -D")
        terminal.type('genv() { echo "<$*>"; }; gpuyard() { genv "$@"; }')
        terminal.child.sendline(f"{typed}\t")
        terminal.child.expect(r"<(.*)>\r")
        assert terminal.child.match[1].split()[-1] == completed


def test_completion_runs_nothing_that_was_typed(node):
    for words in (["lock", "touch", "ran"], ["run", "--", "touch", "ran"], ["config", "name"]):
        assert node.gpuyard("internal-complete", *words, "", status=1).stdout == ""
    assert not (node.folder / "ran").exists()
    assert node.json("jobs")["jobs"] == []
