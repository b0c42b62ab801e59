"""Takes this process's variables into an environment and out again, as the shell hook does a shell's."""

from __future__ import annotations

import os

from . import _torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The defaults that gpuyard has set, which tells them from the user's own.
DEFAULTS = "GPUYARD_DEFAULTS"
# Slurm's CUDA_VISIBLE_DEVICES, which a booking overwrites.
SLURM_GPUS = "GPUYARD_SLURM_GPUS"
# `SET:INHERITED`: the CUDA_VISIBLE_DEVICES that gpuyard has set, and the GPUs that it named before.
DEVICES = "GPUYARD_DEVICES"
UUIDS = "GPUYARD_GPU_UUIDS"


def slurm_gpus() -> list[str] | None:
    """Inside a Slurm job, its GPUs as Slurm has told them."""
    if not os.environ.get("SLURM_JOB_ID"):
        return None
    job, _, kept = os.environ.get(SLURM_GPUS, "").partition(":")
    visible = kept if job == os.environ["SLURM_JOB_ID"] else os.environ.get("CUDA_VISIBLE_DEVICES", "")
    return [name for name in visible.split(",") if name]


def inherited_gpus() -> list[str]:
    """The GPUs that CUDA_VISIBLE_DEVICES names, or named before gpuyard set it. Empty inside a Slurm job."""
    if os.environ.get("SLURM_JOB_ID") or (os.environ.get("GPUYARD_JOB_ID") and not os.environ.get(DEVICES)):
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    ours, _, earlier = os.environ.get(DEVICES, "").partition(":")
    names: list[str] = []
    for name in map(str.strip, (earlier if visible == ours else visible).split(",")):
        # CUDA, too, stops at the first word that names no GPU.
        if not name.isdecimal() and not name.startswith(("GPU-", "MIG-")):
            break
        names.append(str(int(name)) if name.isdecimal() else name)
    return names


def _settings(words: list[str]) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def _default_changes(defaults: list[str]) -> dict[str, str | None]:
    earlier = _settings(os.environ.get(DEFAULTS, "").split())
    own = {name for name, value in os.environ.items() if value and earlier.get(name) != value}
    # JAX fails when it finds both spellings.
    if "XLA_CLIENT_MEM_FRACTION" in own:
        own.add("XLA_PYTHON_CLIENT_MEM_FRACTION")
    wanted = _settings(defaults)
    torch_changes, torch_record = _torch.variable_changes(earlier, wanted.pop(_torch.VARIABLE, None))
    ours = {name: value for name, value in wanted.items() if name not in own}
    recorded = " ".join(f"{name}={value}" for name, value in {**ours, **torch_record}.items())
    return {**dict.fromkeys(earlier.keys() - own), **ours, **torch_changes, DEFAULTS: recorded or None}


def limit_pytorch() -> None:
    """To the fraction that this process's variables tell of, if any."""
    _torch.take_up(_settings(os.environ.get(DEFAULTS, "").split()))


def booked_uuids() -> dict[str, str]:
    """By the names that gpuyard gave them in CUDA_VISIBLE_DEVICES, which need not be the machine's indices."""
    names = os.environ.get(DEVICES, "").partition(":")[0].split(",")
    return {name: uuid for name, uuid in zip(names, os.environ.get(UUIDS, "").split(",")) if uuid}


def _set(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


class Variables:
    """Remembers what each was before its first change."""

    def __init__(self) -> None:
        self._before: dict[str, str | None] = {}
        self._shims: list[str] = []

    def change(self, changes: dict[str, str | None]) -> None:
        for name, value in changes.items():
            self._before.setdefault(name, os.environ.get(name))
            _set(name, value)

    def follow(self, grant: dict[str, Any]) -> None:
        if (gpus := slurm_gpus()) is not None:
            self.change({SLURM_GPUS: f"{os.environ['SLURM_JOB_ID']}:{','.join(gpus)}"})
        variables = _settings(grant["variables"])
        self.change({DEVICES: f"{variables['CUDA_VISIBLE_DEVICES']}:{','.join(inherited_gpus())}"})
        self.change({**variables, **dict.fromkeys(grant["unset"])})
        self.change(_default_changes(grant["defaults"]))
        limit_pytorch()

    def add_shims(self, program: str) -> None:
        """So that `nvidia-smi` and `docker`, run from here, keep to the booking."""
        from shutil import which

        folder = os.path.dirname(os.path.dirname(os.path.realpath(program))) + "/libexec/gpuyard/shims"
        if folder not in os.get_exec_path():
            self._shims = [f"{folder}/for-{engine}" for engine in ("docker", "podman") if which(engine)] + [folder]
            os.environ["PATH"] = os.pathsep.join(self._shims + os.get_exec_path())

    def restore(self) -> None:
        """The rest of the PATH stays as others have left it."""
        while self._before:
            _set(*self._before.popitem())
        if self._shims:
            os.environ["PATH"] = os.pathsep.join(one for one in os.get_exec_path() if one not in self._shims)
            self._shims = []
