"""Fixtures for tests that use the built programs as a user would."""

import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from cluster import Cluster
from harness import BUILD, DAEMON_BUILD, Machine
from newcomers import Newcomer
from pool import Pool

NEEDS_ROOT = "needs root"


@pytest.fixture(scope="session")
def programs():
    """A copy of the programs that every user can run, wherever the checkout is."""
    root = Path(tempfile.mkdtemp(prefix="gpuyard-programs-"))
    root.chmod(0o755)
    for folder in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / folder, root / folder, symlinks=True)
        if DAEMON_BUILD:
            shutil.copytree(f"{DAEMON_BUILD}/{folder}", root / "daemon" / folder, symlinks=True)
    yield root / "bin"
    shutil.rmtree(root)


@pytest.fixture
def machine(programs):
    """A folder and an environment of its own, with no daemon yet."""
    made = Machine(programs)
    yield made
    made.clean_up()


@pytest.fixture
def node(machine):
    """A machine whose daemon has two simulated GPUs and samples five times a second."""
    machine.start_daemon("--simulate", "2x16GiB")
    return machine


@pytest.fixture
def newcomers(machine):
    """Makes a user who has set nothing up, or another home for one. The first one's home is the machine's folder."""
    if Path("/var/lib/gpuyard").exists():
        pytest.skip("this machine has a system daemon")
    del machine.env["GPUYARD_SOCKET"]
    made = []

    def make(user=None):
        home = machine.folder / f"home-{len(made)}" if made else machine.folder
        home.mkdir(exist_ok=True)
        home.chmod(0o1777)
        made.append(Newcomer(machine, home, user))
        return made[-1]

    yield make
    machine.end_processes()
    for newcomer in made:
        newcomer.clean_up()


@pytest.fixture
def pool(programs):
    """A laptop that reaches by SSH the hosts which a test adds."""
    made = Pool(programs)
    yield made
    made.clean_up()


@pytest.fixture(scope="module")
def cluster(programs):
    """A real Slurm with the hooks and a daemon, shared by a file's tests. It needs the `root` mark."""
    with Cluster.running(programs) as made:
        made.start_daemon()
        yield made


def pytest_collection_modifyitems(items):
    # The slowest start first, beside the rest.
    items.sort(key=lambda item: item.path.name not in ("test_slurm_v2.py", "test_wall_unit.py"))


def pytest_configure(config):
    # A run in the background inherits these as ignored, and would pass that on to what the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for ending in (signal.SIGQUIT, signal.SIGHUP):
        signal.signal(ending, signal.SIG_DFL)
    config.addinivalue_line("markers", "root: starts Slurm or acts as several users, so it is skipped without root")
    config.addinivalue_line("markers", "alone: would disturb the other tests' daemons, so `./dev test` runs it last")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip(f"{NEEDS_ROOT}: {item.name}")


@pytest.fixture
def read(machine):
    """Gives a log's report, or with a `status` the message that refuses it. `read.said` is the latest stderr."""
    machine.env["TZ"] = "UTC"

    def read(content, *flags, status=0, **options):
        (machine.folder / "gpu.log").write_bytes(content.encode() if isinstance(content, str) else content)
        ran = machine.gpuyard("report", "--from", "gpu.log", "--json", *flags, status=status, **options)
        read.said = ran.stderr
        return ran.stderr if status else json.loads(ran.stdout)

    return read
