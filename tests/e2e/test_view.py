"""`daemon --prometheus`, on what real daemons give a real Prometheus and a real VictoriaMetrics."""

import os
import signal
import socket
import time

import pytest
from harness import GIB, epoch, eventually, fetch
from prometheus import Prometheus, promtool_problems
from view import VictoriaMetrics, View, assert_agree, watch

WORK = ["gpuyard-workload", "--cpu", "0.2", "--memory", "64MiB", "--gpu-memory", "2GiB", "--pcie-to-gpu", "200MB"]


@pytest.fixture
def view(programs):
    made = View(programs)
    yield made
    made.clean_up()


@pytest.mark.parametrize("store", [Prometheus, VictoriaMetrics])
def test_a_view_says_of_a_job_what_its_node_says(node, view, store):
    watch(node, view, store)
    name = 'a"} or up{b="\\ é'
    job = node.start_job(*WORK, "--gpu-load", "80,0", gpus=2, flags=["--name", name])

    node.gpuyard("mark", "--job", job.id, name)

    def rows():
        return view.get(f"jobs/{job.id}/series")[1].get("nodes", [{}])[0].get("time", [])

    eventually(lambda: len(rows()) >= 4, 60)
    [running] = view.json("jobs")["jobs"]
    assert (running["name"], running["end"]) == (name, None)
    eventually(lambda: view.json("waste")["idle_now"])
    [holder] = view.json("gpus")["gpus"][1]["holders"]
    assert (holder["id"], holder["name"]) == (job.id, name)
    [summary] = view.get("nodes")[1]["nodes"]
    assert (summary["up"], summary["booked"], summary["simulated"]) == (True, 2, True)

    job.terminate()
    job.wait()
    own = node.report(job.id)
    view.ended(job.id)
    view.settle()
    assert "gpu-unused" in [finding["code"] for finding in own["findings"]]
    assert [mark["text"] for mark in own["marks"]] == [name]
    assert_agree(view.report(job.id), own)
    first = [row for row in view.rows(job.id) if row["gpu"] == "0"]
    assert sum(float(row["duration_seconds"]) for row in first) == pytest.approx(own["elapsed_seconds"], abs=0.05)
    assert float(first[-2]["gpu_utilization_percent"]) == pytest.approx(80, abs=0.1)
    assert float(first[-2]["gpu_memory_used_bytes"]) == pytest.approx(2 * GIB, rel=1e-3)

    # Shorter than a scrape, on a fraction, and its link is opened at once.
    began = int(time.time())
    node.gpuyard("run", "--gpu-memory", "4GiB", "--", "sh", "-c", "sleep 0.3; exit 3", status=3)
    link = f"e2?at={began + 1}&cluster={own['cluster']}"
    status, answer = view.get(f"jobs/{link}")
    assert status == 200 or answer["error"]["code"] == "pending"
    view.ended("e2")
    view.settle()
    assert_agree(view.report("e2"), node.report("e2"))
    at = int(epoch(node.report("e2")["start"]))
    assert view.report("e2")["url"] == f"{view.url}/job/e2?at={at}&cluster={own['cluster']}"
    for figure in ("allocated_gpu_hours", "used_gpu_hours", "energy_joules"):
        assert view.json("waste")["total"][figure] == pytest.approx(node.json("waste")["total"][figure], rel=0.02)
    assert promtool_problems(fetch(f"{view.url}/metrics")[2]) == []


def test_links_outlive_prometheus_and_each_absence_has_its_message(node, view):
    prometheus = watch(node, view)
    view.stop_daemon()
    # The view is down for all of this job, and the node has forgotten it by the time that the view is back.
    own = node.run_job(*WORK, "--gpu-load", "50", "--seconds", "2", gpus=1)
    prometheus.wait_for("gpuyard_job_findings")
    node.stop_daemon()
    view.start_view(prometheus.url)
    view.settle()

    def absence(link):
        status, answer = view.get(f"jobs/{link}")
        return status, answer["error"]["code"], answer["error"]["message"]

    now = int(time.time())
    assert absence("77")[:2] == absence(f"77?at={now - 600}")[:2] == (404, "not-found")
    assert "never seen" in absence("77")[2]
    assert absence(f"77?at={now}")[:2] == (503, "pending")
    assert absence(f"77?at={now - 40 * 86400}")[:2] == (410, "expired")

    prometheus.process.kill()
    assert "Prometheus is not answering" in eventually(view.problem)
    assert absence("77")[:2] == (503, "unavailable")
    assert "Prometheus is not answering" in view.gpuyard("report", "77", status=1).stderr
    assert "What is idle now is not known" in view.gpuyard("waste").stdout
    assert "lack the newest hours" in view.gpuyard("waste", "--csv").stderr
    rows = view.rows(own["id"])
    assert rows

    view.stop_daemon()
    view.start_view(VictoriaMetrics(view).url)
    view.settle()
    assert_agree(view.report(own["id"]), own)
    assert view.rows(own["id"]) == rows


