"""The simulator's stream, as a Python program uses it."""

import json

import pytest
from harness import GIB, MIB, PYTHON, REPOSITORY, eventually

PRELUDE = f"""
import json, os, sys, time
sys.path.insert(0, {str(REPOSITORY / "tests/hardware")!r})
from stream import Stream
stream = Stream(sys.argv[1])
"""


def program(machine, text):
    return PYTHON, "-Buc", PRELUDE + text, machine.programs.parent / "lib/gpuyard/libgpuyard-stream.so"


def test_launching_returns_at_once_and_load_and_power_follow_the_queue(node):
    job = node.start_job(*program(node, "stream.launch(1000); print('launched'); time.sleep(1000)"), gpus=1)
    assert job.stdout.readline() == "launched\n"

    def readings():
        return [(gpu["utilization_percent"], gpu["power_watts"]) for gpu in node.json("gpus")["gpus"]]

    eventually(lambda: readings() == [(100, 300), (0, 30)])


def test_waiting_spins_until_the_queue_has_drained(node):
    text = """
began, used = time.monotonic(), time.thread_time()
for _ in range(10):
    stream.launch(0.1)
stream.synchronize()
print(json.dumps([time.monotonic() - began, time.thread_time() - used, stream.busy_seconds()]))
time.sleep(1000)
"""
    job = node.start_job(*program(node, text), gpus=1)
    waited, cpu_seconds, busy = json.loads(job.stdout.readline())
    assert waited >= 1 and busy == pytest.approx(1)
    assert cpu_seconds > 0.02, "sleeping would take next to none, and a busy machine gives less than a core"
    eventually(lambda: node.json("gpus")["gpus"][0]["utilization_percent"] == 0)


def test_memory_runs_out_and_bad_calls_fail(node):
    text = f"""
def fails(call, *arguments):
    try:
        call(*arguments)
    except (MemoryError, RuntimeError) as error:
        print(error)
stream.allocate({15 * GIB})
fails(stream.allocate, {GIB})
stream.free({14 * GIB})
fails(stream.free, {2 * GIB})
fails(stream.launch, float("nan"))
if os.fork() == 0:
    fails(stream.launch, 1)
    os._exit(0)
time.sleep(1000)
"""
    job = node.start_job(*program(node, text), gpus=1)
    assert [job.stdout.readline().split()[-1] for _ in range(4)] == ["memory", "1", "1", "3"]
    eventually(lambda: node.json("gpus")["gpus"][0]["memory_used_bytes"] == GIB + 256 * MIB)
    assert "status 100" in node.gpuyard("run", "--gpus", 0, "--", *program(node, ""), status=1).stderr
