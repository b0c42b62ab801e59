"""`%gpuyard`, in a real Jupyter kernel."""

import html
import json
import re

import pytest
from harness import eventually
from jupyter_client import KernelManager
from scripts import install_package


class Notebook:
    def __init__(self, machine):
        install_package(machine)
        self.kernel = KernelManager(transport="ipc", connection_file=str(machine.folder / "kernel.json"))
        self.kernel.start_kernel(env=machine.env, cwd=machine.folder)
        self.client = self.kernel.client()
        self.client.start_channels()
        self.client.wait_for_ready(60)

    def run(self, cell):
        """What the cell shows, by stream or media type."""
        shown = {"stdout": "", "stderr": ""}

        def take(message):
            content = message["content"]
            assert message["msg_type"] != "error", content
            if message["msg_type"] == "stream":
                shown[content["name"]] += content["text"]
            shown.update(content.get("data", {}))

        self.client.execute_interactive(cell, output_hook=take, timeout=60)
        return shown


@pytest.fixture
def notebook(node):
    made = Notebook(node)
    yield made
    made.client.stop_channels()
    made.kernel.shutdown_kernel(now=True)


def test_a_kernel_books_shows_its_report_and_frees_the_gpu_when_it_dies(node, notebook):
    notebook.run("%load_ext gpuyard")
    assert "UsageError: cannot read" in notebook.run("%gpuyard --gpu-memory much")["stderr"]
    assert "see `%gpuyard?`" in notebook.run("%gpuyard --colour red")["stderr"]
    for _ in range(2):
        assert notebook.run("%gpuyard --gpu-memory 4g")["stdout"].startswith("job e1 has 4g of GPU 0 while")
    assert "%gpuyard release" in notebook.run("%gpuyard --gpus 2")["stderr"]
    assert "3814MiB" in notebook.run("!nvidia-smi")["stdout"]
    notebook.run("%gpuyard mark </script> epoch 1\n!gpuyard-workload --gpu-memory 1GiB --gpu-load 70 --seconds 1")

    shown = notebook.run("%gpuyard report")
    assert shown["text/plain"].startswith("job e1 (notebook)")
    page = html.unescape(re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"></iframe>', shown["text/html"])[1])
    saved = json.loads(re.search(r'<script id="saved"[^>]*>(.*?)</script>', page)[1])
    assert saved["job"]["marks"][0]["text"] == "</script> epoch 1"
    assert 70 in saved["series"]["nodes"][0]["gpus"][0]["columns"]["gpu_utilization_percent"]

    listed = notebook.run("import gpuyard; gpuyard.jobs()")["text/plain"]
    assert re.fullmatch(r"\[<gpuyard report of job e1: 'notebook' of .*>\]", listed)

    assert notebook.run("%gpuyard release\n%gpuyard --gpus 2")["stdout"].startswith("job e2 has GPU 0, 1 while")
    notebook.kernel.signal_kernel(9)
    eventually(lambda: node.gpu_states() == ["free", "free"])
