"""The demo runs its jobs, keeps the pages up, and leaves nothing behind."""

import json
import re
import signal
import subprocess
from pathlib import Path

from harness import eventually, fetch


def test_the_demo(machine):
    demo = machine.start("gpuyard", "demo", stderr=subprocess.STDOUT)
    try:
        shown = ""
        while "Ctrl-C ends" not in shown:
            line = demo.stdout.readline()
            assert line, shown
            shown += line
        story, watching = shown.split("Now the machine has")
        own_view, outside_view = re.findall(r"\$ nvidia-smi\n(.*?)\n#", story, re.DOTALL)
        assert (own_view.count("gpuyard-workload"), outside_view.count("gpuyard-workload")) == (1, 3)
        assert "no GPU is free" in story
        assert re.findall(r"env_memory +(\w+)", story) == ["warned", "terminated"]
        found = dict(
            re.findall(r"job e\d+ \((\S+)\) ended.*?^  \w+: [^\n]*\(([a-z-]+)", watching, re.DOTALL | re.MULTILINE)
        )
        assert len(found) == 10
        assert "augment" in watching
        # The other four rest on CPU time, which the tests beside this one take away.
        assert found.items() >= {
            ("waits-for-its-files", "stalled"),
            ("copies-too-much", "transfer-bound"),
            ("uses-one-of-two", "gpu-unused"),
            ("has-a-straggler", "gpu-imbalance"),
            ("slow-to-start", "slow-start"),
            ("well-fed-training", "healthy"),
        }
        url = re.search(r"The pages are at (\S+)", shown)[1]
        eventually(lambda: len(json.loads(fetch(url + "api/v1/jobs")[2])["jobs"]) == 14)
    finally:
        demo.send_signal(signal.SIGINT)
        status = demo.wait(20)
    assert status == 0
    assert not Path(re.search(r"GPUYARD_SOCKET=(\S+)", shown)[1]).parent.exists()
