"""Measures what the Python package costs its caller. See docs/reference/performance.md."""

import json
import statistics
import sys
import time
from pathlib import Path

from budgets import show
from stage import PROGRAMS, staged

STARTS = 60
MARKING = """
import json, os, signal, sys, time, gpuyard
job = gpuyard.activate(0)
def marks():
    times = []
    for step in range(500):
        began = time.perf_counter()
        job.mark(f"step {step}")
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(0.002)
    return times
daemon = int(sys.argv[1])
found = {"running": marks()}
os.kill(daemon, signal.SIGSTOP)
found["stopped"] = marks()
os.kill(daemon, signal.SIGKILL)
found["gone"] = marks()
print(json.dumps(found))
"""


def main() -> None:
    with staged() as stage:
        daemon = stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", "1x80GiB")
        stage.env["PYTHONPATH"] = str(Path(__file__).resolve().parents[1] / "python")
        stage.env["PYTHONPYCACHEPREFIX"] = str(stage.folder / "compiled")
        starts: dict[str, list[float]] = {"pass": [], "import gpuyard": []}
        for _ in range(STARTS):
            for code, times in starts.items():
                began = time.perf_counter()
                # Without `site`, whose hooks may import some of the same modules beforehand.
                stage.output(sys.executable, "-S", "-c", code)
                times.append(1000 * (time.perf_counter() - began))
        bare, importing = (statistics.median(times) for times in starts.values())
        show(f"`import gpuyard` adds to a start of {bare:.1f} ms", importing - bare, "ms", 20)
        for state, times in json.loads(stage.output(sys.executable, "-c", MARKING, str(daemon))).items():
            show(f"`mark` with the daemon {state}", statistics.median(times), "ms", 1)
            show("  99th percentile", statistics.quantiles(times, n=100)[-1], "ms", None)


if __name__ == "__main__":
    main()
