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
        assert "none is free" in story
        assert re.findall(r"env_memory +(\w+)", story) == ["warned", "terminated"]
        assert watching.count("ended after") == 4
        url = re.search(r"The pages are at (\S+)", shown)[1]
        eventually(lambda: len(json.loads(fetch(url + "api/v1/jobs")[2])["jobs"]) == 8)
    finally:
        demo.send_signal(signal.SIGINT)
        status = demo.wait(20)
    assert status == 0
    assert not Path(re.search(r"GPUYARD_SOCKET=(\S+)", shown)[1]).parent.exists()
