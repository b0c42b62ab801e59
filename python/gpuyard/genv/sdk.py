"""Genv's SDK. Every call keeps `os.environ` in step with the booking."""

from __future__ import annotations

import codecs
import errno
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gpuyard import _cuda
from gpuyard._daemon import Daemon
from gpuyard._errors import Error, NotFound, Refused
from gpuyard._job import Job, await_grant, gpus_that_cuda_sees, say
from gpuyard._variables import Variables

LOCK_FOLDER = Path("/var/tmp/gpuyard-locks")
CONTAINERS_LOCKS = Path("/var/tmp/genv/devices")
FILES = {"name": "name", "gpu_memory": "gpu-memory", "gpus": "gpus"}
VARIABLES = {"name": "GENV_ENVIRONMENT_NAME", "gpu_memory": "GENV_GPU_MEMORY", "gpus": "GENV_GPUS"}


def _text_of(file: Path) -> str:
    """As the command reads it: by the byte order mark alone."""
    data = file.read_bytes()
    return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")


class Env:
    @dataclass
    class Config:
        name: str | None = None
        gpu_memory: str | None = None
        gpus: int | None = None

        def load(self, path: str | os.PathLike[str]) -> None:
            """From a `.genv` folder. A missing or blank file unsets its field."""
            files = {field: Path(path, name) for field, name in FILES.items()}
            self._read({field: _text_of(file).strip() for field, file in files.items() if file.is_file()})

        def save(self, path: str | os.PathLike[str]) -> None:
            for field, value in asdict(self).items():
                if value is None:
                    Path(path, FILES[field]).unlink(missing_ok=True)
                else:
                    Path(path, FILES[field]).write_text(str(value), "utf-8")

        def _read(self, texts: dict[str, str]) -> None:
            self.gpus = int(texts["gpus"]) if texts.get("gpus") else None
            self.name, self.gpu_memory = texts.get("name") or None, texts.get("gpu_memory") or None


class Process:
    @staticmethod
    def eid(pid: int) -> str | None:
        """Of the environment that the process is in, whatever its variables say."""
        daemon = Daemon.of_this_job()
        for environment in daemon.ask("sharing")["environments"]:
            with suppress(NotFound):
                if pid in daemon.ask("environment", id=environment["id"], with_members=True)["members"]:
                    return str(environment["eid"])
        return None


@contextmanager
def _in_genvs_words(index: int | None = None) -> Iterator[None]:
    """Programs compare the text, so the daemon's explanation is only the cause."""
    try:
        yield
    except Refused as refusal:
        line = "No available devices" if index is None else f"Device {index} is not available"
        raise Refused(line, refusal.code) from refusal


def _follow(grant: dict[str, Any]) -> dict[str, Any]:
    job = Job.held()
    if job is not None and job.id == grant["id"]:
        job.follow(grant)
    else:
        Variables().follow(grant)
    return dict(grant["environment"])


def _require_environment() -> None:
    if not active():
        raise Error("Not running in an active environment", "not-found")


def _ask(op: str, **fields: Any) -> dict[str, Any]:
    """About this process's environment."""
    _require_environment()
    job = os.environ.get("GPUYARD_JOB_ID")
    return await_grant(Daemon.of_this_job(), op, id=job, eid=None if job else eid(), **fields)


def _indices(environment: dict[str, Any]) -> list[int]:
    return [gpu["index"] for gpu in environment["gpus"]]


def _set_variables(config: Env.Config) -> None:
    job = Job.held()
    changes = {VARIABLES[field]: None if value is None else str(value) for field, value in asdict(config).items()}
    (job.variables if job else Variables()).change(changes)


def active() -> bool:
    return "GENV_ENVIRONMENT_ID" in os.environ


def eid() -> str | None:
    return os.environ.get("GENV_ENVIRONMENT_ID")


def home() -> Path | None:
    return next((folder for folder in (Path.cwd() / ".genv", Path.home() / ".genv") if folder.is_dir()), None)


@contextmanager
def booked(**fields: Any) -> Iterator[None]:
    with _in_genvs_words():
        job = Job.book(**fields)
    with job:
        job.variables.change({"GENV_PYTHON": "1"})
        yield


