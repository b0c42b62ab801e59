"""A private gpuyard on this machine: its daemon, its clients and its simulated GPUs."""

import contextlib
import csv
import http.client
import io
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUYARD_BIN_DIR", REPOSITORY / "build/bin")).resolve().parent
# Another build for the daemons alone: one with TSan.
DAEMON_BUILD = os.environ.get("GPUYARD_TEST_DAEMON_BUILD")
PYTHON = "/usr/bin/python3"
# Nobody has these ids, so they stand for users without touching the machine's own.
ADA, BEN = 61101, 61102
MIB, GIB = 1 << 20, 1 << 30

SEND = """
import socket, sys
client = socket.socket(socket.AF_UNIX)
client.connect(sys.argv[1])
client.sendall(sys.argv[2].encode() + b"\\n")
print(client.makefile().readline())
"""


def eventually(check, seconds=20):
    """Polls until `check` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def epoch(text):
    return datetime.fromisoformat(text).timestamp()


def children_of(pid):
    """By name."""
    pids = [
        int(word) for task in Path(f"/proc/{pid}/task").iterdir() for word in (task / "children").read_text().split()
    ]
    return {Path(f"/proc/{child}/comm").read_text().strip(): child for child in pids}


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_running(pid):
    return process_state(pid) not in (None, "Z")


def fetch(url, method="GET", headers=None):
    """The status, headers and text of an answer."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=20)
    with contextlib.closing(connection):
        connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), headers=headers or {})
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


class Machine:
    def __init__(self, programs):
        self.programs = programs
        # Short, since a socket's path is limited.
        self.folder = Path(tempfile.mkdtemp(prefix="gy-"))
        self.folder.chmod(0o1777)
        self.state = self.folder / "state"
        self.socket = self.folder / "socket"
        self.log = self.folder / "daemon.log"
        self.env = {
            "PATH": f"{programs}:/usr/bin:/bin",
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "GPUYARD_SOCKET": str(self.socket),
        }
        if DAEMON_BUILD:
            self.env["TSAN_OPTIONS"] = f"log_path={self.folder}/race"
        self.daemon = None
        self.url = None
        self._started = []

    def start(self, *words, user=None, env=None, **options):
        """Starts any program in the background, in a process group of its own."""
        identity = {} if user is None else {"user": user, "group": user, "extra_groups": []}
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            [str(word) for word in words],
            env=self.env | (env or {}),
            cwd=self.folder,
            start_new_session=True,
            **(defaults | identity | options),
        )
        self._started.append(process)
        return process

    def call(self, *words, status=0, feed=None, **options):
        """Runs any program to its end, and checks its status unless that is None."""
        process = self.start(*words, **({} if feed is None else {"stdin": subprocess.PIPE}), **options)
        stdout, stderr = process.communicate(feed, timeout=120)
        assert status in (None, process.returncode), f"exit {process.returncode}: {stderr}"
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def gpuyard(self, *words, **options):
        return self.call("gpuyard", *words, **options)

    def json(self, *words, **options):
        return json.loads(self.gpuyard(*words, "--json", **options).stdout)

    def daemon_command(self, *flags):
        usual = ["--config", "/dev/null", "--state-dir", self.state, "--listen", "127.0.0.1:0", "--interval", "200ms"]
        program = self.programs.parent / "daemon/bin/gpuyard" if DAEMON_BUILD else "gpuyard"
        return [program, "daemon", *usual, *flags]

    def start_daemon(self, *flags, config=None, prefix=(), **options):
        """Later flags override the usual ones. `config` is the text of its file; `prefix` runs the daemon."""
        if config is not None:
            (self.folder / "gpuyard.toml").write_text(config)
            flags = (*flags, "--config", self.folder / "gpuyard.toml")
        with self.log.open("w") as log:
            self.daemon = self.start(*prefix, *self.daemon_command(*flags), stdout=log, stderr=log, **options)

        def ready():
            assert self.daemon.poll() is None, self.log.read_text()
            return re.search(r"pages at (\S+)/", self.log.read_text())

        self.url = eventually(ready)[1]

    def stop_daemon(self, how=signal.SIGTERM):
        self.daemon.send_signal(how)
        return self.daemon.wait(20)

    def simulate(self, *settings):
        """Adds lines to the simulated driver's settings, before or after the daemon starts."""
        folder = self.state / "simulation"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "settings").open("a") as file:
            file.write("".join(f"{line}\n" for line in settings))

    def start_unbooked(self, gpu, *flags, **options):
        """A workload on a GPU, behind gpuyard's back."""
        env = {"GPUYARD_SIMULATION": str(self.state / "simulation"), "CUDA_VISIBLE_DEVICES": str(gpu)}
        memory = [] if "--gpu-memory" in flags else ["--gpu-memory", "500MiB"]
        return self.start("gpuyard-workload", *memory, *flags, env=env, **options)

    def run_job(self, *command, gpus=0, **options):
        """Runs a job to its end, and gives its report."""
        ran = self.gpuyard("run", "--gpus", gpus, "--", *command, **options)
        return self.report(re.search(r"gpuyard: job (\S+)", ran.stderr)[1])

    def start_job(self, *command, gpus=0, flags=(), **options):
        """Gives the `gpuyard run` process, with its job's id as `.id`, once the command has started."""
        announce = ["sh", "-c", 'echo "$GPUYARD_JOB_ID"; exec "$@"', "sh"]
        process = self.start("gpuyard", "run", "--gpus", gpus, *flags, "--", *announce, *command, **options)
        process.id = process.stdout.readline().strip()
        assert process.id, process.stderr.read()
        return process

    def report(self, job):
        return self.json("report", job)

    def rows(self, job):
        return list(csv.DictReader(io.StringIO(self.gpuyard("export", job).stdout)))

    def gpu_states(self):
        return [gpu["state"] for gpu in self.json("gpus")["gpus"]]

    def ask(self, line):
        """Sends one line straight to the socket."""
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(20)
            client.connect(str(self.socket))
            with contextlib.suppress(BrokenPipeError):
                client.sendall((line if isinstance(line, str) else json.dumps(line)).encode() + b"\n")
            return json.loads(client.makefile().readline())

    def naming(self, job_id):
        """The variables by which a process names a job. By the id alone, it would join other tests' jobs too."""
        return {"GPUYARD_JOB_ID": job_id, "GPUYARD_JOB_DAEMON": str(self.socket)}

    def ask_as(self, user, request, path=None):
        """Sends one request from a process of its own, which then ends."""
        return json.loads(self.call(PYTHON, "-c", SEND, path or self.socket, json.dumps(request), user=user).stdout)

    def end_processes(self):
        while self._started:
            process = self._started.pop()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                if stream:
                    stream.close()

    def clean_up(self):
        self.end_processes()
        races = "".join(report.read_text() for report in self.folder.glob("race.*"))
        shutil.rmtree(self.folder, ignore_errors=True)
        assert not races, races
