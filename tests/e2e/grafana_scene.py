"""The Slurm jobs that the dashboards' tests look at, and the screen that they look at them on."""

import contextlib
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

from cluster import NVML_INDEX_BY_SLURM_INDEX
from grafana_dashboard import WINDOW, View, address
from harness import MIB, REPOSITORY, Machine, epoch, eventually
from prometheus import Prometheus

JOBS, GPUS = "gpuyard-jobs", "gpuyard-gpus"
JOB_LINK = re.search(r'^job_link = "(.*)"$', (REPOSITORY / "docs/reference/metrics.md").read_text(), re.MULTILINE)[1]
# The GPU that Slurm hands out last, and no job here gets.
SPARE = NVML_INDEX_BY_SLURM_INDEX[-1]


def finding_rows(report):
    """A report's findings, as a table should have them."""
    fields = {"Severity": "severity", "Finding": "title", "Evidence": "evidence", "Advice": "advice"}
    findings = report["findings"] or []
    return [{heading: finding[field] for heading, field in fields.items() if finding[field]} for finding in findings]


def facts(report, link):
    """What the checks need to know of one run of a job, from gpuyard's report, which does not come from the metrics."""
    gpus = [
        SimpleNamespace(
            index=str(gpu["index"]),
            uuid=gpu["uuid"],
            card=f"node1 GPU {gpu['index']} (simulated)",
            load=(gpu["mean_utilization_percent"] or 0) / 100,
            joules=gpu["energy_joules"],
        )
        for gpu in sorted(report["gpus"], key=lambda gpu: NVML_INDEX_BY_SLURM_INDEX.index(gpu["index"]))
    ]
    return SimpleNamespace(
        id=report["id"],
        name=report["name"],
        findings=finding_rows(report),
        link=link,
        run=str(int(epoch(report["start"]))),
        start=epoch(report["start"]),
        end=report["end"] and epoch(report["end"]),
        cores=report["cpu"]["allocated_cores"],
        mean_cores=report["cpu"]["mean_cores"],
        peak_memory=report["memory"]["peak_bytes"],
        gpus=gpus,
    )


def play(cluster):
    """Runs the jobs. Each step waits for Prometheus to have seen enough, so a slow machine only takes longer."""

    def ended(job):
        report = cluster.wait_until_ended(job)
        (link,) = re.findall(r"https://grafana\S+", cluster.output(job))
        return facts(report, link)

    def scraped(condition, since=0):
        """The time of a scrape of which `condition` holds."""
        query = f"timestamp(gpuyard_build_info) > {since} and on () ({condition})"
        return prometheus.wait_for(query)[0].value

    def at_work(job, seconds=0):
        """Its workload has filled its RAM, and so declared its GPU load."""
        running = f'gpuyard_job_memory_used_bytes{{job_id="{job}"}} > {25 * MIB}'
        return scraped(running, scraped(running) + seconds)

    cluster.start_daemon(config=f'[web]\njob_link = "{JOB_LINK}"\n')
    scene = SimpleNamespace(began=time.time())
    one_gpu = ("--partition=gpu", "--gres=gpu:1")

    scene.short = ended(cluster.submit("train --seconds 1.5 --gpu-load 50 --cpu 0.2", *one_gpu))
    rule_files = (REPOSITORY / "deploy/prometheus/rules").glob("*.yml")
    prometheus = scene.prometheus = Prometheus(cluster, rule_files=rule_files)
    scraped("up == 1")

    train = cluster.submit(
        "train --cpu 0.3 --memory 100MiB --gpu-load 80 --gpu-memory 9GiB --pcie-to-gpu 200MiB --pcie-from-gpu 10MiB",
        *one_gpu,
        *("--cpus-per-task=2", "--mem=400M", '--job-name=train "a\\b"'),
    )
    idle = cluster.submit("sleep 1d", *one_gpu, user="bob")
    crunch = cluster.submit("gpuyard-workload --cpu 0.15 --memory 30MiB", "--array=4", "--job-name=crunch", user="bob")
    at_work(train)
    scraped(f'gpuyard_job_info{{job_id="{idle}"}}')
    scene.steady = at_work(crunch, WINDOW + 1)
    scene.busy = at_work(train, WINDOW + 2) + 0.5
    scraped("up == 1", scene.busy)
    cluster.call("scancel", train, idle, crunch)
    scene.train, scene.idle, scene.crunch = ended(train), ended(idle), ended(crunch)
    scene.half_time = time.time()

    pair = cluster.submit("train --memory 30MiB --gpu-load 60,20 --gpu-memory 2GiB", "--partition=gpu", "--gres=gpu:2")
    again = cluster.submit("gpuyard-workload --memory $((30 + 60 * ${SLURM_RESTART_COUNT:-0}))MiB", user="bob")
    at_work(again, 2)
    cluster.call("scontrol", "requeue", again)
    first_report = eventually(lambda: (report := cluster.known(again))["end"] and report)
    scene.first_run = facts(first_report, re.search(r"https://grafana\S+", cluster.output(again))[0])
    eventually(lambda: cluster.call("squeue", "--noheader", "--states=PENDING").stdout)
    scene.pair_steady = at_work(pair, WINDOW + 1)
    # Slurm would have it wait for two minutes.
    cluster.call("scontrol", "update", f"JobId={again}", "StartTime=now")
    cluster.call("scancel", pair)
    scene.pair = ended(pair)
    scraped(f'gpuyard_job_memory_used_bytes{{job_id="{again}"}} > {85 * MIB}')
    report = cluster.report(again)
    scene.rerun = facts(report, report["url"])

    cluster.simulate(f"gpu{SPARE}.state = lost")
    prometheus.wait_for('ALERTS{alertname="GpuyardGpuLost"}')
    scene.ended = 0.01 + scraped("gpuyard_gpu_up == 0", max(time.time(), scene.train.end + WINDOW + 5))
    return scene


@contextlib.contextmanager
def scraping(programs, make_lines):
    """A Prometheus that scrapes a made-up page."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write("".join(f"{line}\n" for line in make_lines()).encode())

    machine = Machine(programs)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield Prometheus(machine, f"http://127.0.0.1:{server.server_port}")
        finally:
            machine.clean_up()
            server.shutdown()


class Screen:
    """Opens views of the scene, and remembers them."""

    def __init__(self, scene):
        self.scene = scene
        self.views = []

    def open(self, url):
        self.views.append(View(self.scene.prometheus, url))
        return self.views[-1]

    def jobs(self, since=None, until=None, **variables):
        return self.open(address(JOBS, since or self.scene.began, until or self.scene.ended, **variables))

    def job(self, job, **variables):
        return self.jobs(job=job.id, **variables)

    def gpus(self, until=None, **variables):
        """By default, while `train` and `idle` hold a card each."""
        return self.open(address(GPUS, self.scene.steady, until or self.scene.busy, **variables))
