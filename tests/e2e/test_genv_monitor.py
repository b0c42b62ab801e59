"""`genv monitor`: Genv's metrics, and the files that show them in Prometheus and Grafana."""

import json
import os
import pwd
import re
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import ADA, BEN, GIB, MIB, children_of, eventually, fetch
from plumbing import book, genv, hold, recorded, snapshot, work_in
from prometheus import Prometheus, parse_metrics, promtool_problems, scrape, select, value_of


def start_monitor(machine, *flags):
    """The process, with its `.url` and the `.folder` of its files."""
    monitor = machine.start("genv", "monitor", "-p", "0", "-i", "0", *flags)
    said = monitor.stderr.readline() + monitor.stderr.readline()
    found = re.fullmatch(r".* files are in (.*)\n.* metrics at (\S+)/metrics\n", said)
    assert found, said
    monitor.folder, monitor.url = Path(found[1]), found[2]
    return monitor


@pytest.fixture
def lab(node):
    """Two fractions of GPU 0, one of them at work, and a process on GPU 1 without a booking."""
    node.debug = book(node, "debug", memory="4g")
    book(node, "plot", memory="4g")
    node.inside = work_in(node, "debug", 0, "--gpu-memory", "3000MiB", "--gpu-load", "40")
    node.outside = node.start_unbooked(1)
    eventually(lambda: len(snapshot(node, "processes")) == 2)
    return node


def test_the_figures_are_the_machines_and_ended_series_go(lab):
    monitor = start_monitor(lab)
    me = {"username": pwd.getpwuid(os.getuid()).pw_name}
    inside = {"eid": "debug", "pid": str(lab.inside.pid)}
    expected = [
        ("genv_is_installed", {}, 1),
        ("genv_gpus_simulated", {}, 1),
        ("genv_environments_total", {}, 2),
        ("genv_processes_total", {}, 2),
        ("genv_attached_devices_total", {}, 1),
        ("genv_users_total", {}, 1),
        ("genv_device_temperature", {"index": "1"}, 35),
        ("genv_device_utilization", {"index": "0"}, 40),
        ("genv_device_memory_used_bytes", {"index": "0"}, 3000 * MIB),
        ("genv_device_memory_total_bytes", {"index": "0"}, 16 * GIB),
        ("genv_environment_processes_total", {"eid": "debug"}, 1),
        ("genv_environment_processes_total", {"eid": "plot"}, 0),
        ("genv_environment_attached_devices_total", {"eid": "plot"}, 1),
        ("genv_process_devices_total", {"eid": "", "pid": str(lab.outside.pid)}, 1),
        ("genv_process_used_gpu_memory_bytes", inside | {"device": "0"}, 3000 * MIB),
        ("genv_user_environments_total", me, 2),
        ("genv_user_processes_total", me, 1),
        ("genv_user_attached_devices_total", me, 1),
    ]
    eventually(lambda: value_of(scrape(monitor), "genv_device_utilization", index="0") == 40)
    samples = scrape(monitor)
    assert [sample for sample in expected if sample not in samples] == []
    # Genv's names break this one convention.
    problems = promtool_problems(fetch(f"{monitor.url}/metrics")[2])
    assert [line for line in problems if 'should not have "_total" suffix' not in line] == []

    lab.inside.kill()
    lab.debug.kill()
    eventually(lambda: not [sample for sample in scrape(monitor) if sample.labels.get("eid") == "debug"])


def test_families_types_and_labels_are_those_of_the_real_genv(lab):
    def shape(text):
        types = set(re.findall(r"^# TYPE (\w+) (\w+)$", text, re.MULTILINE))
        return types | {(sample.name, tuple(sorted(sample.labels))) for sample in parse_metrics(text)}

    theirs = shape(recorded("state/metrics.prom"))
    ours = shape(fetch(f"{start_monitor(lab).url}/metrics")[2])
    assert ours == theirs | {("genv_gpus_simulated", "gauge"), ("genv_gpus_simulated", ())}


