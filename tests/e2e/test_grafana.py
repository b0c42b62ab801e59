"""Every query of the shipped dashboards, against a Prometheus that has scraped real Slurm jobs.

No Grafana runs. `View` fills in the variables, and Grafana's own library shows the results.
"""

import re
import time
from statistics import mean

import pytest
from cluster import Cluster
from grafana_dashboard import BOARDS, PANELS, VARIABLES, WINDOW, View, address
from grafana_scene import GPUS, JOBS, SPARE, Screen, play, scraping
from harness import GIB, MIB
from pytest import approx

pytestmark = pytest.mark.root

USABLE = 16 * GIB - 256 * MIB
# The queries that the other files of Grafana's tests check, since no job here gives them a value.
OF_TROUBLE = {"of_card", "contended", "wrong", "intruders", "unbooked", "unread", "exit_codes", "errors", "xids"}


def by(heading, rows):
    keyed = {row[heading]: row for row in rows}
    assert len(keyed) == len(rows)
    return keyed


@pytest.fixture(scope="module")
def scene(programs):
    with Cluster.running(programs) as cluster:
        yield play(cluster)


def mean_load(job, declared):
    """Over the whole job. Start-up takes it below what was declared, by more on a busy machine."""
    reported = mean(gpu.load for gpu in job.gpus)
    assert declared / 2 < reported < declared + 0.01
    return approx(reported, abs=0.01)


CHECKS = {}


def checks(uid, title):
    def register(function):
        assert (uid, title) not in CHECKS
        CHECKS[uid, title] = function
        return function

    return register


def test_every_panel_and_variable_has_a_check():
    assert set(CHECKS) == {*PANELS, *VARIABLES}
    assert len(PANELS) == sum(panel["type"] != "row" for board in BOARDS.values() for panel in board["panels"])


@pytest.mark.parametrize(("uid", "title"), sorted({*PANELS, *VARIABLES}))
def test_values(scene, uid, title):
    screen = Screen(scene)
    CHECKS[uid, title](screen, scene, title)
    if panel := PANELS.get((uid, title)):
        answered = {query for view in screen.views if view.uid == uid for query in view.answered}
        assert {
            (title, target["refId"]) for target in panel["targets"] if target["refId"] not in OF_TROUBLE
        } <= answered


@checks(JOBS, "$cluster")
def clusters(screen, scene, _):
    assert list(screen.jobs().options["cluster"]) == ["sandbox"]


@checks(JOBS, "$partition")
def partitions(screen, scene, _):
    assert list(screen.jobs().options["partition"]) == ["cpu", "gpu"]
    assert screen.jobs(cluster="another").options["partition"] == {}


@checks(JOBS, "$user")
def users(screen, scene, _):
    assert list(screen.jobs(partition="gpu").options["user"]) == ["alice", "bob"]
    assert list(screen.jobs(partition="cpu").options["user"]) == ["bob"]


@checks(JOBS, "$job")
def job_ids(screen, scene, _):
    assert list(screen.jobs(partition="gpu", user="alice").options["job"].items()) == [
        (f"{job.id} alice {job.name}", job.id) for job in (scene.pair, scene.train, scene.short)
    ]
    assert screen.jobs(partition="cpu", user="bob").options["job"] == {
        f"{scene.crunch.id} {scene.crunch.id}_4 bob crunch": scene.crunch.id,
        f"{scene.rerun.id} bob {scene.rerun.name}": scene.rerun.id,
    }
    assert screen.jobs(partition="cpu", user="alice").options["job"] == {}


@checks(JOBS, "$start")
def runs(screen, scene, _):
    assert list(screen.job(scene.train).options["start"]) == [scene.train.run]
    assert list(screen.job(scene.rerun).options["start"]) == [scene.rerun.run, scene.first_run.run]


@checks(JOBS, "$parts")
def parts(screen, scene, _):
    for run in (scene.first_run, scene.rerun):
        assert list(screen.job(run, start=run.run).options["parts"]) == [run.run]


@checks(JOBS, "$gpu")
def gpus_of_a_job(screen, scene, _):
    for job in (scene.idle, scene.pair):
        assert screen.job(job).options["gpu"] == {gpu.card: gpu.uuid for gpu in job.gpus}
    assert screen.job(scene.crunch).options["gpu"] == {}


