"""The hardware suite on the simulated driver, which includes a real PyTorch training script under `gpuyard run`."""

import json
import os
import subprocess
import sys

import pytest
from harness import BUILD, GIB, MIB, REPOSITORY

TORCH_PYTHON = os.environ.get("GPUYARD_TEST_TORCH_PYTHON")
RECORDED = sorted((REPOSITORY / "tests/hardware/recorded").glob("*.json"))
LOADS = ("matrix-products", "allocation", "copy-to-gpu", "copy-from-gpu", "starved-loader")
IN_A_CONTAINER = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")

needs_pytorch = pytest.mark.skipif(not TORCH_PYTHON, reason="GPUYARD_TEST_TORCH_PYTHON names no Python with PyTorch")


def hardware_suite(*flags, python=(sys.executable,)):
    command = [*python, "-B", REPOSITORY / "tests/hardware/run", "--gpuyard", BUILD / "bin/gpuyard", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def rehearse(saved, *flags, **options):
    rehearsal = hardware_suite("--simulate", "--out", saved, *flags, **options)
    assert rehearsal.returncode == 0, rehearsal.stdout + rehearsal.stderr
    assert rehearsal.stdout.startswith("REHEARSAL")
    return json.loads(saved.read_text())


def failed_lines(saved):
    judged = hardware_suite("--judge", saved)
    assert judged.returncode == 1
    return [line for line in judged.stdout.splitlines() if line.endswith("FAIL")]


def test_the_hardware_suite_passes_its_rehearsal_and_would_notice_swapped_directions(tmp_path):
    saved = tmp_path / "run.json"
    worn = ("ecc_corrected = 7", "rows_corrected = 2", "pages_uncorrected = 1", "pcie_width = 8")
    run = rehearse(saved, *(f"--only={load}" for load in LOADS), *(f"--setting={line}" for line in worn))
    ours = {check["figure"]: check["ours"] for check in run["checks"]}
    assert (ours["ecc errors corrected"], ours["pcie link width under load"]) == (7, 8)
    assert {check["verdict"] for check in run["checks"]} == {"pass"}
    assert all(check["ours"] > 0 for check in run["checks"] if check["load"] == "the daemon")

    swapped = saved.read_text().replace("pcie_to_", "\0").replace("pcie_from_", "pcie_to_").replace("\0", "pcie_from_")
    saved.write_text(swapped)
    assert [line.split()[0] for line in failed_lines(saved)] == ["copy-to-gpu"] * 2 + ["copy-from-gpu"] * 2


@needs_pytorch
@pytest.mark.parametrize("event", ["alone", "intruder", "crash"])
@pytest.mark.parametrize("booking", ["whole", "fraction"])
def test_a_pytorch_script_gets_the_figures_of_its_own_account(tmp_path, booking, event):
    case = f"training-{booking}-{event}"
    run = rehearse(tmp_path / "run.json", "--only", case, python=[TORCH_PYTHON])
    assert {check["verdict"] for check in run["checks"]} == {"pass"}

    record = run["loads"][case]
    report, (gpu,) = record["report"], record["report"]["gpus"]
    assert gpu["peak_memory_bytes"] == GIB + 256 * MIB
    assert not gpu["card_figures"]
    assert (gpu["contended_seconds"] > 0) == (event == "intruder")
    assert report["exit_code"] == (1 if event == "crash" else 0)
    assert ("out of memory" in record["output"]) == (event == "crash")


@needs_pytorch
@pytest.mark.root
def test_a_pytorch_script_gets_no_false_figure_in_a_container_on_r550(tmp_path):
    flags = ["--only=training-fraction-intruder", "--setting=container = yes", "--setting=driver = 550.163.01"]
    run = rehearse(tmp_path / "run.json", *flags, python=[*IN_A_CONTAINER, TORCH_PYTHON])
    assert "peak GPU memory, MiB" in [check["figure"] for check in run["checks"] if check["verdict"] == "skipped"]


@pytest.mark.root
def test_the_cases_of_the_wall_and_the_limit_pass_their_rehearsal_and_would_notice_a_leak(tmp_path):
    saved = tmp_path / "run.json"
    run = rehearse(saved, "--only=wall", "--only=fraction-limit")
    assert [check["verdict"] for check in run["checks"]] == ["pass"] * 9
    run["loads"]["wall"]["unbooked"] = run["loads"]["wall"]["card"]
    run["loads"]["fraction-limit"]["taken_mib"] *= 2
    saved.write_text(json.dumps(run))
    assert [line.split()[0] for line in failed_lines(saved)] == ["wall", "fraction-limit"]


@pytest.mark.parametrize("saved", RECORDED, ids=lambda path: path.stem)
def test_a_recorded_run_still_passes(saved):
    judged = hardware_suite("--judge", saved)
    assert judged.returncode == 0, judged.stdout + judged.stderr


def test_the_suite_would_notice_a_job_that_is_charged_with_its_intruders_work(tmp_path):
    run = json.loads((REPOSITORY / "tests/hardware/recorded/simulated.json").read_text())
    record = run["loads"]["training-fraction-intruder"]
    record["report"]["gpus"][0]["peak_memory_bytes"] += 3 * GIB
    record["series"] = f"time,gpu_utilization_percent\n{record['watched_from'] + 1},90\n"
    saved = tmp_path / "run.json"
    saved.write_text(json.dumps(run))
    load, memory = failed_lines(saved)
    assert "GPU load" in load and "peak GPU memory" in memory


@needs_pytorch
def test_the_benchmark_of_programs_finds_the_line_in_a_real_loaders_workers(tmp_path):
    """This one mostly sleeps, so the tests beside it cannot change its cause."""
    flags = ["--only=network_storage:2", "--no-advice", "--seconds=8", "--out", tmp_path / "run.json"]
    command = [sys.executable, "-B", REPOSITORY / "tests/programs/run", "--gpuyard", BUILD / "bin/gpuyard", *flags]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)
    findings = json.loads((tmp_path / "run.json").read_text())["trials"]["network_storage:2"]["report"]["findings"]
    stalled = next(finding for finding in findings if finding["code"] == "stalled")
    assert stalled["where"][0]["function"] == "read_from_share"
    assert "Right function first" in ran.stdout
