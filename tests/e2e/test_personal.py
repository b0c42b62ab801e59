"""With no set-up and no root, a client starts a daemon of its own."""

import contextlib
import os
import re
import signal
import socket
import struct
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import ADA, eventually, fetch, is_running
from scripts import run_script


class Newcomer:
    def __init__(self, machine):
        self.machine = machine
        self.user = ADA if os.geteuid() == 0 else None
        self.folder = Path(f"/tmp/gpuyard-{self.user or os.geteuid()}")
        self.earlier = set(self.folder.glob("*"))
        del machine.env["GPUYARD_SOCKET"]

    def gpuyard(self, *words, **options):
        return self.machine.gpuyard(*words, user=self.user, **options)

    def configure(self, text):
        (self.machine.folder / ".config/gpuyard").mkdir(parents=True)
        (self.machine.folder / ".config/gpuyard/gpuyard.toml").write_text(text)

    def stop_daemons(self):
        """Those behind the sockets that this test made. Gives their number."""
        stopped = 0
        for path in set(self.folder.glob("*.sock")) - self.earlier:
            with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(ConnectionRefusedError):
                client.connect(str(path))
                pid = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
                os.kill(pid, signal.SIGTERM)
                eventually(lambda pid=pid: not is_running(pid))
                stopped += 1
        return stopped


@pytest.fixture
def newcomer(machine):
    if Path("/var/lib/gpuyard").exists():
        pytest.skip("this machine has a system daemon")
    made = Newcomer(machine)
    yield made
    made.stop_daemons()
    for path in set(made.folder.glob("*")) - made.earlier:
        path.unlink()


def link_in(text):
    return re.search(r"http://\S+", text)[0]


def test_the_link_carries_a_secret_and_outlives_the_daemon(newcomer):
    newcomer.configure('[gpus]\nsimulate = "1x16GiB"\n')
    ran = newcomer.gpuyard("run", "--", "gpuyard-workload", "--seconds", "2.5", "--gpu-load", "31")
    assert "(simulated)" in ran.stderr
    link = link_in(ran.stderr)
    api = link.replace("/job/", "/api/v1/jobs/")
    assert [fetch(url)[0] for url in (link, api, api.split("?")[0], api[:-1] + "x")] == [200, 200, 403, 403]
    metrics = link.replace("/job/e1", "/metrics")
    assert [fetch(url)[0] for url in (metrics, metrics.split("?")[0])] == [200, 403]
    assert newcomer.stop_daemons() == 1
    assert link_in(newcomer.gpuyard("report", "e1").stdout) == link
    assert fetch(api)[0] == 200


def test_a_job_whose_daemon_was_ended_starts_another_for_its_report(newcomer):
    script = "gpuyard-workload --seconds 0.5 --cpu 0.5; read x"
    job = newcomer.machine.start_job("sh", "-c", script, user=newcomer.user, stdin=subprocess.PIPE)
    assert newcomer.stop_daemons() == 1
    assert job.communicate("\n")[1].startswith("gpuyard: job e1 (sh) ended after")
    assert newcomer.machine.json("report", "e1", user=newcomer.user)["cpu"]["seconds"] > 0.05


def test_a_taken_port_stops_no_job(newcomer):
    usual = urlsplit(link_in(newcomer.gpuyard("run", "--gpus", "0", "--", "true").stderr)).port
    newcomer.stop_daemons()
    with socket.create_server(("127.0.0.1", usual)):
        assert fetch(link_in(newcomer.gpuyard("run", "--gpus", "0", "--", "true").stderr))[0] == 200


def test_clients_that_start_together_share_one_daemon(newcomer):
    runs = [newcomer.machine.start("gpuyard", "run", "--gpus", "0", "--", "true", user=newcomer.user) for _ in range(8)]
    assert sorted(re.search(r"job (\S+)", run.stderr.read())[1] for run in runs) == [f"e{n}" for n in range(1, 9)]
    assert newcomer.stop_daemons() == 1


def test_inside_a_slurm_job_it_books_only_that_jobs_gpus(newcomer):
    newcomer.configure('[gpus]\nsimulate = "3x16GiB"\n')
    inside = {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "2"}
    assert (
        "GPU 2 "
        in newcomer.gpuyard("run", "--", "gpuyard-workload", "--seconds", "0.1", "--gpu-load", "5", env=inside).stderr
    )
    assert (
        "not among your Slurm job's"
        in newcomer.gpuyard("run", "--gpus", "2", "--", "true", env=inside, status=125).stderr
    )


def test_why_it_cannot_start_reaches_the_user(newcomer):
    newcomer.configure("[web]\nlisen = 1\n")
    error = newcomer.gpuyard("run", "--gpus", "0", "--", "true", status=125).stderr
    assert error.endswith("gpuyard.toml, line 2: unknown key '[web] lisen'; the nearest is '[web] listen'\n")


def test_top_waste_and_report_need_no_set_up(newcomer):
    newcomer.configure('[gpus]\nsimulate = "1x16GiB"\n')
    assert "No job is running" in newcomer.gpuyard("top").stdout
    newcomer.gpuyard("run", "--name", "fit", "--", "gpuyard-workload", "--seconds", "2.5", "--gpu-load", "31")
    assert re.search(r"e1 .*fit", newcomer.gpuyard("waste").stdout)
    assert "Too little to judge" in newcomer.gpuyard("report", "e1").stdout


@pytest.mark.parametrize(
    "env", [{}, {"XDG_STATE_HOME": "state-home"}, {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "0"}]
)
def test_the_python_package_starts_the_daemon_that_the_command_finds(newcomer, env):
    newcomer.configure('[gpus]\nsimulate = "1x16GiB"\n')
    env = {name: value.replace("state-home", f"{newcomer.machine.folder}/elsewhere") for name, value in env.items()}
    script = """
        with gpuyard.activate(gpu_memory="4GiB", name="fit") as job:
            gpuyard.mark("epoch 1")
            eventually(lambda: gpuyard.series(job.id)["time"] and job.report()["marks"])
        assert [one["name"] for one in gpuyard.jobs(since="1h")] == ["fit"]
        assert gpuyard.report(job.id) == job.report()
        try:
            gpuyard.report("e9")
        except gpuyard.NotFound:
            print(job.report())
    """
    ran = run_script(newcomer.machine, script, user=newcomer.user, env=env)
    assert "the last is 'epoch 1'" in ran.stdout
    assert ran.stdout == newcomer.gpuyard("report", "e1", env=env).stdout
    assert newcomer.stop_daemons() == 1
