"""Follows the researchers' guides: pastes their blocks into a terminal, and checks what they say will happen."""

import contextlib
import email
import json
import re
import shutil
import socketserver
from pathlib import Path

import pytest
from cluster import Cluster
from engine import Engine
from harness import BEN, GIB, PYTHON, REPOSITORY, epoch, eventually
from manual import DOCS, blocks
from scripts import install_package, run_script
from shells import Terminal
from test_llm import install_ollama
from test_notebook import Notebook
from test_notify import EXAMPLES, ChatHandler

GPU, SWEEPS = "guide/getting-a-gpu.md", "guide/sweeps.md"
SLOW, NOTEBOOKS = "guide/slow-jobs.md", "guide/notebooks-and-containers.md"
FOLLOWED = {}


def follows(page, *headings):
    """Says which sections a test follows. It fails unless it takes every block of theirs from `steps`."""
    FOLLOWED.setdefault(page, set()).update(headings)
    return pytest.mark.parametrize("steps", [(page, headings)], indirect=True, ids=[Path(page).stem])


def to_run(page, heading=None):
    """Only a `text` block is not for pasting."""
    return [block for block in blocks(page, heading) if block not in blocks(page, heading, "text")]


@pytest.fixture
def steps(request):
    page, headings = request.param
    left = iter([block for heading in headings for block in to_run(page, heading)])
    failures = request.session.testsfailed
    yield left
    assert request.session.testsfailed > failures or list(left) == [], "the test did not run these blocks"


@pytest.mark.parametrize("page", sorted(f"guide/{path.name}" for path in (DOCS / "guide").glob("*.md")))
def test_every_block_is_in_a_section_that_a_test_follows(page):
    followed = [block for heading in FOLLOWED.get(page, ()) for block in to_run(page, heading)]
    assert sorted(followed) == sorted(to_run(page))


def furnish(machine):
    """Gives the machine a `python` and a `train.py`."""
    (machine.folder / "bin").mkdir(exist_ok=True)
    (machine.folder / "bin/python").symlink_to(PYTHON)
    shutil.copy(Path(__file__).with_name("guide_train.py"), machine.folder / "train.py")
    shutil.copy(machine.programs.parent / "lib/gpuyard/libgpuyard-stream.so", machine.folder)
    machine.env["PATH"] = f"{machine.folder}/bin:{machine.env['PATH']}"


def runs(machine, at_least=0):
    """What each start of `train.py` has recorded."""
    file = machine.folder / "runs"
    eventually(lambda: not at_least or (file.exists() and file.read_text().count("\n") >= at_least))
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


@contextlib.contextmanager
def held(machine):
    """Meanwhile `train.py` does not end."""
    (machine.folder / "hold").touch()
    try:
        yield
    finally:
        (machine.folder / "hold").unlink()


def configure(machine, text):
    (machine.folder / ".config/gpuyard").mkdir(parents=True, exist_ok=True)
    (machine.folder / ".config/gpuyard/gpuyard.toml").write_text(
        text.replace("/usr/share/gpuyard/notify", str(EXAMPLES))
    )


def booking(machine, gpu=0):
    return eventually(lambda: machine.json("gpus")["gpus"][gpu]["holders"])[0]


def hours_booked(machine):
    holder = booking(machine)
    return round((epoch(holder["until"]) - epoch(holder["since"])) / 3600, 2)


def first_finding(machine, job):
    return next(iter(machine.report(job)["findings"]), {"code": None})


class Reader(Terminal):
    """A new user's terminal, which has no shell hook. Every command of a pasted block must succeed."""

    def __init__(self, machine, wrapper=()):
        super().__init__(machine, wrapper=wrapper)
        self.type("""eval "$(gpuyard shell --deinit)"; USER=$(id -un); trap 'echo "FAIL""ED: $BASH_COMMAND"' ERR""")

    def begin(self, block):
        """The braces give the block one prompt. The word before it tells its output from its echo."""
        self.child.sendline(f"echo pas''ted; {{\n{block}}}")
        self.child.expect("pasted\r\n")

    def finish(self):
        shown = self.answer()
        print(shown)
        assert ("FAILED" in shown, self.status) == (False, 0)
        return shown

    def paste(self, block):
        self.begin(block)
        return self.finish()

    def interrupt(self):
        self.child.sendintr()
        self.answer()


