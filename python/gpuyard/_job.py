"""Booking GPUs for this process, and marking its job's charts."""

from __future__ import annotations

import os
import sys
import time as clock

from . import _cuda
from ._daemon import Daemon
from ._errors import CudaInitialised, Error, Invalid, NotFound, Unavailable
from ._reports import Report, read_report, read_series
from ._variables import Variables, inherited_gpus, slurm_gpus

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from datetime import timedelta
    from typing import Any

LONGEST_MARK = 100
# How long a place in line is worth waiting for a daemon that is away.
LONGEST_OUTAGE_SECONDS = 600
# How long the daemon may keep a waiter's request. It must answer before the connection times out.
HOLD_SECONDS = 25


def say(text: str) -> None:
    print("gpuyard:", "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), file=sys.stderr, flush=True)


def _sendable(text: str) -> str:
    """A file's name can hold lone surrogates, which JSON cannot."""
    return text.encode(errors="replace").decode()


def _send_mark(daemon: Daemon, ids: list[str], text: object) -> None:
    label = _sendable(str(text)[:LONGEST_MARK])
    if slurm_job := os.environ.get("SLURM_JOB_ID"):
        ids = [*ids, slurm_job]
    daemon.tell("mark", text=label, ids=ids, monotonic_time=clock.monotonic())


def mark(text: object) -> None:
    """Puts a labelled line on the charts of the job that this process is in, Slurm's or gpuyard's.

    It waits for nothing and never raises. Outside a job, or with the daemon away, it does nothing.
    """
    job = os.environ.get("GPUYARD_JOB_ID")
    _send_mark(Daemon.of_this_job(), [job] if job else [], text)


def await_grant(daemon: Daemon, op: str, /, **fields: Any) -> dict[str, Any]:
    """Asks until the request is granted or refused. Its place in line and the daemon's notes go to stderr."""
    place, last_in_line = None, None
    try:
        while True:
            try:
                grant = daemon.ask(op, hold_seconds=HOLD_SECONDS, **fields)
            except Unavailable:
                if last_in_line is None or clock.monotonic() - last_in_line > LONGEST_OUTAGE_SECONDS:
                    raise
                clock.sleep(0.2)
                continue
            if "waiting" not in grant:
                break
            waiting, last_in_line = grant["waiting"], clock.monotonic()
            if place != waiting["place"]:
                place = waiting["place"]
                say(f"waiting, place {place} of {waiting['length']}: {waiting['reason']}")
            clock.sleep(waiting["pause_seconds"])
    except KeyboardInterrupt:
        # A kernel outlives Ctrl-C, and must keep neither its place nor a grant that it never heard of.
        if op == "activate":
            daemon.tell("deactivate", pid=os.getpid())
        raise
    for note in grant["notes"]:
        say(note)
    return grant


def _is_helper(pid: int) -> bool:
    """Whether a library has started this process, for as long as the program runs and for no work on a GPU."""
    signs = (b"resource_tracker", b"multiprocessing.forkserver", b"torch_shm_manager", b"wandb-core")
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            command = file.read()
        with open(f"/proc/{pid}/stat", "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])
    except OSError:
        return False
    # A fork server's workers have its command line, and it for their parent.
    return parent == os.getpid() and any(sign in command for sign in signs)


class Job:
    """A booking that this process holds. It ends with `release()`, the `with` block or the process."""

    # The newest of this process, or of the one that it was forked from.
    latest: Job | None = None

    def __init__(self, daemon: Daemon, grant: dict[str, Any]) -> None:
        self.id: str = grant["id"]
        self.url: str = grant["url"]
        self.daemon = daemon
        self.variables = Variables()
        self._holder: int | None = os.getpid()
        # Whether CUDA was initialised on its GPUs, and so sees them for good.
        self.binds_cuda = False
        self.follow(grant)

    @classmethod
    def book(cls, **fields: Any) -> Job:
        daemon = Daemon.chosen()
        program = daemon.program()
        grant = await_grant(daemon, "activate", among=slurm_gpus(), visible=inherited_gpus(), **fields)
        cls.latest = job = cls(daemon, grant)
        job.variables.add_shims(program)
        return job

    @classmethod
    def held(cls) -> Job | None:
        return cls.latest if cls.latest is not None and cls.latest._holder == os.getpid() else None

    def follow(self, grant: dict[str, Any]) -> None:
        self.environment: dict[str, Any] = grant["environment"]
        self.variables.follow(grant)

    @property
    def gpus(self) -> list[int]:
        """The machine's indices of its GPUs. CUDA numbers them from 0."""
        return [gpu["index"] for gpu in self.environment["gpus"]]

    def mark(self, text: object) -> None:
        """As `gpuyard.mark`, for this job."""
        _send_mark(self.daemon, [self.id], text)

    def report(self) -> Report:
        return read_report(self.daemon, self.id, local=True)

    def series(self) -> dict[str, list[Any]]:
        """As `gpuyard.series`."""
        return read_series(self.daemon, self.id, local=True)

    def release(self) -> None:
        """Restores the variables, and frees the GPUs once this process is off them and its children have ended.

        In a forked worker it does nothing.
        """
        if self._holder != os.getpid():
            return
        self._holder = None
        self.binds_cuda = _cuda.is_initialised()
        self.variables.restore()
        try:
            for left in self.daemon.ask("deactivate", pid=os.getpid(), id=self.id)["environments"]:
                self._sort_out(left.get("leftovers", []))
        except Error as error:
            say(f"job {self.id} keeps its booking until this process ends: {error}")

    def _sort_out(self, leftovers: list[int]) -> None:
        """Takes libraries' helpers out of the job, and says which other children keep it."""
        children = []
        for pid in leftovers:
            if _is_helper(pid):
                self.daemon.ask("deactivate", pid=pid, id=self.id)
            elif pid != os.getpid():
                children.append(str(pid))
        if children:
            remedy = f"`kill {' '.join(children)}` ends them, and `gpuyard release {self.id}` ends only the booking"
            say(f"job {self.id} keeps its booking for processes left running: {remedy}")

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<gpuyard job {self.id}, GPUs {self.gpus}: {self.url}>"


def gpus_that_cuda_sees(count: int, indices: list[str]) -> list[str]:
    """The UUIDs that a booking must name to take effect, after the booking that had them is gone. Or none."""
    if not _cuda.is_initialised():
        return []
    earlier = Job.latest
    seen = [str(index) for index in earlier.gpus] if earlier is not None and earlier.binds_cuda else []
    if earlier is None or not seen or len(seen) != count or (indices and not set(seen) <= set(indices)):
        raise CudaInitialised(
            "CUDA is already initialised in this process, so a booking cannot take effect: "
            "book before the first use of a GPU, or restart the kernel",
            "cuda-initialised",
        )
    from contextlib import suppress

    with suppress(NotFound):
        earlier.daemon.ask("release", id=earlier.id)
    return [gpu["uuid"] for gpu in earlier.environment["gpus"]]


def _size_text(size: str | int | None) -> str | None:
    return None if size is None else str(size)


def activate(
    gpus: int | None = None,
    gpu_memory: str | int | None = None,
    *,
    name: str | None = None,
    wait: bool = False,
    time: str | float | timedelta | None = None,
    index: int | str | Sequence[int | str] | None = None,
    gpu_type: str | None = None,
    min_memory: str | int | None = None,
    over_subscribe: bool = False,
) -> Job:
    """Books GPUs for this process and its later children, with the flags of `gpuyard run`.

    Call it before the first use of CUDA. Sizes are text such as "4GiB", or bytes; `time` is text such as "2h", or
    seconds. `gpu_memory` limits memory, not compute: fractions on one card slow each other. It raises Refused if
    the GPUs cannot be had.
    """
    if (held := Job.held()) is not None:
        raise Error(f"this process holds job {held.id} already: release that first", "refused")
    indices = [] if index is None else [str(one) for one in ([index] if isinstance(index, (int, str)) else index)]
    count = max(1, len(indices)) if gpus is None else gpus
    if not isinstance(count, int) or count < 0:
        raise Invalid(f"gpus={gpus!r} is no count: for part of a GPU, give gpu_memory", "invalid")
    if count == 0 and indices:
        raise Invalid("gpus=0 books no GPU, but index names one: leave one of the two out", "invalid")
    if count > 0:
        indices = gpus_that_cuda_sees(count, indices) or indices
    seconds = time.total_seconds() if time is not None and not isinstance(time, (str, int, float)) else time
    script = os.path.basename(sys.argv[0]) if sys.argv and not sys.argv[0].startswith("-") else ""
    return Job.book(
        config={
            "name": _sendable(str(name or script or "python")),
            "gpus": count,
            "gpu_memory": _size_text(gpu_memory),
        },
        gpus=count,
        wait=wait,
        time=seconds if seconds is None or isinstance(seconds, str) else f"{seconds:f}s",
        indices=indices,
        gpu_type=gpu_type,
        min_memory=_size_text(min_memory),
        over_subscribe=over_subscribe,
    )
