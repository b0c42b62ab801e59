"""GPUs as the driver shows them: readings, faults and quirks, from the simulated library to the report."""

import json
import os
import signal
import time

import pytest
from harness import GIB, MIB, children_of, eventually, fetch, is_running

RESERVE = 256 * MIB
TRAINING = ["--gpu-load", "60", "--gpu-memory", "4GiB", "--pcie-to-gpu", "200MB", "--pcie-from-gpu", "10MB"]


def gpus(machine):
    return machine.json("gpus")["gpus"]


def driver_process(machine):
    return children_of(machine.daemon.pid).get("gpuyard-driver")


def steady_rows(machine, job, count=5):
    """Rows of a running job from when its GPU work shows."""

    def enough():
        rows = [row for row in machine.rows(job.id) if float(row.get("gpu_utilization_percent") or 0) > 0]
        return rows[1:] if len(rows) > count else None

    return eventually(enough)


@pytest.mark.parametrize(
    ("driver", "reserve_in_use", "has_gpm"),
    [("580.65.06", 0, True), ("470.82.01", RESERVE, False)],
    ids=["current", "R470"],
)
def test_readings_match_what_the_workload_declared(machine, driver, reserve_in_use, has_gpm):
    machine.simulate(f"driver = {driver}")
    machine.start_daemon("--simulate", "2x16GiB")
    job = machine.start_job("gpuyard-workload", *TRAINING, gpus=1)
    row = steady_rows(machine, job, count=15)[-1]
    job.terminate()
    job.wait()

    assert float(row["gpu_utilization_percent"]) == 60
    assert float(row["gpu_power_watts"]) == pytest.approx(192)
    assert float(row["pcie_to_gpu_bytes_per_second"]) == pytest.approx(200e6, rel=0.01)
    assert float(row["pcie_from_gpu_bytes_per_second"]) == pytest.approx(10e6, rel=0.01)

    report = machine.report(job.id)
    (gpu,) = report["gpus"]
    assert gpu["simulated"]
    assert gpu["peak_memory_bytes"] == 4 * GIB + reserve_in_use
    assert gpu["memory_limit_bytes"] == 16 * GIB - RESERVE + reserve_in_use
    # The means also cover the moments before the workload was up.
    assert gpu["mean_utilization_percent"] == pytest.approx(60, rel=0.25)
    assert gpu["mean_pcie_to_gpu_bytes_per_second"] == pytest.approx(200e6, rel=0.25)
    assert gpu["mean_pcie_from_gpu_bytes_per_second"] == pytest.approx(10e6, rel=0.25)
    assert gpu["energy_joules"] == pytest.approx(192 * report["elapsed_seconds"], rel=0.25)
    assert gpu["mean_sm_activity_percent"] == (pytest.approx(48, rel=0.25) if has_gpm else None)


def test_a_reading_that_the_card_lacks_is_null(machine):
    machine.simulate("gpm = no", "errors = nvmlDeviceGetPower:3, nvmlDeviceGetTotalEnergy:3, nvmlDeviceGetPcie:3")
    machine.start_daemon("--simulate", "1x16GiB")
    job = machine.start_job("gpuyard-workload", *TRAINING, gpus=1)
    eventually(lambda: machine.report(job.id)["gpus"][0]["mean_utilization_percent"])
    (gpu,) = machine.report(job.id)["gpus"]
    assert [gpu["mean_power_watts"], gpu["energy_joules"], gpu["mean_pcie_to_gpu_bytes_per_second"]] == [None] * 3


def test_an_energy_counter_that_restarts_is_not_charged_as_a_drop(node):
    job = node.start_job("gpuyard-workload", *TRAINING, gpus=1)
    steady_rows(node, job)
    before = node.report(job.id)["gpus"][0]["energy_joules"]
    node.simulate("energy_resets = 1")
    steady_rows(node, job, count=len(node.rows(job.id)) + 2)
    report = node.report(job.id)
    assert before < report["gpus"][0]["energy_joules"] < 300 * report["elapsed_seconds"]


