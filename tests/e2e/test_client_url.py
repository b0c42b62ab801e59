"""`[client] url`: commands on a login node ask the pages' address."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from harness import fetch
from proxy import free_port, log_in


@contextlib.contextmanager
def answering(*answers):
    """A server that gives these (status, headers, text) in turn, and then the last again. It notes what was asked."""
    left, asked = list(answers), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            status, headers, text = left.pop(0) if len(left) > 1 else left[0]
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


JSON = {"Content-Type": "application/json"}
HTML = {"Content-Type": "text/html"}


def test_a_login_node_prints_what_the_node_does_and_starts_no_daemon(node):
    for name in ("first", "a&b c"):
        node.gpuyard("run", "--name", name, "--", "sleep", "0.5")
    login = log_in(node, node.url + "/")
    cursor = node.json("jobs", "--limit", "1")["next"]
    for words in (
        ("report", "e1"),
        ("report", "E2", "--json"),
        ("export", "e2"),
        ("jobs",),
        ("jobs", "--csv", "--since", "1999-01-01"),
        ("jobs", "--json", "--cursor", cursor),
        ("jobs", "--json", "--user", "a&limit=0"),
        ("waste", "--csv", "--by", "partition", "--since", "2020-01-01", "--until", node.report("e2")["end"]),
    ):
        there, here = node.gpuyard(*words, env=login).stdout, node.gpuyard(*words).stdout
        if words[0] == "report" and "--json" not in words:
            # The command line is for the socket alone.
            assert set(there.splitlines()) <= set(here.splitlines())
            assert f"{node.url}/job/e1" in there
        else:
            assert there == re.sub(r'"command":"[^"]*",', "", here), words
    node.gpuyard("report", "e1", "--html", "there.html", env=login)
    node.gpuyard("report", "e1", "--html", "here.html")
    assert (node.folder / "there.html").read_text() == (node.folder / "here.html").read_text()
    for job in ("e9", "..", "e1/series", "e1?x"):
        assert "there is no job" in node.gpuyard("report", job, env=login, status=1).stderr
    assert "there is no job" in node.gpuyard("report", "e1", "--cluster", "other", env=login, status=1).stderr
    assert not (Path(login["HOME"]) / ".local").exists()


def test_a_machines_own_daemon_comes_first(node):
    node.run_job("true")
    with answering((200, JSON, '{"id":"4312","jobs":[]}')) as (url, asked):
        env = {"HOME": log_in(node, url)["HOME"]}
        assert node.json("jobs", env=env)["jobs"]
        assert node.json("report", "e1", env=env)["id"] == "e1"
        node.gpuyard("report", "e9", env=env, status=1)
        node.gpuyard("report", "4312", "--local", env=env, status=1)
        assert asked == []
        assert node.json("report", "4312", env=env)["id"] == "4312"
        assert node.json("jobs", "--view", env=env)["jobs"] == []
    assert "set [client] url" in node.gpuyard("jobs", "--view", status=2).stderr


def test_a_last_scrape_is_waited_for(machine):
    pending = (503, JSON, '{"error":{"code":"pending","message":"not scraped yet"}}')
    with answering(pending, pending, (200, JSON, '{"id":"7"}')) as (url, _):
        ran = machine.gpuyard("report", "7", "--json", env=log_in(machine, url))
    assert (json.loads(ran.stdout), ran.stderr) == ({"id": "7"}, "gpuyard: waiting: not scraped yet\n")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((502, HTML, "<h1>Bad Gateway</h1>\n"), "may be down"),
        ((200, HTML, "<form>Sign in</form>\n"), "no answer of gpuyard's"),
        ((302, {"Location": "/login?next=x"}, ""), "/login: if that is a login page"),
        ((401, JSON, '{"error":"who are you"}'), ".netrc"),
        ((403, HTML, "no"), "keeps you out"),
        ((404, HTML, "no"), "check [client] url"),
    ],
)
def test_what_is_not_gpuyards_answer_gets_one_line(machine, answer, words):
    with answering(answer) as (url, asked):
        ran = machine.gpuyard("export", "7", env=log_in(machine, url), status=1)
    assert (ran.stdout, ran.stderr.count("\n"), len(asked)) == ("", 1, 1)
    assert words in ran.stderr
    assert url in ran.stderr


def test_a_dead_address_a_missing_curl_and_a_login_in_the_address_get_one_line(machine):
    login = log_in(machine, f"http://127.0.0.1:{free_port()}")
    assert re.fullmatch(r"gpuyard: cannot reach http.*\n", machine.gpuyard("waste", env=login, status=1).stderr)
    bare = login | {"PATH": str(machine.programs)}
    assert re.fullmatch(r"gpuyard: .*cannot run curl.*\n", machine.gpuyard("jobs", env=bare, status=1).stderr)
    refused = machine.gpuyard("jobs", env=log_in(machine, "http://ann:hunter2@127.0.0.1"), status=2).stderr
    assert ".netrc" in refused
    assert "hunter2" not in refused


@pytest.mark.root
def test_the_systems_address_counts_unless_the_user_has_one(node):
    node.run_job("true")
    (node.folder / "etc/gpuyard").mkdir(parents=True)
    (node.folder / "etc/gpuyard/gpuyard.toml").write_text(f'[client]\nurl = "{node.url}"\n')
    with_it = ("unshare", "--mount", "sh", "-c", 'mount --bind etc /etc && exec "$@"', "sh", "gpuyard", "jobs")
    assert "e1" in node.call(*with_it, env={"GPUYARD_SOCKET": ""}).stdout
    own = log_in(node, f"http://127.0.0.1:{free_port()}")
    assert "cannot reach" in node.call(*with_it, env=own, status=1).stderr


def test_a_prefix_may_be_stripped_or_not(machine):
    machine.start_daemon(config='[web]\nurl = "https://lab.example.org/x/gpus/"\n')
    direct = "http://" + machine.ask({"op": "ping"})["listen"]
    assert machine.run_job("true")["url"] == "https://lab.example.org/x/gpus/job/e1"
    for route in ("/", "/job/e1", "/api/v1/jobs/e1", "/metrics", "/healthz"):
        assert fetch(direct + route)[0] == fetch(f"{direct}/x/gpus{route}")[0] == 200
    assert fetch(f"{direct}/x/gpus?user=a")[1]["Location"] == "/x/gpus/?user=a"
    assert fetch(f"{direct}/x/api/v1/jobs")[0] == 404


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('[web]\nurl = "https://lab.example.org/job"', "pages' own paths"),
        ('[web]\nproxy_socket = "web.sock"\nproxy_user = "no-such"', "[web] proxy_user"),
        ('[web]\nproxy_socket = "/no/such/web.sock"', "[web] proxy_socket"),
        ('[metrics]\ntoken_file = "/dev/null"', "16 to 4096"),
        ('[metrics]\ntoken_file = "/no/such"', "token_file"),
    ],
)
def test_a_daemon_does_not_start_with_access_half_set_up(machine, config, words):
    (machine.folder / "bad.toml").write_text(config)
    ran = machine.call(*machine.daemon_command("--config", "bad.toml"), status=None)
    assert ran.returncode != 0
    assert words in ran.stderr
