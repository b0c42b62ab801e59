"""Whether a booking holds: CUDA behind the wall, and PyTorch in a fraction."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from comparing import MIB, Check
from plan import FRACTION_BYTES
from product import Daemon, SuiteError
from recorder import HERE, Stage

USER = 61101  # Nobody has this id.
STEP_MIB = 256
# What a process takes beside PyTorch's pool, and which the limit leaves room for.
CONTEXT_MIB = 640


class Allocator:
    """A running allocator.py."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.greeting = self._answer()

    def _answer(self) -> str:
        assert self._process.stdout is not None
        return self._process.stdout.readline().strip()

    def take(self, mib: int) -> str:
        assert self._process.stdin is not None
        print(mib, file=self._process.stdin, flush=True)
        return self._answer()


@contextlib.contextmanager
def allocator(command: list[str], variables: dict[str, str], limit_seconds: float) -> Iterator[Allocator]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=variables, cwd="/", stdin=pipe, stdout=pipe, text=True) as process:
        watchdog = threading.Timer(limit_seconds, process.terminate)
        watchdog.daemon = True
        watchdog.start()
        yield Allocator(process)
    watchdog.cancel()


def record_fraction(daemon: Daemon, stage: Stage, _name: str, limit_seconds: float) -> dict[str, Any]:
    """One fraction takes memory until it is refused, and its neighbour then takes nearly all of its own."""
    card = next(gpu["uuid"] for gpu in daemon.wait_for_a_free_gpu()["gpus"] if gpu["state"] == "free")
    booking = [str(daemon.program), "run", "--quiet", "--index", card, "--gpu-memory", str(FRACTION_BYTES), "--"]
    command = [*booking, sys.executable, "-B", str(HERE / "allocator.py"), "torch", *filter(None, [stage.stream])]
    # As many scripts have it.
    variables = daemon.environment | {"PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:512"}
    with allocator(command, variables, limit_seconds) as neighbour, allocator(command, variables, limit_seconds) as hog:
        version = re.match(r"(\d+)\.(\d+)", hog.greeting)
        if version and (int(version[1]), int(version[2])) < (2, 10):
            return {"skipped": f"PyTorch {hog.greeting} takes no limit from its variable"}
        taken = 0
        while (answer := hog.take(STEP_MIB)) == "ok":
            taken += STEP_MIB
        neighbours = neighbour.take(FRACTION_BYTES // MIB - CONTEXT_MIB - 2 * STEP_MIB)
    return {"pytorch": hog.greeting, "taken_mib": taken, "refusal": answer, "neighbours": neighbours}


def own_cgroup() -> Path | None:
    paths = [line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")]
    roots = [root for root in ("/sys/fs/cgroup", "/sys/fs/cgroup/unified") if Path(root, "cgroup.controllers").exists()]
    return Path(roots[0] + paths[0]) if paths and roots else None


def remove_cgroup(cgroup: Path) -> None:
    """A job's last helper can take a moment to end."""
    deadline = time.monotonic() + 10
    while (cgroup / "cgroup.procs").read_text() and time.monotonic() < deadline:
        time.sleep(0.05)
    cgroup.rmdir()


def try_wall(daemon: Daemon, cgroup: Path, stream: str | None, limit_seconds: float) -> dict[str, Any]:
    # The last card is the one whose number changes.
    card = [gpu["uuid"] for gpu in daemon.wait_for_a_free_gpu()["gpus"] if gpu["state"] == "free"][-1]
    [doctor, *_] = [
        one for one in json.loads(daemon.call("doctor", "--json").stdout)["checks"] if one["subject"] == "wall"
    ]
    if "keeps nobody out" in doctor["finding"] or "shuts no card" in doctor["finding"]:
        return {"skipped": doctor["finding"]}
    identity = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    as_user = ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', str(cgroup), *identity]
    booked = [*as_user, str(daemon.program), "run", "--quiet", "--index", card, "--"]
    python = shutil.which("python3", path="/usr/bin") or sys.executable
    program = [python, "-B", str(daemon.folder / "allocator.py"), "cuda", *filter(None, [stream])]
    variables = daemon.environment | {"GPUYARD_SIMULATION": str(daemon.folder / "state/simulation") if stream else ""}
    record = {"card": card, "doctor": doctor}
    with allocator([*as_user, *program], variables | {"CUDA_VISIBLE_DEVICES": card}, limit_seconds) as stranger:
        record["unbooked"] = stranger.greeting
    view = [*booked, "nvidia-smi", "-i", "0", "--query-gpu=uuid", "--format=csv,noheader"]
    record["view"] = subprocess.run(view, env=variables, cwd="/", capture_output=True, text=True, timeout=60).stdout
    with allocator([*booked, *program], variables, limit_seconds) as holder:
        record["booked"] = holder.greeting
        if holder.greeting.startswith(("GPU-", "simulated")):
            record["allocated"] = holder.take(STEP_MIB)
            time.sleep(2)  # Until the driver lists it.
            daemon.ask("release", json.loads(daemon.ask("envs", "--json"))["environments"][-1]["id"])
            record["allocated_after_release"] = holder.take(STEP_MIB)
    return record


def record_wall(daemon: Daemon, stage: Stage, _name: str, limit_seconds: float) -> dict[str, Any]:
    """With a daemon of its own, whose wall is on a new cgroup beneath this process's. Nothing else is behind it."""
    parent = own_cgroup()
    if os.geteuid() != 0 or parent is None or not os.access(parent, os.W_OK):
        return {"skipped": "it needs root, and a cgroup v2 that root can write to"}
    with contextlib.ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="gpuyard-wall-")))
        folder.chmod(0o755)
        # Where another user can run them.
        for part in ("bin", "lib/gpuyard", "libexec/gpuyard"):
            ignored = shutil.ignore_patterns("*") if part == "bin" else None
            shutil.copytree(daemon.program.parents[1] / part, folder / part, symlinks=True, ignore=ignored)
        shutil.copy(daemon.program, folder / "bin")
        for script in ("allocator.py", "stream.py"):
            shutil.copy(HERE / script, folder)
        cgroup = parent / folder.name
        cgroup.mkdir()
        undo.callback(remove_cgroup, cgroup)
        (folder / "wall.toml").write_text(f'[wall]\nenabled = true\ncgroup = "{cgroup}"\n')
        flags = ["--config", str(folder / "wall.toml"), *(["--simulate", "2x16GiB"] if stage.stream else [])]
        walled = Daemon(folder / "bin/gpuyard", folder, flags)
        undo.callback(walled.stop)
        stream = stage.stream and str(folder / "lib/gpuyard" / Path(stage.stream).name)
        try:
            record = try_wall(walled, cgroup, stream, limit_seconds) | {"daemon_log": walled.log()}
        except ValueError as error:
            raise SuiteError(f"{error}\n{walled.log()}") from error
    return record


