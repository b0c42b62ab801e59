"""Shells with environments and terminals, and the GPU processes that they start, for the tests of enforcement."""

import contextlib
import fcntl
import os
import subprocess
import termios
import weakref

from harness import eventually

IGNORING_SIGTERM = "env --ignore-signal=TERM"


class Terminal:
    """A pseudo-terminal that belongs to a user."""

    def __init__(self, user=None):
        self._master, self.device = os.openpty()
        for descriptor in (self._master, self.device):
            weakref.finalize(self, os.close, descriptor)
        os.set_blocking(self._master, False)
        if user is not None:
            os.fchown(self.device, user, -1)
        self._seen = b""

    def as_controlling(self):
        """Options for `Machine.start`."""
        return {"preexec_fn": lambda: fcntl.ioctl(self.device, termios.TIOCSCTTY, 0)}

    def text(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self._seen += os.read(self._master, 4096)
        return self._seen.decode()

    def shows(self, words):
        return eventually(lambda: words in self.text())


class Shell:
    def __init__(self, machine, user=None):
        self.machine, self.user = machine, user
        self.terminal = Terminal(user)
        simulation = {"GPUYARD_SIMULATION": str(machine.state / "simulation")}
        options = self.terminal.as_controlling()
        self.process = machine.start("bash", user=user, env=simulation, stdin=subprocess.PIPE, **options)
        # The machine keeps the process, and so the terminal, whose closing would hang up on all that the shell started.
        self.process.terminal = self.terminal
        self.eid = self.process.pid
        self.id = None

    def activate(self, gpus=1, memory=None, **terms):
        config = {"gpus": gpus, "gpu_memory": memory}
        request = {"op": "activate", "pid": self.process.pid, "gpus": gpus, "config": config} | terms
        self.id = self.machine.ask_as(self.user, request)["id"]
        return self

    def start(self, gpu, memory, *flags, prefix="", program="gpuyard-workload"):
        """Gives the PID of a workload once the daemon sees it on the GPU."""
        command = f"CUDA_VISIBLE_DEVICES={gpu} {prefix} {program} --gpu-memory {memory} {' '.join(flags)}"
        print(f"{command} & echo $!", file=self.process.stdin, flush=True)
        pid = int(self.process.stdout.readline())
        eventually(lambda: pid in pids_on_gpus(self.machine))
        return pid

    def gpus(self):
        """The indices that its environment holds."""
        environments = self.machine.ask({"op": "sharing"})["environments"]
        return [gpu["index"] for one in environments if one["id"] == self.id for gpu in one["gpus"]]


def pids_on_gpus(machine):
    return [use["pid"] for gpu in machine.ask({"op": "sharing"})["node"]["gpus"] for use in gpu["processes"]]


def start_enforcing(machine, settings="", *flags, **options):
    machine.start_daemon("--simulate", "2x16GiB", *flags, config=f"[enforce]\n{settings}\n", **options)


def incidents(machine, **options):
    return machine.json("enforce", "--log", **options)["incidents"]


def record(machine, **options):
    return [(incident["rule"], incident["action"]) for incident in incidents(machine, **options)]
