"""gpuyard beside Genv and nvitop-exporter, in one run and on one simulated driver."""

import argparse
import os
import shutil
import socket
import statistics
import time
from pathlib import Path

from budgets import GPUS, PROCESSES_PER_GPU, load_machine, start_own_copy
from scrape import Scraper
from stage import PROGRAMS, Stage, cpu_seconds, family, proc_figure, staged

SIMULATOR = PROGRAMS.parent / "lib/gpuyard"
TARGETS = {"activate": 140, "devices": 50, "status": 50, "nvidia-smi": 10}
# As a user types them, timed by the shell's own clock.
COMMANDS = """
eval "$(genv shell --init)"
for _ in {1..5}; do
  /bin/true; times=$EPOCHREALTIME
  genv activate --gpus 1 --gpu-memory 4g; times+=" $EPOCHREALTIME"
  genv devices >/dev/null; times+=" $EPOCHREALTIME"
  genv status >/dev/null; times+=" $EPOCHREALTIME"
  nvidia-smi >/dev/null; echo "$times $EPOCHREALTIME"
  genv deactivate
done
"""


def compare(measure: str, ours: float, theirs: float, unit: str, target: float) -> None:
    verdict = "meets" if theirs / ours >= target else "MISSES"
    print(f"{measure:34} {ours:7.2f} against {theirs:7.2f} {unit:12} {theirs / ours:6.1f} times, {verdict} {target:g}")


def beside_genv(genv: Path) -> None:
    with staged() as stage:
        stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB")
        stage.env |= {"GPUYARD_SIMULATION": f"{stage.folder}/state/simulation", "GENV_TMPDIR": f"{stage.folder}/genv"}
        rounds: dict[Path, list[list[float]]] = {PROGRAMS: [], genv.parent: []}
        for _ in range(6):
            for folder, found in rounds.items():
                path = f"PATH={folder}:{SIMULATOR}:/usr/bin:/bin"
                output = stage.output("env", path, "bash", "-ec", COMMANDS)
                found += [[float(word) for word in line.split()] for line in output.splitlines()]
        for step, (name, target) in enumerate(TARGETS.items()):
            ours, theirs = (1000 * statistics.median(at[step + 1] - at[step] for at in one) for one in rounds.values())
            compare(name, ours, theirs, "ms", target)


def start_exporter(stage: Stage, exporter: Path) -> tuple[int, str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = [f"GPUYARD_SIMULATION={stage.folder}/state/simulation", f"LD_LIBRARY_PATH={SIMULATOR}"]
    flags = ["--bind-address", "127.0.0.1", "--port", str(port), "--hostname", "g1", "--interval", "1"]
    return stage.start(["env", *variables, str(exporter), *flags]).pid, f"http://127.0.0.1:{port}"


def beside_exporter(exporter: Path, seconds: int) -> None:
    with staged() as stage:
        daemon = start_own_copy(stage)
        peer, peer_url = start_exporter(stage, exporter)
        load_machine(stage)
        watched = family(daemon), family(peer)
        before = [sum(map(cpu_seconds, pids)) for pids in watched]
        for _ in range(seconds):
            # A connection for each, since the peer keeps none open.
            pages = [Scraper(url).scrape("identity")[1] for url in (stage.url, peer_url)]
            time.sleep(1 - time.time() % 1)
        if pages[1].count(b"\nprocess_gpu_memory_MiB{") != GPUS * PROCESSES_PER_GPU:
            raise SystemExit("nvitop-exporter does not list the processes")
        cpu = [100 * (sum(map(cpu_seconds, pids)) - used) / seconds for pids, used in zip(watched, before, strict=True)]
        compare("CPU, scraped each second", cpu[0], cpu[1], "% of a core", 10)
        memory = [sum(proc_figure(pid, "smaps_rollup", "Pss:") for pid in pids) * 1024 / 1e6 for pids in watched]
        compare("memory", memory[0], memory[1], "MB PSS", 3)


def installed(name: str) -> Path | None:
    """The first on the PATH that is not gpuyard under that name."""
    found = (shutil.which(name, path=folder) for folder in os.get_exec_path())
    return next((Path(path) for path in found if path and Path(path).resolve().name != "gpuyard"), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genv", type=Path, default=installed("genv"), help="the program of Genv 1.4.3")
    parser.add_argument("--nvitop-exporter", type=Path, default=installed("nvitop-exporter"), help="that of 1.7.0")
    parser.add_argument("--seconds", type=int, default=60, help="how long to watch the two exporters")
    arguments = parser.parse_args()
    if arguments.genv:
        beside_genv(arguments.genv.absolute())
    if arguments.nvitop_exporter:
        beside_exporter(arguments.nvitop_exporter.absolute(), arguments.seconds)
    if not arguments.genv or not arguments.nvitop_exporter:
        print("a peer is not installed, so it was left out: name it with --genv or --nvitop-exporter")


if __name__ == "__main__":
    main()