@pytest.fixture
def lab(machine):
    """A machine with two GPUs, of which the second is larger."""
    machine.simulate("gpu1.name = A100", "gpu1.memory = 80GiB")
    machine.start_daemon("--simulate", "2x16GiB")
    furnish(machine)
    yield machine
    machine.gpuyard("cancel", "--all", "--kill", status=None)


@pytest.fixture
def reader(lab):
    with Reader(lab) as made:
        yield made


@follows(GPU, "Run one command")
def test_run_one_command(lab, reader, steps):
    assert re.search(r"training.*job e1 \(train.py\).*/job/e1", reader.paste(next(steps)), re.DOTALL)
    assert "job e2 (baseline)" in reader.paste(next(steps))
    assert [run["gpus"] for run in runs(lab)] == ["0", "0,1", "1", "1"]
    assert lab.gpu_states() == ["free", "free"]


@follows(GPU, "Work in a shell")
def test_work_in_a_shell(lab, reader, steps):
    lab.start_job("sleep", 100, gpus=1)
    reader.paste(next(steps))
    reader.paste(next(steps))
    shown = reader.paste(next(steps))
    assert ("81920MiB" in shown, "16384MiB" in shown) == (True, False)
    assert [(run["job"], run["gpus"]) for run in runs(lab)] == [("e2", "1")]
    reader.paste(next(steps))
    eventually(lambda: lab.gpu_states()[1] == "free")


@follows(GPU, "Share a GPU")
def test_share_a_gpu(lab, reader, steps):
    lab.start_job("sleep", 100, gpus=1, flags=["--gpu-memory", "8GiB"])
    reader.paste(next(steps))
    [run] = runs(lab)
    assert (run["gpus"], run["limit"].partition(":")[0]) == ("0", "per_process_memory_fraction")


@follows(GPU, "When every GPU is taken")
def test_a_short_job_gets_a_kept_gpu(lab, reader, steps):
    lab.start_job("sleep", 100, gpus=1, flags=["--time", "2h", "--name", "long"])
    lab.gpuyard("submit", "--gpus", 2, "--name", "large", "true")
    eventually(lambda: lab.gpu_states()[1] == "kept")
    assert re.search(r"long.*kept.*large.*in [12]h", reader.paste(next(steps)), re.DOTALL)
    lab.gpuyard("run", "true", status=125)
    reader.paste(next(steps))
    assert [run["gpus"] for run in runs(lab)] == ["1"]
    shown = reader.paste(next(steps))
    assert ("long" in shown, "train.py" in shown) == (True, False)


@pytest.mark.root
@follows(GPU, "Meet a deadline")
def test_meet_a_deadline(lab, reader, steps):
    reserve = next(steps)
    assert "r1" in reader.paste(reserve)
    assert "reserv" in lab.gpuyard("run", "true", user=BEN, status=125).stderr
    lab.gpuyard("run", "--time", "1h", "true", user=BEN)
    lab.gpuyard("release", "r1")

    # Tomorrow has come, and another user is in the queue already.
    reader.paste(reserve.replace("tomorrow 09:00", "now"))
    assert "waiting" in lab.start("gpuyard", "run", "--wait", "sleep", 100, user=BEN).stderr.readline()
    with held(lab):
        reader.paste(next(steps))
        assert (runs(lab, 1)[0]["gpus"], hours_booked(lab)) == ("0,1", 6)
        reader.paste(next(steps))
        assert hours_booked(lab) == 8