@checks(JOBS, "Jobs in the time range")
def job_list(screen, scene, title):
    def listed(**view):
        return sorted((row["Job"], row["Run"]) for row in screen.jobs(**view).table(title))

    def these(*jobs):
        return sorted((job.id, job.run) for job in jobs)

    early = (scene.train, scene.idle, scene.crunch)
    late = (scene.pair, scene.first_run, scene.rerun)
    assert listed() == these(scene.short, *early, *late)
    assert listed(partition="gpu") == these(scene.short, scene.train, scene.idle, scene.pair)
    assert listed(partition="gpu", user="bob") == these(scene.idle)
    assert listed(partition=["cpu", "gpu"], user="bob") == these(scene.idle, scene.crunch, *late[1:])
    assert listed(since=scene.steady, until=scene.busy) == these(*early)
    # The early jobs were still being scraped then.
    assert listed(since=scene.half_time) == these(*late)
    # The short one was first scraped after this range.
    assert listed(until=scene.short.end) == these(scene.short)

    def common(job):
        return {
            "Job": job.id,
            "Node": "node1",
            "Started": approx(job.start * 1000, abs=1000),
            "Ran for": approx(job.end - job.start, abs=1),
            "State": "ended",
            "CPU load": approx(job.mean_cores / job.cores, abs=0.02),
            "Peak RAM": job.peak_memory,
            "Cluster": "sandbox",
            "Run": job.run,
        } | (job.findings[0] if job.findings else {})

    rows = by("Run", screen.jobs(user="alice").table(title))
    assert rows[scene.train.run] == common(scene.train) | {
        "Name": 'train "a\\b"',
        "User": "alice",
        "Partition": "gpu",
        "Cores": 2,
        "GPUs": 1,
        "GPU load": mean_load(scene.train, 0.8),
        "Simulated": "simulated",
    }
    assert (rows[scene.pair.run]["GPUs"], rows[scene.pair.run]["GPU load"]) == (2, mean_load(scene.pair, 0.4))
    rows = by("Run", screen.jobs(partition="cpu").table(title))
    assert rows[scene.crunch.run] == common(scene.crunch) | {
        "Array task": f"{scene.crunch.id}_4",
        "Name": "crunch",
        "User": "bob",
        "Partition": "cpu",
        "Cores": 1,
        "GPUs": 0,
    }
    assert rows[scene.rerun.run]["State"] == "running"


@checks(JOBS, "Name and state")
def name_and_state(screen, scene, title):
    fixed = {"User": "alice", "Partition": "gpu", "Node": "node1", "State": "ended"}
    assert screen.job(scene.train).table(title) == [fixed | {"Job": scene.train.id, "Name": 'train "a\\b"'}]
    for run, state in ((scene.first_run, "requeued"), (scene.rerun, "running")):
        assert [row["State"] for row in screen.job(run, start=run.run).table(title)] == [state]


@checks(JOBS, "Findings")
def findings(screen, scene, title):
    assert scene.idle.findings
    for job in (scene.short, scene.train, scene.idle, scene.crunch, scene.pair):
        assert screen.job(job).table(title) == [finding | {"Node": "node1"} for finding in job.findings]
    assert screen.job(scene.rerun).table(title) == []


@checks(JOBS, "Ran for")
def duration(screen, scene, title):
    for job in (scene.short, scene.train, scene.first_run):
        assert screen.job(job, start=job.run).figure(title) == approx(job.end - job.start, abs=1)


@checks(JOBS, "Mean CPU load")
def mean_cpu_load(screen, scene, title):
    assert screen.job(scene.train).figure(title) == approx(scene.train.mean_cores / 2, rel=0.05)
    assert screen.job(scene.idle).figure(title) < 0.03


@checks(JOBS, "Peak RAM of the limit")
def peak_ram(screen, scene, title):
    assert screen.job(scene.train).figure(title) == approx(100 / 400, abs=0.04)


@checks(JOBS, "Mean GPU load")
def mean_gpu_load(screen, scene, title):
    assert screen.job(scene.train).figure(title) == mean_load(scene.train, 0.8)
    assert screen.job(scene.pair).figure(title) == mean_load(scene.pair, 0.4)
    assert screen.job(scene.idle).figure(title) == 0
    assert screen.job(scene.crunch).figure(title) is None


@checks(JOBS, "GPU energy")
def energy(screen, scene, title):
    assert screen.job(scene.idle).figure(title) == approx(30 * (scene.idle.end - scene.idle.start) / 3600, rel=0.25)
    assert screen.job(scene.pair).figure(title) == approx(sum(gpu.joules for gpu in scene.pair.gpus) / 3600, rel=0.01)


