"""`@genv.ray.remote`: Ray's decorator for functions, with each call in an environment on the GPUs that Ray chose."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import ray

import gpuyard
from gpuyard._variables import booked_uuids

from . import sdk


def _environment(share: float) -> AbstractContextManager[None]:
    indices = [booked_uuids().get(str(gpu), str(gpu)) for gpu in ray.get_gpu_ids()]
    config: dict[str, Any] = {"name": f"ray/{os.getpid()}", "gpus": math.ceil(share)}
    if 0 < share < 1:
        card = next(gpu for gpu in gpuyard.devices() if indices[0] in (str(gpu["index"]), gpu["uuid"]))
        # Of what can be booked, so that shares which add up to 1 fit.
        config["gpu_memory"] = str(math.floor(share * card["memory_limit_bytes"]))
    return sdk.booked(config=config, indices=indices, over_subscribe=True)


def remote(*_bare: object, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    if "num_gpus" not in options:
        raise ValueError("genv.ray.remote needs num_gpus, as in @genv.ray.remote(num_gpus=1)")

    def decorate(function: Callable[..., Any]) -> Any:
        if isinstance(function, type):
            raise TypeError("genv.ray.remote is for functions: in an actor, use gpuyard.activate")

        @functools.wraps(function)
        def in_environment(*arguments: Any, **keywords: Any) -> Any:
            # `.options()` can change it for one call.
            share = ray.get_runtime_context().get_assigned_resources().get("GPU", 0)
            with _environment(share):
                return function(*arguments, **keywords)

        return ray.remote(**options)(in_environment)

    return decorate
