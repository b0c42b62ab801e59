"""The stated limits of the socket and of HTTP, and what one user's flood does to the others."""

import contextlib
import json
import resource
import socket
import subprocess
import time
from urllib.parse import urlsplit

import pytest
from harness import ADA, BEN, MIB, PYTHON, eventually, fetch
from witnesses import Witnesses

# Keeps every connection that it may have busy, from enough processes that no rate limit holds it back.
FLOOD = """
import os, selectors, socket, sys
os.fork(), os.fork()
watched = selectors.DefaultSelector()
for _ in range(128):
    client = socket.socket(socket.AF_UNIX)
    client.connect(sys.argv[1])
    client.send(sys.argv[2].encode() + b"\\n")
    watched.register(client, selectors.EVENT_READ)
print("flooding", flush=True)
while True:
    for key, _ in watched.select():
        if key.fileobj.recv(1 << 20).endswith(b"\\n"):
            os.write(3, b".")
            key.fileobj.send(sys.argv[2].encode() + b"\\n")
"""


LOCK = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute("BEGIN EXCLUSIVE")
input("locked\\n")
"""


@contextlib.contextmanager
def connections(count, family, address):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.socket(family)) for _ in range(count)]
        for client in clients:
            client.connect(address)
            client.settimeout(40)
        yield clients


def test_a_request_may_have_64_kib_and_nest_16_deep(node):
    def error(padding):
        return node.ask(f'{{"op":"ping","padding":{padding}}}').get("error", {}).get("message")

    room = 64 * 1024 - len('{"op":"ping","padding":""}')
    assert (error(json.dumps("x" * room)), error("[" * 16 + "]" * 16)) == (None, None)
    assert error(json.dumps("x" * (room + 1))) == "a request may have at most 65536 bytes"
    assert error("[" * 17 + "]" * 17) == error("[" * 60000) == "a request may nest at most 16 deep"
    assert error(json.dumps("[" * 100)) is None


def test_a_process_may_ask_1000_times_a_second(node):
    def is_refused_some():
        with connections(1, socket.AF_UNIX, str(node.socket)) as [client], client.makefile() as replies:
            for _ in range(30):
                client.sendall(b'{"op":"ping"}\n' * 100)
                if any("1000 requests a second" in reply for reply in [replies.readline() for _ in range(100)]):
                    return True
        return False

    eventually(is_refused_some)
    assert node.gpu_states() == ["free", "free"]
    eventually(lambda: "version" in node.ask({"op": "ping"}))


@pytest.mark.root
def test_a_user_may_hold_512_connections_and_keeps_nobody_else_out(node):
    with connections(513, socket.AF_UNIX, str(node.socket)) as clients:
        assert clients[-1].recv(1) == b""
        clients[-2].sendall(b'{"op":"ping"}\n')
        assert b"version" in clients[-2].recv(4096)
        assert "version" in node.ask_as(ADA, {"op": "ping"})


@pytest.mark.root
@pytest.mark.parametrize("line", ['{"op":"jobs"}', '{"op":"activate"}', '{"op":"sharing"}'])
def test_users_take_turns_with_one_who_floods(machine, line):
    """Turns are counted, not timed. In one line, each request of another's would wait for 512 of the flood's."""
    witnesses = Witnesses(machine)
    answered = machine.folder / "answered"
    flood = machine.start("sh", "-c", 'exec "$@" 3>>answered', "-", PYTHON, "-c", FLOOD, machine.socket, line, user=BEN)
    assert [flood.stdout.readline() for _ in range(4)] == ["flooding\n"] * 4

    def flood_answers_during_one_request():
        before = answered.stat().st_size
        assert machine.ask({"op": "report", "id": "e1"})["id"] == "e1"
        return answered.stat().st_size - before

    assert sorted(flood_answers_during_one_request() for _ in range(21))[10] < 200
    witnesses.check()
    assert flood.poll() is None


def test_whoever_is_silent_is_hung_up_on(node):
    web = urlsplit(node.url).hostname, urlsplit(node.url).port
    with connections(1, socket.AF_UNIX, str(node.socket)) as asking, connections(1, socket.AF_INET, web) as visiting:
        for client in visiting + asking:
            client.sendall(b"GET /")
        assert [client.recv(1) for client in visiting + asking] == [b"", b""]


def test_answers_that_a_user_does_not_take_are_bounded(node):
    for _ in range(10):
        job = node.start_job("sleep", "100")
        for number in range(200):
            while "error" in node.ask({"op": "mark", "ids": [job.id], "text": f"{number}" + "<" * 97}):
                pass
    time.sleep(1)  # The marks have used up this second's requests.
    size = len(node.gpuyard("jobs", "--json").stdout)
    with connections(80 * MIB // size, socket.AF_UNIX, str(node.socket)) as clients:
        for client in clients:
            client.sendall(b'{"op":"jobs"}\n')
        for client in clients:
            client.recv(1, socket.MSG_PEEK)
        whole = [client.makefile("rb").readline().endswith(b"\n") for client in clients]
    assert 60 * MIB < whole.count(True) * size <= 64 * MIB + size


def http_status(address, request):
    with connections(1, socket.AF_INET, address) as [client]:
        client.sendall(request.encode())
        return int(client.recv(4096).split()[1])


def test_http_takes_8_kib_of_header_and_4_kib_of_body(node):
    address = urlsplit(node.url).hostname, urlsplit(node.url).port
    start = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
    assert [http_status(address, f"{start}X: {'x' * size}\r\n\r\n") for size in (8000, 8300)] == [200, 431]
    assert http_status(address, f"{start}Content-Length: 4096\r\n\r\n{'x' * 4096}") == 200
    assert http_status(address, f"{start}Content-Length: 4097\r\n\r\n") == 413
    assert http_status(address, f"GET /{'x' * 9000} HTTP/1.1\r\n\r\n") == 431


def test_http_lets_128_requests_wait_and_serves_scrapes_meanwhile(node):
    address = urlsplit(node.url).hostname, urlsplit(node.url).port
    locker = node.start(PYTHON, "-uc", LOCK, node.state / "history.db", stdin=subprocess.PIPE)
    assert locker.stdout.readline() == "locked\n"
    # Each of these keeps the history waiting for the lock.
    for _ in range(4):
        node.start("gpuyard", "run", "--gpus", "0", "--", "true")
    with connections(200, socket.AF_INET, address) as clients:
        for client in clients:
            client.sendall(b"GET /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert fetch(f"{node.url}/metrics")[0] == 200
        locker.communicate("\n")
        statuses = [int(client.recv(4096).split()[1]) for client in clients]
    assert set(statuses) <= {200, 503}
    assert statuses[-100:] == [200] * 100
