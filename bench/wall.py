"""What the wall adds to `activate`, and to opening a device. It needs root, and uses a cgroup beneath its own."""

import contextlib
import os
import statistics
import subprocess
from pathlib import Path

from budgets import GPUS, show
from stage import PROGRAMS, staged

ROUNDS = 600
HOLDERS = GPUS - 1
# One shell asks both daemons in turns, so that a slow spell of the machine hits them alike.
ACTIVATIONS = f"""
eval "$(genv shell --init)"
for _ in {{1..{ROUNDS}}}; do
  for GPUYARD_SOCKET in "$1" "$2"; do
    began=$EPOCHREALTIME; genv activate --gpus 1; echo -n "$began $EPOCHREALTIME "
    genv deactivate
    sleep 0.02
  done
  echo
done
"""
OPENINGS = """
import os, sys, time
os.setuid(61101)
for path in sys.argv[1:]:
    began = time.perf_counter()
    for _ in range(100_000):
        os.access(path, os.R_OK)
    print((time.perf_counter() - began) * 10)
"""


def own_cgroup() -> Path:
    [path] = [line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")]
    hybrid = Path("/sys/fs/cgroup/unified")
    return (hybrid if hybrid.exists() else hybrid.parent) / path.lstrip("/")


def main() -> None:
    cgroup = own_cgroup() / f"gpuyard-bench-{os.getpid()}"
    cgroup.mkdir()
    inside = ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', str(cgroup)]
    with contextlib.ExitStack() as undo:
        undo.callback(cgroup.rmdir)
        plain, walled = undo.enter_context(staged()), undo.enter_context(staged())
        config = walled.folder / "gpuyard.toml"
        config.write_text(f'[wall]\nenabled = true\ncgroup = "{cgroup}"\n')
        for stage, flags in [(plain, ["--config", "/dev/null"]), (walled, ["--config", str(config)])]:
            stage.start_daemon(PROGRAMS / "gpuyard", "--simulate", f"{GPUS}x80GiB", *flags)
            for _ in range(HOLDERS):
                stage.start(["gpuyard", "run", "--", "gpuyard-workload", "--gpu-load", "90"])
        sockets = [stage.env["GPUYARD_SOCKET"] for stage in (plain, walled)]
        lines = plain.output(*inside, "bash", "-ec", ACTIVATIONS, "bash", *sockets).splitlines()
        rounds = [[float(word) for word in line.split()] for line in lines]
        without, behind = (statistics.median(at[first + 1] - at[first] for at in rounds) for first in (0, 2))
        show("activate --gpus 1, without the wall", without * 1000, "ms", None)
        show("activate --gpus 1, with it", behind / without, "x that", 1.1)

        walled.folder.chmod(0o755)
        files = ["/dev/null", str(walled.folder / "state/simulation/nvidia0")]
        for place, prefix in [("outside the wall", ["env"]), ("behind it", inside)]:
            times = subprocess.check_output([*prefix, "/usr/bin/python3", "-c", OPENINGS, *files]).split()
            for name, microseconds in zip(("/dev/null", "another's card"), times, strict=True):
                show(f"asking for {name}, {place}", float(microseconds), "us", None)


if __name__ == "__main__":
    main()
