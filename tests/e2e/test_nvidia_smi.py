"""What nvidia-smi shows inside an environment, with the simulator's stand-in as the real tool."""

import re
import shlex
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from harness import ADA, BEN, eventually

CAROL = 61103
BARE = "--format=csv,noheader,nounits"
MEMORY = "--query-gpu=index,memory.used,memory.total,memory.free"
WARNING = "WARNING: The GPU memory usage for this environment has exceeded the set capacity of 4g"


class Terminal:
    """A shell inside a booking."""

    def __init__(self, machine, *flags, gpus=1, **options):
        self.machine = machine
        self.job = machine.start_job("sh", gpus=gpus, flags=flags, stdin=subprocess.PIPE, **options)
        self.env = dict(line.split("=", 1) for line in self.type("env").splitlines())
        self.user = options.get("user")

    def type(self, command):
        self.job.stdin.write(f"{command}\necho END\n")
        self.job.stdin.flush()
        text = ""
        while (line := self.job.stdout.readline()) != "END\n":
            assert line, self.job.stderr.read()
            text += line
        return text

    def smi(self, *words):
        return self.type(shlex.join(["nvidia-smi", *words]))

    def call(self, *words, env=None, **options):
        """With the booking's variables, for the status and stderr."""
        return self.machine.call("nvidia-smi", *words, env=self.env | (env or {}), user=self.user, **options)

    def work(self, memory, before=""):
        pid = int(self.type(f"{before} gpuyard-workload --gpu-memory {memory} >/dev/null & echo $!"))
        eventually(lambda: f" {pid} " in outside(self.machine))
        return pid

    def sees(self, index, used, total, pids):
        """Every format says the same."""
        free = max(total - used, 0)
        table = self.smi()
        assert {len(line) for line in table.splitlines() if line.startswith(("|", "+"))} == {91}
        assert re.findall(r"\| +(\d+)  Simulated", table) == [str(index)]
        assert re.search(r"(\d+)MiB / +(\d+)MiB", table).groups() == (str(used), str(total))
        assert [int(pid) for pid in re.findall(r"(\d+) +C ", table)] == pids
        assert re.findall(r"^GPU (\d+):", self.smi("-L"), re.MULTILINE) == [str(index)]
        row = self.smi(MEMORY + ",memory.reserved", BARE)
        reserved = int(row.split(",")[-1])
        assert row == f"{index}, {used}, {total}, {free - reserved}, {reserved}\n"
        assert [int(pid) for pid in self.smi("--query-compute-apps=pid", BARE).split()] == pids
        text = self.smi("-q")
        assert re.search(r"^ {8}Total +: (\d+)", text, re.MULTILINE)[1] == str(total)
        assert re.search(r"^ {8}Used +: (\d+)", text, re.MULTILINE)[1] == str(used)
        assert [int(pid) for pid in re.findall(r"Process ID +: (\d+)", text)] == pids
        log = ElementTree.fromstring(self.smi("-q", "-x"))
        (gpu,) = log.findall("gpu")
        assert log.findtext("attached_gpus") == "1"
        assert gpu.findtext("fb_memory_usage/total") == f"{total} MiB"
        assert gpu.findtext("fb_memory_usage/used") == f"{used} MiB"
        assert [int(pid.text) for pid in gpu.iter("pid")] == pids


def stand_in(machine):
    return machine.programs.parent / "lib/gpuyard/nvidia-smi"


def outside(machine, *words, **options):
    env = {"GPUYARD_SIMULATION": str(machine.state / "simulation")}
    return machine.call(stand_in(machine), *words, env=env, **options).stdout


def script(folder, text):
    folder.mkdir(parents=True)
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{text}\n")
    (folder / "nvidia-smi").chmod(0o755)
    return folder


@pytest.fixture
def debugging(node):
    """4 GB of GPU 1."""
    return Terminal(node, "--gpu-memory", "4g", "--index", "1")


