"""Measures what gpuyard costs, and prints it beside the budgets. See docs/reference/performance.md."""

import argparse
import json
import shutil
import statistics
import time
import urllib.request
from pathlib import Path

from stage import PROGRAMS, Stage, cpu_seconds, family, proc_figure, staged

GPUS = 8
PROCESSES_PER_GPU = 8
OTHER_PROCESSES = 500
# Each wakes all the time, so that the daemon can skip none of them as unchanged.
WORKLOAD = "gpuyard-workload --cpu 0.004 --memory 20MiB --gpu-load 11 --gpu-memory 1GiB --pcie-to-gpu 20MB --jitter 20"


def show(measure: str, value: float, unit: str, budget: float | None) -> None:
    verdict = "" if budget is None else f"{'within' if value <= budget else 'OVER'} {budget:g}"
    print(f"{measure:52} {value:8.2f} {unit:12} {verdict}", flush=True)


def median_times(stage: Stage, commands: list[str], runs: int = 40) -> list[float]:
    """In short alternating rounds, so that a slow spell of the machine hits all alike."""
    results = stage.folder / "times.json"
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(10):
        stage.output(
            "hyperfine", "-N", "--warmup", str(runs // 8), "--runs", str(runs), "--export-json", str(results), *commands
        )
        for kept, result in zip(times, json.loads(results.read_text())["results"], strict=True):
            kept += result["times"]
    return [statistics.median(kept) for kept in times]


def client_commands() -> None:
    with staged() as stage:
        stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB")
        stage.output("gpuyard", "run", "--", *WORKLOAD.split(), "--seconds", "10")
        for _ in range(20):
            stage.output("gpuyard", "run", "--", "true")
        commands = ["version", "gpus", "report e2", "report e2 --json", "export e2", "jobs", "jobs --json --limit 20"]
        lines = [f"{PROGRAMS}/gpuyard {command}" for command in [*commands, "run -- /bin/true"]]
        true, *times, run = median_times(stage, ["/bin/true", *lines])
        show("/bin/true", true * 1000, "ms", None)
        for command, seconds in zip(commands, times, strict=True):
            show(f"gpuyard {command}", seconds / true, "x /bin/true", 3)
        show("gpuyard run -- /bin/true, less its command", run / true - 1, "x /bin/true", 3)


# Each command is timed from inside the shell, so both pay for its fork.
ACTIVATIONS = """
eval "$(genv shell --init)"
for _ in {1..400}; do
  began=$EPOCHREALTIME; /bin/true; between=$EPOCHREALTIME; genv activate --gpus 1; ended=$EPOCHREALTIME
  _gpuyard_at_prompt
  echo "$began $between $ended $EPOCHREALTIME"
  genv deactivate
  sleep 0.02
  /bin/true
done
"""


def shell_hook() -> None:
    with staged() as stage:
        stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB")
        rounds = [
            [float(word) for word in line.split()] for line in stage.output("bash", "-ec", ACTIVATIONS).splitlines()
        ]
        true, activate, prompt = (statistics.median(at[step + 1] - at[step] for at in rounds) for step in range(3))
        show("/bin/true, from bash", true * 1000, "ms", None)
        show("genv activate --gpus 1, through the hook", activate / true, "x /bin/true", 6)
        show("the hook's check at a prompt", prompt / true, "x /bin/true", None)


def serve_pages(stage: Stage) -> None:
    paths = ["/", "/api/v1/node", "/api/v1/owners", "/api/v1/jobs"]
    for job in range(2, GPUS + 2):
        paths += [f"/job/e{job}", *(f"/api/v1/jobs/e{job}{part}" for part in ("", "/series", "/series.csv"))]
    for path in paths * 3:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(stage.url + path) as response:
            response.read()


def start_own_copy(stage: Stage, *flags: str) -> int:
    """Or the jobs' `gpuyard run` processes would take a share of the daemon's pages out of its PSS."""
    for folder in ("bin", "lib"):
        shutil.copytree(PROGRAMS.parent / folder, stage.folder / folder)
    return stage.start_daemon(stage.folder / "bin/gpuyard", "--simulate", f"{GPUS}x80GiB", *flags)


def load_machine(stage: Stage) -> None:
    for _ in range(OTHER_PROCESSES - 1):
        stage.start(["sleep", "1d"])
    # A machine on which no process is ever born would spare the daemon its listing of /proc.
    stage.start(["sh", "-c", "while sleep 0.5; do :; done"])
    for _ in range(GPUS):
        stage.start(["gpuyard", "run", "--", "sh", "-c", f"{WORKLOAD} & " * PROCESSES_PER_GPU + "wait"])
    time.sleep(10)
    loads = [gpu["memory_used_bytes"] >> 30 for gpu in json.loads(stage.output("gpuyard", "gpus", "--json"))["gpus"]]
    if loads != [PROCESSES_PER_GPU] * GPUS:
        raise SystemExit(f"the GPUs do not have their processes: {loads}")


def daemon_at_work(seconds: float) -> None:
    with staged() as stage:
        daemon = start_own_copy(stage)
        load_machine(stage)
        pids = family(daemon)
        cpu_before = [cpu_seconds(pid) for pid in pids]
        written_before = sum(proc_figure(pid, "io", "write_bytes:") for pid in pids)
        time.sleep(seconds)
        cpu = [100 * (cpu_seconds(pid) - before) / seconds for pid, before in zip(pids, cpu_before, strict=True)]
        written = sum(proc_figure(pid, "io", "write_bytes:") for pid in pids) - written_before
        serve_pages(stage)
        memory = [proc_figure(pid, "smaps_rollup", "Pss:") * 1024 / 1e6 for pid in pids]

        for measure, unit, budget, figures in (("CPU", "% of a core", 0.75, cpu), ("memory", "MB PSS", 11, memory)):
            show(f"{measure} of all the daemon's processes", sum(figures), unit, budget)
            for pid, figure in zip(pids, figures, strict=True):
                show(f"  {Path(f'/proc/{pid}/comm').read_text().strip()}", figure, unit, None)
        show("written to disk", written / seconds * 86400 / 1e9, "GB a day", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["clients", "hook", "daemon"])
    parser.add_argument("--seconds", type=float, default=120, help="how long to watch the daemon")
    arguments = parser.parse_args()
    if arguments.only in (None, "clients"):
        client_commands()
    if arguments.only in (None, "hook"):
        shell_hook()
    if arguments.only in (None, "daemon"):
        daemon_at_work(arguments.seconds)


if __name__ == "__main__":
    main()