@checks(JOBS, "Allocated GPUs")
def allocated_gpus(screen, scene, title):
    def row(gpu, load, memory):
        fixed = {"Node": "node1", "Model": "Simulated GPU", "Shared": "no", "Simulated": "simulated"}
        return fixed | {"GPU": gpu.index, "UUID": gpu.uuid, "Mean load": load, "Peak memory": memory}

    assert screen.job(scene.idle).table(title) == [row(scene.idle.gpus[0], 0, 0)]
    first, second = scene.pair.gpus
    assert by("GPU", screen.job(scene.pair).table(title)) == {
        first.index: row(first, approx(first.load, abs=0.01), 2 * GIB),
        second.index: row(second, approx(first.load / 3, abs=0.02), 2 * GIB),
    }
    assert screen.job(scene.crunch).table(title) == []


@checks(JOBS, "CPU load")
def cpu_load(screen, scene, title):
    # A busy machine may give a job less than it declares.
    for job, declared, cores in ((scene.train, 0.3, 2), (scene.crunch, 0.15, 1)):
        levels = screen.job(job).levels(title)
        assert levels == {"node1 busy": approx(job.mean_cores, rel=0.35), "node1 allocated": cores}
        assert declared / 4 < levels["node1 busy"] < declared * 1.25


@checks(JOBS, "GPU load")
def gpu_load(screen, scene, title):
    assert screen.job(scene.train).levels(title) == {scene.train.gpus[0].card: approx(0.8)}
    assert screen.job(scene.idle).levels(title) == {scene.idle.gpus[0].card: 0}
    assert screen.job(scene.crunch).levels(title) == {}
    first, second = scene.pair.gpus
    steady = {"since": scene.pair_steady, "until": scene.pair_steady + 0.5}
    assert screen.job(scene.pair, **steady).levels(title) == approx({first.card: 0.6, second.card: 0.2}, rel=0.1)
    assert screen.job(scene.pair, gpu=second.uuid, **steady).levels(title) == approx({second.card: 0.2}, rel=0.1)


@checks(JOBS, "GPU memory")
def gpu_memory(screen, scene, title):
    for job, used in ((scene.train, 9 * GIB), (scene.idle, 0)):
        card = job.gpus[0].card
        expected = {f"{card} in use": approx(used), f"{card} peak": used, f"{card} limit": USABLE}
        assert screen.job(job).levels(title) == expected


@checks(JOBS, "RAM")
def ram(screen, scene, title):
    used = approx(105 * MIB, abs=10 * MIB)
    assert screen.job(scene.train).levels(title) == {"node1 in use": used, "node1 peak": used, "node1 limit": 400 * MIB}


@checks(JOBS, "PCIe")
def pcie(screen, scene, title):
    card = scene.train.gpus[0].card
    expected = {f"to {card}, Rx": 200 * MIB, f"from {card}, Tx": 10 * MIB}
    assert screen.job(scene.train).levels(title) == approx(expected, rel=0.1)


@checks(JOBS, "GPU power")
def gpu_power(screen, scene, title):
    for job, watts in ((scene.train, 246), (scene.idle, 30)):
        card = job.gpus[0].card
        assert screen.job(job).levels(title) == {card: approx(watts, rel=0.1), f"{card} limit": 300}


@checks(GPUS, "$node")
def nodes(screen, scene, _):
    assert list(screen.gpus().options["node"]) == ["node1"]


@checks(GPUS, "GPUs")
def gpu_count(screen, scene, title):
    assert screen.gpus().figure(title) == 3
    assert screen.gpus(node="another").figure(title) is None


@checks(GPUS, "Allocated")
def allocated_count(screen, scene, title):
    assert (screen.gpus().figure(title), screen.gpus(scene.ended).figure(title)) == (2, 0)


@checks(GPUS, "Free")
def free_count(screen, scene, title):
    assert (screen.gpus().figure(title), screen.gpus(scene.ended).figure(title)) == (1, 2)


@checks(GPUS, "Faulty")
def lost_count(screen, scene, title):
    assert (screen.gpus().figure(title), screen.gpus(scene.ended).figure(title)) == (0, 1)


@checks(GPUS, "Oldest sample")
def sample_age(screen, scene, title):
    assert 0 <= screen.gpus().figure(title) < 3


