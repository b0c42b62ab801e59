"""Runs one program under gpuyard, and records what gpuyard says of it."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catalogue import Trial
from product import Daemon, SuiteError

HERE = Path(__file__).resolve().parent
START_UP_SECONDS = 120  # Importing PyTorch from a cold disk can take a minute.
# It ends by itself if the runner is killed.
NEIGHBOUR = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(100_000))"


@dataclass(frozen=True)
class Site:
    """What all the trials of a run share."""

    daemon: Daemon
    folder: Path
    python: str
    seconds: float
    stream: Path | None  # None on CUDA.

    def install(self) -> None:
        """gpuyard takes code for a library's if it is in a folder named site-packages."""
        shutil.copytree(HERE / "libraries", self.folder / "site-packages")
        shutil.copytree(HERE / "scripts", self.folder / "project")


def pinned(cores: list[int]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores))]


def torchrun(ranks: int, scratch: Path) -> list[str]:
    """It meets its ranks in a file, since a TCP store listens on every address."""
    meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={scratch / 'rendezvous'}"]
    return ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", "--local-addr=127.0.0.1", *meeting]


class Program:
    """A trial that has been started. Its owner calls `close`."""

    def __init__(self, site: Site, trial: Trial, cores: list[int]) -> None:
        self.site, self.trial, self.cores = site, trial, cores
        self._scratch = site.folder / trial.name.replace(":", "-")
        self._scratch.mkdir()
        self._neighbours: list[subprocess.Popen[bytes]] = []
        with (self._scratch / "output").open("w") as sink:
            self._process = subprocess.Popen(
                self._command(),
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=trial.hangs,
            )

    def _command(self) -> list[str]:
        site, case = self.site, self.trial.case
        run = [str(site.daemon.program), "run", "--wait", "--gpus", str(case.ranks), "--name", self._scratch.name, "--"]
        noting_id = ["sh", "-c", 'echo "$GPUYARD_JOB_ID" > "$0"; exec "$@"', str(self._scratch / "id")]
        launcher = torchrun(case.ranks, self._scratch) if case.ranks > 1 else []
        script = [str(site.folder / f"project/{case.name}.py"), f"--variant={self.trial.variant}"]
        script += [
            f"--seconds={site.seconds}",
            f"--scratch={self._scratch}",
            *(["--fixed"] if self.trial.fixed else []),
        ]
        return [*pinned(self.cores), *run, *noting_id, site.python, *launcher, *script]

    def _environment(self) -> dict[str, str]:
        inherited = self.site.daemon.environment
        libraries = [str(self.site.folder / "site-packages"), inherited.get("PYTHONPATH", "")]
        return {
            **inherited,
            **({"GPUYARD_STREAM_LIBRARY": str(self.site.stream)} if self.site.stream else {}),
            "PYTHONPATH": ":".join(filter(None, libraries)),
            "OMP_NUM_THREADS": str(self.trial.threads),
            "MKL_NUM_THREADS": str(self.trial.threads),
            "MKL_DYNAMIC": "FALSE",  # Otherwise MKL lowers PyTorch's threads to the number of cores.
            "GLOO_SOCKET_IFNAME": "lo",
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        }

    def _output(self) -> str:
        return (self._scratch / "output").read_text(errors="replace")

    def _id(self) -> str:
        return (self._scratch / "id").read_text().strip()

    def _profile(self) -> Any:
        """None from a gpuyard that lacks the command, or has no profile of the job."""
        done = self.site.daemon.call("profile", self._id(), "--json")
        return json.loads(done.stdout) if done.returncode == 0 else None

    def wait_until_training(self, deadline: float) -> None:
        deadline = min(deadline, time.monotonic() + START_UP_SECONDS + 2 * self.site.seconds)
        while True:
            has_ended = self._process.poll() is not None
            if "training" in self._output().splitlines():
                return
            if has_ended or time.monotonic() > deadline:
                raise SuiteError(f"it did not begin to train: {self._output().strip()}")
            time.sleep(0.1)

    def start_neighbours(self) -> None:
        """In a session each, so that they get their share where the kernel shares cores between sessions."""
        command = [*pinned(self.cores), sys.executable, "-S", "-c", NEIGHBOUR, str(os.getpid())]
        for _ in range(self.trial.neighbours):
            self._neighbours.append(subprocess.Popen(command, start_new_session=True))

    def record_at_the_end(self, deadline: float) -> dict[str, Any]:
        time.sleep(0.75 * self.site.seconds)
        while_running = self._profile()
        deadline = min(deadline, time.monotonic() + START_UP_SECONDS + 2 * self.site.seconds)
        # The neighbours leave with the last step, or they would stretch the interpreter's exit into an idle tail.
        while self._neighbours and self._process.poll() is None and time.monotonic() < deadline:
            if "steps/s" in self._output():
                self._stop_neighbours()
            time.sleep(0.1)
        try:
            status = self._process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise SuiteError(f"it did not end in time: {self._output().strip()}") from None
        if status != 0:
            raise SuiteError(f"it ended with {status}: {self._output().strip()}")
        return self.record() | {"profile_while_running": while_running}

    def record(self) -> dict[str, Any]:
        return {
            "output": self._output(),
            "report": json.loads(self.site.daemon.ask("report", self._id(), "--json")),
            "series": self.site.daemon.ask("export", self._id()),
            "profile": self._profile(),
        }

    def _stop_neighbours(self) -> None:
        while self._neighbours:
            neighbour = self._neighbours.pop()
            neighbour.kill()
            neighbour.wait()

    def close(self) -> None:
        self._stop_neighbours()
        self._process.terminate()
        try:
            self._process.wait(40)  # torchrun gives its ranks 30 seconds.
        except subprocess.TimeoutExpired:
            self._process.kill()
        if self.trial.hangs:  # A stuck worker never notices that its parent has gone.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        shutil.rmtree(self._scratch, ignore_errors=True)
