"""A daemon on simulated GPUs, with jobs, for a benchmark to measure."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

PROGRAMS = Path(os.environ.get("GPUYARD_BIN_DIR", Path(__file__).resolve().parents[1] / "build/bin"))


class Stage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"PATH": f"{PROGRAMS}:/usr/bin:/bin", "GPUYARD_SOCKET": str(folder / "socket")}
        self.started: list[subprocess.Popen[bytes]] = []
        self.url = ""

    def start(self, words: Sequence[str], streams: int | None = None) -> subprocess.Popen[bytes]:
        self.started.append(
            subprocess.Popen(
                words, env=self.env, start_new_session=True, stdin=streams, stdout=streams, stderr=subprocess.DEVNULL
            )
        )
        return self.started[-1]

    def output(self, *words: str) -> str:
        return subprocess.run(words, env=self.env, check=True, capture_output=True, text=True).stdout

    def start_daemon(self, program: Path, *flags: str) -> int:
        usual = ["--config", "/dev/null", "--state-dir", str(self.folder / "state"), "--listen", "127.0.0.1:0"]
        daemon = self.start([str(program), "daemon", *usual, *flags])
        while not (self.folder / "socket").exists():
            if daemon.poll() is not None:
                raise SystemExit("the daemon did not start")
            time.sleep(0.02)
        self.output("gpuyard", "run", "--gpus", "0", "--", "true")
        self.url = json.loads(self.output("gpuyard", "report", "e1", "--json"))["url"].removesuffix("/job/e1")
        return daemon.pid


@contextlib.contextmanager
def staged() -> Iterator[Stage]:
    # On a real disk, since writes to a tmpfs are free and not counted.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        stage = Stage(Path(folder))
        try:
            yield stage
        finally:
            for process in reversed(stage.started):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def family(pid: int) -> list[int]:
    """A process and its children."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [pid, *(int(child) for task in tasks for child in (task / "children").read_text().split())]


def cpu_seconds(pid: int) -> float:
    """With its threads and the children it has reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    process_clock = (~pid << 3) | 2
    return time.clock_gettime(process_clock) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def proc_figure(pid: int, file: str, key: str) -> int:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key))
