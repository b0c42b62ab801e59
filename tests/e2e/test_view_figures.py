"""A cluster view says what its nodes say of whose figures are whose, of failures, and of GPUs that are not free."""

import shutil
import time
from itertools import chain
from urllib.parse import urlsplit

import pytest
from harness import GIB, eventually
from made_up_scrapes import Part, import_line, node_lines, steady
from view import VictoriaMetrics, View, assert_agree, watch

HOUR = 3600


@pytest.fixture
def view(programs):
    made = View(programs)
    yield made
    made.clean_up()


def codes(job):
    return [finding["code"] for finding in job.get("findings", [])]


def first_gpu(view, job):
    return view.get(f"jobs/{job.id}")[1].get("gpus", [{}])[0]


def end_and_compare(job, node, view):
    job.terminate()
    job.wait()
    view.ended(job.id)
    view.settle()
    own = node.report(job.id)
    assert_agree(view.report(job.id), own)
    return own


def column(rows, name):
    return [float(row[name]) for row in rows if row.get(name)]


def test_an_intruder_a_wrong_gpu_and_a_missing_load(machine, view):
    machine.simulate("gpu3.errors = nvmlDeviceGetUtilizationRates:3, nvmlDeviceGetProcessUtilization:3")
    machine.start_daemon("--simulate", "4x16GiB")
    watch(machine, view)
    modest = machine.start_job("gpuyard-workload", "--gpu-load", "20", "--gpu-memory", "2GiB", gpus=1)
    stray = machine.start_job("env", "CUDA_VISIBLE_DEVICES=2", "gpuyard-workload", "--gpu-load", "60", gpus=1)
    unread = machine.start_job("gpuyard-workload", "--gpu-load", "60", gpus=1, flags=["--index", "3"])
    eventually(lambda: first_gpu(view, modest).get("mean_utilization_percent"), 60)
    machine.start_unbooked(0, "--gpu-load", "70")

    # A listing has the view fetch nothing, so it shows what the view has judged by itself.
    def listed(job):
        return next((each for each in view.json("jobs")["jobs"] if each["id"] == job.id), {})

    eventually(lambda: "wrong-gpu" in codes(listed(stray)), 60)
    eventually(lambda: listed(modest)["gpus"][0]["contended_seconds"] > 12, 90)
    assert "gpu-contended" in codes(view.report(modest.id))
    [contended, *_] = view.json("gpus")["gpus"]
    assert (contended["state"], len(contended["unbooked_processes"])) == ("booked", 1)

    assert end_and_compare(modest, machine, view)["gpus"][0]["contended_seconds"] > 12
    rows = view.rows(modest.id)
    assert max(column(rows, "gpu_utilization_percent")) == pytest.approx(20, abs=0.1)
    assert max(column(rows, "gpu_intruders_utilization_percent")) == pytest.approx(70, abs=0.1)
    assert rows[-2]["gpu_sm_activity_percent"] == "", "the card's SM activity is not the job's, and is not 0"
    assert end_and_compare(stray, machine, view)["wrong_gpus"][0]["label"] == "2"
    assert end_and_compare(unread, machine, view)["gpus"][0]["not_measured"] == "the driver gives no load for this GPU"


def test_load_that_was_taken_for_a_servers_is_taken_back(node, view):
    # SM activity would stay in Prometheus's answers for some seconds after the node has taken it back.
    node.simulate("errors = nvmlGpmSampleGet:3")
    watch(node, view)
    script = "until [ -e go ]; do sleep 0.1; done; exec gpuyard-workload --gpu-load 20 --gpu-memory 2GiB"
    job = node.start_job("sh", "-c", script, gpus=1)
    node.start_unbooked(0, "--gpu-load", "70")
    eventually(lambda: first_gpu(view, job).get("card_figures"), 60)
    eventually(lambda: column(view.rows(job.id), "gpu_card_figures_percent").count(100) >= 4, 60)
    (node.folder / "go").touch()
    eventually(lambda: first_gpu(view, job)["peak_memory_bytes"] == 2 * GIB, 60)

    own = end_and_compare(job, node, view)
    assert not own["gpus"][0]["card_figures"]
    rows = view.rows(job.id)
    assert max(column(rows, "gpu_utilization_percent")) <= 20.1
    assert max(column(rows, "gpu_card_figures_percent")) == 0
    assert view.json("waste")["total"]["used_gpu_hours"] == pytest.approx(
        node.json("waste")["total"]["used_gpu_hours"], rel=0.2
    )


def test_gpus_that_are_lost_when_their_daemon_starts_count_as_faulty(machine, view):
    machine.simulate("gpu0.state = lost", "gpu2.state = lost")
    machine.start_daemon("--simulate", "3x16GiB")
    watch(machine, view)
    assert machine.gpu_states() == ["lost", "free", "lost"]
    eventually(lambda: view.gpu_states() == machine.gpu_states())
    [summary] = view.get("nodes")[1]["nodes"]
    assert (summary["gpus"], summary["free"], summary["faulty"], summary["measured"]) == (3, 1, 2, 1)


def test_a_node_whose_driver_fails_is_not_taken_for_one_without_gpus(machine, view):
    machine.simulate("init = not-loaded")
    machine.start_daemon("--simulate", "3x16GiB")
    watch(machine, view)
    eventually(lambda: [node["driver_failing"] for node in view.get("nodes")[1]["nodes"]] == [True])


