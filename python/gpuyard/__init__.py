"""Book shared GPUs from Python, and read how a job used them.

with gpuyard.activate(gpus=1, gpu_memory="4GiB", wait=True) as job:
    train()
print(job.report())
"""

from __future__ import annotations

from ._errors import CudaInitialised, Error, Invalid, NotFound, Refused, Unavailable
from ._job import Job, activate, mark
from ._reports import Report, devices, jobs, report, series
from ._submit import cancel, submit, wait
from ._variables import limit_pytorch as _limit_pytorch

# For a program that was started inside a fraction.
_limit_pytorch()

__version__ = "0.2.0"
__all__ = [
    "CudaInitialised",
    "Error",
    "Invalid",
    "Job",
    "NotFound",
    "Refused",
    "Report",
    "Unavailable",
    "activate",
    "cancel",
    "devices",
    "jobs",
    "mark",
    "report",
    "series",
    "submit",
    "wait",
]


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext gpuyard` calls."""
    from ._magic import register

    register(shell)
