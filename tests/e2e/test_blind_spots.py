"""Where the driver does not tell whose a figure is: in a container, and under MPS."""

import json

import pytest
from harness import GIB, children_of, eventually, fetch

FRACTION = ("--gpu-memory", "4GiB")
BUSY = ("gpuyard-workload", "--gpu-load", 80, "--gpu-memory", "2GiB")
IDLE_RULE = "[enforce]\nidle = 'stop'\nidle_after = '3s'\ngrace = '1s'\n"
EVERY_RULE = IDLE_RULE + "non_env_processes = 'stop'\nenv_devices = 'stop'\nenv_memory = 'stop'\n"
LARGEST_PID = 1 << 22


@pytest.fixture
def container(machine):
    """A machine whose every process runs in one new PID namespace."""
    outside = machine.start("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sleep", "infinity")
    first = eventually(lambda: children_of(outside.pid).get("sleep"))
    start = machine.start
    machine.start = lambda *words, **options: start(
        "nsenter", "--target", first, "--pid", "--mount", f"--wd={machine.folder}", *words, **options
    )
    machine.simulate("container = yes")
    return machine


def start_with_pid(machine, *words, **options):
    """Gives the process's PID inside the container."""
    return int(machine.start("sh", "-c", 'echo $$; exec "$@"', "sh", *words, **options).stdout.readline())


def on_gpu(machine, index):
    return {"GPUYARD_SIMULATION": str(machine.state / "simulation"), "CUDA_VISIBLE_DEVICES": str(index)}


def first_gpu(machine):
    return machine.json("gpus")["gpus"][0]


def doctor_says(machine):
    return " ".join(machine.gpuyard("doctor", status=None).stdout.split())


def outlast_the_rules(machine):
    """Returns once a booking that is really idle has lost GPU 1, so every rule has had its time."""
    machine.start_job("sleep", 100, gpus=1, flags=("--index", 1))
    eventually(lambda: "took GPU 1 back" in machine.log.read_text())


def check_a_busy_fraction_is_not_called_idle(machine, *flags, memory):
    # As a real program does, it starts up for a while before it opens the GPU.
    starting = ("sh", "-c", 'sleep 0.5; exec "$@"', "sh")
    job = machine.start_job(*starting, *BUSY, *flags, gpus=1, flags=(*FRACTION, "--index", 0))
    eventually(lambda: first_gpu(machine)["utilization_percent"] == 80)
    since = len(machine.rows(job.id)) + 2
    outlast_the_rules(machine)

    (holder,) = first_gpu(machine)["holders"]
    assert (holder["id"], holder["idle_seconds"], holder["memory_used_bytes"]) == (job.id, None, memory)
    rows = machine.rows(job.id)[since:]
    assert {row.get("gpu_utilization_percent", "") for row in rows} == {""}
    assert {row.get("gpu_memory_used_bytes", "") for row in rows} == {str(memory or "")}
    (gpu,) = machine.report(job.id)["gpus"]
    assert (gpu["mean_utilization_percent"], gpu["peak_memory_bytes"]) == (None, memory)
    assert "single processes" in gpu["not_measured"]

    waste = machine.json("waste")
    assert job.id not in [one["id"] for one in waste["idle_now"]]
    quarter_card_seconds = waste["total"]["unmeasured_gpu_hours"] * 3600 * 4
    assert quarter_card_seconds > 3 and waste["total"]["used_gpu_hours"] == 0
    return job


@pytest.mark.root
@pytest.mark.parametrize(
    ("setting", "memory", "remedy"),
    [
        ("driver = 470.82.01", None, "use driver 535.113 or later"),
        ("driver = 550.163.01", None, "use driver 565.57 or later"),
        ("driver = 570.133.20", 2 * GIB, "use driver 570.148, 575.57 or later"),
        ("hidden_processes = yes", None, "lists no process"),
    ],
    ids=["host-pids", "no-memory", "no-load", "empty-list"],
)
def test_a_busy_fraction_in_a_container_is_unmeasured_and_keeps_its_card(container, setting, memory, remedy):
    container.simulate(setting)
    container.start_daemon("--simulate", "2x16GiB", config=IDLE_RULE)
    job = check_a_busy_fraction_is_not_called_idle(container, memory=memory)
    assert remedy in doctor_says(container) and "--pid host" in doctor_says(container)

    view = container.programs.parent / "libexec/gpuyard/shims/nvidia-smi"
    env = on_gpu(container, 0) | container.naming(job.id)
    used = container.call(view, "--query-gpu=memory.used", "--format=csv,noheader", env=env).stdout
    assert used == ("2048 MiB\n" if memory else "[N/A]\n")


@pytest.mark.root
def test_a_fraction_in_a_container_is_measured_on_a_current_driver(container):
    container.start_daemon("--simulate", "2x16GiB")
    job = container.start_job(*BUSY, gpus=1, flags=FRACTION)
    eventually(lambda: "80" in [row.get("gpu_utilization_percent") for row in container.rows(job.id)])
    assert first_gpu(container)["holders"][0]["memory_used_bytes"] == 2 * GIB
    assert first_gpu(container)["blind_spots"] == ["outside-processes"]


