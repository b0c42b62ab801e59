"""A wall on a cgroup made beneath our own, never on the machine's root, and users inside that cgroup."""

import contextlib
import errno
import os
import subprocess
from pathlib import Path

from harness import PYTHON, eventually

# With no driver behind a device file, an `open` that passes the filter fails with ENXIO.
OPEN_ALL = f"""
import os, sys
for minor in sys.argv[2:]:
    try:
        os.close(os.open(sys.argv[1] + minor, os.O_RDWR))
    except OSError as error:
        assert error.errno in ({errno.ENXIO}, {errno.EPERM}), error
        if error.errno == {errno.EPERM}:
            continue
    print(minor)
"""


def own_cgroup():
    [path] = [line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")]
    hybrid = Path("/sys/fs/cgroup/unified")
    return (hybrid if hybrid.exists() else hybrid.parent) / path.lstrip("/")


class Wall:
    """Whatever the machine starts from now on is in the wall's cgroup."""

    def __init__(self, machine):
        self.machine = machine
        self.cgroup = own_cgroup() / machine.folder.name
        self.cgroup.mkdir()
        self.files = machine.state / "simulation/nvidia"
        start = machine.start

        def start_inside(*words, user=None, **options):
            identity = [] if user is None else ["setpriv", "--reuid", user, "--regid", user, "--clear-groups"]
            return start(
                "sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', self.cgroup, *identity, *words, **options
            )

        machine.start = start_inside

    def config(self, more=""):
        return f'[wall]\nenabled = true\ncgroup = "{self.cgroup}"\n{more}\n'

    def start_daemon(self, more="", gpus=3):
        self.machine.start_daemon("--simulate", f"{gpus}x16GiB", config=self.config(more))
        eventually(lambda: "the wall is up" in self.machine.log.read_text())

    def opening(self, *minors):
        """The command that prints the minors whose files it can open."""
        return [PYTHON, "-Sc", OPEN_ALL, self.files, *(minors or range(3))]

    def open_to(self, user, *minors, prefix=()):
        return [int(minor) for minor in self.machine.call(*prefix, *self.opening(*minors), user=user).stdout.split()]

    def clean_up(self):
        self.machine.end_processes()

        def is_removed():
            with contextlib.suppress(FileNotFoundError):
                (self.cgroup / "cgroup.kill").write_text("1")
            subprocess.run(
                ["find", self.cgroup, "-depth", "-type", "d", "-delete"], stderr=subprocess.DEVNULL, check=False
            )
            return not os.path.exists(self.cgroup)

        eventually(is_removed)
