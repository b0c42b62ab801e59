"""Blocks in one call of a C function after another, each before and after Python has specialised it.

Before each it prints the name that the reader must report. Every wait is a read of one digit from standard input.
"""

import functools
import json
import os
import tempfile
import types

INPUT = os.dup(0)
DIGITS, path = tempfile.mkstemp()
os.remove(path)
os.write(DIGITS, b"1" * 100_000)
os.lseek(DIGITS, 0, os.SEEK_SET)

wait = functools.partial(os.read, 0, 1)


class Tensor:
    """All of its methods are C functions, so they have no frame."""

    item = staticmethod(wait)
    to = staticmethod(functools.partial(max, key=functools.partial(os.read, 0)))
    __float__ = __neg__ = staticmethod(functools.partial(next, map(float, iter(wait, None))))


NAMES = {
    "os": os,
    "wait": wait,
    "device": [1],
    "loss": Tensor(),
    "file": open(0, "rb", buffering=0),  # noqa: SIM115
    "on_cpu": types.SimpleNamespace(cpu=lambda: types.SimpleNamespace(numpy=wait)),
    "on_gpu": types.SimpleNamespace(cpu=wait),
    "torch": types.SimpleNamespace(cuda=types.SimpleNamespace(synchronize=wait)),
}
CALLS = {
    "loss.item()": "item",
    "file.read(1)": "read",
    "on_cpu.cpu().numpy()": "numpy",
    "on_gpu.cpu().decode()": "cpu",
    "loss.to(device, default=True)": "to",
    "torch.cuda.synchronize()": "synchronize",
    "float(loss)": "float",
    "print(f'{loss.item()}'[:0], end='')": "item",
    "os.read(int(str(0)), len([device]))": "read",
    "os.read(0 if device else 2, device and 1)": "read",
    "os.read(*[0, 1], **{})": "read",
    "os.read(0, len([n for n in device if n]))": "read",
    "os.read(0, len(f'{device}'[:1]))": "read",
    "(" + ", ".join(f"local or os.n{n}" for n in range(300)) + ", loss.item())": "item",
    # The padding stops the compiler from copying the call into each branch.
    "((loss.item if device else on_gpu.cpu)(), os, os, os, os)": "",
    "[wait][0]()": "",
    "local()": "",
    "-loss": "",
}


def block_in(call, callee, function):
    os.dup2(INPUT, 0)
    print(json.dumps({"name": call[-60:], "pid": os.getpid(), "callee": callee}), flush=True)
    function(wait)


for call, callee in CALLS.items():
    function = eval(f"lambda local: {call}", NAMES)
    block_in(call, callee, function)
    os.dup2(DIGITS, 0)
    for _ in range(200):
        function(wait)
    block_in(call, callee, function)
