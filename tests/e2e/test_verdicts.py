"""A job's state, and no praise for one that failed or hangs."""

import signal
from pathlib import Path

from harness import eventually, fetch

BUSY = ["gpuyard-workload", "--gpu-load", "95", "--gpu-memory", "9GiB"]
START = 1772442000


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def judged(node, *command, **options):
    """A running job with enough samples to be praised."""
    job = node.start_job(*command, gpus=1, **options)
    eventually(lambda: codes(node.report(job.id)) == ["healthy"])
    return job


def log_of(machine, header, *stretches):
    """Each stretch is minutes and the cells of a row."""
    cells = [row for minutes, row in stretches for _ in range(minutes)]
    text = "".join(f"{START + 60 * minute},{row}\n" for minute, row in enumerate(cells))
    return machine.json("report", "--from", "-", feed=f"time,{header}\n{text}")


def test_every_ending_has_its_state_and_can_be_listed(node):
    node.gpuyard("run", "--gpus", "0", "--", "true")
    node.gpuyard("run", "--gpus", "0", "--", "false", status=1)
    node.gpuyard("run", "--gpus", "0", "--", "sh", "-c", "kill -INT $$", status=-signal.SIGINT)
    late = node.gpuyard("run", "--gpus", "0", "--time", "1s", "--", "sh", "-c", "trap 'exit 0' TERM; sleep 60 & wait")
    assert "exit 0 (timeout)" in late.stderr and "It reached its time limit" in late.stderr
    node.start_job("sleep", "60", gpus=2)
    node.start("gpuyard", "run", "--wait", "--name", "next", "--", "true")
    eventually(lambda: node.json("queue")["queue"])

    states = [job["state"] for job in node.json("jobs")["jobs"]]
    assert states == ["running", "timeout", "cancelled", "failed", "succeeded"]
    assert [job["id"] for job in node.json("jobs", "--state", "Failed, timeout")["jobs"]] == ["e4", "e2"]
    assert [(job["id"], job["name"]) for job in node.json("jobs", "--state", "waiting")["jobs"]] == [(None, "next")]
    assert node.gpuyard("jobs", "--state", "waiting").stdout.split()[-2:] == ["waiting", "-"]
    assert '"id":"e5"' in fetch(f"{node.url}/api/v1/jobs?state=running")[2]
    assert "choose from waiting, running" in node.gpuyard("jobs", "--state", "dead", status=2).stderr


def test_a_busy_job_that_exits_with_1_is_not_praised(node):
    job = judged(node, "sh", "-c", '"$@" & read go; kill $!; exit 1', "sh", *BUSY, stdin=-1)
    told = job.communicate("\n")[1]
    assert "critical: The job did not succeed (failed)" in told and "well used" not in told
    assert codes(node.report(job.id)) == ["failed"]


def test_a_lost_gpu_and_its_xid_outlast_every_other_note(node):
    job = judged(node, "sh", "-c", '"$@" & read go; kill $!', "sh", *BUSY, stdin=-1)
    node.simulate("gpu0.xids = 79, 13, 31, 43, 45")
    eventually(lambda: len(node.report(job.id)["events"]) == 5)
    node.simulate("gpu0.state = lost")
    eventually(lambda: len(node.report(job.id)["events"]) == 6)
    told = job.communicate("\n")[1]
    assert all(f"Note         GPU 0 reported Xid {code}" in told for code in (79, 13, 31, 43, 45))
    report = node.report(job.id)
    assert (report["state"], codes(report)) == ("succeeded", ["gpu-fault"])
    assert "GPU 0 stopped answering" in report["findings"][0]["evidence"]


def test_a_hang_counts_after_any_amount_of_work(machine):
    header = "utilization.gpu,power.draw,power.limit,memory.used,memory.total"
    work = (20 * 60, "95,350,400,40000,81920")
    for hang in [(60, "0,60,400,40000,81920"), (180, "100,85,400,40000,81920")]:
        running = [(minutes, f"{row},true,environment,true") for minutes, row in (work, hang)]
        report = log_of(machine, f"{header},job_running,job_kind,job_is_run", *running)
        assert (report["state"], codes(report)) == ("running", ["hung"])
        assert "deactivate" not in report["findings"][0]["advice"]
        assert codes(log_of(machine, header, work, hang)) == ["hung"]


def test_a_server_is_not_taken_for_a_starved_training_run(machine):
    report = machine.json("report", "--from", Path(__file__).parent / "logs/idle-server.csv")
    assert codes(report) == ["mostly-idle"]
    assert "1h 47m at a stretch, with 71.3 GiB of memory held" in report["findings"][0]["evidence"]


def test_a_notebook_is_known_from_sparse_readings_of_load_alone(machine):
    assert codes(log_of(machine, "utilization.gpu", *[(1, "90"), (14, "0")] * 16)) == ["mostly-idle"]


def test_an_hours_hang_shows_in_a_log_of_a_month(machine):
    report = log_of(machine, "utilization.gpu,job_running", (30 * 24 * 60, "95,true"), (60, "0,true"))
    assert codes(report) == ["hung"] and "for the last 1h 00m" in report["findings"][0]["evidence"]


def test_running_jobs_stay_in_the_table_behind_many_short_ones(node):
    job = node.start_job("sleep", "60")
    for _ in range(21):
        node.gpuyard("run", "--gpus", "0", "--", "true")
    listed = node.gpuyard("jobs")
    assert listed.stdout.splitlines()[-1].startswith(f"{job.id} ") and "1 more that still run" in listed.stderr


def test_a_log_without_memory_is_advised_no_size(machine):
    report = log_of(machine, "utilization.gpu,cpu_cores", (5, "90,1"), (60, "0,0"), (5, "90,1"))
    assert report["findings"] and not any("--gpu-memory" in finding["advice"] for finding in report["findings"])


def test_impossible_power_neither_enters_the_mean_nor_stops_the_verdict(machine):
    for impossible in ("593", "65535"):
        stretches = [(4, "95,70,80"), (1, f"95,{impossible},80")] * 6
        report = log_of(machine, "utilization.gpu,power.draw,power.limit", *stretches)
        assert (codes(report), report["gpus"][0]["mean_power_watts"]) == (["healthy"], 70)
        assert "left out 6 impossible values" in report["events"][0]["text"]
    wrong_unit = log_of(machine, "utilization.gpu,cpu_cores,cpu_allocated_cores", (30, "30,780,8"))
    assert (codes(wrong_unit), wrong_unit["cpu"]["mean_cores"]) == (["too-short"], None)
