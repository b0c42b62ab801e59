"""A clean Debian with its own systemd, in a container that has no network but its loopback."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PRISTINE = REPOSITORY / "build-tools/debian"


def own_cgroups():
    """Those of the hierarchies that systemd arranges."""
    lines = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if Path("/sys/fs/cgroup/cgroup.controllers").exists():
        return [Path(f"/sys/fs/cgroup{lines['']}")]
    return [Path(f"/sys/fs/cgroup/unified{lines['']}"), Path(f"/sys/fs/cgroup/systemd{lines['name=systemd']}")]


class Debian:
    def __init__(self, root):
        self.root = root
        self.cgroups = [parent / f"gpuyard-packages.{os.getpid()}" for parent in own_cgroups()]
        for cgroup in self.cgroups:
            cgroup.mkdir()

        def enter_cgroups():
            for cgroup in self.cgroups:
                (cgroup / "cgroup.procs").write_text("0")

        flags = ["--boot", "--quiet", "--private-network", "--register=no", "--keep-unit", "--console=passive"]
        command = ["systemd-nspawn", *flags, "-D", root, f"--bind-ro={REPOSITORY}/dist:/dist"]
        self.boot = subprocess.Popen(command, preexec_fn=enter_cgroups)
        self.init = self.await_init()

    def await_init(self):
        for _ in range(300):
            assert self.boot.poll() is None
            self.init = Path(f"/proc/{self.boot.pid}/task/{self.boot.pid}/children").read_text().strip()
            if self.init.isdigit() and Path(f"/proc/{self.init}/comm").read_text() == "systemd\n":
                state = self.run("systemctl is-system-running", status=None)
                if re.search("^(running|degraded)", state):
                    return self.init
            time.sleep(0.2)
        raise TimeoutError("it did not boot")

    def run(self, script, user="root", status=0):
        """In a login shell. Gives both streams."""
        command = ["nsenter", "--all", "--target", self.init, "runuser", "--login", user, "--command", script]
        ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120)
        assert status in (None, ran.returncode), ran.stdout
        return ran.stdout

    def shut_down(self):
        self.boot.terminate()
        self.boot.wait(60)
        subprocess.run(["find", *self.cgroups, "-depth", "-type", "d", "-delete"], check=True)


@pytest.fixture
def debian(tmp_path):
    if not (PRISTINE / "usr/bin/man").exists():
        extras = "--include=systemd,systemd-sysv,man-db,curl,procps,rpm"
        subprocess.run(["debootstrap", "--variant=minbase", extras, "bookworm", PRISTINE], check=True)
    subprocess.run(["cp", "-a", PRISTINE, tmp_path / "root"], check=True)
    made = Debian(tmp_path / "root")
    try:
        made.run("useradd -m -s /bin/bash ada")
        yield made
    finally:
        made.shut_down()
        shutil.rmtree(made.root)