@pytest.mark.root
def test_three_users_on_two_gpus_each_see_their_own(node):
    ada = Terminal(node, user=ADA)
    ben = Terminal(node, "--gpu-memory", "4g", user=BEN)
    carol = Terminal(node, "--gpu-memory", "4g", user=CAROL)
    training, debugger, plot = ada.work("9000MiB"), ben.work("2000MiB"), carol.work("1500MiB")

    ada.sees(0, 9000, 16384, [training])
    ben.sees(1, 2000, 3814, [debugger])
    carol.sees(1, 1500, 3814, [plot])

    everything = "0, 9000, 16384, 7128\n1, 3500, 16384, 12628\n"
    assert outside(node, MEMORY, BARE) == everything
    assert ben.call(MEMORY, BARE, env={"GENV_BYPASS": "1"}).stdout == everything
    assert {int(pid) for pid in outside(node, "--query-compute-apps=pid", BARE).split()} == {training, debugger, plot}


def test_the_warning_follows_the_table_alone(debugging):
    assert WARNING not in debugging.smi()
    pid = debugging.work("4000MiB", before="env -u GPUYARD_JOB_ID")
    eventually(lambda: debugging.smi().endswith(f"+\n\n{WARNING}\n\n"))
    debugging.sees(1, 4000, 3814, [pid])


def test_queries_need_not_name_a_gpu_or_a_pid(node, debugging):
    neighbour = Terminal(node, "--gpu-memory", "2g", "--index", "1")
    neighbour.work("700MiB")
    debugging.work("1000MiB")
    assert debugging.smi("--query-gpu", "memory.free", "--format", "csv") == "memory.free [MiB]\n2814 MiB\n"
    assert debugging.smi("--query-gpu=memory.total,count", BARE) == "3814, 1\n"
    assert debugging.smi("--query-compute-apps=used_memory,name", "--format=csv") == (
        "used_gpu_memory [MiB], process_name\n1000 MiB, gpuyard-workload\n"
    )
    assert re.findall(r"(\d+) MiB", debugging.smi("-q", "-d", "MEMORY")) == ["3814", "0", "1000", "2814"]
    assert debugging.smi(MEMORY, BARE, "-f", "log") == ""
    assert (node.folder / "log").read_text() == "1, 1000, 3814, 2814\n"
    assert "cannot write" in debugging.call("-f", "/missing/log", status=1).stderr
    assert "not a valid field" in debugging.call("--query-compute-apps=colour", BARE, status=2).stdout


def test_id_picks_among_the_environments_gpus(node, debugging):
    rows = outside(node, "--query-gpu=index,uuid,pci.bus_id", BARE).splitlines()
    for theirs, ours in zip(*(row.split(", ") for row in rows), strict=True):
        assert debugging.smi("-i", ours, MEMORY, BARE) == "1, 0, 3814, 3814\n"
        refused = debugging.call(f"--id={'2' if theirs == '0' else theirs}", status=6)
        assert refused.stdout == "No devices were found\n"
        assert "--id=1" in refused.stderr


def test_a_number_that_is_not_shown_counts_the_environments_gpus_as_cuda_does(machine):
    machine.start_daemon("--simulate", "4x16GiB")
    shell = Terminal(machine, "--index", "1,3", gpus=2)
    # Triton asks for the first of these.
    for ids, meant in ("0", "1"), ("0,1", "1 3"), ("1", "1"), ("3", "3"), ("1,2", "1"):
        assert shell.smi("-i", ids, "--query-gpu=index", BARE).split() == meant.split()


def test_a_mig_instance_hides_its_neighbours(machine):
    machine.simulate("gpu1.mig = 1, 2")
    machine.start_daemon("--simulate", "2x16GiB")
    first, second = Terminal(machine, "--index", "1:0"), Terminal(machine, "--index", "1:1")
    first.work("700MiB")
    second.sees(1, 1000, 8064, [second.work("1000MiB")])
    assert re.findall(r"Device +(\d)", second.smi("-L")) == ["1"]
    assert re.findall(r"Index +: (\d)", second.smi("-q")) == ["1"]
    assert "700MiB" not in second.smi() + second.smi("-q", "-x")