def test_prometheus_takes_the_files_and_answers_every_panel(lab):
    monitor = start_monitor(lab, "--config-dir", "my #1: files")
    folder = lab.folder / "my #1: files"
    assert sorted(str(path.relative_to(folder)) for path in folder.rglob("*.*")) == [
        "grafana/dashboards/overview.json",
        "grafana/grafana.ini",
        "grafana/provisioning/dashboards/default.yml",
        "grafana/provisioning/datasources/default.yml",
        "prometheus/prometheus.yml",
    ]
    assert f'"{folder}/grafana/dashboards"' in (folder / "grafana/provisioning/dashboards/default.yml").read_text()
    lab.call("promtool", "check", "config", folder / "prometheus/prometheus.yml")
    assert f'["{urlsplit(monitor.url).netloc}"]' in (folder / "prometheus/prometheus.yml").read_text()

    prometheus = Prometheus(lab, monitor.url, job="genv")
    prometheus.wait_for("genv_is_installed")
    panels = json.loads((folder / "grafana/dashboards/overview.json").read_text())["panels"]
    answers = {panel["title"]: prometheus.wait_for(panel["targets"][0]["expr"]) for panel in panels}
    assert answers["GPU memory outside environments"] == [("", {"device": "1"}, 500 * MIB)]


def test_missing_readings_have_no_samples(machine):
    machine.simulate("unknown_process_memory = yes", "errors = nvmlDeviceGetUtilization:3")
    machine.start_daemon("--simulate", "2x16GiB")
    book(machine, "x")
    machine.start_unbooked(1)
    monitor = start_monitor(machine)
    machine.simulate("gpu0.state = lost")
    eventually(lambda: machine.gpu_states() == ["lost", "in-use"])
    samples = scrape(monitor)
    assert [sample.labels for sample in select(samples, "genv_device_temperature")] == [{"index": "1"}]
    for name in ("genv_device_utilization", "genv_process_used_gpu_memory_bytes", "genv_environment_processes_total"):
        assert select(samples, name) == []
    assert value_of(samples, "genv_environment_attached_devices_total", eid="x") == 1


def test_a_scrape_fails_while_the_daemon_is_away(node):
    monitor = start_monitor(node)
    assert value_of(scrape(monitor), "genv_environments_total") == 0
    node.stop_daemon()
    status, _, text = fetch(f"{monitor.url}/metrics")
    assert (status, "cannot reach the daemon" in text) == (503, True)
    node.start_daemon("--simulate", "2x16GiB")
    hold(node, 'a"b\\')
    assert value_of(scrape(monitor), "genv_environment_attached_devices_total", eid='a"b\\') == 0
    monitor.send_signal(signal.SIGINT)
    assert monitor.wait(20) == 0


def test_figures_serve_for_an_interval(node):
    monitor = start_monitor(node, "--interval", "3600")
    before = scrape(monitor)
    hold(node, "x")
    assert scrape(monitor) == before


def test_it_keeps_to_loopback_and_its_users_folder(node):
    monitor = start_monitor(node)
    assert monitor.url.startswith("http://127.0.0.1:")
    assert monitor.folder.is_relative_to(node.folder / ".local/state/gpuyard")
    assert fetch(f"{monitor.url}/metrics", headers={"Host": "elsewhere.example"})[0] == 403
    for flags, status, words in [
        (f"--listen {urlsplit(monitor.url).netloc}", 1, "choose another --port or --listen"),
        ("--port 0 --config-dir /dev/null/x", 1, "choose another --config-dir"),
        ("--port 70000", 2, "cannot read --port"),
        ("--interval nan", 2, "--interval takes seconds"),
    ]:
        assert words in genv(node, f"monitor {flags}", status=status).stderr


@pytest.mark.root
def test_root_does_not_serve_and_one_eid_of_two_users_is_two_series(node):
    book(node, "train", ADA)
    book(node, "train", BEN)
    monitor = start_monitor(node)
    series = select(scrape(monitor), "genv_environment_attached_devices_total")
    assert [sample.labels["eid"] for sample in series] == ["train", "e2"]
    status = Path(f"/proc/{children_of(monitor.pid)['gpuyard-web']}/status").read_text()
    assert "0" not in re.search(r"^Uid:(.*)", status, re.MULTILINE)[1].split()
