"""An installation works from wherever it is put."""

import os
import re

import pytest
from harness import BUILD, fetch
from shells import lines


@pytest.mark.skipif(not os.access(BUILD, os.W_OK), reason="installing writes to the build folder")
def test_an_installation_under_another_prefix(machine):
    prefix = machine.folder / "opt"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/nvitop-exporter").write_text("the peer")
    # Naming the one component leaves a real installation's manifest alone.
    machine.call("cmake", "--install", BUILD, "--prefix", prefix, "--component", "Unspecified")
    assert f"ExecStart={prefix}/bin/gpuyard daemon" in (prefix / "lib/systemd/system/gpuyard.service").read_text()

    machine.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    machine.start_daemon("--simulate", "2x16GiB")
    shim, gpu = lines(machine, "genv activate --index 1; command -v nvidia-smi; nvidia-smi -L")
    assert shim == f"{prefix}/libexec/gpuyard/shims/nvidia-smi"
    assert gpu.startswith("GPU 1: Simulated GPU")
    job = machine.run_job("gpuyard-workload", "--gpu-memory", "2GiB", "--seconds", "1", gpus=1)
    assert (job["gpus"][0]["peak_memory_bytes"], fetch(job["url"])[0]) == (2 << 30, 200)
    assert (prefix / "bin/nvitop-exporter").read_text() == "the peer"

    manual = machine.call("man", "gpuyard", env={"MANWIDTH": "200"}).stdout
    assert re.search(r"\n +waste\n.*--since TIME", manual, re.DOTALL)
    assert (prefix / "share/gpuyard/grafana/dashboards/gpuyard-jobs.json").exists()
    assert (prefix / "share/doc/gpuyard/LICENSE").exists()
    bash = f"source {prefix}/share/bash-completion/completions/gpuyard; COMP_WORDS=(gpuyard was) COMP_CWORD=1"
    assert machine.call("bash", "-c", f"{bash}; _gpuyard_complete; echo $COMPREPLY").stdout == "waste\n"
    fish = f"source {prefix}/share/fish/vendor_completions.d/gpuyard.fish; complete -C 'gpuyard was'"
    assert machine.call("fish", "-c", fish).stdout.startswith("waste\t")
