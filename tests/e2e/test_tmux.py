"""tmux gives every pane the variables of whoever started its server."""

import itertools
import re
from subprocess import PIPE

import pytest
from harness import eventually
from shells import INIT, script

SHOW = 'echo "$GPUYARD_JOB_ID|${CUDA_VISIBLE_DEVICES-unset}"'


class Tmux:
    def __init__(self, machine):
        self.machine = machine
        self.turns = itertools.count()
        (machine.folder / "bashrc").write_text(f"PS1='$ '\n{INIT}\n")
        self.program = f"tmux -f /dev/null -S {machine.folder}/tmux"

    def opening(self, session):
        return f"{self.program} new-session -d -x 200 -y 50 -s {session} bash --rcfile {self.machine.folder}/bashrc"

    def call(self, *words, **options):
        return self.machine.call(*self.program.split(), *words, **options).stdout

    def open(self, session):
        self.machine.call("sh", "-c", self.opening(session))

    def open_from(self, activation, session):
        """Gives the shell that activated, which deactivates when its stdin is closed."""
        text = f"genv activate {activation} && {self.opening(session)}; echo $?; read -r _; genv deactivate"
        shell = self.machine.start(*script(text), stdin=PIPE)
        assert shell.stdout.readline() == "0\n"
        return shell

    def screen(self, session):
        return self.call("capture-pane", "-p", "-t", session)

    def type(self, session, line):
        """Gives the last line that it prints."""
        turn = next(self.turns)
        self.call("send-keys", "-t", session, f"{line}; echo done-{turn}", "Enter")
        return eventually(lambda: re.search(rf"(.*)\ndone-{turn}\n(.*\n)*.*\$$", self.screen(session), re.MULTILINE))[1]


@pytest.fixture
def tmux(node):
    server = Tmux(node)
    yield server
    server.call("kill-server", status=None)


def test_panes_follow_the_environment_that_started_the_server(node, tmux):
    starter = tmux.open_from("--gpus 1", "first")
    tmux.open("second")
    assert tmux.type("first", SHOW) == tmux.type("second", SHOW) == "e1|0"

    tmux.type("first", "genv attach --count 2")
    tmux.type("second", "true")
    assert tmux.type("second", SHOW) == "e1|0,1"
    assert tmux.screen("second").count("job e1 now has GPUs 0,1") == 1

    starter.communicate("\n")
    assert node.gpu_states() == ["booked", "booked"], "a pane may be about to use them"
    node.gpuyard("release", "e1")
    tmux.open("third")
    for pane in ("first", "third"):
        tmux.type(pane, "true")
        assert tmux.type(pane, SHOW) == "|"
        assert tmux.screen(pane).count("job e1 has ended") == 1
    assert tmux.type("third", f"genv activate --gpus 1; {SHOW}") == "e2|0"


def test_a_pane_that_inherited_an_id_gets_gpus_of_its_own(node, tmux):
    starter = tmux.open_from("--gpus 1", "pane")
    assert tmux.type("pane", f"genv activate --gpus 1; {SHOW}") == "e2|1"
    assert tmux.type("pane", f"genv deactivate; {SHOW}") == "e1|0"
    tmux.type("pane", "genv activate --gpus 1")
    starter.communicate("\n")
    assert tmux.type("pane", SHOW) == "e3|1"
    node.gpuyard("release", "e1")
    assert node.gpu_states() == ["free", "booked"]
    tmux.type("pane", "genv deactivate")
    assert tmux.type("pane", SHOW) == "|"


def test_a_server_started_outside_knows_of_no_environment(node, tmux):
    tmux.open("first")
    starter = tmux.open_from("--id work --gpus 1", "second")
    assert tmux.type("second", SHOW) == "|unset"
    assert tmux.type("second", f"genv activate --id work; {SHOW}") == "e1|0"
    assert tmux.type("first", f"genv activate --gpus 1; {SHOW}") == "e2|1"
    starter.communicate("\n")
    assert node.gpu_states() == ["booked", "booked"], "the pane that joined holds the booking"
    tmux.call("kill-session", "-t", "second")
    eventually(lambda: node.gpu_states() == ["free", "booked"])
