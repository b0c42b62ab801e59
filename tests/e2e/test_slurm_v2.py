"""Slurm under cgroup v2, in an emulated machine, since its v2 plugin refuses a hybrid host."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from cluster import hook_lines
from harness import MIB, REPOSITORY

# The second job's cgroup is made by hand as Slurm 26.05 makes it, which Debian's Slurm is too old to do.
SCRIPT = r"""
set -e
cd /run/sandbox
PATH=$PWD/gpuyard/bin:$PATH
gpuyard daemon --config /dev/null --state-dir state-of-daemon --simulate 2x16GiB 2>daemon.log &
until test -S /run/gpuyard/gpuyard.sock; do sleep 0.2; done
as-user alice sbatch --wait -p gpu --gres=gpu:1 -c 2 --mem=100M -J full -o job.out \
    --wrap 'head -c 20M /dev/zero >/dev/shm/held; sleep 3; head -c 300M /dev/zero | tail' || true
until gpuyard report 1 --json | tee 1.json | grep -q '"outcome":"'; do sleep 0.2; done
# A hook gives up after a second, which an emulated machine can need just to start it.
linked=1
until grep -q /job/ home/alice/job.out && ! grep -q 'does not answer' home/alice/job.out; do
    linked=$(as-user alice sbatch --parsable --wait -o job.out --wrap true)
done
gpuyard report $linked --json >linked.json

job=$(echo /sys/fs/cgroup/system.slice/*slurmstepd.scope)/sQ4HR26FE80M00
cp /bin/sleep slurmstepd
mkdir -p $job/step_batch/slurm $job/step_batch/user/task_0
bash -c "echo \$\$ >$job/step_batch/slurm/cgroup.procs; exec -a 'slurmstepd: [31367626.batch]' ./slurmstepd 600" &
sh -c "echo \$\$ >$job/step_batch/user/task_0/cgroup.procs; exec as-user bob env SLURM_JOB_NAME=new sleep 600" &
named='"name":"new","user":"[a-z]'
until gpuyard report 31367626 --json 2>/dev/null | tee sluid.json | grep -q "$named"; do sleep 0.2; done
"""


@pytest.mark.root
@pytest.mark.timeout(600)
def test_jobs_under_cgroup_v2(machine, programs):
    box = machine.folder / "box"
    shutil.copytree(programs.parent, box / "gpuyard", symlinks=True)
    (box / "slurm.conf.extra").write_text(hook_lines(Path("/run/sandbox/gpuyard/bin")))
    (box / "test.sh").write_text(SCRIPT)
    command = [REPOSITORY / "tools/slurm-sandbox-vm", box, "--", "sh", "/run/sandbox/test.sh"]
    subprocess.run(command, env={"PATH": "/usr/bin:/bin", "EMULATED_MACHINE_TIMEOUT": "500"}, cwd="/usr", check=True)

    job = json.loads((box / "1.json").read_text())
    assert (job["user"], job["partition"], job["name"], job["outcome"]) == ("alice", "gpu", "full", "out of memory")
    assert (job["cpu"]["allocated_cores"], job["memory"]["limit_bytes"]) == (2, 100 * MIB)
    assert job["memory"]["peak_bytes"] > 80 * MIB
    assert job["cpu"]["seconds"] > 0
    assert job["pressure"]["cpu_seconds"] > 0
    assert job["gpus"][0]["mean_utilization_percent"] == 0
    linked = json.loads((box / "linked.json").read_text())
    assert (box / "home/alice/job.out").read_text().count(linked["url"]) == 1
    by_sluid = json.loads((box / "sluid.json").read_text())
    assert (by_sluid["id"], by_sluid["user"]) == ("31367626", "bob")
