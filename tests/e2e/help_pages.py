"""Reads the program's own help."""

import re

# Other spellings of listed commands, which the help leaves out.
HIDDEN = [("init",), ("llms",), ("remote", "stop"), ("remote", "llms")]


def help_of(machine, *words):
    ran = machine.gpuyard(*words, "--help")
    return ran.stdout + ran.stderr


def every_help(machine, *words):
    """The words and the help of every command and subcommand that the help lists, in its order."""
    text = help_of(machine, *words)
    if words:
        yield words, text
        text = text.partition("Subcommands:")[2]
    for name in re.findall(r"^  ([a-z][a-z-]+)  ", text, re.MULTILINE):
        yield from every_help(machine, *words, name)
