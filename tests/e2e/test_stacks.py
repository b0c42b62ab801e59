"""Findings name the line at which a Python job's GPU waits, and only its owner sees that."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from cluster import NVML_INDEX_BY_SLURM_INDEX
from harness import ADA, BEN, PYTHON, REPOSITORY, children_of, eventually, fetch, is_running

# It sleeps, so that the tests beside it cannot change the cause.
SCRIPT = """
import ctypes, os, sys, time

def upload_secret_metrics():
    time.sleep(float(sys.argv[3]))

def train():
    gpu = ctypes.CDLL(sys.argv[1])
    gpu.gpuyardStreamOpen(0)
    end = time.monotonic() + float(sys.argv[2])
    while time.monotonic() < end and not os.path.exists("stop"):
        gpu.gpuyardStreamLaunch(ctypes.c_double(0.01))
        upload_secret_metrics()

train()
"""
NAMES = re.compile("upload_secret_metrics|private_model")


def training(machine, seconds=6, pause=0.04):
    (machine.folder / "private_model.py").write_text(SCRIPT)
    (machine.folder / "private_model.py").chmod(0o644)
    return [
        PYTHON,
        machine.folder / "private_model.py",
        machine.programs.parent / "lib/gpuyard/libgpuyard-stream.so",
        seconds,
        pause,
    ]


def start_training(machine, seconds=60, pause=0.04, **options):
    return machine.start_job(*training(machine, seconds, pause), gpus=1, flags=["--name", "train"], **options)


def finish(machine, job):
    (machine.folder / "stop").touch()
    return job.communicate(timeout=60)[1]


def sampled_for(machine, job, seconds):
    return eventually(lambda: (machine.report(job.id)["stacks"] or {}).get("sampled_seconds", 0) >= seconds, 40)


def assert_names_the_line(report):
    finding = report["findings"][0]
    place = finding["where"][0]
    assert (finding["code"], place["function"], place["line"]) == ("stalled", "upload_secret_metrics", 5)
    assert place["file"].endswith("private_model.py")
    assert place["share"] > 0.7
    assert "upload_secret_metrics (private_model.py:5" in finding["evidence"]


@pytest.mark.root
def test_only_the_owner_root_and_the_owners_link_see_the_line(node):
    job = start_training(node, user=ADA)
    sampled_for(node, job, 5)
    sampler = Path(f"/proc/{children_of(node.daemon.pid)['gpuyard-stacks']}/status").read_text()
    assert re.search(r"^Uid:\t65534\t65534\t65534", sampler, re.MULTILINE)
    assert re.search(r"^CapEff:\t0+$", sampler, re.MULTILINE)
    assert "of yours" in node.gpuyard("profile", job.id, user=BEN, status=1).stderr
    assert "upload_secret_metrics" in finish(node, job)
    eventually(lambda: "gpuyard-stacks" not in children_of(node.daemon.pid))

    own = node.json("report", job.id, user=ADA)
    assert_names_the_line(own)
    key = parse_qs(urlsplit(own["url"]).query)["owner"][0]
    api = f"{node.url}/api/v1/jobs/{job.id}"
    assert_names_the_line(json.loads(fetch(f"{api}?owner={key}")[2]))
    assert NAMES.search(fetch(f"{api}/profile?owner={key}")[2])
    assert fetch(f"{api}/profile")[0] == fetch(f"{api}/profile?owner={'0' * 32}")[0] == 403
    assert "only job" in node.gpuyard("profile", job.id, user=BEN, status=1).stderr

    node.gpuyard("report", job.id, "--html", "ben.html", user=BEN)
    commands = (
        ["report", job.id],
        ["report", job.id, "--json"],
        ["jobs", "--json"],
        ["waste", "--json"],
        ["export", job.id],
    )
    routes = ("", "?owner=", f"?owner={key[:-1]}", "/series", "/series.csv")
    public = [
        (node.folder / "ben.html").read_text(),
        *(node.gpuyard(*words, user=BEN).stdout for words in commands),
        *(fetch(api + route)[2] for route in routes),
        *(fetch(f"{node.url}/{route}")[2] for route in ("api/v1/jobs", "api/v1/waste")),
        eventually(lambda: "finding_text" in (page := fetch(f"{node.url}/metrics")[2]) and page),
    ]
    assert not [text for text in public if NAMES.search(text) or key in text]
    assert "in the job's own code" in json.loads(fetch(api)[2])["findings"][0]["evidence"]
    assert "gpuyard_job_time_in_own_code_seconds_total{" in public[-1]
    assert "gpuyard_job_main_threads_asleep_seconds_total{" in public[-1]


def test_stacks_outlast_a_restart_and_reach_every_file(node):
    job = start_training(node)
    sampled_for(node, job, 3)
    node.stop_daemon()
    node.start_daemon("--simulate", "2x16GiB")
    sampled_for(node, job, 5)
    finish(node, job)
    report = node.report(job.id)
    assert_names_the_line(report)

    assert "upload_secret_metrics" in node.gpuyard("profile", job.id, "--speedscope", "scope.json").stdout
    scope = json.loads((node.folder / "scope.json").read_text())
    (main,) = scope["profiles"]
    heaviest = main["samples"][main["weights"].index(max(main["weights"]))]
    names = [scope["shared"]["frames"][frame]["name"] for frame in heaviest]
    assert names == ["[own-code]", "<module>", "train", "upload_secret_metrics", "sleep"]
    assert main["endValue"] > 4

    assert "names of its files" in node.gpuyard("report", job.id, "--html", "own.html").stderr
    assert NAMES.search((node.folder / "own.html").read_text())
    assert "without the names" in node.gpuyard("report", job.id, "--html", "plain.html", "--no-code").stderr
    assert not NAMES.search((node.folder / "plain.html").read_text())

    (node.folder / "job.csv").write_text(node.gpuyard("export", job.id).stdout)
    from_file = node.json("report", "--from", "job.csv")["findings"][0]
    assert report["findings"][0]["evidence"].startswith(from_file["evidence"])


def test_the_sampler_ends_with_a_daemon_that_is_killed(node):
    sampled_for(node, start_training(node), 1)
    sampler = children_of(node.daemon.pid)["gpuyard-stacks"]
    node.stop_daemon(signal.SIGKILL)
    eventually(lambda: not is_running(sampler))


def test_a_job_that_ends_while_it_is_watched(node):
    job = node.start_job("sleep", "3")
    assert "it ended first" in node.gpuyard("profile", job.id, "--seconds", "20s", status=1).stderr


def test_a_busy_job_is_read_only_when_its_owner_asks(node):
    job = start_training(node, pause=0.002)
    eventually(lambda: [row["time_in_own_code_percent"] for row in node.rows(job.id)[-10:]] == [""] * 10)
    shown = node.gpuyard("profile", job.id).stdout
    assert re.search(r"upload_secret_metrics +\S*private_model.py:5, calling sleep", shown), shown
    assert "from 1 to 20" in node.gpuyard("profile", job.id, "--seconds", "nan", status=2).stderr


def test_a_shells_program_is_read_too(node):
    line = " ".join(map(str, training(node)))
    script = f'eval "$(gpuyard shell --init)"; gpuyard activate --gpus 1; {line}; gpuyard deactivate'
    node.call("bash", "-c", script)
    assert_names_the_line(node.report("e1"))


@pytest.mark.root
def test_a_program_in_namespaces_of_its_own_is_read_without_its_files(node):
    hidden = f'cp {PYTHON} /mnt/python3 && shift && exec /mnt/python3 "$@"'
    inside = ["unshare", "--mount", "--net", "sh", "-c", f"mount -t tmpfs none /mnt && {hidden}", "sh"]
    assert_names_the_line(node.run_job(*inside, *training(node), gpus=1))


def test_a_job_can_turn_stacks_off(node):
    job = start_training(node, env={"GPUYARD_STACKS": "off"})
    assert "turned them off" in node.gpuyard("profile", job.id, status=1).stderr
    finish(node, job)
    report = node.report(job.id)
    assert report["stacks"]["sampled_seconds"] == 0
    assert not NAMES.search(json.dumps(report["findings"]))
    assert any(row["main_threads_asleep"] for row in node.rows(job.id))


def test_a_site_can_turn_stacks_off(machine):
    machine.start_daemon("--simulate", "1x16GiB", config="[stacks]\nenabled = false\n")
    job = start_training(machine)
    eventually(lambda: len(machine.rows(job.id)) > 10)
    assert "[stacks] enabled = false" in machine.gpuyard("profile", job.id, status=None).stderr
    assert "gpuyard-stacks" not in children_of(machine.daemon.pid)


def test_a_program_without_python_has_its_threads_and_is_told_so(node):
    job = node.start_job("gpuyard-workload", "--gpu-load", "20", gpus=1)
    assert "none of its processes runs Python" in node.gpuyard("profile", job.id, status=1).stderr
    eventually(lambda: any(row["main_threads_asleep"] for row in node.rows(job.id)))


@pytest.mark.root
def test_a_process_with_other_rights_than_the_owners_is_not_read(node):
    keeps_to_itself = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); print(flush=True); time.sleep(60)"
    job = node.start_job(PYTHON, "-c", keeps_to_itself, user=ADA)
    job.stdout.readline()
    assert "other rights" in node.gpuyard("profile", job.id, user=ADA, status=1).stderr


def test_the_workers_line_is_named_when_the_loop_waits_for_them(node):
    program = node.programs.parent / "libexec/gpuyard/demo-training.py"
    report = node.run_job(PYTHON, program, node.programs.parent / "lib/gpuyard/libgpuyard-stream.so", 6, gpus=1)
    finding = report["findings"][0]
    # The tests beside this one may take its cores.
    assert finding["code"] in ("cpu-bound", "cpu-contended")
    assert finding["where"][0]["function"] == "augment"
    assert "The loop waited at demo-training.py:" in finding["evidence"]


@pytest.mark.root
def test_a_slurm_job_gets_the_line_in_its_output(cluster):
    job = cluster.submit(
        " ".join(map(str, [f"CUDA_VISIBLE_DEVICES={NVML_INDEX_BY_SLURM_INDEX[0]}", *training(cluster)])), "--gres=gpu:1"
    )
    cluster.wait_until_ended(job)
    assert "upload_secret_metrics" in cluster.output(job)
    assert_names_the_line(cluster.json("report", job, user="alice"))
    assert not NAMES.search(json.dumps(cluster.json("report", job, user="bob")["findings"]))


UNDER_YAMA = r"""
set -e
cd ~
PATH=/run/sandbox/gpuyard/bin:$PATH
mkdir -p .config/gpuyard
printf '[gpus]\nsimulate = "2x16GiB"\n' >.config/gpuyard/gpuyard.toml
printf 'import time\ndef wait():\n    open("up", "w").close()\n    time.sleep(500)\nwait()\n' >waits.py
gpuyard run -- sh -c 'python3 waits.py; true' &
until test -e up; do kill -0 $! || exit; sleep 0.2; done
until gpuyard profile e1 >under-run.txt; do sleep 0.2; done
rm up
bash -c 'eval "$(gpuyard shell --init)"; gpuyard activate --gpus 1; python3 waits.py; true' &
until test -e up; do sleep 0.2; done
gpuyard profile e2 2>under-activate.txt || true
"""


@pytest.mark.root
@pytest.mark.timeout(600)
def test_a_personal_daemon_under_yama(machine, programs):
    """In an emulated machine, since Debian's kernel has Yama and this machine's may not."""
    box = machine.folder / "box"
    shutil.copytree(programs.parent, box / "gpuyard", symlinks=True)
    (box / "test.sh").write_text(UNDER_YAMA)
    script = "echo 1 >/proc/sys/kernel/yama/ptrace_scope && as-user alice sh /run/sandbox/test.sh"
    command = [REPOSITORY / "tools/slurm-sandbox-vm", box, "--", "sh", "-c", script]
    subprocess.run(command, env={"PATH": "/usr/bin:/bin", "EMULATED_MACHINE_TIMEOUT": "400"}, cwd="/usr", check=True)
    assert "waits.py:4, calling sleep" in (box / "home/alice/under-run.txt").read_text()
    assert "start the program with `gpuyard run`" in (box / "home/alice/under-activate.txt").read_text()