def test_a_job_on_a_silent_node_loses_its_praise_at_once(node, view):
    watch(node, view)
    job = node.start_job("gpuyard-workload", "--gpu-load", "95", gpus=1)

    def verdict():
        report = view.get(f"jobs/{job.id}")[1]
        return [one["code"] for one in report.get("findings", [])], [one["kind"] for one in report.get("events", [])]

    eventually(lambda: verdict()[0] == ["healthy"], seconds=60)
    node.stop_daemon()
    eventually(lambda: verdict()[0] == [] and "silent" in verdict()[1], seconds=60)


def test_a_link_names_its_job_after_a_nodes_ids_have_started_again(node, view):
    watch(node, view)
    first = node.start_job("sleep", "1.1", flags=["--name", "first"])
    first.wait()
    view.ended(first.id)
    node.stop_daemon()
    shutil.rmtree(node.state)
    node.start_daemon("--simulate", "2x16GiB", "--listen", urlsplit(node.url).netloc)
    again = node.start_job("sleep", "60", flags=["--name", "again"])
    assert again.id == first.id

    eventually(lambda: len(view.json("jobs")["jobs"]) == 2, 60)
    for job in view.json("jobs")["jobs"]:
        assert view.get(job["url"].replace(f"{view.url}/job/", "jobs/"))[1]["name"] == job["name"]


def test_a_card_is_free_only_if_its_node_says_so(view):
    now = int(time.time())
    times = range(now - 60, now + 200, 15)

    def gpu(node, index, **families):
        labels = {"node": node, "gpu": str(index), "uuid": f"GPU-{node}-{index}"}
        return (import_line(f"gpu_{name}", labels, times, steady(value)) for name, value in families.items())

    worn_out = {"node": "newer", "gpu": "0", "uuid": "GPU-newer-0", "state": "worn-out"}
    store = VictoriaMetrics(view)
    store.load(
        chain(
            *(node_lines(node, 0, times) for node in ("newer", "exporter")),
            [import_line("gpu_state", worn_out, times, steady(1))],
            gpu("newer", 0, info=1, up=1, jobs=0),
            gpu("newer", 1, info=1, up=1, jobs=0, processes=1),
            # A node that only exports its GPUs' readings has no states.
            gpu("exporter", 0, info=1, up=0),
            gpu("exporter", 1, info=1, up=1, processes=2),
            gpu("exporter", 2, info=1, up=1, processes=0),
        )
    )
    view.start_view(store.url)
    nodes = eventually(lambda: view.get("nodes")[1]["nodes"], 60)
    assert [(node["free"], node["booked"], node["faulty"]) for node in nodes] == [(1, 1, 1), (1, 0, 1)]
    assert "'worn-out'" in view.json("gpus", "--node", "newer")["gpus"][0]["problem"]


def test_no_praise_for_a_job_seen_in_part_or_that_failed_on_another_node(view):
    then = int(time.time()) - 3 * HOUR
    of_two = {"node_count": "2"}
    parts = [
        *(Part(job, node, then, HOUR, info=of_two) for job in ("1", "2") for node in ("g1", "g2")),
        Part("3", "g1", then, HOUR, info=of_two),
        Part("4", "g1", then, HOUR, ends=False),
        Part("5", "g1", then, 4 * HOUR, ends=False),
    ]
    store = VictoriaMetrics(view)
    store.load(chain(*(part.lines() for part in parts)))
    view.start_view(store.url)
    view.settle()
    assert [("healthy" in codes(view.report(job))) for job in "1234"] == [True, True, False, False]
    assert view.report("2")["state"] == "ended"
    assert view.get(f"jobs?since={then + 30 * HOUR}")[1]["jobs"] == []

    # The view is down while the exit code comes, and until the node has forgotten the job.
    view.stop_daemon()
    labels = {"cluster": "hpc", "node": "g2", "job_id": "2", "user": "ada", "partition": "gpu", "start": str(then)}
    revised = labels | {"state": "failed", "revision": "1", "end": str(then + HOUR)}
    times = range(then + HOUR + 30, then + HOUR + 280, 15)
    store.load(
        [
            import_line("job_state_info", revised, times, steady(1)),
            import_line("job_exit_code", labels, times, steady(3)),
        ]
    )
    view.start_view(store.url)
    view.settle()
    failed = view.report("2")
    assert (failed["state"], failed["exit_code"], codes(failed)[0]) == ("failed", 3, "failed")
    assert "healthy" not in codes(failed)
    assert [job["id"] for job in view.get("jobs?state=failed")[1]["jobs"]] == ["2"]


@pytest.mark.root
def test_the_exit_code_that_slurms_epilog_adds_reaches_the_view(cluster, view):
    watch(cluster, view)
    job = cluster.submit("train --seconds 4 --gpu-load 95; exit 3", "--partition=gpu", "--gres=gpu:1")
    cluster.wait_until_ended(job)
    eventually(lambda: cluster.report(job)["state"] == "failed")
    eventually(lambda: view.get(f"jobs/{job}")[1].get("state") == "failed", 60)
    view.settle()
    assert_agree(view.report(job), cluster.report(job))
    assert codes(view.report(job))[0] == "failed"
