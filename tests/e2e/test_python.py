"""The Python package, against a real daemon."""

import json
import os
import re
import signal
import zipfile

from harness import GIB, PYTHON, REPOSITORY, eventually
from scripts import run_script, start_script

# As much of CUDA's driver as tells whether it has been initialised.
CUDA = """
static int ready;
int cuInit(unsigned flags) { ready = 1; return 0; }
int cuDeviceGetCount(int* count) { *count = 1; return ready ? 0 : 3; }
"""


def test_a_with_block_books_reports_and_restores(node):
    ran = run_script(
        node,
        """
        before = dict(os.environ)
        with gpuyard.activate(gpus=1, gpu_memory="4GiB", wait=True, name="fit", time="1h", min_memory="8g") as job:
            assert (job.gpus, os.environ["CUDA_VISIBLE_DEVICES"]) == ([0], "0")
            assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "false"
            assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
            assert gpuyard.devices()[0]["holders"][0]["id"] == job.id
            view = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader"]
            assert subprocess.check_output(view) == b"4096 MiB\\n"
            subprocess.run("gpuyard-workload --gpu-memory 1GiB --gpu-load 60 --seconds 1".split(), check=True)
        assert dict(os.environ) == before
        assert gpuyard.devices()[0]["holders"] == []
        assert job.report() == gpuyard.report(job.id)
        assert [one["name"] for one in gpuyard.jobs(since="1h", limit=5)] == ["fit"]
        import datetime
        assert len(gpuyard.jobs(since=datetime.date(2020, 1, 1), until=datetime.datetime(2099, 1, 1))) == 1
        print(job.report())
        gpuyard.activate(0, name="caf\\udce9.py")
        """,
        env={"TF_FORCE_GPU_ALLOW_GROWTH": "false"},
    )
    assert ran.stdout == node.gpuyard("report", "e1").stdout
    assert node.report("e1")["gpus"][0]["peak_memory_bytes"] == GIB


def test_it_sets_the_variables_that_run_sets(node):
    show = "import json, os; print(json.dumps(dict(os.environ)))"
    env = {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "1", "XLA_CLIENT_MEM_FRACTION": "0.1"}
    by_run = node.gpuyard("run", "--gpu-memory", "4g", "--name", "x", "--", PYTHON, "-c", show, env=env)
    by_package = run_script(node, f"gpuyard.activate(gpu_memory='4g', name='x'); {show}", PYTHON, env=env)
    differing = json.loads(by_run.stdout).items() ^ json.loads(by_package.stdout).items()
    assert {name for name, _ in differing} == {"GPUYARD_JOB_ID", "GPUYARD_JOB_URL", "GENV_ENVIRONMENT_ID", "PYTHONPATH"}


def test_series_are_columns_that_pandas_accepts(node):
    job = node.run_job("gpuyard-workload", "--gpu-load", "60", "--seconds", "1", gpus=1)
    run_script(
        node,
        f"""
        import pandas
        frame = pandas.DataFrame(gpuyard.series("{job["id"]}")).set_index("time")
        assert frame.index.tz is not None and frame.index.is_monotonic_increasing
        assert (frame["gpu_utilization_percent"].max(), set(frame["gpu"])) == (60, {{"0"}})
        assert frame["gpu_simulated"].all()
        """,
        PYTHON,
    )


def test_failures_are_exceptions_with_the_daemons_explanation(node):
    node.start_job("sleep", "100", gpus=2, flags=["--name", "hog"])
    ran = run_script(
        node,
        """
        before = dict(os.environ)
        attempts = [gpuyard.activate, lambda: gpuyard.activate(gpu_memory="much"), lambda: gpuyard.activate(0.5),
                    lambda: gpuyard.activate(time="soon"), lambda: gpuyard.report("e99")]
        for attempt in attempts:
            try:
                attempt()
            except gpuyard.Error as error:
                print(json.dumps([type(error).__name__, str(error)]))
        assert dict(os.environ) == before
        """,
    )
    errors = [json.loads(line) for line in ran.stdout.splitlines()]
    assert [kind for kind, _ in errors] == ["Refused", "Invalid", "Invalid", "Invalid", "NotFound"]
    assert "(job e1, hog)" in errors[0][1]


def test_waiting_outlasts_a_restart_and_an_interrupt_leaves_the_line(node):
    holder = node.start_job("sleep", "100", gpus=2)
    script = """
        try:
            gpuyard.activate(wait=True)
        except KeyboardInterrupt:
            input("interrupted\\n")
        print(gpuyard.activate(wait=True).gpus)
    """
    waiter = start_script(node, script)
    assert "waiting, place 1 of 1" in waiter.stderr.readline()
    waiter.send_signal(signal.SIGINT)
    assert waiter.stdout.readline() == "interrupted\n"
    eventually(lambda: node.json("queue")["queue"] == [])
    print(file=waiter.stdin, flush=True)
    assert "waiting" in waiter.stderr.readline()
    node.stop_daemon(signal.SIGKILL)
    node.start_daemon("--simulate", "2x16GiB")
    holder.terminate()
    assert waiter.communicate()[0] == "[0]\n"


