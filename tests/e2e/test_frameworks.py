"""What a booking tells PyTorch and Ray, tried on the real ones where CI has them."""

import json
import os

import pytest
from harness import PYTHON
from scripts import install_package, run_script
from shells import lines

TORCH_PYTHON = os.environ.get("GPUYARD_TEST_TORCH_PYTHON")
RAY_PYTHON = os.environ.get("GPUYARD_TEST_RAY_PYTHON")
NEW, OLD = "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"
# 4 GiB less 640 MiB, of the 15.75 GiB that the card has to hand out.
LIMIT = "per_process_memory_fraction:0.214"
SHOW = f'echo "${{{NEW}-unset}} ${{{OLD}-unset}}"'
LIST = "roundup_power2_divisions:[256:1,>:4]"

# A PyTorch with only the calls that the package makes. CUDA starts with `start`.
STAND_IN = """
import contextlib
waiting, limits = [], []
def _lazy_call(call): call() if waiting is None else waiting.append(call)
def is_initialized(): return False
def device_count(): return 2
def device(index): return contextlib.nullcontext()
def set_per_process_memory_fraction(share, index): limits.append([index, share])
def start():
    global waiting
    calls, waiting = waiting, None
    for call in calls: call()
"""


def install_torch(machine, version):
    """In an environment of its own, whose programs' folder it returns."""
    packages = machine.folder / "env/lib/python3.11/site-packages"
    for folder in "torch", f"torch-{version}.dist-info":
        (packages / folder).mkdir(parents=True)
    (packages / f"torch-{version}.dist-info/METADATA").write_text(f"Name: torch\nVersion: {version}\n")
    (packages / "torch/__init__.py").write_text("from . import cuda")
    (packages / "torch/cuda.py").write_text(STAND_IN)
    (machine.folder / "env/bin").mkdir()
    (machine.folder / "env/bin/python3").symlink_to("/bin/sh")
    return machine.folder / "env/bin", f"sys.path.insert(0, {str(packages)!r})"


def in_fraction(node, *command, **variables):
    return node.gpuyard("run", "--gpu-memory", "4GiB", "--", *command, env=variables).stdout


@pytest.mark.parametrize(
    ("own", "merged"),
    [
        ({}, LIMIT),
        ({NEW: f"{LIST}, max_split_size_mb:64"}, f"{LIST},max_split_size_mb:64,{LIMIT}"),
        ({OLD: "expandable_segments:True"}, f"expandable_segments:True,{LIMIT}"),
        ({OLD: ""}, LIMIT),
        ({OLD: LIST, NEW: LIST}, f"{LIST},{LIMIT}"),
        ({NEW: "per_process_memory_fraction:0.1"}, "per_process_memory_fraction:0.1"),
        ({OLD: "per_process_memory_fraction:0.9"}, LIMIT),
    ],
)
def test_the_limit_joins_the_users_options_alike_in_a_run_a_shell_and_python(node, own, merged):
    before = f"{own.get(NEW, 'unset')} {own.get(OLD, 'unset')}"
    assert in_fraction(node, "sh", "-c", SHOW, **own) == f"{merged} unset\n"
    in_shell = lines(node, f"genv activate --gpus 1 --gpu-memory 4GiB; {SHOW}; genv deactivate; {SHOW}", env=own)
    text = f"""
        with gpuyard.activate(gpu_memory="4GiB"):
            os.system({SHOW!r})
        os.system({SHOW!r})
    """
    assert in_shell == run_script(node, text, env=own).stdout.splitlines() == [f"{merged} unset", before]


def test_the_limit_follows_the_booking(node):
    steps = ["activate --gpus 1 --gpu-memory 4GiB", "config gpu-memory 8GiB", "config --clear gpu-memory"]
    shown = lines(node, "".join(f"genv {step}; {SHOW}; " for step in steps) + "genv deactivate", env={NEW: LIST})
    assert shown == [f"{LIST},{LIMIT} unset", f"{LIST},per_process_memory_fraction:0.468 unset", f"{LIST} unset"]
    assert in_fraction(node, "gpuyard", "run", "--index", "1", "--", "sh", "-c", SHOW) == "unset unset\n"


