"""The `train.py` of the guides. Its GPU waits for `upload_metrics`, and files in its directory steer it.

It appends a line to `runs` when it starts, works while `hold` exists, and fails if `broken` holds its arguments.
"""

import ctypes
import json
import os
import sys
import time
from pathlib import Path


def upload_metrics():
    time.sleep(0.04)


def train():
    gpu = ctypes.CDLL("./libgpuyard-stream.so")
    assert gpu.gpuyardStreamOpen(0) == 0
    while Path("hold").exists():
        gpu.gpuyardStreamLaunch(ctypes.c_double(0.01))
        upload_metrics()


if __name__ == "__main__":
    arguments = " ".join(sys.argv[1:])
    run = {
        "arguments": arguments,
        "job": os.environ.get("GPUYARD_JOB_ID"),
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "limit": os.environ.get("PYTORCH_ALLOC_CONF"),
    }
    with open("runs", "a") as runs:
        runs.write(json.dumps(run) + "\n")
    print("training", arguments, flush=True)
    train()
    sys.exit(Path("broken").exists() and Path("broken").read_text() == arguments)
