"""What a released version stored still opens, and what it printed is still printed. Additions are no break.

`GPUYARD_RECORD_RELEASE=1`, as root, adds this version's history and output. Those of earlier ones are never changed.
"""

import contextlib
import csv
import io
import json
import os
import re
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from cluster import Cluster
from harness import REPOSITORY, eventually, fetch

RELEASES = REPOSITORY / "tests/releases"
CONFIG = '[history]\nkeep_series = "36500d"\nkeep_jobs = "36500d"\n'
COMMANDS = {
    "jobs.json": ["jobs", "--json"],
    "jobs.csv": ["jobs", "--csv"],
    "slurm-job.json": ["report", "1", "--json"],
    "slurm-job.csv": ["export", "1"],
    "array.json": ["report", "2", "--json"],
    "environment.json": ["report", "e1", "--json"],
}


def stored_output(machine, release, since, until):
    machine.state.mkdir()
    shutil.copy(release / "history.db", machine.state)
    machine.start_daemon("--simulate", "2x16GiB", config=CONFIG)
    output = {name: machine.gpuyard(*words).stdout for name, words in COMMANDS.items()}
    for kind in ("json", "csv"):
        output[f"waste.{kind}"] = machine.gpuyard("waste", f"--{kind}", "--since", since, "--until", until).stdout
    output["series.json"] = fetch(f"{machine.url}/api/v1/jobs/1/series")[2]
    # The port differs from run to run, and only root and the owner are shown a command.
    return {name: re.sub(rf'{re.escape(machine.url)}|"command":"[^"]*",', "", text) for name, text in output.items()}


def kinds_in(value):
    if isinstance(value, dict):
        return {key: kinds_in(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [kinds_in(inner) for inner in value[:1]]
    return {str: "text", bool: "flag", int: "number", float: "number"}.get(type(value))


def live_shapes(machine):
    """The names and kinds in what depends on the moment. Stored jobs are in the metrics only while recent."""
    machine.stop_daemon()
    shutil.rmtree(machine.state)
    machine.start_daemon("--simulate", "2x16GiB")
    script = "gpuyard mark start; exec gpuyard-workload --gpu-load 50 --gpu-memory 1GiB --pcie-to-gpu 1MB"
    machine.run_job("sh", "-c", f"{script} --seconds 1", gpus=1)
    job = machine.start_job("sh", "-c", script, gpus=1, flags=["--gpu-memory", "4g"])
    eventually(lambda: [row["gpu_utilization_percent"] for row in machine.rows(job.id)].count("50") > 2)
    shapes = {command: kinds_in(machine.json(command)) for command in ("gpus", "envs", "devices", "queue")}
    page = fetch(f"{machine.url}/metrics")[2]
    shapes["metrics"] = {name: {"type": kind} for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", page, re.MULTILINE)}
    for name, labels in re.findall(r"^(\w+)\{(.*)\} ", page, re.MULTILINE):
        shapes["metrics"][name] |= dict.fromkeys(re.findall(r'(?:^|",)(\w+)="', labels), "label")
    return shapes


def narrowed(now, then):
    """Without what has been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    return now


def parsed(name, text):
    return list(csv.DictReader(io.StringIO(text))) if name.endswith(".csv") else json.loads(text)


@pytest.mark.parametrize("release", sorted(RELEASES.glob("*")), ids=lambda folder: folder.name)
def test_its_history_gives_what_it_gave_and_no_name_is_gone(machine, release):
    summed = json.loads((release / "waste.json").read_text())
    for name, text in stored_output(machine, release, summed["since"], summed["until"]).items():
        golden = (release / name).read_text()
        assert narrowed(parsed(name, text), parsed(name, golden)) == parsed(name, golden), name
        # Programs may read the first columns by position.
        assert not name.endswith(".csv") or text.split(",")[:8] == golden.split(",")[:8], name
    shapes = json.loads((release / "shapes.json").read_text())
    for name, shape in narrowed(live_shapes(machine), shapes).items():
        assert shape == shapes[name], name


def test_a_queue_of_the_first_release_goes_on_in_its_order(machine):
    machine.state.mkdir()
    shutil.copy(RELEASES / "0.1.0/history.db", machine.state)
    waiters = []
    for name in ("first", "second", "gone"):
        pid = machine.start("sleep", "60").pid
        ticks = int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[19]) + (name == "gone")
        waiter = {"process": {"pid": pid, "start_ticks": ticks}, "uid": os.getuid(), "user": "x", "max_gpus": 1}
        waiters.append(waiter | {"gpus": 2, "name": name, "since": 1.7e9 + len(waiters), "round": len(waiters)})
    saved = {"boot": Path("/proc/sys/kernel/random/boot_id").read_text().strip(), "waiters": waiters}
    with contextlib.closing(sqlite3.connect(machine.state / "history.db")) as history, history:
        history.execute("INSERT OR REPLACE INTO settings VALUES ('line', ?)", [json.dumps(saved)])
    for _ in range(2):
        machine.start_daemon("--simulate", "2x16GiB")
        assert [(one["name"], one["gpus"]) for one in machine.json("queue")["queue"]] == [("first", 2), ("second", 2)]
        machine.stop_daemon()


def without_nulls(value):
    """A reading that one run lacks, another may have."""
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


@pytest.mark.skipif(not os.environ.get("GPUYARD_RECORD_RELEASE"), reason="only when a release is made")
def test_recording_a_release(machine):
    release = RELEASES / machine.gpuyard("version").stdout.strip()
    release.mkdir(parents=True)
    with Cluster.running(machine.programs) as cluster:
        cluster.start_daemon()
        inner = "gpuyard run --gpu-memory 4g --name fit -- gpuyard-workload --seconds 1 --gpu-load 30 --gpu-memory 5GiB"
        cluster.wait_until_ended(cluster.submit(f"gpuyard mark start; {inner}", "--gres=gpu:2", "-A", "vision"))
        cluster.submit("sleep 1", "--array=1-2", user="bob")
        cluster.wait_until_idle()
        sweep = cluster.gpuyard("submit", "--gpus", 0, "--array", "0-1", "--", "sh", "-c", "exit {task}").stdout.strip()
        cluster.gpuyard("wait", sweep, status=1)
        eventually(lambda: [bool(job["end"]) for job in cluster.json("jobs")["jobs"]] == [True] * 6)
        with contextlib.closing(sqlite3.connect(cluster.state / "history.db")) as history:
            history.execute("VACUUM INTO ?", [str(release / "history.db")])
    now = int(time.time())
    for name, text in stored_output(machine, release, now - 86400, now).items():
        (release / name).write_text(json.dumps(json.loads(text), indent=1) + "\n" if name.endswith(".json") else text)
    (release / "shapes.json").write_text(json.dumps(without_nulls(live_shapes(machine)), indent=1) + "\n")