def test_a_link_from_a_jobs_end_waits_for_the_last_scrape(machine, view):
    machine.start_daemon(config='[web]\njob_link = "http://view/job/{job}?at={at}&cluster={cluster}"')
    prometheus = watch(machine, view)
    job = machine.start_job("sleep", "60")
    eventually(lambda: view.get(f"jobs/{job.id}")[0] == 200)
    view.settle()
    prometheus.process.send_signal(signal.SIGSTOP)
    time.sleep(1.5)
    job.terminate()
    job.wait()
    link = machine.report(job.id)["url"].replace("http://view/job/", "jobs/")
    assert view.get(link)[1]["error"]["code"] == "pending"
    prometheus.process.send_signal(signal.SIGCONT)
    assert view.ended(link.removeprefix("jobs/"))["outcome"] == "killed by SIGTERM"


def test_a_job_ends_with_its_node_and_goes_on_if_that_comes_back(node, view):
    node.start_unbooked(1)
    watch(node, view, config='[prometheus]\ngive_up_after = "2s"')
    eventually(lambda: view.gpuyard("gpus").stdout.endswith("used without a booking\n"))
    job = node.start_job(*WORK, "--gpu-load", "90", gpus=1)
    eventually(lambda: view.get(f"jobs/{job.id}")[1].get("elapsed_seconds", 0) > 2)
    node.daemon.send_signal(signal.SIGSTOP)

    lost = view.ended(job.id)
    assert lost["outcome"] == "its node stopped reporting"
    assert lost["events"][-1]["text"].startswith(socket.gethostname().split(".")[0])
    assert [summary["up"] for summary in view.get("nodes")[1]["nodes"]] == [False]

    node.daemon.send_signal(signal.SIGCONT)
    eventually(lambda: view.report(job.id)["end"] is None)
    job.terminate()
    job.wait()
    view.ended(job.id)
    view.settle()
    assert_agree(view.report(job.id), node.report(job.id))
    assert view.json("waste")["total"]["jobs"] == len(view.json("jobs")["jobs"]) == 1


def test_a_view_books_nothing_and_says_where_to_ask(view):
    view.start_view(VictoriaMetrics(view).url)
    assert view.ask({"op": "ping"})["is_view"] is True
    assert "cluster view" in view.gpuyard("run", "--", "true", status=125).stderr
    for command in (["queue"], ["top", "--once"], ["release", "e1"]):
        assert "run this on a node" in view.gpuyard(*command, status=1).stderr
    assert "no node's metrics" in view.gpuyard("gpus", status=1).stderr
    assert "FIX    view     the view has no node's metrics" in view.gpuyard("doctor", status=1).stdout


@pytest.mark.root
def test_root_may_not_run_a_view(view):
    assert (
        "does not run as root" in view.call(*view.daemon_command("--prometheus", "http://127.0.0.1:1"), status=2).stderr
    )
    assert not view.state.exists()


@pytest.mark.parametrize(
    ("url", "config", "message"),
    [
        ("localhost:9090", "", "write a URL such as"),
        ("http://ada:hush@127.0.0.1:1", "", "basic_auth_file"),
        ("http://127.0.0.1:1", 'token_file = "/no/such/file"', "cannot read [prometheus] token_file"),
        ("http://127.0.0.1:1", 'basic_auth_file = "/dev/null"', "USER:PASSWORD"),
        ("http://127.0.0.1:1", 'token_file = "a"\nbasic_auth_file = "b"', "not both"),
    ],
)
def test_a_wrong_address_or_file_is_refused_at_the_start(view, url, config, message):
    (view.folder / "view.toml").write_text(f"[prometheus]\n{config}")
    command = view.daemon_command("--prometheus", url, "--config", view.folder / "view.toml")
    ran = view.call(*command, status=2, user=61101 if os.geteuid() == 0 else None)
    assert message in ran.stderr
    assert "hush" not in ran.stderr


@pytest.mark.parametrize("script", ["sleep 600", "echo 'sacct: error: Connection refused' >&2; exit 1"])
def test_a_slow_or_dead_sacct_delays_no_page_and_is_not_called_for_each_job(node, view, script):
    calls = view.folder / "calls"
    sacct = view.folder / "sacct"
    sacct.write_text(f"#!/bin/sh\necho >>{calls}\n{script}\n")
    sacct.chmod(0o755)
    view.start_view(Prometheus(node).url, f'[slurm]\nbin = "{view.folder}"', accounting=True)
    eventually(calls.exists)
    began = time.monotonic()
    for job in [node.run_job("true")["id"] for _ in range(5)]:
        view.ended(job)
    assert view.json("waste")["accounting_problem"] is None
    assert len(calls.read_text()) <= 2 + (time.monotonic() - began) // 60
    if "error" in script:
        assert "Connection refused" in view.gpuyard("doctor", status=None).stdout
