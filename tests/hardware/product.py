"""A private gpuyard daemon, and jobs on it."""

from __future__ import annotations

import json
import os
import subprocess
import threading
import time
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 60


class SuiteError(Exception):
    """Something other than a reading went wrong."""


def stat_fields(folder: Path) -> list[str]:
    """Those of /proc/PID/stat, from the state on. None of a process that has gone."""
    try:
        return (folder / "stat").read_text().rpartition(") ")[2].split()
    except OSError:
        return []


class Daemon:
    def __init__(self, program: Path, folder: Path, flags: list[str]) -> None:
        self.program = program
        self.folder = folder
        self.environment = {**os.environ, "GPUYARD_SOCKET": str(folder / "s")}
        places = ["--socket", str(folder / "s"), "--state-dir", str(folder / "state"), "--listen", "127.0.0.1:0"]
        command = [str(program), "daemon", "--config", "/dev/null", *places, *flags]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def call(self, *words: str) -> subprocess.CompletedProcess[str]:
        command = [str(self.program), *words]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)

    def ask(self, *words: str) -> str:
        done = self.call(*words)
        if done.returncode != 0:
            raise SuiteError(f"gpuyard {words[0]} failed: {done.stderr.strip()}")
        return done.stdout

    def node(self) -> dict[str, Any]:
        node: dict[str, Any] = json.loads(self.ask("gpus", "--json"))
        return node

    def cost(self) -> tuple[float, int]:
        """The CPU seconds so far and the resident bytes of the daemon, with its children."""
        pid = str(self.process.pid)
        processes = {folder.name: stat_fields(folder) for folder in Path("/proc").glob("[0-9]*")}
        family = [fields for name, fields in processes.items() if fields and pid in (name, fields[1])]
        ticks = sum(int(field) for fields in family for field in fields[11:15])
        pages = sum(int(fields[21]) for fields in family)
        return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")

    def wait_for_a_free_gpu(self) -> dict[str, Any]:
        """The machine's state, as `gpuyard gpus --json` gives it."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        seen = "no answer"
        while time.monotonic() < deadline and self.process.poll() is None:
            try:
                node = self.node()
            except SuiteError as error:
                seen = str(error)
            else:
                if any(gpu["state"] == "free" for gpu in node["gpus"]):
                    return node
                seen = json.dumps(node)
            time.sleep(0.2)
        raise SuiteError(f"no GPU is free: {seen}\n{self.log()}")


class RunningJob:
    """A command under `gpuyard run --gpus 1`, which is ended after `limit_seconds`."""

    def __init__(self, daemon: Daemon, name: str, flags: list[str], command: list[str], limit_seconds: float) -> None:
        daemon.wait_for_a_free_gpu()
        self.daemon = daemon
        self._variables_file, self._output = daemon.folder / f"{name}.env", daemon.folder / f"{name}.out"
        noting_variables = ["sh", "-c", 'env -0 > "$0"; exec "$@"', str(self._variables_file)]
        self._cpu_before = daemon.cost()[0]
        with self._output.open("w") as sink:
            self._process = subprocess.Popen(
                [str(daemon.program), "run", "--gpus", "1", "--name", name, *flags, "--", *noting_variables, *command],
                env=daemon.environment,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
            )
        self._began = time.time()
        self._watchdog = threading.Timer(limit_seconds, self._process.terminate)
        self._watchdog.daemon = True
        self._watchdog.start()

    def is_running(self) -> bool:
        """Leaves it to `finish` to reap the process, with its account of CPU time."""
        return os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def variables(self) -> dict[str, str]:
        """Those that the command was started with."""
        settings = os.fsdecode(self._variables_file.read_bytes()).split("\0")
        return dict(setting.split("=", 1) for setting in settings if "=" in setting)

    def finish(self, expected_status: int = 0) -> dict[str, Any]:
        """Waits for its end. Gives its report and its series, beside the kernel's account of its CPU time."""
        _, status, usage = os.wait4(self._process.pid, 0)
        ended = time.time()
        self._process.returncode = os.waitstatus_to_exitcode(status)
        self._watchdog.cancel()
        if self._process.returncode != expected_status:
            raise SuiteError(f"the load ended with {self._process.returncode}: {self._output.read_text().strip()}")
        cpu_seconds, resident_bytes = self.daemon.cost()
        job_id = self.variables()["GPUYARD_JOB_ID"]
        return {
            "began": self._began,
            "ended": ended,
            "kernel_cpu_seconds": usage.ru_utime + usage.ru_stime,
            "daemon_cost": {"cpu_seconds": cpu_seconds - self._cpu_before, "resident_bytes": resident_bytes},
            "output": self._output.read_text(),
            "report": json.loads(self.daemon.ask("report", job_id, "--json")),
            "series": self.daemon.ask("export", job_id),
        }