@follows(GPU, "Use several machines")
def test_use_several_machines(pool, steps):
    pool.add("gpu1", "1x16GiB").start_job("sleep", 100, gpus=1)
    free = pool.add("gpu2", "1x16GiB")
    # The hosts see the laptop's directory, as on a shared file system.
    furnish(pool.laptop)
    for host in pool.hosts.values():
        (host.folder / ".profile").write_text(f"PATH={pool.laptop.env['PATH']}\n")
    configure(pool.laptop, next(steps))
    with Reader(pool.laptop) as reader:
        assert re.search(r"gpu1 +1 +0.*gpu2 +1 +1.*on gpu2.*training", reader.paste(next(steps)), re.DOTALL)
        with held(pool.laptop):
            reader.begin(next(steps))
            reader.child.expect("(?s)gpu2:e2.*training")
            reader.interrupt()
            assert free.report("e2")["state"] == "running"
    free.gpuyard("wait", "e2")


@follows(SWEEPS, "Submit a job and leave")
def test_a_submitted_job_outlives_its_terminal(lab, reader, steps):
    with held(lab):
        with Reader(lab) as first:
            assert "e1" in first.paste(next(steps))
        reader.begin(next(steps))
        reader.child.expect("training")
    assert re.search(r"job e1 \(train.py\).*exit 0", reader.finish())


@follows(SWEEPS, "Run a sweep", "Run one job after another", "See how it is going", "Rerun what failed")
def test_a_sweep_with_a_task_that_fails(lab, reader, steps):
    (lab.folder / "summarize.py").write_text("print('summed up')")
    (lab.folder / "broken").write_text("--seed 5")
    with held(lab):
        for _ in range(3):
            reader.paste(next(steps))
    lab.gpuyard("wait", "e1", "e3", status=1)
    lab.gpuyard("wait", "e2")
    expected = [f"--seed {seed}" for seed in range(1, 9)] + (lab.folder / "settings.txt").read_text().splitlines()
    assert sorted(run["arguments"] for run in runs(lab)) == sorted(expected)
    assert lab.report("e3")["state"] == "cancelled"

    assert re.search(r"e1_8.*training --seed 3\n.*7 succeeded", reader.paste(next(steps)), re.DOTALL)
    wait = next(steps)
    reader.begin(wait)
    assert ("all tasks" in reader.answer(), reader.status) == (False, 1)
    assert re.findall(r"e1_\d", reader.paste(next(steps))) == ["e1_5"]

    (lab.folder / "broken").unlink()
    with held(lab):
        reader.paste(next(steps))
        assert runs(lab, 13)[-1]["arguments"] == "--seed 5"
        assert lab.report("e5")["state"] == "waiting"
    assert "all tasks succeeded" in reader.paste(f"sweep=e4\n{wait}")
    assert "summed up" in lab.gpuyard("logs", "-f", "e5").stdout
    assert len(runs(lab)) == 13


@follows(SWEEPS, "Stop a sweep")
def test_stop_a_sweep(lab, reader, steps):
    with held(lab):
        reader.paste(blocks(SWEEPS, "Run a sweep")[0])
        runs(lab, 2)
        reader.paste(next(steps))
        assert "8 cancelled" in lab.gpuyard("wait", "e1", status=1).stdout
    assert len(runs(lab)) == 2


@follows(SWEEPS, "By mail")
def test_be_told_by_mail(lab, reader, steps):
    sendmail = lab.folder / "bin/sendmail"
    sendmail.write_text("#!/bin/sh\ncat >draft; mv draft mail; echo 'no route to the relay' >&2; exit 1\n")
    sendmail.chmod(0o755)
    configure(lab, next(steps))
    reader.paste(next(steps))
    eventually((lab.folder / "mail").exists)
    mail = email.message_from_string((lab.folder / "mail").read_text())
    assert (mail["To"], "failed" in mail["Subject"]) == ("ada@example.org", True)
    assert b"/job/e1" in mail.get_payload(decode=True)
    read_why = next(steps)
    eventually(lambda: "no route to the relay" in reader.paste(read_why))


