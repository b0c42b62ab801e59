"""What the dashboards show of intruders, failures and missing readings, from a real daemon and a real Prometheus."""

import time
from types import SimpleNamespace

import pytest
from grafana_dashboard import WINDOW, View, address
from grafana_scene import GPUS, JOBS, finding_rows
from harness import GIB, MIB, Machine
from prometheus import Prometheus
from pytest import approx

LIST = "Jobs in the time range"


@pytest.fixture(scope="module")
def scene(programs):
    machine = Machine(programs)
    try:
        yield play(machine)
    finally:
        machine.clean_up()


def play(machine):
    """Each job has a GPU of its own, from 0 on. The stray one works on GPU 6, and 7 and 8 are lost at the start."""
    machine.simulate("gpu3.errors = nvmlDeviceGetUtilizationRates:3, nvmlDeviceGetProcessUtilization:3")
    machine.simulate("gpu7.state = lost", "gpu8.state = lost")
    machine.start_daemon("--simulate", "9x16GiB")
    prometheus = Prometheus(machine)
    scene = SimpleNamespace(prometheus=prometheus, began=time.time())

    def start(index, script, *flags):
        return machine.start_job("sh", "-c", script, gpus=1, flags=["--index", index, *flags]).id

    def wait_for(family, job, condition):
        prometheus.wait_for(f'gpuyard_job_{family}{{job_id="{job}"}} {condition}')

    work = "gpuyard-workload --gpu-load 20 --gpu-memory 2GiB --pcie-to-gpu 1MB"
    scene.crash = machine.run_job("sh", "-c", "exit 3", status=3)
    scene.crashed = scene.crash["id"]
    scene.modest = start(0, work)
    scene.client = start(1, "sleep 600")
    scene.stray = start(2, f"CUDA_VISIBLE_DEVICES=6 {work}")
    scene.unread = start(3, work)
    scene.lost = start(4, work)
    scene.lowered = start(5, f"{work} --seconds 2; gpuyard config gpu-memory 1GiB; sleep 600", "--gpu-memory", "8GiB")
    for job in (scene.modest, scene.lost):
        wait_for("gpu_busy_seconds_total", job, "> 0")
    wait_for("gpu_memory_limit_bytes", scene.lowered, f"== {GIB}")
    machine.start_unbooked(0, "--gpu-load", "70")
    machine.start_unbooked(1, "--gpu-load", "80")
    machine.simulate("gpu4.state = lost")
    wait_for("gpu_intruders_busy_seconds_total", scene.modest, "> 0")
    wait_for("gpu_card_figures_seconds_total", scene.client, "> 2")
    prometheus.wait_for('gpuyard_gpu_up{gpu="4"} == 0')
    scene.steady = time.time() + WINDOW + 2
    scene.until = scene.steady + 3
    prometheus.wait_for(f"timestamp(gpuyard_build_info) > {scene.until + 1}")
    return scene


def screen(scene, job):
    return View(scene.prometheus, address(JOBS, scene.steady, scene.until, job=job))


def levels(scene, job, title):
    """By what follows the GPU's name in each legend."""
    return {name.partition("(simulated)")[2].strip(): at for name, at in screen(scene, job).levels(title).items()}


def test_the_table_has_each_jobs_state_and_what_its_figures_do_not_cover(scene):
    rows = {row["Job"]: row for row in View(scene.prometheus, address(JOBS, scene.began, scene.until)).table(LIST)}
    assert {job: row["State"] for job, row in rows.items() if row["State"] != "running"} == {scene.crashed: "failed"}
    for heading, job in (("With an intruder", scene.modest), ("On a wrong GPU", scene.stray)):
        assert [each for each, row in rows.items() if heading in row] == [job]
        assert WINDOW < rows[job][heading] <= rows[job]["Ran for"]
    assert {job: row["Figures of"] for job, row in rows.items() if "Figures of" in row} == {
        scene.client: "the whole GPU"
    }
    assert "GPU load" not in rows[scene.unread]


def test_a_failed_job_has_its_exit_code_and_the_findings_of_its_report(scene):
    view = View(scene.prometheus, address(JOBS, scene.began, scene.until, job=scene.crashed))
    [job] = view.table("Name and state")
    assert (job["Name"], job["State"], job["Exit code"]) == (scene.crash["name"], "failed", "3")
    expected = [finding | {"Node": job["Node"]} for finding in finding_rows(scene.crash)]
    assert expected
    assert view.table("Findings") == expected


def test_a_range_in_the_future_has_no_jobs(scene):
    assert View(scene.prometheus, address(JOBS, time.time() + 30, time.time() + 3600)).table(LIST) == []


def test_an_intruder_has_lines_of_its_own(scene):
    assert levels(scene, scene.modest, "GPU load") == approx({"": 0.2, "intruders": 0.7})
    memory = levels(scene, scene.modest, "GPU memory")
    assert (memory["in use"], memory["intruders"]) == approx((2 * GIB, 500 * MIB), rel=1e-4)
    [gpu] = screen(scene, scene.modest).table("Allocated GPUs")
    assert gpu["With an intruder"] > WINDOW


def test_the_cards_figures_are_marked(scene):
    assert levels(scene, scene.client, "GPU load") == approx({"(whole GPU)": 0.8})
    assert levels(scene, scene.client, "GPU memory")["(whole GPU) in use"] == approx(500 * MIB, rel=1e-4)
    [gpu] = screen(scene, scene.client).table("Allocated GPUs")
    assert gpu["Figures of"] == "the whole GPU"


def test_a_missing_reading_is_not_drawn_as_0(scene):
    [gpu] = screen(scene, scene.unread).table("Allocated GPUs")
    assert (gpu.get("Mean load"), gpu["Not measured"]) == (None, "the driver gives no load for this GPU")
    for title in ("GPU load", "PCIe", "GPU power"):
        assert levels(scene, scene.lost, title) == {}


def test_a_lowered_fraction_shows_no_overrun(scene):
    assert levels(scene, scene.lowered, "GPU memory") == {"in use": 0, "limit": GIB}


def test_gpus_without_a_uuid_are_faulty_and_an_intruder_shows_on_its_card(scene):
    view = View(scene.prometheus, address(GPUS, scene.steady, scene.until))
    assert view.figure("Faulty") == 3
    rows = {row["GPU"]: row for row in view.table("Each GPU")}
    assert sorted(gpu for gpu, row in rows.items() if row["State"] == "lost") == ["4", "7", "8"]
    assert rows["0"].items() >= {"State": "booked", "Without a booking": 1}.items()
    assert "Without a booking" not in rows["3"]
