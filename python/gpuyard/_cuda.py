from __future__ import annotations

import os
import sys

CUDA_SUCCESS = 0
CUDA_ERROR_NO_DEVICE = 100


def is_initialised() -> bool:
    """CUDA reads CUDA_VISIBLE_DEVICES once. Asking loads nothing, and initialises nothing."""
    torch_cuda = sys.modules.get("torch.cuda")
    if torch_cuda is not None and torch_cuda.is_initialized():
        return True
    with open("/proc/self/maps", "rb") as maps:
        if b"libcuda.so" not in maps.read():
            return False
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    # Before cuInit, every call fails as not initialised.
    return driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) in (CUDA_SUCCESS, CUDA_ERROR_NO_DEVICE)
