"""`jobs`, `report`, `export` and the HTTP API tell the same story."""

import csv
import io
import json
import socket
from urllib.parse import urlsplit

import pexpect
import pytest
from harness import eventually, fetch

HOSTILE = "=1+1 <script>alert(1)</script> \x1b[2J\x07"


def test_a_running_job_can_be_listed_reported_and_exported(node):
    job = node.start_job("gpuyard-workload", "--gpu-load", "90,40", gpus=2)
    eventually(lambda: [row["gpu_utilization_percent"] for row in node.rows(job.id)[-2:]] == ["90", "40"])
    assert node.report(job.id)["end"] is None
    assert "has been running for" in node.gpuyard("report", job.id).stdout
    assert node.gpuyard("jobs").stdout.splitlines()[1].split()[-2] == "running"


def test_a_listing_fits_a_terminal_of_80_columns(node):
    node.run_job("true", gpus=1)
    node.gpuyard("run", "--name", "a" * 40, "--", "sh", "-c", "kill $$", status=None)
    shown = pexpect.run(f"{node.programs}/gpuyard jobs", env=node.env, dimensions=(24, 80)).decode().splitlines()
    assert max(map(len, shown)) <= 80
    assert "simulated" in shown[1]
    assert "GPU MEMORY" in node.gpuyard("jobs").stdout


def test_a_cpu_only_job_exports_rows_without_a_gpu(node):
    rows = node.rows(node.run_job("sleep", "0.5")["id"])
    assert {(row["gpu"], row["gpu_utilization_percent"]) for row in rows} == {("", "")}
    assert all(row["cpu_cores"] for row in rows)


def test_listings_filter_and_page(node):
    first, *_ = [node.run_job("true") for _ in range(3)]

    def ids(*flags):
        return [job["id"] for job in node.json("jobs", *flags)["jobs"]]

    assert ids("--user", first["user"], "--partition", first["partition"], "--since", "1h") == ["e3", "e2", "e1"]
    assert ids("--user", "nobody-here") == ids("--until", "1h") == ids("--since", "2999-01-01") == []
    assert ids("--cursor", node.json("jobs", "--limit", "2")["next"]) == ["e1"]


def test_the_api_answers_as_the_commands_do_but_without_command_lines(node):
    report = node.run_job("sh", "-c", "sleep 0.3 # secret", gpus=1)
    assert "secret" in report.pop("command")
    assert json.loads(fetch(f"{node.url}/api/v1/jobs/e1")[2]) == report
    assert json.loads(fetch(f"{node.url}/api/v1/jobs?user=&since=2h&limit=5")[2]) == {"jobs": [report], "next": None}
    assert fetch(f"{node.url}/api/v1/jobs/e1/series.csv")[2] == node.gpuyard("export", "e1").stdout
    assert fetch(report["url"])[0] == 200


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/api/v1/jobs/e9", {}, 404),
        ("/api/v1/jobs?since=soon", {}, 400),
        ("/api/v1/jobs?limit=0", {}, 400),
        ("/../../etc/passwd", {}, 404),
        ("/api/v1/jobs", {"method": "POST"}, 405),
        ("/api/v1/jobs", {"headers": {"Host": "rebound.example.org"}}, 403),
        ("/api/v1/jobs", {"headers": {"Cookie": "x" * 9000}}, 431),
    ],
)
def test_http_refuses_what_it_should(node, path, options, status):
    assert fetch(node.url + path, **options)[0] == status


def test_idle_connections_keep_no_visitor_out(node):
    address = urlsplit(node.url)
    idle = [socket.create_connection((address.hostname, address.port)) for _ in range(300)]
    assert fetch(f"{node.url}/healthz")[2] == "ok\n"
    for connection in idle:
        connection.close()


def test_links_start_with_the_configured_url(machine):
    machine.start_daemon(config='[web]\nurl = "https://gpus.example.org/lab/"\n')
    assert machine.run_job("true")["url"] == "https://gpus.example.org/lab/job/e1"


def test_a_hostile_name_stays_text_everywhere(node):
    job = node.start_job("sleep", "60", gpus=2, flags=("--name", HOSTILE))
    shown = [
        node.gpuyard(*words).stdout
        for words in (["jobs"], ["gpus"], ["report", "e1"], ["jobs", "--csv"], ["jobs", "--json"])
    ]
    shown.append(node.gpuyard("run", "--", "true", status=125).stderr)
    job.terminate()
    shown.append(job.stderr.read())
    assert all("=1+1" in text and "\x1b" not in text and "\x07" not in text for text in shown)
    assert next(csv.DictReader(io.StringIO(shown[3])))["name"].startswith("'=1+1")
    assert node.report("e1")["name"] == HOSTILE
    node.gpuyard("report", "e1", "--html", "page.html")
    page = (node.folder / "page.html").read_text()
    assert "<script>alert" not in page
    assert "sleep 60" not in page


def test_a_summary_outlives_its_series(machine):
    config = '[history]\nkeep_series = "1ms"\n'
    machine.start_daemon(config=config)
    report = machine.run_job("sleep", "0.3")
    machine.stop_daemon()
    machine.start_daemon(config=config)
    assert "has expired" in machine.gpuyard("export", "e1", status=1).stderr
    assert machine.report("e1")["cpu"] == report["cpu"]
