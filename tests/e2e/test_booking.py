"""`run` books whole GPUs that nobody holds or uses."""

import pytest
from harness import ADA, BEN, eventually
from scripts import run_script

SHOW = ("sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER"')


def visible(node, *flags, **options):
    return node.gpuyard("run", *flags, "--", *SHOW, **options).stdout.partition(" ")[0]


def test_the_command_sees_its_own_gpus(node):
    assert node.gpuyard("run", "--", *SHOW).stdout == "0 PCI_BUS_ID\n"
    assert visible(node, "--gpus", "2") == "0,1"
    assert visible(node, "--gpus", "0") == ""


def test_gpus_are_chosen_among_inherited_ones_unless_gpuyard_set_those_or_they_name_none(machine):
    machine.start_daemon("--simulate", "4x16GiB")
    inherited = {"CUDA_VISIBLE_DEVICES": "2,3"}
    assert visible(machine, env=inherited) == "2"
    refused = machine.gpuyard("run", "--gpus", "3", "--", "true", env=inherited, status=125)
    assert "CUDA_VISIBLE_DEVICES" in refused.stderr
    uuid = machine.json("gpus")["gpus"][3]["uuid"]
    assert visible(machine, env={"CUDA_VISIBLE_DEVICES": uuid}) == "3"
    for nothing in ("", "-1", "NoDevFiles", "9"):
        assert visible(machine, env={"CUDA_VISIBLE_DEVICES": nothing}) == "0"
    inner = ("gpuyard", "run", "--gpus", "2", "--", *SHOW)
    assert machine.gpuyard("run", "--", *inner).stdout.split()[0] == "0,1"
    assert machine.gpuyard("run", "--", *inner, env=inherited).stdout.split()[0] == "2,3"
    script = "import gpuyard; print(gpuyard.activate().gpus)"
    assert run_script(machine, script, env=inherited).stdout == "[2]\n"


def test_a_refusal_runs_nothing_and_says_who_holds_what(node):
    node.start_job("sleep", "60", gpus=1, flags=("--name", "training"))
    refused = node.gpuyard("run", "--gpus", "2", "--", "touch", "ran", status=125)
    assert "only 1 GPU is free" in refused.stderr
    assert f"GPU 0 (simulated): held by {node.report('e1')['user']} (job e1, training) since 20" in refused.stderr
    assert not (node.folder / "ran").exists()
    assert len(node.json("jobs")["jobs"]) == 1


def test_simultaneous_requests_never_get_the_same_gpu(node):
    askers = [
        node.start("gpuyard", "run", "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; exec sleep 60") for _ in range(20)
    ]
    assert sorted(asker.stdout.readline() for asker in askers) == [""] * 18 + ["0\n", "1\n"]


def test_a_gpu_is_free_the_moment_its_job_ends(node):
    for _ in range(4):
        node.run_job("gpuyard-workload", "--seconds", "0.3", "--gpu-memory", "8GiB", gpus=2)


def test_a_gpu_is_free_the_moment_its_holder_dies(machine):
    machine.start_daemon("--simulate", "1x16GiB", "--interval", "5m")
    assert machine.ask_as(None, {"op": "book", "gpus": 1})["id"] == "e1"
    assert visible(machine) == "0"


@pytest.mark.root
def test_anothers_unbooked_use_counts_and_a_display_server_does_not(node):
    stray = node.start_unbooked(0, user=BEN)
    node.start_unbooked(1, "--display")
    eventually(lambda: all(gpu["memory_used_bytes"] for gpu in node.json("gpus")["gpus"]))
    assert visible(node) == "1"
    assert (
        f"(process {stray.pid}, gpuyard-workloa, 500.0 MiB)"
        in node.gpuyard("run", "--gpus", "2", "--", "true", status=125).stderr
    )
    stray.kill()
    stray.wait()
    assert visible(node, "--gpus", "2") == "0,1"


def test_a_card_with_ones_own_unbooked_use_goes_last_and_says_so(node):
    stray = node.start_unbooked(0)
    eventually(lambda: node.gpu_states()[0] == "in-use")
    assert visible(node) == "1"
    booked = node.gpuyard("run", "--index", "0", "--", "true")
    assert f"GPU 0 already runs your process {stray.pid}" in booked.stderr


def test_the_admin_can_exclude_a_card(machine):
    machine.start_daemon("--simulate", "2x16GiB", config="[gpus]\nexclude = [0]\n")
    assert machine.gpu_states() == ["excluded", "free"]
    assert visible(machine) == "1"


def test_without_a_driver_cpu_jobs_work_and_gpu_jobs_are_told_what_is_missing(machine):
    (machine.folder / "libnvidia-ml.so.1").write_text("hides any real driver")
    machine.start_daemon(env={"LD_LIBRARY_PATH": str(machine.folder)})
    report = machine.run_job("gpuyard-workload", "--seconds", "1", "--cpu", "0.3", "--memory", "50MiB")
    assert report["gpus"] == []
    assert report["cpu"]["seconds"] > 0
    assert report["memory"]["peak_bytes"] > 50 << 20
    refused = machine.gpuyard("run", "--", "true", status=125).stderr
    assert "libnvidia-ml.so.1" in refused
    assert "--gpus 0" in refused


@pytest.mark.root
def test_a_job_is_its_callers_and_its_command_line_private(node):
    job = node.start_job("sleep", "61", gpus=1, user=ADA, env={"USER": "root", "LOGNAME": "root"})
    assert node.report(job.id)["user"] == str(ADA)
    assert "sleep 61" in node.json("report", job.id, user=ADA)["command"]
    assert "sleep 61" in node.json("report", job.id)["command"]
    assert "command" not in node.json("report", job.id, user=BEN)
    assert node.call("cat", node.state / "history.db", user=BEN, status=1).stdout == ""


def test_only_the_holder_can_finish_a_job(node):
    job = node.start_job("sleep", "60", gpus=1)
    assert node.ask({"op": "finish", "id": job.id, "exit_code": 0})["end"] is None
    assert node.gpu_states()[0] == "booked"