@contextmanager
def activate(*, eid: str | None = None, config: Env.Config | None = None) -> Iterator[None]:
    if active():
        raise Error("Already running in an active environment", "refused")
    count = (config and config.gpus) or 0
    indices = gpus_that_cuda_sees(count, []) if count else []
    with booked(eid=None if eid is None else str(eid), config=config and asdict(config), gpus=count, indices=indices):
        yield


def configure(config: Env.Config) -> None:
    with _in_genvs_words():
        _follow(_ask("configure", config=asdict(config)))


def configuration() -> Env.Config:
    _require_environment()
    config = Env.Config()
    config._read({field: os.environ.get(variable, "") for field, variable in VARIABLES.items()})
    return config


def refresh_configuration() -> Env.Config:
    config = Env.Config(**_ask("environment")["environment"]["config"])
    _set_variables(config)
    return config


def load_configuration() -> Env.Config:
    """From the `.genv` folder into the variables. `configure` makes it count."""
    config = configuration()
    if folder := home():
        config.load(folder)
        _set_variables(config)
    return config


def save_configuration() -> None:
    config = configuration()
    if folder := home():
        config.save(folder)


def attach(*, index: int | None = None, gpus: int | None = None, allow_over_subscription: bool = False) -> list[int]:
    if index is not None and gpus is not None:
        raise ValueError("give either index or gpus, not both")
    indices = None if index is None else [str(index)]
    before = os.environ.get("CUDA_VISIBLE_DEVICES")
    with _in_genvs_words(index):
        environment = _follow(_ask("attach", indices=indices, gpus=gpus, over_subscribe=allow_over_subscription))
    if os.environ.get("CUDA_VISIBLE_DEVICES") != before and _cuda.is_initialised():
        say("CUDA is already initialised in this process, so the booking takes effect only in programs that it starts")
    return _indices(environment)


def detach(index: int | None = None) -> list[int]:
    return _indices(_follow(_ask("detach", indices=None if index is None else [str(index)])))


def attached() -> list[int]:
    _require_environment()
    if "GENV_CONTAINER" in os.environ:
        return [int(file.stem) for file in _mounted_locks()]
    names = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name not in ("", "-1")]
    # A Slurm job has indices of its own.
    are_the_machines = all(map(str.isdecimal, names)) and "SLURM_JOB_ID" not in os.environ
    return [int(name) for name in names] if are_the_machines else refresh_attached()


def refresh_attached() -> list[int]:
    return _indices(_follow(_ask("environment")))


def _take_lock(uuid: str) -> socket.socket:
    """The same name in the abstract socket namespace as `gpuyard lock` takes."""
    lock = socket.socket(socket.AF_UNIX)
    while True:
        try:
            lock.bind(f"\0gpuyard/lock/{uuid}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            time.sleep(0.02)
        else:
            lock.listen()
            return lock


def _mounted_locks() -> list[Path]:
    files = sorted(CONTAINERS_LOCKS.glob("[0-9]*.lock"), key=lambda file: int(file.stem))
    if not files and os.environ.get("GPUYARD_GPU_UUIDS"):
        raise Error("this container has no locks: start it with `genv-docker run --device-locks`", "not-found")
    return files


def _open_lock_file(uuid: str) -> int:
    """The same file as `gpuyard lock` takes, for containers' sake. Anybody may have put a link there first."""
    with suppress(FileExistsError):
        LOCK_FOLDER.mkdir()
        LOCK_FOLDER.chmod(0o1777)
    folder = os.open(LOCK_FOLDER, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        with suppress(FileExistsError):
            file = os.open(uuid, flags | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder)
            os.fchmod(file, 0o666)
            return file
        return os.open(uuid, flags, dir_fd=folder)
    finally:
        os.close(folder)


def _lock_file(file: int, locks: ExitStack) -> None:
    locks.callback(os.close, file)
    fcntl.flock(file, fcntl.LOCK_EX)


@contextmanager
def lock() -> Iterator[None]:
    # All take them by ascending index, so no two can wait for each other.
    with ExitStack() as locks:
        if "GENV_CONTAINER" in os.environ:
            for path in _mounted_locks():
                _lock_file(os.open(path, os.O_RDONLY), locks)
        elif active():
            for gpu in _ask("environment")["environment"]["gpus"]:
                locks.enter_context(_take_lock(gpu["uuid"]))
                # Where the file cannot be had, no container has it either.
                with suppress(OSError):
                    _lock_file(_open_lock_file(gpu["uuid"]), locks)
        yield
