"""`llm`, here and on a pool, with an `ollama` that listens where it is told and says what it was given."""

import json
import socket

import pytest
from harness import PYTHON, eventually

OLLAMA = f"""#!{PYTHON}
import os, socket, sys
host, _, port = os.environ["OLLAMA_HOST"].rpartition(":")
if sys.argv[1] == "run":
    sys.exit(print(sys.argv[2], "on", socket.create_connection((host, int(port))).makefile().read()))
server = socket.create_server((host, int(port)))
print(os.environ["OLLAMA_HOST"], flush=True)
while True:
    with server.accept()[0] as client:
        client.sendall(b"GPU " + os.environb[b"CUDA_VISIBLE_DEVICES"])
"""
MODEL = "hf.co/team/model:Q4"


def install_ollama(folder):
    folder.mkdir(exist_ok=True)
    (folder / "ollama").write_text(OLLAMA)
    (folder / "ollama").chmod(0o755)


@pytest.fixture
def lab(node):
    install_ollama(node.folder / "bin")
    node.env |= {"PATH": f"{node.folder}/bin:{node.env['PATH']}", "OLLAMA_HOST": "inherited:1"}
    return node


@pytest.mark.parametrize("start", ["llm serve m --gpus 1", "llm serve m", "run -- ollama serve"])
def test_ollama_is_kept_from_vulkan_which_would_give_it_every_card(lab, start):
    (lab.folder / "bin/ollama").write_text("#!/bin/sh\necho $OLLAMA_VULKAN")
    assert lab.gpuyard(*start.split(), env={"OLLAMA_VULKAN": "1"}).stdout == "0\n"


def test_a_model_is_served_listed_and_reached(lab):
    lab.start_job("sleep", "100", gpus=1)
    server = lab.start("genv", "llm", "serve", MODEL, "--gpus", "1", "--gpu-memory", "2g")
    host, port = server.stdout.readline().strip().split(":")
    assert host == "127.0.0.1"
    header, row = lab.call("genv", "llms", "ps", "--format", "csv").stdout.splitlines()
    assert header == "MODEL,PORT,CREATED,EID,USER,PID(S)"
    assert [row.split(",")[at] for at in (0, 1, 3, 5)] == [MODEL, port, str(server.pid), str(server.pid)]
    [listed] = lab.json("llm")["models"]
    assert (listed["name"], listed["gpus"][0]["fraction_bytes"]) == (f"llm/{MODEL}/{port}", 2e9)
    assert lab.call("genv", "llm", "attach", MODEL).stdout == f"{MODEL} on GPU 1\n"
    server.terminate()
    eventually(lambda: not lab.json("llm")["models"])
    assert lab.call("genv", "llm").stdout == "MODEL       PORT    CREATED              EID     USER            PID(S)\n"
    assert lab.call("genv", "llm", "attach", "nosuch", status=1).stderr == "Could not find LLM model 'nosuch'\n"


def test_a_server_that_cannot_start_books_nothing(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in lab.gpuyard("llm", "serve", "m", "--gpus", 1, "-p", taken.getsockname()[1], status=1).stderr
    assert "65535" in lab.gpuyard("llm", "serve", "m", "--port", "70000", status=2).stderr
    assert "no ollama" in lab.gpuyard("llm", "serve", "m", env={"PATH": str(lab.programs)}, status=1).stderr
    assert lab.gpuyard("llm", "serve", "m", "--gpus", 3, status=1).stderr.startswith("No available devices\n")
    assert lab.json("jobs")["jobs"] == []


def test_a_pool_serves_on_a_host_with_room(pool):
    for name in ("full", "free"):
        host = pool.add(name, "1x16GiB")
        # Only a login finds it, as with conda.
        install_ollama(host.folder / "opt")
        (host.folder / ".profile").write_text(f"PATH={host.folder}/opt:{host.env['PATH']}\n")
    pool.hosts["full"].start_job("sleep", "100", gpus=1)

    def remote(*words, **options):
        return pool.laptop.call("genv", "remote", "-H", "full,free", "llm", *words, **options)

    assert remote("ps").stdout.endswith("\nTotal 0 LLMs on 2 hosts\n")
    assert remote("serve", MODEL, "--gpus", "1", "--detach").stdout == "free e1\n"
    [listed] = json.loads(remote("ps", "--json").stdout)["models"]
    assert (listed["host"], listed["model"]) == ("free", MODEL)
    assert remote().stdout.splitlines()[1].split()[:3] == ["free", MODEL, str(listed["port"])]
    eventually(lambda: remote("attach", MODEL, status=None).stdout == f"{MODEL} on GPU 0\n")
    assert "Could not find LLM model 'nosuch'" in remote("attach", "nosuch", status=1).stderr
    pool.laptop.gpuyard("remote", "-H", "free", "stop", "e1")
    eventually(lambda: pool.hosts["free"].gpu_states() == ["free"])