@follows(SWEEPS, "In Slack or Mattermost")
def test_be_told_in_a_chat(lab, reader, steps):
    reader.paste(next(steps))
    secret = lab.folder / ".config/gpuyard/webhook-url"
    assert secret.stat().st_mode & 0o077 == 0
    configure(lab, next(steps))
    with socketserver.TCPServer(("127.0.0.1", 0), ChatHandler) as chat:
        chat.received, chat.timeout = [], 20
        secret.write_text(f"http://127.0.0.1:{chat.server_address[1]}/hook\n")
        lab.gpuyard("run", "true")
        lab.gpuyard("submit", "false")
        chat.handle_request()
    [(_, message)] = chat.received
    assert re.fullmatch(r"job e2 .*failed.*/job/e2", message["text"])


@follows(SLOW, "Read a report", "See where a running job is", "Share a report safely")
def test_from_a_slow_job_to_its_line(lab, reader, steps):
    run, report, profile, speedscope, share = steps
    with held(lab), Reader(lab) as other:
        reader.begin(run)
        runs(lab, 1)
        assert re.search(r"% +upload_metrics +\S*train.py:\d+", other.paste(profile))
        other.paste(speedscope.replace("--seconds 5", "--seconds 1"))
        assert "upload_metrics" in str(json.loads((lab.folder / "profile.json").read_text())["shared"])
        eventually(lambda: "upload_metrics" in str(first_finding(lab, "e1")))
        assert "(stalled" in other.paste(report)
    assert re.search(r"\(stalled.*upload_metrics.*\n +> .*owner=", reader.finish(), re.DOTALL)

    reader.paste(share)
    saved = re.search(r'<script id="saved"[^>]*>(.*?)</script>', (lab.folder / "report.html").read_text())[1]
    assert "stalled" in saved
    assert not re.search("upload_metrics|owner=|key=|python train.py", saved)


def test_the_table_of_causes_has_real_codes():
    codes = re.findall(r"^\| `([a-z-]+)` \|", (DOCS / SLOW).read_text(), re.MULTILINE)
    source = "".join(
        path.read_text() for folder in ("insight", "model") for path in REPOSITORY.glob(f"src/{folder}/**/*.*")
    )
    assert codes
    assert [code for code in codes if f'"{code}"' not in source] == []


@follows(SLOW, "Mark the phases of a job")
def test_marks(lab, reader, steps):
    install_package(lab)
    program = f"train_one_epoch = validate = lambda: None\n{next(steps)}"
    (lab.folder / "marked.py").write_text(program)
    lab.gpuyard("run", "sh", "-ec", f"{next(steps)}python marked.py")
    marks = str(lab.report("e1")["marks"])
    assert all(text in marks for text in ("data copied", "epoch 2", "validation"))
    lab.call("python", "marked.py", env={"GPUYARD_SOCKET": str(lab.folder / "none")})


@follows(SLOW, "Compare two runs")
def test_two_runs_to_compare(lab, reader, steps):
    assert re.findall(r"^ *(e\d) .*loader", reader.paste(next(steps)), re.MULTILINE) == ["e2", "e1"]
    assert [run["arguments"] for run in runs(lab)] == ["--workers 4", "--workers 13"]


@pytest.mark.root
@follows(SLOW, "Look at a Slurm job")
def test_a_slurm_job(programs, steps):
    # With these, Slurm's first GPU is the simulator's first too.
    with Cluster.running(programs, gres_conf="Name=gpu Type=fake File=/dev/nvidia2\n", gres="gpu:fake:1") as cluster:
        cluster.start_daemon()
        furnish(cluster)
        enter = ["nsenter", f"--target={cluster.inside}", "--all", f"--wdns={cluster.folder}"]
        with Reader(cluster, [*enter, "as-user", "alice"]) as reader:
            reader.paste(f"cd {cluster.folder}\n")
            with held(cluster):
                reader.paste(next(steps))
                runs(cluster, 1)
                assert re.search(r"job 1 .*GPU 0.*upload_metrics", reader.paste(next(steps)), re.DOTALL)
            cluster.wait_until_ended("1")
            assert re.search(r"training.*gpuyard: job 1 .*/job/1\?", reader.paste(next(steps)), re.DOTALL)


