"""A user's own [notify] command, and the examples for mail and chat."""

import email
import email.policy
import json
import os
import signal
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from harness import REPOSITORY, eventually

EXAMPLES = REPOSITORY / "deploy/notify"
HOSTILE = 'é "q" \\ $(touch pwned) `touch pwned` <!channel> %s\nBcc: eve@example.org'
SPELLED_OUT = HOSTILE.replace("\n", "\\x0a")
RECORD = 'cat >"report-$GPUYARD_NOTICE_JOB"; echo "$GPUYARD_EVENT $GPUYARD_NOTICE_JOB $GPUYARD_NOTICE_STATE" >>told'


def configure(machine, command=RECORD, more=""):
    folder = machine.folder / ".config/gpuyard"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "gpuyard.toml").write_text(f"[notify]\ncommand = {json.dumps(command)}\n{more}\n")


def submit(machine, *words):
    return machine.gpuyard("submit", *words).stdout.strip()


def told(machine):
    file = machine.folder / "told"
    return file.read_text().splitlines() if file.exists() else []


def own_processes(machine, word):
    """Those with this argument whose home is this machine's."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            is_such = word.encode() in (folder / "cmdline").read_bytes().split(b"\0")
            if is_such and f"HOME={machine.folder}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found.append(int(folder.name))
        except OSError:
            continue
    return found


def all_told(machine):
    """The runner exits once nothing is left to tell."""
    eventually(lambda: not own_processes(machine, "internal-runner"), 40)
    return told(machine)


@pytest.fixture
def serve():
    """Starts a server on loopback. Its handlers append to `server.received`."""
    servers = []

    def start(handler):
        server = socketserver.TCPServer(("127.0.0.1", 0), handler)
        server.received, server.port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_each_job_and_each_array_gives_one_notice(node):
    configure(node)
    submit(node, "true")
    submit(node, "false")
    submit(node, "--array", "1-4", "sh", "-c", "exit $(({task} % 2))")
    node.gpuyard("run", "--wait", "sh", "-c", "exit 3", status=3)
    node.gpuyard("cancel", submit(node, "sleep", 600))
    expected = ["end e1 succeeded", "end e5 cancelled", "fail e2 failed", "fail e3 failed", "fail e4 failed"]
    assert sorted(all_told(node)) == expected
    assert "exit 3" in (node.folder / "report-e4").read_text()


def test_each_task_and_only_failures(node):
    configure(node, more='each_task = true\non = ["fail"]')
    submit(node, "--array", "1-4", "sh", "-c", "exit $(({task} % 2))")
    assert sorted(all_told(node)) == ["fail e1_1 failed", "fail e1_3 failed"]


def test_a_warning_is_told_once_even_if_the_runner_is_killed(node):
    configure(node)
    job = submit(node, "gpuyard-workload", "--gpu-load", 20, "--gpu-memory", "9GiB", "--seconds", 60)
    assert eventually(lambda: told(node), 40) == ["warning e1 running"]
    assert "stalled" in (node.folder / "report-e1").read_text()
    [runner] = own_processes(node, "internal-runner")
    os.kill(runner, signal.SIGKILL)
    eventually(lambda: node.gpuyard("queue") and set(own_processes(node, "internal-runner")) - {runner})
    node.gpuyard("wait", "--timeout", "1s", job, status=124)
    node.gpuyard("cancel", job)
    assert all_told(node) == ["warning e1 running", "end e1 cancelled"]


def test_a_slow_command_holds_up_no_job_and_outlives_the_runner(node):
    configure(node, f"touch began; until [ -e go ]; do sleep 0.1; done; {RECORD}")
    submit(node, "true")
    eventually((node.folder / "began").exists)
    node.gpuyard("wait", submit(node, "false"), status=1)
    [runner] = own_processes(node, "internal-runner")
    os.kill(runner, signal.SIGKILL)
    eventually(lambda: node.gpuyard("queue") and set(own_processes(node, "internal-runner")) - {runner})
    (node.folder / "go").touch()
    assert all_told(node) == ["end e1 succeeded", "fail e2 failed"]


def test_mistakes_are_told(node):
    configure(node, more='on = ["crash"]')
    assert "line 3: [notify] on takes" in node.gpuyard("submit", "true", status=2).stderr
    assert node.json("jobs", "--state", "waiting,running,succeeded")["jobs"] == []
    assert "you will not be told of job e1" in node.gpuyard("run", "true").stderr
    configure(node, "echo no route >&2; exit 7")
    submit(node, "true")
    all_told(node)
    [log] = node.folder.glob(".local/state/gpuyard/*/submitted*/runner.log")
    assert "no route\n" in log.read_text()
    assert "the [notify] command failed for job e2 (end): exit 7" in log.read_text()


def test_a_personal_daemon_accepts_the_table(machine):
    machine.start_daemon("--simulate", "1x16GiB", config='[notify]\ncommand = "true"\n')
    assert machine.gpu_states() == ["free"]


class MailHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 test\r\n")
        recipients = []
        for line in self.rfile:
            if line.startswith(b"RCPT"):
                recipients.append(line.decode().strip())
            if line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append((recipients, email.message_from_bytes(text, policy=email.policy.default)))
            self.wfile.write(b"221 bye\r\n" if line.startswith(b"QUIT") else b"250 ok\r\n")


def test_the_mail_example(node, serve):
    server = serve(MailHandler)
    configure(node, f"{EXAMPLES}/job-mail.sh ada@example.org smtp://127.0.0.1:{server.port}")
    submit(node, "--name", HOSTILE, "false")
    [(recipients, mail)] = eventually(lambda: server.received)
    assert recipients == ["RCPT TO:<ada@example.org>"]
    assert mail["Subject"].startswith(f"gpuyard: job e1 ({SPELLED_OUT})")
    assert mail["Subject"].endswith("failed: exit 1")
    assert mail["Bcc"] is None
    assert f"{node.url}/job/e1" in mail.get_content()
    assert not (node.folder / "pwned").exists()


def test_the_mail_example_with_sendmail(node):
    (node.folder / "sendmail").write_text('#!/bin/sh\necho "$@" >arguments; cat >mail\n')
    (node.folder / "sendmail").chmod(0o755)
    configure(node, f"PATH=$HOME:$PATH {EXAMPLES}/job-mail.sh ada@example.org")
    submit(node, "--name", "lr", "--array", "1-3", "test", "{task}", "!=", 2)
    all_told(node)
    assert (node.folder / "arguments").read_text() == "-i -- ada@example.org\n"
    subject = email.message_from_string((node.folder / "mail").read_text())["Subject"]
    assert subject.startswith("gpuyard: job e1 (lr)")
    assert subject.endswith("ended: 2 succeeded, 1 failed")


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.send_response(204)
        self.end_headers()


def test_the_webhook_example(node, serve):
    server = serve(ChatHandler)
    (node.folder / "hook").write_text(f"http://127.0.0.1:{server.port}/hooks/secret?a=1&b=2\n")
    configure(node, f"{EXAMPLES}/job-webhook.sh ~/hook")
    submit(node, "--name", HOSTILE, "true")
    [(path, body)] = eventually(lambda: server.received)
    assert path == "/hooks/secret?a=1&b=2"
    assert body["text"].startswith(f"job e1 ({SPELLED_OUT.replace('<', '&lt;').replace('>', '&gt;')})")
    assert body["text"].endswith(f"succeeded {node.report('e1')['url']}")
    assert not (node.folder / "pwned").exists()


@pytest.mark.parametrize(
    ("query", "left"), [("?key=K&owner=O", ""), ("?key=K&at=1", "?at=1"), ("?at=1&owner=O", "?at=1")]
)
def test_the_webhook_example_posts_no_key(machine, serve, query, left):
    server = serve(ChatHandler)
    (machine.folder / "hook").write_text(f"http://127.0.0.1:{server.port}/\n")
    notice = {"GPUYARD_NOTICE_SUBJECT": "ended", "GPUYARD_NOTICE_URL": f"http://g1/job/e1{query}"}
    machine.call(f"{EXAMPLES}/job-webhook.sh", "hook", env=notice)
    assert server.received == [("/", {"text": f"ended http://g1/job/e1{left}"})]