def test_options_move_back_where_the_limit_does_not_reach(node):
    programs, find_it = install_torch(node, "2.8.0")
    steps = [
        f"gpuyard run -- {programs}/python3 -c '{SHOW}'",
        f"gpuyard run --index 1 -- sh -c '{SHOW}'",
        "genv detach",
        SHOW,
    ]
    text = "; ".join(["genv activate --index 0 --gpu-memory 4GiB", *steps, "genv deactivate"])
    assert lines(node, text, env={OLD: LIST}) == [f"{LIMIT} {LIST}", f"unset {LIST}", f"unset {LIST}"]

    install_package(node)
    program = f"import os, sys; {find_it}; import gpuyard; print(os.environ['{OLD}'])"
    assert in_fraction(node, PYTHON, "-c", program, **{OLD: LIST}) == f"{LIST}\n"
    text = f"from genv import sdk; gpuyard.activate(gpu_memory='4GiB'); sdk.detach(); os.system({SHOW!r})"
    assert run_script(node, text, env={OLD: LIST}).stdout == f"unset {LIST}\n"


@pytest.mark.parametrize(("version", "stays"), [("2.9.1+cu128", True), ("1.13.0", True), ("2.10.0", False)])
def test_options_stay_where_an_older_pytorch_finds_them(node, version, stays):
    programs, find_it = install_torch(node, version)
    expected = f"{LIMIT} {LIST}\n" if stays else f"{LIST},{LIMIT} unset\n"
    assert in_fraction(node, programs / "python3", "-c", SHOW, **{OLD: LIST}) == expected
    assert in_fraction(node, "sh", "-c", SHOW, PATH=f"{programs}:{node.env['PATH']}", **{OLD: LIST}) == expected
    text = f"{find_it}; gpuyard.activate(gpu_memory='4GiB'); os.system({SHOW!r})"
    assert run_script(node, text, env={OLD: LIST}).stdout == expected


@pytest.mark.parametrize("first", ["import torch", "pass"])
def test_the_package_limits_any_pytorch_once_that_starts_cuda(node, first):
    text = f"""
        {install_torch(node, "2.4.0")[1]}; {first}
        with gpuyard.activate(gpu_memory="4GiB"):
            assert ("torch" in sys.modules) == {first != "pass"}
            import torch
            assert torch.cuda.limits == []
            torch.cuda.start()
        os.environ["LOCAL_RANK"] = "1"
        with gpuyard.activate():
            print(json.dumps(torch.cuda.limits))
    """
    assert json.loads(run_script(node, text).stdout) == [[0, 0.214], [1, 0.214], [1, 1.0]]


@pytest.mark.skipif(not TORCH_PYTHON, reason="GPUYARD_TEST_TORCH_PYTHON names no Python with PyTorch")
def test_real_pytorch_parses_the_value_and_gets_the_packages_call(node):
    text = f"""
        import torch
        torch._C._accelerator_setAllocatorSettings(os.environ["{NEW}"])
        print(torch._C._accelerator_getAllocatorSettings(), torch.ones(3).sum().item())
        print([call.__qualname__ for call, _ in torch.cuda._queued_calls].count("Limiter._limit"))
    """
    python = node.folder / "python-in-a-fraction"
    python.write_text(f'#!/bin/sh\nexec gpuyard run --gpu-memory 4GiB -- {TORCH_PYTHON} "$@"')
    python.chmod(0o755)
    assert run_script(node, text, python, env={OLD: LIST}).stdout == f"{LIST},{LIMIT} 3.0\n1\n"


@pytest.mark.skipif(not RAY_PYTHON, reason="GPUYARD_TEST_RAY_PYTHON names no Python with Ray")
def test_ray_finds_no_gpu_in_a_booking_of_none(node):
    text = """from ray._private.accelerators import NvidiaGPUAcceleratorManager as gpus
print(gpus.get_current_process_visible_accelerator_ids())"""
    assert node.gpuyard("run", "--gpus", "0", "--", RAY_PYTHON, "-c", text).stdout == "[]\n"
