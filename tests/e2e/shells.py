"""Real shells with the hook: scripts, and terminals that a test types into."""

import os
import re
import signal
from subprocess import PIPE

import pexpect

INIT = 'eval "$(genv shell --init)"'
FISH_INIT = "genv shell --init | source"
COMMANDS = {"bash": ["bash", "--norc"], "zsh": ["zsh", "-f"], "dash": ["dash"], "fish": ["fish", "-N"]}
PROMPT = "ready> "
# Each prompt shows the last status, and is spelled so that its own echo is not taken for it.
SET_PROMPT = {
    "bash": "PS1='[$?] rea''dy> '",
    "zsh": "unsetopt zle prompt_sp prompt_cr; PS1='[%?] rea''dy> '",
    "fish": "function fish_prompt; echo -n \"[$status] rea\"'dy> '; end",
}


def script(text, shell="bash", flags=()):
    """The command that runs `text` after the hook."""
    return [*COMMANDS[shell], *flags, "-c", f"{FISH_INIT if shell == 'fish' else INIT}\n{text}"]


def lines(machine, text, shell="bash", flags=(), **options):
    return machine.call(*script(text, shell, flags), **options).stdout.splitlines()


def hold(machine, flags, **options):
    """A shell that stays in its environment until its stdin is closed. `.id` is the job's."""
    text = f'genv activate {flags} || exit; echo "$GPUYARD_JOB_ID"; read -r _'
    process = machine.start(*script(text), stdin=PIPE, **options)
    process.id = process.stdout.readline().strip()
    assert process.id, process.stderr.read()
    return process


class Terminal:
    """An interactive shell. After `type`, `prompt` is the prompt's text and `status` what it shows as $?."""

    def __init__(self, machine, shell="bash", wrapper=()):
        program, *words = [*wrapper, *COMMANDS[shell], "-i"]
        self.child = pexpect.spawn(
            program,
            words,
            env=machine.env | {"TERM": "dumb"},
            cwd=machine.folder,
            encoding="utf-8",
            dimensions=(50, 500),
            timeout=20,
        )
        self.child.delaybeforesend = None
        self.child.sendline(f"{SET_PROMPT[shell]}; {FISH_INIT if shell == 'fish' else INIT}")
        self.greeting = self.answer()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.child.pid, signal.SIGKILL)
        self.child.close()

    def answer(self):
        """All that is printed up to the next prompt."""
        self.child.expect(r"([^\r\n]*\[(\d+)\] )" + PROMPT)
        self.prompt = self.child.match[1]
        self.status = int(self.child.match[2])
        return self.child.before.replace("\r", "")

    def send(self, line):
        """Returns once the shell has stopped drawing the line, and is running it."""
        self.child.sendline(f"echo run''ning; {line}")
        self.child.expect("running\r\n")

    def type(self, line):
        self.send(line)
        # Fish draws this mark before each prompt, in case a line was left open.
        return re.sub(r"(⏎|\^J|¶) *", "", self.answer()).strip()
