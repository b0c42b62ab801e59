"""Genv's commands for scripts, as the tests of them call them."""

import json
import os
import shlex
from pathlib import Path

import pytest
from harness import eventually


def genv(machine, line, **options):
    """Runs `genv LINE`, split as a shell would."""
    return machine.call("genv", *shlex.split(line), **options)


def out(machine, line, **options):
    return genv(machine, line, **options).stdout


def hold(machine, eid, user=None):
    """A new process that holds the environment. It stands for a shell or an editor."""
    holder = machine.start("sleep", "600", user=user)
    genv(machine, f"envs activate --eid {shlex.quote(eid)} --pid {holder.pid}", user=user)
    return holder


def book(machine, eid, user=None, memory=None):
    """The same, with one GPU or a fraction of one."""
    holder = hold(machine, eid, user)
    if memory:
        genv(machine, f"envs config --eid {eid} gpu-memory --gpu-memory {shlex.quote(memory)}", user=user)
    genv(machine, f"devices attach --eid {eid} --count 1", user=user)
    return holder


def snapshot(machine, part):
    return json.loads(out(machine, f"usage snapshot --type {part}"))[part]


def work_in(machine, eid, gpu, *flags, user=None):
    """A workload that names the environment as its own. Returns once the daemon has seen it there."""
    env = {
        "GPUYARD_SIMULATION": str(machine.state / "simulation"),
        "CUDA_VISIBLE_DEVICES": str(gpu),
        "GENV_ENVIRONMENT_ID": eid,
        **machine.naming(out(machine, f"envs query --eid {eid} --query job", user=user).strip()),
    }
    workload = machine.start("gpuyard-workload", *flags, env=env, user=user)
    eventually(lambda: any(one["pid"] == workload.pid and one["eid"] for one in snapshot(machine, "processes")))
    return workload


def recorded(name):
    """The text of a capture from the real Genv."""
    path = Path(os.environ.get("GPUYARD_TEST_CORPUS", "/nonexistent"), "samples/genv", name)
    if not path.exists():
        pytest.skip("GPUYARD_TEST_CORPUS has no captures of Genv")
    return path.read_text()