@checks(GPUS, "Each GPU")
def gpu_list(screen, scene, title):
    fixed = {"Node": "node1", "Model": "Simulated GPU", "State": "booked", "Jobs": 1, "Simulated": "simulated"}
    rows = by("GPU", screen.gpus().table(title))
    assert rows.pop(str(SPARE)).items() >= {"State": "free", "Jobs": 0, "Load": 0}.items()
    assert rows == {
        gpu.index: fixed | {"GPU": gpu.index, "UUID": gpu.uuid, "Load": approx(load), "Memory in use": memory}
        for gpu, load, memory in ((scene.train.gpus[0], 0.8, 9 * GIB), (scene.idle.gpus[0], 0, 0))
    }
    assert by("GPU", screen.gpus(scene.ended).table(title))[str(SPARE)]["State"] == "lost"


@checks(GPUS, "Who holds them")
def holders(screen, scene, title):
    def row(job, user, idle_share):
        held = scene.busy - job.start
        fixed = {"Partition": "gpu", "Node": "node1", "Simulated": "simulated", "Cluster": "sandbox"}
        times = {"Held for": approx(held, abs=3), "Idle for": approx(held * idle_share, abs=3)}
        return fixed | times | {"Job": job.id, "Run": job.run, "User": user, "GPU": job.gpus[0].index}

    assert by("User", screen.gpus().table(title)) == {
        "alice": row(scene.train, "alice", 0.2),
        "bob": row(scene.idle, "bob", 1),
    }
    assert screen.gpus(scene.ended).table(title) == []


@checks(GPUS, "Health problems")
def health_problems(screen, scene, title):
    assert screen.gpus().table(title) == []
    (row,) = screen.gpus(scene.ended).table(title)
    assert row.items() >= {"GPU": str(SPARE), "Card is": "unfit", "Problem": "lost"}.items()


@checks(GPUS, "Errors, repairs and links")
def errors_and_links(screen, scene, title):
    busy = scene.train.gpus[0].index
    counts = dict.fromkeys(("Corrected errors", "Uncorrectable errors", "Remapped rows", "Retired pages"), 0)
    link = {"PCIe lanes": 16, "Most lanes": 16, "PCIe generation": 4, "Best generation": 4}
    assert by("GPU", screen.gpus().table(title))[busy] == {"Node": "node1", "GPU": busy} | counts | link


@checks(GPUS, "ECC errors")
@checks(GPUS, "Xid errors")
def no_errors(screen, scene, title):
    assert screen.gpus().lines(title) == {}


def on_cards(scene, busy, idle):
    return {scene.train.gpus[0].card: busy, scene.idle.gpus[0].card: idle, f"node1 GPU {SPARE} (simulated)": idle}


@checks(GPUS, "Load")
def card_load(screen, scene, title):
    assert screen.gpus().levels(title) == approx(on_cards(scene, 0.8, 0))


@checks(GPUS, "Memory")
def card_memory(screen, scene, title):
    assert screen.gpus().levels(title) == approx(on_cards(scene, 9 * GIB / USABLE, 0))


@checks(GPUS, "Power")
def card_power(screen, scene, title):
    assert screen.gpus().levels(title) == approx(on_cards(scene, 246, 30), rel=0.25)


@checks(GPUS, "Temperature")
def card_temperature(screen, scene, title):
    assert screen.gpus().levels(title) == on_cards(scene, 67, 35)


CHARTS = [title for (uid, title), panel in PANELS.items() if uid == JOBS and panel["type"] == "timeseries"]


