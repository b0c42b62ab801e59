"""`%gpuyard` in IPython and Jupyter."""

from __future__ import annotations

import argparse
import os
import shlex
from typing import Any, NoReturn

from IPython.core.error import UsageError

from ._errors import Error, NotFound
from ._job import Job, activate, mark
from ._reports import Report, report


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `%gpuyard?`")


def _booking_flags(words: list[str]) -> dict[str, Any]:
    parser = _Parser(prog="%gpuyard", add_help=False)
    parser.add_argument("--gpus", type=int)
    parser.add_argument("--name", default="notebook")
    parser.add_argument("--index", type=lambda text: text.split(","))
    for option in ("--gpu-memory", "--time", "--gpu-type", "--min-memory"):
        parser.add_argument(option)
    for switch in ("--wait", "--over-subscribe"):
        parser.add_argument(switch, action="store_true")
    return vars(parser.parse_args(words))


def _is_live(job: Job) -> bool:
    try:
        return bool(job.daemon.ask("environment", id=job.id))
    except NotFound:
        return False


class _Kernel:
    def __init__(self) -> None:
        self.flags: dict[str, Any] | None = None

    def book(self, flags: dict[str, Any]) -> None:
        """Running the same cell again keeps the booking."""
        job = Job.held()
        if job is not None and not _is_live(job):
            job.release()
        elif job is not None and flags != self.flags:
            raise UsageError(f"this kernel holds job {job.id} on other terms: first `%gpuyard release`")
        job = Job.held() or activate(**flags)
        self.flags = flags
        gpus = ", ".join(map(str, job.gpus))
        part = f"{flags['gpu_memory']} of " if flags["gpu_memory"] else ""
        print(f"job {job.id} has {f'{part}GPU {gpus}' if gpus else 'no GPU'} while this kernel lives: {job.url}")

    def gpuyard(self, line: str) -> Report | None:
        """Books GPUs for this kernel, until it dies. Do it before the first use of CUDA.

        %gpuyard [--gpus N] [--gpu-memory SIZE] [--wait] [--time DURATION] [--name NAME]
                 [--index I,J] [--gpu-type NAME] [--min-memory SIZE] [--over-subscribe]
        %gpuyard report [ID]    shows this kernel's job, or another, with its charts
        %gpuyard mark TEXT      puts a labelled line on those charts
        %gpuyard release        gives the booking up

        --gpu-memory limits memory, not compute: fractions on one card slow each other.
        """
        verb, _, rest = line.strip().partition(" ")
        try:
            if verb == "report":
                return self.report(rest.strip())
            if verb == "mark":
                mark(rest.strip().strip("\"'"))
            elif verb in ("help", "--help", "-h"):
                print(self.gpuyard.__doc__)
            elif verb != "release":
                self.book(_booking_flags(shlex.split(line, comments=True)))
            elif job := Job.held():
                job.release()
        except (Error, ValueError) as error:
            # IPython shows this kind without a traceback.
            raise UsageError(str(error)) from None
        return None

    @staticmethod
    def report(job: str) -> Report:
        if not job and Job.latest is not None:
            return Job.latest.report()
        job = job or os.environ.get("GPUYARD_JOB_ID", "") or os.environ.get("SLURM_JOB_ID", "")
        if not job:
            raise UsageError("this kernel is in no job: book with `%gpuyard --gpus 1`, or name a job")
        return report(job)


def register(shell: Any) -> None:
    shell.register_magic_function(_Kernel().gpuyard, "line", "gpuyard")
