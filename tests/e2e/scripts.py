"""Runs Python programs that use the package, each in a process of its own."""

import os
import shutil
import subprocess
import textwrap

from harness import PYTHON, REPOSITORY

# The oldest Python that the package supports, where CI has installed it.
OLDEST_PYTHON = os.environ.get("GPUYARD_TEST_OLDEST_PYTHON", PYTHON)

PRELUDE = """
import json, os, subprocess, sys, time
import gpuyard

def eventually(check):
    deadline = time.monotonic() + 20
    while not (result := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result

def use_gpu(index, size):
    "Declares this very process to the simulated driver."
    import fcntl, struct
    file = os.open(os.environ["GPUYARD_SIMULATION"] + "/declarations", os.O_RDWR)
    os.pwrite(file, struct.pack("iiQQ4d", index, -1, 1, size, 50, 0, 0, 0), 0)
    fcntl.lockf(file, fcntl.LOCK_EX, 2)
    return file
"""


def install_package(machine):
    """Where every user can read it."""
    if not (machine.folder / "python").exists():
        shutil.copytree(REPOSITORY / "python", machine.folder / "python")
    machine.env["PYTHONPATH"] = str(machine.folder / "python")


def run_script(machine, text, python=OLDEST_PYTHON, **options):
    install_package(machine)
    return machine.call(python, "-c", PRELUDE + textwrap.dedent(text), **options)


def start_script(machine, text, python=OLDEST_PYTHON, **options):
    install_package(machine)
    return machine.start(python, "-uc", PRELUDE + textwrap.dedent(text), stdin=subprocess.PIPE, **options)
