"""NVML's answers as they come, read without gpuyard, so that tests can replay them."""

from __future__ import annotations

import ctypes
import time
from typing import Any

FUNCTION_NOT_FOUND = 13
MEMORY_V2 = 0x02000028
CAPACITY = 1024


class ListEntry(ctypes.Structure):
    _fields_ = (("pid", ctypes.c_uint), ("memory", ctypes.c_ulonglong), ("instances", ctypes.c_uint * 2))


class Sample(ctypes.Structure):
    _fields_ = (
        ("pid", ctypes.c_uint),
        ("microseconds", ctypes.c_ulonglong),
        ("sm", ctypes.c_uint),
        ("memory", ctypes.c_uint),
        ("encoder", ctypes.c_uint),
        ("decoder", ctypes.c_uint),
    )


class RawDriver:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        self._call("nvmlInit_v2")

    def _call(self, name: str, *arguments: object) -> int:
        return int(self._library[name](*arguments)) if hasattr(self._library, name) else FUNCTION_NOT_FOUND

    def _list(
        self, name: str, gpu: object, entry: Any, fields: tuple[str, ...], since: object = None
    ) -> dict[str, Any]:
        count, entries = ctypes.c_uint(CAPACITY), (entry * (2 * CAPACITY))()  # Some drivers write wider entries.
        arguments = (ctypes.byref(count), entries) if since is None else (entries, ctypes.byref(count), since)
        status = self._call(name, gpu, *arguments)
        given = entries[: count.value] if status == 0 else []
        return {"status": status, "entries": [{field: getattr(one, field) for field in fields} for one in given]}

    def read(self, uuid: str) -> dict[str, Any]:
        """Each answer with its status."""
        gpu = ctypes.c_void_p()
        now = time.time()
        if (status := self._call("nvmlDeviceGetHandleByUUID", uuid.encode(), ctypes.byref(gpu))) != 0:
            return {"time": now, "status": status}
        load, memory = (ctypes.c_uint * 2)(), (ctypes.c_ulonglong * 5)(MEMORY_V2)
        load_status = self._call("nvmlDeviceGetUtilizationRates", gpu, load)
        memory_status = self._call("nvmlDeviceGetMemoryInfo_v2", gpu, memory)
        lists = {
            kind.lower(): self._list(f"nvmlDeviceGet{kind}RunningProcesses_v2", gpu, ListEntry, ("pid", "memory"))
            for kind in ("Compute", "MPSCompute", "Graphics")
        }
        since = ctypes.c_ulonglong(int((now - 1) * 1e6))
        sample_fields = ("pid", "microseconds", "sm", "memory", "encoder", "decoder")
        return {
            "time": now,
            "load": {"status": load_status, "gpu": load[0], "memory": load[1]},
            "memory": {"status": memory_status, "total": memory[1], "reserved": memory[2], "used": memory[4]},
            **lists,
            "samples": self._list("nvmlDeviceGetProcessUtilization", gpu, Sample, sample_fields, since),
        }