@pytest.mark.parametrize("fault", ["hung", "lost", "forbidden"])
def test_a_sick_gpu_is_shown_as_such_and_not_handed_out_while_the_rest_goes_on(node, fault):
    uuid = gpus(node)[0]["uuid"]
    watched = node.start_job("gpuyard-workload", "--cpu", "0.2")
    node.simulate(f"gpu0.state = {fault}")
    eventually(lambda: node.gpu_states() == [fault, "free"])

    sick = gpus(node)[0]
    assert (sick["uuid"], sick["name"], sick["utilization_percent"]) == (uuid, "Simulated GPU", None)
    assert sick["problem"]
    training = node.start_job("gpuyard-workload", *TRAINING, gpus=1)
    eventually(lambda: gpus(node)[1]["utilization_percent"] == 60)
    training.terminate()
    training.wait()
    assert fault in node.gpuyard("run", "--gpus", 2, "--", "true", status=125).stderr
    samples = len(node.rows(watched.id))
    eventually(lambda: len(node.rows(watched.id)) > samples + 2)

    node.simulate("gpu0.state = working")
    eventually(lambda: node.gpu_states() == ["free", "free"])


def test_the_daemon_starts_and_stops_with_gpus_that_are_sick_from_the_start(machine):
    machine.simulate("gpu0.state = hung", "gpu1.state = forbidden", "gpu2.state = lost")
    machine.start_daemon("--simulate", "4x16GiB")
    eventually(lambda: machine.gpu_states() == ["hung", "forbidden", "lost", "free"])
    assert machine.run_job("true", gpus=1)["gpus"][0]["index"] == 3
    assert machine.stop_daemon() == 0


def test_a_driver_that_cannot_start_is_named_and_later_used(machine):
    machine.simulate("init = mismatch")
    machine.start_daemon("--simulate", "1x16GiB")
    assert "reboot or reload" in machine.gpuyard("run", "--gpus", 1, "--", "true", status=125).stderr
    assert machine.run_job("true")["gpus"] == []
    machine.simulate("init = working")
    eventually(lambda: machine.gpu_states() == ["free"])
    assert machine.log.read_text().count("reboot or reload") == 1


def test_mig_instances_are_booked_by_uuid(machine):
    machine.simulate("mig = 1, 2")
    machine.start_daemon("--simulate", "1x16GiB")
    assert machine.gpu_states() == ["partitioned", "free", "free"]
    uuids = [gpu["uuid"] for gpu in gpus(machine)[1:]]

    job = machine.start_job("gpuyard-workload", *TRAINING, gpus=1)
    assert float(steady_rows(machine, job)[-1]["gpu_utilization_percent"]) == pytest.approx(60)
    (gpu,) = machine.report(job.id)["gpus"]
    assert (gpu["uuid"], gpu["mig_instance"], gpu["peak_memory_bytes"]) == (uuids[0], 0, 4 * GIB)
    assert machine.gpuyard("run", "--", "printenv", "CUDA_VISIBLE_DEVICES").stdout.strip() == uuids[1]


def test_an_xid_and_a_lost_gpu_are_events_of_the_job_that_holds_it(node):
    hit, spared = (node.start_job("gpuyard-workload", *TRAINING, gpus=1) for _ in range(2))
    index = node.report(hit.id)["gpus"][0]["index"]
    node.simulate(f"gpu{index}.xids = 79", f"gpu{index}.state = lost")

    def events(job):
        return {event["kind"]: event["text"] for event in node.report(job.id)["events"] if event["kind"] != "gap"}

    eventually(lambda: events(hit).keys() == {"xid", "gpu-fault"})
    assert "Xid 79" in events(hit)["xid"]
    assert events(spared) == {}


def test_a_killed_driver_process_is_replaced_and_the_job_goes_on(node):
    job = node.start_job("gpuyard-workload", *TRAINING, gpus=1)
    steady_rows(node, job)
    killed = driver_process(node)
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: driver_process(node) not in (None, killed))
    steady_rows(node, job, count=len(node.rows(job.id)) + 3)
    assert sorted(node.gpu_states()) == ["booked", "free"]