def test_units_read_as_people_write_them(scene):
    screen = Screen(scene)
    job, cards = screen.job(scene.train), screen.gpus()
    row = by("Job", screen.jobs(partition="gpu").table_texts("Jobs in the time range"))[scene.train.id]
    assert list(row)[:4] == ["Job", "Name", "User", "State"]
    assert row["Started"] == time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(scene.train.start))
    assert (row["Run"], row["Cores"], row["GPUs"]) == (scene.train.run, "2", "1")
    (no_gpu,) = (each for each in screen.jobs().table_texts("Jobs in the time range") if each["Job"] == scene.crunch.id)
    assert no_gpu["GPU load"] == "\N{EN DASH}"
    assert job.table_texts("Allocated GPUs")[0]["Peak memory"] == "9 GiB"

    def figure(view, title):
        return view.shown(title)[0]["text"]

    def highest(view, title):
        points = [point for line in view.shown(title) for point in line["points"]]
        return max(points, key=lambda point: point["value"])["text"]

    for text, pattern in (
        (row["Ran for"], r"00:0\d:\d\d"),
        (row["GPU load"], r"[4-8]\d(\.\d)?%"),
        (row["Peak RAM"], r"1\d\d MiB"),
        (figure(job, "Ran for"), r"00:0\d:\d\d"),
        (figure(job, "Mean GPU load"), r"[4-8]\d(\.\d)?%"),
        (figure(job, "GPU energy"), r"[\d.]+ m?Wh"),
        (figure(screen.job(scene.crunch), "GPU energy"), "No GPU, or no reading"),
        (figure(cards, "GPUs"), "3"),
        (figure(cards, "Oldest sample"), r"[\d.]+ [mµ]?s"),
        (highest(job, "CPU load"), "2 cores"),
        (highest(job, "GPU load"), r"80(\.0)?%"),
        (highest(job, "RAM"), "400 MiB"),
        (highest(job, "PCIe"), r"2\d\d MB/s"),
        (highest(job, "GPU power"), "300 W"),
        (highest(cards, "Temperature"), "67 ?°C"),
    ):
        assert re.fullmatch(pattern, text)


def test_only_limits_are_yellow(scene):
    view = Screen(scene).job(scene.train)
    yellow = {
        (title, line["legend"]) for title in CHARTS for line in view.shown(title) if line.get("colour") == "yellow"
    }
    card = scene.train.gpus[0].card
    assert yellow == {
        ("CPU load", "node1 allocated"),
        ("GPU memory", f"{card} limit"),
        ("RAM", "node1 limit"),
        ("GPU power", f"{card} limit"),
    }


def test_the_link_that_a_job_printed_shows_that_job(scene):
    for job, load in ((scene.train, 0.8), (scene.idle, 0)):
        view = View(scene.prometheus, job.link)
        assert view.chosen["job"] == [job.id]
        for name in ("cluster", "partition", "user", "job", "start"):
            assert view.chosen[name][0] in view.options[name].values()
        assert view.levels("GPU load") == {job.gpus[0].card: approx(load)}
        assert all(view.lines(title) for title in CHARTS)


def test_the_links_of_a_requeued_job_show_a_run_each(scene):
    assert scene.first_run.id == scene.rerun.id
    assert "to=now" in scene.rerun.link
    for run, used in ((scene.first_run, 30 * MIB), (scene.rerun, 90 * MIB)):
        peaks = View(scene.prometheus, run.link).lines("RAM")["node1 peak"]
        assert peaks[-1][1] == approx(used + 5 * MIB, abs=10 * MIB)
        assert peaks[0][0] >= run.start


def test_a_job_that_ended_before_any_scrape_is_drawn(scene):
    assert not scene.prometheus.query(f'max_over_time(gpuyard_job_running{{job_id="{scene.short.id}"}}[1h]) == 1')
    view = View(scene.prometheus, scene.short.link)
    assert view.levels("GPU load") == {scene.short.gpus[0].card: approx(scene.short.gpus[0].load, abs=0.01)}
    assert view.levels("CPU load") == {"node1 busy": approx(scene.short.mean_cores, abs=0.02), "node1 allocated": 1}


@pytest.mark.parametrize("title", CHARTS)
def test_lines_end_with_the_job_although_it_is_still_served(scene, title):
    assert scene.ended > scene.train.end + WINDOW + 5
    ends = [points[-1][0] for points in Screen(scene).job(scene.train).lines(title).values()]
    assert scene.train.end - WINDOW < min(ends) <= max(ends) < scene.train.end + WINDOW + 3


def test_a_click_on_an_id_opens_that_run(scene):
    screen = Screen(scene)
    view = screen.jobs(user="bob").click("Jobs in the time range", Job=scene.rerun.id, Run=scene.first_run.run)
    assert view.chosen["user"] == ["bob"]
    assert view.figure("Ran for") == approx(scene.first_run.end - scene.first_run.start, abs=1)
    view = screen.gpus().click("Who holds them", User="bob")
    assert view.levels("GPU load") == {scene.idle.gpus[0].card: 0}


