"""With no set-up and no root, a client starts a daemon of its own."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import BEN, children_of, eventually, fetch
from scripts import run_script


@pytest.fixture
def newcomer(newcomers):
    return newcomers()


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


def test_every_spelling_of_home_leads_to_one_daemon(newcomer):
    home = newcomer.machine.folder
    (home / "link").symlink_to(".")
    for number, spelling in enumerate([f"{home}/link", f"{home}/", f"{home}"], 1):
        assert f"job e{number} " in newcomer.gpuyard("run", "--gpus", "0", "--", "true", env={"HOME": spelling}).stderr
    assert newcomer.stop_daemons() == 1


def test_it_is_found_again_after_tmp_has_been_cleaned(newcomer):
    job = newcomer.machine.start_job("sleep", "60", user=newcomer.user)
    [daemon] = newcomer.daemons()
    for path in newcomer.files():
        path.unlink()
    assert newcomer.machine.json("report", job.id, user=newcomer.user)["state"] == "running"
    assert newcomer.daemons() == [daemon]


@pytest.mark.root
def test_a_folder_that_somebody_else_has_made_in_tmp_is_passed_over(newcomer):
    taken = Path(f"/tmp/gpuyard-{newcomer.user}")
    taken.mkdir(0o777)
    os.chown(taken, BEN, BEN)
    try:
        assert "job e1 " in newcomer.gpuyard("run", "--gpus", "0", "--", "true").stderr
        assert run_script(newcomer.machine, "print(gpuyard.activate(gpus=0).id)", **newcomer.identity).stdout == "e2\n"
        assert list(taken.iterdir()) == []
    finally:
        shutil.rmtree(taken)


def test_it_lets_go_of_the_driver_while_it_has_no_job(newcomer):
    newcomer.configure('[gpus]\nsimulate = "1x16GiB"\n')
    job = newcomer.machine.start_job("sleep", "60", gpus=1, user=newcomer.user)
    [daemon] = newcomer.daemons()
    assert "gpuyard-driver" in children_of(daemon)
    job.terminate()
    eventually(lambda: "gpuyard-driver" not in children_of(daemon))
    assert "GPU 0" in newcomer.gpuyard("run", "--", "gpuyard-workload", "--seconds", "0.1", "--gpu-load", "5").stderr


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
    assert error.endswith("gpuyard.toml, line 2: unknown key '[web] lisen'; did you mean '[web] listen'?\n")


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
