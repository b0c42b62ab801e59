"""The wall under systemd, on the root cgroup of an emulated machine, with the unit as it is installed."""

import shutil
import subprocess

import pytest
from harness import REPOSITORY

CAP_NET_ADMIN, CAP_SYS_ADMIN, CAP_BPF = 12, 21, 39


@pytest.mark.root
@pytest.mark.timeout(600)
def test_a_restart_leaves_no_gap_and_a_stop_or_a_failure_opens_it(machine, programs):
    box = machine.folder / "box"
    shutil.copytree(programs.parent, box / "gpuyard", symlinks=True)
    shutil.copy(REPOSITORY / "tests/e2e/wall_unit.sh", box)
    unit = (REPOSITORY / "deploy/systemd/gpuyard.service.in").read_text()
    (box / "gpuyard.service").write_text(unit.replace("@CMAKE_INSTALL_PREFIX@", "/disk/box/gpuyard"))
    command = [REPOSITORY / "tools/emulated-machine", "--systemd", box, "--", "bash", "/disk/box/wall_unit.sh"]
    variables = {"PATH": "/usr/bin:/bin", "EMULATED_MACHINE_TIMEOUT": "500"}
    ran = subprocess.run(command, env=variables, cwd="/usr", capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr

    seen = dict(line.split(": ", 1) for line in ran.stdout.splitlines())
    capabilities = int(seen.pop("capabilities when on"), 16)
    assert capabilities == int(seen.pop("capabilities when off"), 16)
    assert capabilities & (1 << CAP_NET_ADMIN | 1 << CAP_SYS_ADMIN | 1 << CAP_BPF) == 0
    assert seen.pop("doctor").startswith("ok wall up on /sys/fs/cgroup, and tried: a user without a booking cannot")
    assert seen == {
        "off": "01",
        "on": "1 and ",
        "from another slice": "tried",
        "booked after that": "0",
        "gaps": "0",
        "stopped": "01",
        "failing to start": "01",
    }