def test_what_the_driver_does_not_know_stays_unknown(node, debugging):
    debugging.work("1000MiB")
    node.simulate("unknown_process_memory = yes")
    assert debugging.smi(MEMORY, BARE) == "1, [N/A], 3814, [N/A]\n"
    assert re.search(r"N/A / +3814MiB", debugging.smi())


def test_a_loop_streams_and_follows_new_processes_until_ctrl_c(node, debugging):
    loop = node.start("nvidia-smi", "--query-gpu=memory.used", "--format=csv", "-lms", "20", env=debugging.env)
    assert [loop.stdout.readline() for _ in range(3)] == ["memory.used [MiB]\n", "0 MiB\n", "0 MiB\n"]
    debugging.work("1000MiB", before="env -u GPUYARD_JOB_ID")
    eventually(lambda: "1000 MiB\n" in [loop.stdout.readline() for _ in range(10)])
    loop.send_signal(signal.SIGINT)
    assert (loop.wait(20), loop.stderr.read()) == (0, "")


def test_a_loop_ends_with_its_reader(debugging):
    assert debugging.type("nvidia-smi -L -l 3600 2>&1 | head -n 1").startswith("GPU 1: Simulated GPU")


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_without_the_daemon_the_variables_give_the_view(node, debugging, how):
    Terminal(node, "--gpu-memory", "2g", "--index", "1").work("700MiB")
    debugging.work("1000MiB")
    node.daemon.send_signal(how)
    shown = debugging.call(MEMORY, BARE)
    assert shown.stdout == "1, 1000, 3814, 2814\n"
    assert "no answer from the daemon" in shown.stderr


def test_no_gpus_and_an_ended_booking(node, debugging):
    shown = Terminal(node, gpus=0).call(status=6)
    assert (shown.stdout, shown.stderr) == ("No devices were found\n", "")
    debugging.job.communicate()
    shown = debugging.call(status=6)
    assert shown.stdout == "No devices were found\n"
    assert f"the booking {debugging.job.id} has ended" in shown.stderr


def test_other_uses_reach_the_real_tool_past_every_wrapper(node, debugging):
    real = script(node.folder / "real", 'echo "$*"; exit 3')
    genv = script(node.folder / "genv/shims", "echo genv")
    other = node.folder / "other"
    other.mkdir()
    shutil.copy(node.programs / "gpuyard", other)
    (other / "nvidia-smi").symlink_to("gpuyard")
    shims = node.programs.parent / "libexec/gpuyard/shims"
    env = {"PATH": f"{shims}:{other}:{genv}:{shims}:{real}"}
    for words in ("pmon -c 1", "topo -m", "-i 0 -pl 200", "--help"):
        assert debugging.call(*words.split(), env=env, status=3).stdout == f"{words}\n"
    assert debugging.call(env=env, status=3).stdout == "--id=1\n"


def test_outside_an_environment_it_passes_through_and_starts_no_daemon(machine):
    shims = machine.programs.parent / "libexec/gpuyard/shims"
    real = script(machine.folder / "real", 'echo "[$*]"')
    shown = machine.call("nvidia-smi", "-L", env={"PATH": f"{shims}:{real}", "GPUYARD_SOCKET": ""})
    assert (shown.stdout, shown.stderr) == ("[-L]\n", "")
    assert list(machine.folder.iterdir()) == [real]  # A personal daemon would keep its state in this home.
    assert "comes with the driver" in machine.call("nvidia-smi", env={"PATH": str(shims)}, status=127).stderr


def test_long_output_is_never_cut_short(node, debugging):
    real = script(node.folder / "real", "seq 200000")
    assert debugging.call("-q", env={"PATH": f"{debugging.env['PATH']}:{real}"}).stdout.split() == [
        str(number + 1) for number in range(200000)
    ]


def test_the_stand_in_needs_only_its_folder(machine):
    machine.simulate("count = 2", "gpu1.name = A100")
    assert outside(machine, "--query-gpu=name", BARE) == "Simulated GPU\nSimulated A100\n"
    assert outside(machine, "-i", "2", status=6) == "No devices were found\n"
    assert "cannot do 'pmon'" in outside(machine, "pmon", status=2)
    assert "GPUYARD_SIMULATION" in machine.call(stand_in(machine), status=9).stdout