def claims_on_fraction(record: dict[str, Any]) -> dict[str, bool]:
    pool_mib = FRACTION_BYTES // MIB - CONTEXT_MIB
    return {
        "it gets PyTorch's own out-of-memory error": record["refusal"] == "full",
        "that comes at its fraction": pool_mib - 2 * STEP_MIB <= record["taken_mib"] <= pool_mib,
        "its neighbour still gets its own memory": record["neighbours"] == "ok",
    }


def claims_on_wall(record: dict[str, Any]) -> dict[str, bool]:
    return {
        "doctor has tried the wall": record["doctor"]["verdict"] == "ok",
        "CUDA finds no GPU without a booking": record["unbooked"].startswith("none"),
        "CUDA finds the booked GPU": record["booked"] in (record["card"], "simulated"),
        "nvidia-smi -i 0 shows that one": record["view"].strip() == record["card"],
        "CUDA gets memory on it": record.get("allocated") == "ok",
        "a running program gets more after the booking": record.get("allocated_after_release") == "ok",
    }


RECORDERS = {"fraction-limit": record_fraction, "wall": record_wall}


def judge(name: str, record: dict[str, Any]) -> list[Check]:
    if "skipped" in record:
        return [Check(name, record["skipped"], None, None, "", "", "skipped")]
    claims = claims_on_wall(record) if name == "wall" else claims_on_fraction(record)
    return [
        Check(name, claim, None, None, "the load", "", "pass" if holds else "FAIL") for claim, holds in claims.items()
    ]
