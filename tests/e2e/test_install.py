"""An installation works from wherever it is put."""

import os

import pytest
from harness import BUILD
from shells import lines


@pytest.mark.skipif(not os.access(BUILD, os.W_OK), reason="installing writes to the build folder")
def test_an_installation_under_another_prefix(machine):
    prefix = machine.folder / "opt"
    # Naming the one component leaves a real installation's manifest alone.
    machine.call("cmake", "--install", BUILD, "--prefix", prefix, "--component", "Unspecified")
    assert f"ExecStart={prefix}/bin/gpuyard daemon" in (prefix / "lib/systemd/system/gpuyard.service").read_text()

    machine.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    machine.start_daemon("--simulate", "2x16GiB")
    shim, gpu = lines(machine, "genv activate --index 1; command -v nvidia-smi; nvidia-smi -L")
    assert shim == f"{prefix}/libexec/gpuyard/shims/nvidia-smi"
    assert gpu.startswith("GPU 1: Simulated GPU")
