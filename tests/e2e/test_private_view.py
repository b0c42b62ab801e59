"""A private view of a made-up cluster, where users' ids collide, behind nginx under a path prefix."""

import json
import os
import shutil
import time
from itertools import chain

import pytest
from harness import REPOSITORY, eventually
from made_up_scrapes import Part, node_lines
from proxy import ANN, BOB, CARL, PASSWORD, Proxy, log_in, uid_of
from view import VictoriaMetrics, View

pytestmark = pytest.mark.root

NODES = ("g1", "g2", "g3")


def part(user, job, node, start, seconds=600, info=None, **rest):
    about = {"uid": str(uid_of(user)), "name": "secret" if user == BOB else "train"} | (info or {})
    return Part(job, node, start, seconds, user=user, info=about, **rest)


def task(number):
    return {"array_job_id": "30", "array_task_id": str(number)}


@pytest.fixture(scope="module")
def view(programs):
    """Bob's jobs are the newer ones. One has the id of Ann's, and two claim places in her array."""
    made = View(programs)
    try:
        now = int(time.time())
        made.then = then = now - 7200
        parts = [
            part(ANN, "10", "g1", then, loads=(95, 95)),
            part(ANN, "10", "g2", then, loads=(40, 40)),
            part(ANN, "31", "g1", then + 1000, info=task(1)),
            part(ANN, "32", "g2", then + 1000, info=task(2)),
            part(BOB, "10", "g3", then + 2000),
            part(BOB, "41", "g3", then + 3000, info=task(1)),
            part(BOB, "30", "g3", then + 4000, info=task(3)),
        ]
        store = VictoriaMetrics(made)
        nodes = (node_lines(node, 2, range(now - 60, now + 200, 15)) for node in NODES)
        store.load(chain(*nodes, *(one.lines() for one in parts)))
        made.proxy = Proxy(made, "/lab/gpus")
        made.start_view(store.url, made.proxy.config)
        eventually(lambda: len(made.proxy.json(CARL, "/api/v1/jobs")["jobs"]) == 6, 60)
        yield made
    finally:
        made.clean_up()


def test_a_newer_job_of_the_same_id_does_not_hide_ones_own(view):
    assert [view.proxy.json(user, "/api/v1/jobs/10")["user"] for user in (ANN, BOB, CARL)] == [ANN, BOB, BOB]
    assert [node["node"] for node in view.proxy.json(ANN, "/api/v1/jobs/10/series")["nodes"]] == ["g1", "g2"]
    assert "g3" not in view.gpuyard("export", "10", env=log_in(view, view.proxy.url, ANN)).stdout
    assert view.json("report", "10", user=uid_of(ANN))["nodes"] == ["g1", "g2"]
    assert view.ask_as(uid_of(ANN), {"op": "report", "id": "10", "user": BOB})["user"] == ANN
    assert "never seen" in view.proxy.get(ANN, f"/api/v1/jobs/10?at={view.then + 2100}")[1]


def test_an_array_is_summed_and_its_places_are_found_among_ones_own_jobs(view):
    whole = view.proxy.json(ANN, "/api/v1/jobs/30")
    assert (whole["user"], whole["array_summary"]["tasks"]) == (ANN, 2)
    assert "secret" not in json.dumps(whole)
    assert [view.proxy.json(user, "/api/v1/jobs/30_1")["id"] for user in (ANN, BOB)] == ["31", "41"]
    assert view.proxy.get(ANN, "/api/v1/jobs/30_3")[0] == view.proxy.get(BOB, "/api/v1/jobs/30_2")[0] == 404


def test_the_table_of_jobs_names_their_nodes_where_those_differ(view):
    rows = view.gpuyard("jobs", env=log_in(view, view.proxy.url, ANN)).stdout.splitlines()
    assert rows[0].split()[:2] == ["NODE", "ID"]
    assert rows[-1].split()[:3] == ["g1", "+1", "10"]
    assert view.gpuyard("jobs", user=uid_of(BOB)).stdout.startswith("ID ")


def test_the_doctor_checks_a_view_as_a_view(view):
    assert "ok     view     Prometheus scrapes 3 nodes\nok     web " in view.gpuyard("doctor", user=uid_of(ANN)).stdout


def test_the_pages_work_in_a_browser(view):
    script = REPOSITORY / "ui/tests/behind-proxy.mjs"
    view.call(shutil.which("node"), script, view.proxy.url, ANN, PASSWORD, env={"PATH": os.environ["PATH"]})