def test_the_driver_process_ends_with_the_daemon_even_if_a_thread_is_stuck(machine):
    machine.simulate("gpu0.state = hung")
    machine.start_daemon("--simulate", "2x16GiB")
    child = eventually(lambda: driver_process(machine))
    assert is_running(child)
    machine.stop_daemon(signal.SIGKILL)
    eventually(lambda: not is_running(child))


def test_no_gpu_is_blamed_for_a_daemon_that_was_stopped(node):
    assert node.gpu_states() == ["free", "free"]  # Answered once the driver's process has started and read them.
    stopped = (node.daemon.pid, driver_process(node))
    for pid in stopped:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(4)  # Longer than a GPU may be silent.
    for pid in stopped:
        os.kill(pid, signal.SIGCONT)
    assert node.gpu_states() == ["free", "free"]
    assert "stopped answering" not in node.log.read_text()


def test_after_a_driver_upgrade_nothing_is_booked_and_running_jobs_are_still_measured(node):
    job = node.start_job("gpuyard-workload", *TRAINING, gpus=1)
    node.simulate("init = mismatch")
    remedy = "new ones cannot use a GPU: reboot"
    eventually(lambda: remedy in node.log.read_text(), 60)

    status = json.loads(fetch(f"{node.url}/api/v1/node")[2])
    assert remedy in status["driver"]["problem"]
    assert [(gpu["state"], remedy in gpu["problem"]) for gpu in status["gpus"]] == [("lost", True)] * 2
    table = node.gpuyard("gpus").stdout
    assert remedy in table and f"job {job.id}" in table and "free" not in table
    assert node.gpuyard("doctor", status=1).stdout.replace("\n", " ").count("as after an upgrade") == 1
    refused = node.gpuyard("run", "--gpus", 1, "--", "true", status=None)
    assert refused.returncode != 0 and remedy in refused.stderr

    before = len(node.rows(job.id))
    later = eventually(lambda: node.rows(job.id)[before + 1 :])
    assert any(float(row["gpu_utilization_percent"] or 0) == 60 for row in later)
    assert node.report(job.id)["events"] == []

    node.simulate("init = working")
    eventually(lambda: node.gpu_states() == ["booked", "free"], 60)
    assert node.json("gpus")["driver"]["problem"] is None
    assert "the NVIDIA driver answers now" in node.log.read_text()


def test_a_cards_compute_mode_decides_who_can_book_it(machine):
    machine.simulate("gpu0.compute_mode = prohibited", "gpu1.compute_mode = exclusive")
    machine.start_daemon("--simulate", "2x16GiB")
    first = machine.start_job("sleep", "100", gpus=1, flags=["--gpu-memory", "4GiB"])
    second = machine.start("gpuyard", "run", "--wait", "--gpu-memory", "4GiB", "--", "printenv", "CUDA_VISIBLE_DEVICES")
    assert "exclusive mode" in second.stderr.readline()
    gpus = [(gpu["state"], gpu["compute_mode"], gpu["bookable_bytes"]) for gpu in machine.json("gpus")["gpus"]]
    assert gpus == [("excluded", "prohibited", 0), ("booked", "exclusive", 0)]
    first.terminate()
    assert second.stdout.readline() == "1\n"


def test_memory_that_linux_uses_too_is_marked_and_its_leftovers_are_nobodys(machine):
    machine.simulate("gpu0.numa_node = yes", "gpu0.leftover_pages = 5GiB", "gpu1.unified_memory = yes")
    machine.start_daemon("--simulate", "3x16GiB")
    gpus = [(gpu["state"], gpu["memory_kind"]) for gpu in machine.json("gpus")["gpus"]]
    assert gpus == [("free", "coherent"), ("free", "unified"), ("free", "own")]
    for command in "gpus", "top":
        shown = machine.gpuyard(command).stdout
        assert "coherent" in shown and "unified" in shown
    report = machine.run_job("gpuyard-workload", "--gpu-load", "90", "--gpu-memory", "2GiB", "--seconds", "1.5", gpus=1)
    assert (report["gpus"][0]["index"], report["gpus"][0]["peak_memory_bytes"]) == (0, 2 << 30)
    assert "gpu-contended" not in str(report["findings"])