def test_the_rules_work_on_real_series(scene):
    def at(moment, query, label):
        return {sample.labels[label]: sample.value for sample in scene.prometheus.query(query, time=moment)}

    rules = [rule for group in scene.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    assert at(scene.busy, "user:gpuyard_allocated_gpus:count", "user") == {"alice": 1, "bob": 1}
    assert at(scene.busy, "user:gpuyard_busy_gpus:sum", "user") == {"alice": approx(0.7, abs=0.18), "bob": 0}
    assert at(scene.busy, "node:gpuyard_gpus:count", "node") == {"node1": 3}
    cpu = at(scene.busy, "job_node:gpuyard_cpu_utilization:ratio_rate5m", "job_id")
    assert cpu[scene.train.id] == approx(scene.train.mean_cores / 2, rel=0.35)
    assert at(scene.busy, "count by (alertname) (ALERTS)", "alertname") == {"GpuyardIdleAllocation": 1}
    assert at(scene.busy, "ALERTS", "job_id") == {scene.idle.id: 1}
    assert at(scene.ended, 'ALERTS{alertname="GpuyardGpuLost"}', "gpu") == {str(SPARE): 1}


def test_every_panel_is_described():
    assert all(len(panel["description"]) > 40 for panel in PANELS.values())


def test_a_table_is_sorted_by_columns_that_it_has():
    for panel in PANELS.values():
        settings = [each for override in panel["fieldConfig"]["overrides"] for each in override["properties"]]
        headings = {each["value"] for each in settings if each["id"] == "displayName"}
        assert {each["displayName"] for each in panel["options"].get("sortBy", [])} <= headings


def made_up_page(began):
    """What one node cannot give: job 7 on two nodes, its earlier run, and a job 7 of another cluster."""
    lines = []
    for cluster, node, start, ran_for, shared in (
        ("hpc", "g1", began - 100, None, "false"),
        ("hpc", "g2", began - 97, None, "true"),
        ("hpc", "g3", began - 200, 99.5, "false"),
        ("lab", "g4", began - 98, None, "false"),
    ):
        seconds = ran_for or time.time() - start
        job = f'cluster="{cluster}",node="{node}",job_id="7",user="ada",start="{start}"'
        gpu = f'{job},gpu="0",uuid="GPU-{node}"'
        lines += [
            f'gpuyard_job_info{{{job},name="x\\", job_id=\\"8\\", text=\\"forged"}} 1',
            f"gpuyard_job_start_time_seconds{{{job}}} {start}",
            f"gpuyard_job_elapsed_seconds_total{{{job}}} {seconds}",
            f"gpuyard_job_cpu_seconds_total{{{job}}} {seconds * int(node[1])}",
            f"gpuyard_job_cpu_allocated_cores{{{job}}} 4",
            f'gpuyard_job_gpu_info{{{gpu},simulated="false",shared="{shared}"}} 1',
            f"gpuyard_job_gpu_allocated_seconds_total{{{gpu}}} {seconds}",
            f"gpuyard_job_gpu_energy_joules_total{{{gpu}}} {seconds * 200}",
        ]
    return lines


@pytest.fixture
def made_up(programs):
    began = int(time.time())
    with scraping(programs, lambda: made_up_page(began)) as prometheus:
        prometheus.wait_for("rate(gpuyard_job_elapsed_seconds_total[4s] offset 1s)")
        yield prometheus, began


def test_a_run_is_all_its_nodes_and_nothing_else(made_up):
    prometheus, began = made_up
    for start in (began - 100, began - 97):
        view = View(prometheus, address(JOBS, began - 300, time.time(), job="7", start=start))
        assert view.options["job"] == {'7 ada x", job_id="8", text="forged': "7"}
        assert view.options["gpu"] == {"g1 GPU 0": "GPU-g1", "g2 GPU 0": "GPU-g2"}
        assert view.levels("CPU load") == approx({"g1 busy": 1, "g2 busy": 2, "g1 allocated": 4, "g2 allocated": 4})
        assert view.levels("GPU power") == approx({"g1 GPU 0": 200, "g2 GPU 0 (whole GPU)": 200})
        assert {row["Node"]: row["Shared"] for row in view.table("Allocated GPUs")} == {"g1": "no", "g2": "yes"}
        assert view.figure("Mean CPU load") == approx(3 / 8, abs=0.01)
    assert sorted(row["Node"] for row in view.table("Jobs in the time range")) == ["g1", "g2", "g3", "g4"]
    assert view.click("Jobs in the time range", Node="g3").options["gpu"] == {"g3 GPU 0": "GPU-g3"}
    assert view.click("Jobs in the time range", Node="g4").options["gpu"] == {"g4 GPU 0": "GPU-g4"}
