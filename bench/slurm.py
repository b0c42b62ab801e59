"""Measures what watching a crowded Slurm node costs. It needs root. See docs/reference/performance.md."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from budgets import median_times, show
from stage import PROGRAMS, Stage, cpu_seconds, family, staged

JOB_COUNTS = (64, 256)
SECONDS = 40
# Never idle for a whole sample, and light enough that hundreds fit on two cores.
JOB = "gpuyard-workload --cpu 0.001 --memory 2MiB"
HOOKS = ("prolog", "task-epilog", "epilog")


def running_jobs(stage: Stage) -> int:
    jobs = json.loads(stage.output("gpuyard", "jobs", "--json"))["jobs"]
    return sum(job["end"] is None and bool(job["name"]) for job in jobs)


def hooks_in_a_job(stage: Stage) -> None:
    """Each with its script, as Slurm calls it, and the TaskEpilog from inside a real job."""
    stage.env |= {"SLURM_JOB_ID": "999999", "SLURM_JOB_UID": "0"}
    times = median_times(stage, [f"{PROGRAMS.parent}/libexec/gpuyard/{hook}" for hook in HOOKS])
    show("the three hooks together, beside 256 jobs", 1000 * sum(times), "ms", 20)


def on_the_node() -> None:
    with staged() as stage:
        daemon = stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", "8x80GiB")
        costs = []
        for before, count in zip((0, *JOB_COUNTS), JOB_COUNTS, strict=False):
            stage.output("sbatch", f"--array=1-{count - before}", "--mem=15M", "-o", "/dev/null", "--wrap", JOB)
            while running_jobs(stage) < count:
                time.sleep(1)
            time.sleep(5)
            pids = family(daemon)
            spent = sum(map(cpu_seconds, pids))
            time.sleep(SECONDS)
            costs.append(100 * (sum(map(cpu_seconds, pids)) - spent) / SECONDS)
            show(f"CPU with {count} one-core jobs", costs[-1], "% of a core", 2 if count == JOB_COUNTS[-1] else None)
        show(f"  as a multiple of that with {JOB_COUNTS[0]}", costs[1] / costs[0], "x", JOB_COUNTS[1] / JOB_COUNTS[0])
        inside = ["srun", "--mem=100M", sys.executable, "-B", __file__, "hooks", str(stage.folder)]
        subprocess.run(inside, env=stage.env, check=True)


def main() -> None:
    match sys.argv[1:]:
        case ["node"]:
            on_the_node()
        case ["hooks", folder]:
            hooks_in_a_job(Stage(Path(folder)))
        case _:
            sandbox = Path(__file__).resolve().parents[1] / "tools/slurm-sandbox"
            with tempfile.TemporaryDirectory() as folder:
                command = [str(sandbox), folder, "--", sys.executable, "-B", __file__, "node"]
                subprocess.run(command, env=os.environ | {"SLURM_SANDBOX_CPUS": "260"}, check=True)


if __name__ == "__main__":
    main()
