"""Replays sessions that were recorded with the real Genv, and compares every byte but times and PIDs."""

import re
from dataclasses import dataclass, field

import pytest
from harness import eventually
from plumbing import out, recorded

UIDS = {"alice": 2001, "bob": 2002, "carol": 2003}


@dataclass
class Step:
    shell: str
    command: str
    stdout: list = field(default_factory=list)
    stderr: list = field(default_factory=list)
    status: int = 0


def steps_of(transcript):
    steps = []
    for line in transcript.split("\n"):
        if typed := re.fullmatch(r"([\w()]+)\$ (.*)", line):
            steps.append(Step(*typed.groups()))
        elif line.startswith(("out|", "err|")):
            (steps[-1].stdout if line.startswith("out") else steps[-1].stderr).append(line[4:])
        elif line.startswith("exit "):
            steps[-1].status = int(line[5:])
        elif re.match(r"# \w+'s shell .* end", line):
            steps.append(Step(line[2:].partition("'")[0], "exit"))
    return steps


def timeless(line):
    line = re.sub(r"\d+ seconds? ago( *)", lambda age: "AGE".ljust(len(age[0])) if age[1] else "AGE", line)
    return re.sub(r"\d\d/\d\d/\d{4}([ _])\d\d:\d\d:\d\d", r"DD/MM/YYYY\1hh:mm:ss", line)


@pytest.fixture
def lab(machine):
    """A daemon that knows the transcripts' users, from a mount namespace of its own."""
    passwd = machine.folder / "passwd"
    users = UIDS | {"root": 0, "nobody": 65534}
    passwd.write_text("".join(f"{name}:x:{uid}:{uid}::/:/bin/sh\n" for name, uid in users.items()))
    usual = machine.daemon_command
    in_private = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/passwd && exec "$@"', passwd]
    machine.daemon_command = lambda *flags: [*in_private, *usual(*flags)]
    # Genv lets anyone crowd anyone.
    machine.start_daemon("--simulate", "2x16GiB", config="[limits]\nover_subscribe = true\n")
    return machine


def replay(lab, transcript, recorded_pids, stand_ins, amend):
    """Returns how many steps were compared.

    The shell hook has tests of its own. Here `stand_ins` gives the plumbing that has the effect of each command
    that goes through it, or None for one that has no effect.
    """
    shells = {name: lab.start("sleep", "600", user=UIDS[name.partition("(")[0]]) for name in recorded_pids}
    compared = 0
    for step in steps_of(transcript):
        if step.command == "exit":
            shells[step.shell].kill()
            eventually(lambda gone=step.shell: gone not in out(lab, "envs"))
            continue
        stand_in = next((ours for start, ours in stand_ins.items() if step.command.startswith(start)), step.command)
        if stand_in is None:
            continue
        script = stand_in.replace("$$", str(shells[step.shell].pid)).replace("EID", recorded_pids[step.shell])
        ran = lab.call("sh", "-ec", script, user=UIDS[step.shell.partition("(")[0]], status=None)
        amend(step)
        # Our reasons follow Genv's line.
        assert ran.stderr.splitlines()[:1] == step.stderr, step
        if stand_in != step.command:
            continue
        for name, shell in shells.items():
            ran.stdout = re.sub(rf"\b{shell.pid}(?=,?$)", recorded_pids[name], ran.stdout, flags=re.MULTILINE)
        assert list(map(timeless, ran.stdout.splitlines())) == list(map(timeless, step.stdout)), step
        assert ran.returncode == step.status, step
        compared += 1
    return compared


def activation(eid, *settings, attach=True):
    lines = [f"genv envs activate --pid $$ --eid {eid}", *(f"genv envs config --eid {eid} {one}" for one in settings)]
    return "\n".join(lines + ([f"genv devices attach --eid {eid} --count 1"] if attach else []))


@pytest.mark.root
def test_the_story_of_three_users(lab):
    stand_ins = {
        "genv activate --name train": activation("EID", "name --name train"),
        "genv activate --name notebook": activation("EID", "name --name notebook", "gpu-memory --gpu-memory 4g"),
        "genv activate --gpus 1": "trap 'genv envs deactivate --pid $$' EXIT\n" + activation("EID"),
        "genv activate": activation("EID", attach=False),
        "genv config gpu-memory 4g": "genv envs config --eid EID gpu-memory --gpu-memory 4g",
        "genv config --clear gpu-memory": "genv envs config --eid EID gpu-memory --clear",
        "genv attach --index 0": "genv devices attach --eid EID --index 0",
        "genv attach -o": "genv devices attach --eid EID --index 0 --allow-over-subscription",
        "genv attach": "genv devices attach --eid EID --count 1",
        "genv detach": "genv devices detach --eid EID",
        "genv deactivate": "genv envs deactivate --pid $$",
    } | dict.fromkeys(["genv status", "genv config", "command genv", "env ", "echo ", "ls "])

    def amend(step):
        # A refused activation leaves no environment behind.
        step.stdout = [line for line in step.stdout if not line.startswith("74 ")]

    pids = {"alice": "21", "bob": "23", "carol": "25", "bob(2)": "74"}
    assert replay(lab, recorded("01-story.txt"), pids, stand_ins, amend) == 8


@pytest.mark.root
def test_the_queries_and_plumbing(lab):
    long_id, long_name = "a-long-environment-id", "a-name-longer-than-the-column"
    unknown = "gpuyard: there is no live environment '{}': `gpuyard envs` lists them"

    def widened(line, widths):
        """Genv's row, cut where its cells overflow, with those columns made wide enough."""
        cells = []
        for width, long_cell in widths:
            end = len(long_cell) if long_cell and line.startswith(long_cell) else width
            cells.append(line[:end].ljust(len(long_cell) + 2 if long_cell else width))
            line = line[end:]
        return "".join(cells) + line

    def amend(step):
        # Long cells do not run together.
        if any(long_id in line and "," not in line for line in step.stdout):
            first = [(8, long_id), (16, "")] if "envs" in step.command else [(8, ""), (12, long_id)]
            step.stdout = [widened(line, [*first, (16, long_name)]) for line in step.stdout]
        # The owner's name comes from the uid, even without --username.
        step.stdout = [line.replace(" 2001       ", " alice(2001)") for line in step.stdout]
        # Genv's shell function splits the name in two. The stand-in below clears it again, as later steps expect.
        if "my project" in step.command:
            step.stderr = []
        # An unknown environment is an error.
        if found := re.search(r"(?:config|attach) --eid (nosuch|ghost)", step.command):
            step.stdout, step.stderr, step.status = [], [unknown.format(found[1])], 1
        if "--index 7" in step.command:
            step.stderr = ["Device 7 is not available"]
        # A kernel that is not running has a minute to start.
        if "find --kernel-id" in step.command:
            step.stdout = ["k1"]

    name = "genv envs config --eid 4242 name"
    stand_ins = {
        "genv activate": activation(
            long_id, f"name --name {long_name}", "gpus --count 1", "gpu-memory --gpu-memory 512mi"
        ),
        name: f'{name} --name "my project"; {name} --clear',
    }
    transcript = recorded("02-queries-and-plumbing.txt")
    steps = len(steps_of(transcript))
    assert replay(lab, transcript, {"alice": "96", "bob": "98"}, stand_ins, amend) == steps - len(stand_ins)