@pytest.mark.parametrize("lists_clients", [True, False], ids=["listed", "by-the-servers-name"])
def test_a_busy_fraction_under_mps_is_unmeasured_and_keeps_its_card(machine, lists_clients):
    if not lists_clients:
        machine.simulate("errors = nvmlDeviceGetMPSComputeRunningProcesses:3")
    machine.start_daemon("--simulate", "2x16GiB", config=IDLE_RULE)
    machine.start("gpuyard-workload", "--mps-server", env=on_gpu(machine, 0))
    check_a_busy_fraction_is_not_called_idle(machine, "--mps", memory=2 * GIB)
    assert "on GPU 0, MPS is on" in doctor_says(machine)


@pytest.mark.root
def test_a_sample_under_a_host_pid_is_not_credited_to_the_job_with_that_pid_here(container):
    container.simulate("driver = 570.133.20")
    container.start_daemon("--simulate", "1x16GiB")
    idle = container.start_job("gpuyard-workload", "--gpu-memory", "1GiB", gpus=1, flags=FRACTION)
    (use,) = eventually(lambda: first_gpu(container)["processes"])
    busy = start_with_pid(container, *BUSY, env=on_gpu(container, 0))
    container.simulate(f"host_pids = {busy}:{use['pid']}")
    eventually(lambda: first_gpu(container)["utilization_percent"] == 80)
    before = len(container.rows(idle.id))
    eventually(lambda: len(container.rows(idle.id)) > before + 3)
    assert {row["gpu_utilization_percent"] for row in container.rows(idle.id)} <= {"0", ""}


@pytest.mark.root
@pytest.mark.parametrize("driver", ["535.104.05", "580.65.06"])
def test_a_host_pid_never_gets_the_process_with_that_pid_here_signalled(container, driver):
    """An old driver is known to list the host's PIDs. A new one is found out: the process has no GPU open."""
    container.simulate(f"driver = {driver}")
    container.start_daemon("--simulate", "2x16GiB", config=EVERY_RULE)
    innocent = start_with_pid(container, "sleep", 100)
    container.simulate(f"gpu0.vanished = {innocent}")
    (use,) = eventually(lambda: first_gpu(container)["unbooked_processes"])
    assert (use["pid"], use["user"], first_gpu(container)["state"]) == (None, None, "in-use")

    container.gpuyard("enforce", "--interval", 0, "--non-env-processes")
    order = {"terminate": {"processes": [{"pid": innocent, "used_gpu_memory": [], "eid": None}]}, "detach": {}}
    assert "left alone" in container.gpuyard("usage", "execute", feed=json.dumps(order), status=None).stderr
    outlast_the_rules(container)
    assert "State:\tS" in container.call("cat", f"/proc/{innocent}/status").stdout
    assert "SIGTERM" not in container.log.read_text()


@pytest.mark.root
def test_a_listed_pid_that_never_exists_here_keeps_every_process_from_being_signalled(container):
    container.simulate("gpu1.vanished = 4000000")
    container.start_daemon("--simulate", "2x16GiB", config=EVERY_RULE)
    stray = start_with_pid(container, *BUSY, env=on_gpu(container, 0))
    eventually(lambda: "may be the host's" in container.log.read_text())
    container.gpuyard("enforce", "--interval", 0, "--non-env-processes", status=None)

    script = 'eval "$(gpuyard shell --init)"; gpuyard activate --index 0 --time 2s; "$@" & echo $!; wait'
    member = int(container.start("bash", "-c", script, "bash", *BUSY).stdout.readline())
    eventually(lambda: member in [use["pid"] for use in first_gpu(container)["processes"]])
    eventually(lambda: first_gpu(container)["holders"] == [])
    assert sorted(use["pid"] for use in first_gpu(container)["processes"]) == [stray, member]
    assert "SIGTERM" not in container.log.read_text()
    assert "PIDs that are not this container's" in doctor_says(container)


@pytest.mark.root
def test_a_moved_pid_is_shown_nowhere(container):
    container.simulate("driver = 470.82.01")
    container.start_daemon("--simulate", "2x16GiB", config="[metrics]\nnvitop = true\n")
    pid = start_with_pid(container, *BUSY, env=on_gpu(container, 0))
    container.simulate(f"host_pids = {pid}:4321")
    eventually(lambda: 'pid="4321",username="N/A"' in fetch(f"{container.url}/metrics")[2])
    shown = [container.gpuyard(*words).stdout for words in (["gpus"], ["gpus", "--json"], ["usage", "snapshot"])]
    assert str(2 * LARGEST_PID + 4321) not in "".join([*shown, fetch(f"{container.url}/metrics")[2]])
    assert "cannot be seen from here" in shown[0]