def test_the_process_is_a_member_and_keeps_its_booking_while_it_is_on_the_gpu(node):
    run_script(
        node,
        """
        with gpuyard.activate() as job:
            assert b"GPUYARD_JOB_ID" not in open("/proc/self/environ", "rb").read()
            context = use_gpu(0, 1 << 30)
            eventually(lambda: [one["job_id"] for one in gpuyard.devices()[0]["processes"]] == [job.id])
        gpu = gpuyard.devices()[0]
        assert (gpu["state"], gpu["unbooked_processes"]) == ("booked", [])
        os.close(context)
        eventually(lambda: job.report()["end"])
        """,
    )


def test_forked_workers_neither_lose_nor_release_the_booking(node):
    run_script(
        node,
        """
        import multiprocessing, genv
        def work(job):
            job.mark("from a worker")
            job.release()
            return os.environ["CUDA_VISIBLE_DEVICES"], genv.Process.eid(os.getpid())

        with gpuyard.activate(index=1) as job:
            if os.fork() == 0:
                sys.exit()  # Through the end of the block.
            assert os.wait()[1] == 0
            with multiprocessing.get_context("fork").Pool(1) as workers:
                assert workers.map(work, [job]) == [("1", str(os.getpid()))]
            assert job.report()["end"] is None
            assert [mark["text"] for mark in job.report()["marks"]] == ["from a worker"]
        assert job.report()["end"]
        """,
    )


def test_once_cuda_is_initialised_only_the_same_gpus_can_be_booked(node):
    node.call("gcc", "-shared", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1", "-xc", "-", feed=CUDA)
    load = "import ctypes; cuda = ctypes.CDLL('./libcuda.so.1')\n"
    late = run_script(node, load + "cuda.cuInit(0); gpuyard.activate()", status=1)
    assert (
        "CudaInitialised: CUDA is already initialised in this process, so a booking cannot take effect" in late.stderr
    )
    assert node.json("jobs")["jobs"] == []
    sweep = """
with gpuyard.activate(index=1):
    cuda.cuInit(0)
    use_gpu(1, 1 << 30)
    eventually(lambda: gpuyard.devices()[1]["processes"])
with gpuyard.activate() as job:
    print(job.id, job.gpus)
gpuyard.activate(gpus=2)
"""
    ran = run_script(node, load + sweep, status=1)
    assert (ran.stdout, "CudaInitialised" in ran.stderr) == ("e2 [1]\n", True)
    genvs = "import genv\nwith genv.sdk.activate(): cuda.cuInit(0); genv.sdk.attach(index=0)"
    assert "CUDA is already initialised" in run_script(node, load + genvs).stderr


def test_a_mark_never_raises_or_waits_for_a_daemon_that_is_away(node):
    script = """
        job = gpuyard.activate(0)
        input("booked\\n")
        for step in range(6000):  # More than a stopped daemon's backlog.
            job.mark(step)
        input("stopped\\n")
        job.mark("\\udc80")
        gpuyard.mark(None)
        os._exit(0)
    """
    marker = start_script(node, script)
    assert marker.stdout.readline() == "booked\n"
    node.daemon.send_signal(signal.SIGSTOP)
    print(file=marker.stdin, flush=True)
    assert marker.stdout.readline() == "stopped\n"
    node.stop_daemon(signal.SIGKILL)
    assert (marker.communicate("\n"), marker.returncode) == (("", ""), 0)


def test_the_package_finds_the_program_by_the_daemon(node):
    ran = run_script(node, "with gpuyard.activate() as job: pass\nprint(job.report())", env={"PATH": "/usr/bin"})
    assert ran.stdout.startswith("job e1")


def test_it_installs_from_a_wheel_and_from_git(node):
    clone = node.folder / "repository"
    node.call("git", "init", "-q", clone)
    node.call("cp", "-r", REPOSITORY / "python", clone)
    node.call("git", "-C", clone, "add", ".")
    node.call("git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "all")
    # Debian's wheels of the build tools stand in for the package index.
    pip = [PYTHON, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check"]
    offline = ["--no-index", "--find-links", "/usr/share/python-wheels"]
    node.call(*pip, "wheel", *offline, "-w", "dist", f"git+file://{clone}#subdirectory=python")
    [wheel] = (node.folder / "dist").iterdir()
    assert wheel.name == f"gpuyard-{node.gpuyard('version').stdout.strip()}-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as files:
        assert "gpuyard/py.typed" in files.namelist()
        assert not any(name.startswith("genv/") for name in files.namelist())
        assert not re.search(b"Requires-Dist", files.read(next(n for n in files.namelist() if n.endswith("METADATA"))))
    node.call(*pip, "install", *offline, "--target", "site", wheel)
    use = "import genv.sdk, gpuyard; print(len(gpuyard.devices()), genv.sdk.active())"
    assert node.call(PYTHON, "-c", use, env={"PYTHONPATH": os.fspath(node.folder / "site")}).stdout == "2 False\n"
