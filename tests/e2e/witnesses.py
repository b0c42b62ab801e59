"""What must hold through any fault: no job harmed, no booking or finished job lost, and few samples missing."""

import itertools
import subprocess

from harness import PYTHON, epoch, eventually

# If its booking were lost, its workload would be stopped.
STRICT = '[enforce]\nnon_env_processes = "stop"\nenv_devices = "stop"\ngrace = "1s"\n'
GPUS = ("--simulate", "2x16GiB")
JOB = """
import signal, subprocess, sys
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD}:
    signal.signal(number, lambda number, _: sys.exit(f"harmed by signal {number}"))
work = subprocess.Popen("gpuyard-workload --gpu-load 60 --gpu-memory 1GiB --seconds 300".split())
input()
assert work.poll() is None, "the workload was harmed"
work.kill()
work.wait()
"""
MOST_SECONDS_MISSING = 10


class Witnesses:
    """A finished job, and a running one on GPU 0."""

    def __init__(self, machine, *flags, **options):
        self.machine, self.flags, self.options = machine, flags, options
        self.start_daemon()
        self.finished = machine.run_job("sleep", "0.3", gpus=1)
        self.job = machine.start_job(PYTHON, "-c", JOB, gpus=1, stdin=subprocess.PIPE)
        self.await_samples()

    def start_daemon(self):
        self.machine.start_daemon(*GPUS, *self.flags, config=STRICT, **self.options)

    def await_samples(self, count=3):
        """Until the job has that many more, with its load."""
        known = len(self.machine.rows(self.job.id))

        def fresh():
            return [row["gpu_utilization_percent"] for row in self.machine.rows(self.job.id)[known:]]

        eventually(lambda: fresh().count("60") >= count, 40)

    def longest_gap(self):
        """In seconds, from the job's start on."""
        spans = [(epoch(self.machine.report(self.job.id)["start"]), 0)]
        spans += [(epoch(row["time"]), float(row["duration_seconds"])) for row in self.machine.rows(self.job.id)]
        return max(later - start - seconds for (start, seconds), (later, _) in itertools.pairwise(spans))

    def check(self, away=0, finished_is_kept=True):
        """`away` is how long there was no daemon to sample. Gives the texts of the job's events."""
        machine = self.machine
        self.await_samples()
        assert [holder["id"] for holder in machine.json("gpus")["gpus"][0]["holders"]] == [self.job.id]
        if finished_is_kept:
            assert machine.report(self.finished["id"]) | {"url": ""} == self.finished | {"url": ""}
        assert self.longest_gap() <= MOST_SECONDS_MISSING + away
        errors = self.job.communicate("\n")[1]
        assert self.job.returncode == 0, errors
        report = eventually(lambda: (found := machine.report(self.job.id))["end"] and found)
        assert report["outcome"] == "exit 0"
        assert int(machine.run_job("true", gpus=1)["id"][1:]) > int(self.job.id[1:])
        return " ".join(event["text"] for event in report["events"])