@follows(SLOW, "Diagnose a log from another machine")
def test_a_log_from_another_machine(lab, steps):
    lab.env["PATH"] += f":{lab.programs.parent}/lib/gpuyard"
    lab.env["GPUYARD_SIMULATION"] = str(lab.state / "simulation")
    log = lab.folder / "gpu.csv"
    with Reader(lab) as reader:
        with held(lab):
            reader.begin(next(steps).replace("-l 1", "-lms 100"))
            eventually(lambda: log.exists() and log.read_text().count("\n") > 20)
        reader.finish()
        assert re.search(r"GPU 0 +[12]\d %.*warning", reader.paste(next(steps)), re.DOTALL)
    assert 'id="saved"' in (lab.folder / "gpu.html").read_text()


@follows(NOTEBOOKS, "Install the Python package")
def test_install_the_package(machine, steps):
    shutil.copytree(REPOSITORY / "python", machine.folder / "source")
    machine.env["PIP_NO_INDEX"] = "1"
    machine.call(PYTHON, "-m", "pip", "wheel", "--no-build-isolation", "./source")
    machine.call(PYTHON, "-m", "venv", "--without-pip", "--system-site-packages", "venv")
    with Reader(machine) as reader:
        reader.paste(f". venv/bin/activate\n{next(steps)}")
        assert "/venv/" in reader.paste("python -c 'import gpuyard; print(gpuyard.__file__)'\n")


@follows(NOTEBOOKS, "Use a notebook")
def test_use_a_notebook(lab, steps):
    notebook = Notebook(lab)
    try:
        first = next(steps)
        for _ in range(2):
            assert "job e1 has 8GiB" in notebook.run(first)["stdout"]
        assert (booking(lab)["fraction_bytes"], hours_booked(lab)) == (8 * GIB, 8)
        notebook.run(next(steps))
        assert hours_booked(lab) == 10
        assert "<iframe" in notebook.run(next(steps))["text/html"]
    finally:
        notebook.client.stop_channels()
        notebook.kernel.shutdown_kernel(now=True)
    eventually(lambda: lab.gpu_states() == ["free", "free"])


@follows(NOTEBOOKS, "Book from a Python script")
def test_book_from_a_script(lab, steps):
    stand_ins = "from train import train\ndef prepare_data(): assert gpuyard.jobs() == []\n"
    assert run_script(lab, stand_ins + next(steps)).stdout.startswith("job e1 ")
    assert run_script(lab, next(steps)).stdout == "succeeded\n"
    assert sorted(run["arguments"] for run in runs(lab)) == [f"--seed {seed}" for seed in range(1, 5)]


@pytest.mark.root
@follows(NOTEBOOKS, "Run a container")
def test_run_a_container(lab, steps):
    lab.start_job("sleep", 100, gpus=1)
    engine = Engine(lab)
    image = " ".join(["-e", "PATH=/work/bin", *engine.image])

    def charged_to(job):
        return any(one["job_id"] == job and one["container"] for one in lab.json("gpus")["gpus"][1]["processes"])

    try:
        with Reader(lab) as reader:
            with held(lab):
                reader.begin(next(steps).replace("pytorch/pytorch", image))
                eventually(lambda: charged_to("e2"))
            reader.finish()
            with held(lab):
                reader.paste(next(steps).replace("pytorch/pytorch", image))
                eventually(lambda: charged_to("e3"))
        assert [run["gpus"] for run in runs(lab)] == ["1", "1"]
        eventually(lambda: lab.gpu_states()[1] == "free")
    finally:
        engine.clean_up()


@follows(NOTEBOOKS, "Serve a model")
def test_serve_a_model(lab, reader, steps):
    install_ollama(lab.folder / "bin")
    reader.begin(next(steps))
    reader.child.expect(r"\n127\.0\.0\.1:(\d+)\r")
    port = reader.child.match[1]
    assert (booking(lab)["fraction_bytes"], hours_booked(lab)) == (8 * GIB, 8)
    with Reader(lab) as other:
        assert re.search(rf"llama3.2 +{port}.*llama3.2 on GPU 0", other.paste(next(steps)), re.DOTALL)
    reader.interrupt()
    eventually(lambda: lab.gpu_states() == ["free", "free"])
