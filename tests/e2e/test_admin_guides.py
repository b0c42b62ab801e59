"""The commands and configuration of docs/admin, read out of the pages and run as an admin would paste them.

A test changes a block only to shorten a wait or to fill in a placeholder, and does by hand what the prose asks for.
"""

import json
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from admin_host import OUTSIDE, Host, lay_out, mail_server
from cluster import Cluster
from harness import eventually
from manual import DOCS, blocks
from walls import Wall

pytestmark = pytest.mark.root

INSTALL, LAB, CLUSTER, UPKEEP = (f"admin/{name}.md" for name in ("install", "lab", "cluster", "upkeep"))
PASSWORD = "correct-horse"
VIEW = "GPUYARD_SOCKET=/run/gpuyard-view/socket gpuyard"
UNBOOKED = "GPUYARD_SIMULATION=/var/lib/gpuyard/simulation CUDA_VISIBLE_DEVICES=0 exec gpuyard-workload"

# The blocks that cannot run here: each one's page, its heading, and words that only it has under that heading.
NEED_PACKAGES_OR_SYSTEMD = [
    (INSTALL, "Debian and Ubuntu", "apt-get install"),
    (INSTALL, "RHEL and its relatives", "dnf install"),
    (INSTALL, "Any other Linux", "tar -xf"),
    (INSTALL, "For yourself, without root", "tar -xf"),
    (INSTALL, "From a git clone", "cmake --install"),
    (INSTALL, "The Python package", "pip install"),
    (INSTALL, "Remove it", "apt-get remove"),
    (INSTALL, "Remove it", "link-names --remove"),
    (CLUSTER, "4. Let Prometheus scrape the nodes", "apt-get install"),
    (CLUSTER, "6. Put nginx and a login in front", "apt-get install"),
    (UPKEEP, "Troubleshoot", "journalctl"),
]
NEED_DOCKER = [(CLUSTER, "8. Add Grafana, for admins", "docker compose")]
RUN_BY_TEST_HEALTH = [(CLUSTER, "With NHC", "check_gpuyard")]
NOT_RUN_HERE = NEED_PACKAGES_OR_SYSTEMD + NEED_DOCKER + RUN_BY_TEST_HEALTH

SECTIONS_RUN = []


def block_with(page, heading, words):
    [found] = [block for block in blocks(page, heading) if words in block]
    return found


def runnable(page, heading):
    left_out = [block_with(*named) for named in NOT_RUN_HERE]
    return [block for block in blocks(page, heading) if block not in left_out]


def follows(page, heading):
    """Gives a test the section's blocks as `steps`. The test unpacks them all, so that one more fails it."""
    SECTIONS_RUN.append((page, heading))
    return pytest.mark.parametrize("steps", [runnable(page, heading)], ids=[Path(page).stem])


def changed(block, old, new):
    assert old in block
    return block.replace(old, new)


def cron_command(block):
    return re.search(r"^(?:\S+ +){5}root +(.*)", block, re.MULTILINE)[1]


def jobs_of(host, user="root", program="gpuyard"):
    return json.loads(host.run(f"{program} jobs --json", user))["jobs"]


@pytest.fixture(scope="module")
def installed(programs):
    if any(Path(parent, "gpuyard").exists() for parent in ("/etc", "/var/lib", "/usr/bin")):
        pytest.skip("gpuyard is installed on this machine")
    folder = Path(tempfile.mkdtemp(prefix="gpuyard-usr-"))
    lay_out(programs, folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def bare(machine, installed):
    """gpuyard is installed, and its unit would find four simulated GPUs."""
    return Host.without_slurm(machine, installed, "4x16GiB")


@pytest.fixture
def lab(bare):
    bare.run("systemctl start gpuyard")
    return bare


def reconfigure(host, block):
    host.configure(block)
    host.run("systemctl reload gpuyard")


def may_book(host, user, flags):
    return "exit 0" in host.run(f"gpuyard run {flags} -- true", user, status=None)


# Installing, and a lab.


@follows(INSTALL, "Try it without a GPU")
def test_trying_it_without_a_gpu(machine, installed, steps):
    [commands] = steps
    told = Host.without_slurm(machine, installed).run(changed(commands, "--seconds 15", "--seconds 1"))
    assert "GPU 0" in told and "http://127.0.0.1:9847/job/e1" in told


@follows(LAB, "Start the system daemon")
def test_every_user_can_book_once_the_daemon_is_started(bare, steps):
    start, book = steps
    assert "FIX" not in bare.run(start)
    assert "NVIDIA-SMI" in bare.run(book, "bob")
    assert [job["user"] for job in jobs_of(bare)] == ["bob"]


@follows(LAB, "Give every shell the hook")
def test_the_hook_reaches_every_shell(lab, steps):
    [add] = steps
    lab.run(add)
    for shell in ("bash", "zsh", "fish"):
        assert "booked=2" in lab.run(
            f"{shell} -ic 'gpuyard activate --index 2; echo booked=$CUDA_VISIBLE_DEVICES'", "bob"
        )
        eventually(lambda: all(job["end"] for job in jobs_of(lab)))


@follows(LAB, "Set quotas")
def test_quotas(lab, steps):
    config, reload = steps
    lab.configure(config)
    lab.run(reload)
    assert [may_book(lab, "carol", f"--gpus {count}") for count in (2, 3)] == [True, False]
    assert [may_book(lab, "bob", f"--gpus {count}") for count in (3, 4)] == [True, False]
    assert may_book(lab, "alice", "--gpus 4")


@follows(LAB, "Limit how long a booking lasts")
def test_a_time_limit(lab, steps):
    [config] = steps
    reconfigure(lab, config)
    assert [may_book(lab, "bob", f"--time {days}d") for days in (2, 3)] == [True, False]
    reconfigure(lab, changed(config, '"2d"', '"1s"') + 'grace = "0s"\n')
    assert "SIGTERM" in lab.run("gpuyard run -- gpuyard-workload --gpu-memory 1GiB --seconds 30", "bob", status=None)


@follows(LAB, "Warn first, then stop")
def test_warning_and_then_stopping(lab, steps):
    look, config = steps
    lab.write("/usr/local/bin/mail", '#!/bin/sh\necho "$@" >>/run/mails\n', mode=755)
    unbooked = lab.start(f"{UNBOOKED} --gpu-memory 1GiB", "bob")
    eventually(lambda: re.search(r"bob.*warned", lab.run(look)))
    reconfigure(lab, config)
    assert unbooked.poll() is None
    reconfigure(lab, changed(config, '"5m"', '"1s"'))
    assert unbooked.wait(20) != 0
    eventually(lambda: "bob@example.org" in lab.run("cat /run/mails", status=None))


@follows(LAB, "Keep users off GPUs that they have not booked")
def test_the_wall_and_what_stands_for_it(bare, steps):
    config, restart, hide = steps
    wall = Wall(bare.machine)
    try:
        # By default the filter would go on this machine's root cgroup.
        bare.configure(f'{config}cgroup = "{wall.cgroup}"\n')
        assert re.search(r"ok +wall .*\n.*without a booking cannot open GPU 0, 1, 2, 3", bare.run(restart))
        bare.run(hide)
        for shell in ("bash", "fish"):
            assert "\nCUDA_VISIBLE_DEVICES=\n" in "\n" + bare.run(f"{shell} -lc env", "bob")
    finally:
        wall.clean_up()


@follows(LAB, "Let people open the pages")
def test_opening_the_pages(lab, steps):
    for_all, behind_a_login = steps
    lab.add_names("gpus.example.org")
    lab.run("gpuyard run --name secret -- true", "alice")
    lab.run(f"curl -s http://{OUTSIDE}:9847/", status=7)
    lab.configure(for_all)
    assert "secret" in lab.run(f"systemctl restart gpuyard; curl -s http://{OUTSIDE}:9847/api/v1/jobs")

    copy, password, *_ = runnable(CLUSTER, "6. Put nginx and a login in front")
    lab.run(re.sub(r"^sed .*\n", "", copy, flags=re.MULTILINE))
    lab.get_certificate()
    give_passwords(lab, password, "alice", "bob", "carol")
    lab.configure(behind_a_login)
    lab.run("systemctl restart gpuyard nginx")
    assert ["secret" in signed_in(lab, user) for user in ("alice", "bob", "carol")] == [True, False, True]
    assert jobs_of(lab, "bob") == []


@follows(LAB, "Use several machines")
def test_several_machines(pool, steps):
    config, use, limit = steps
    for name in ("gpu1", "gpu2"):
        pool.add(name)
    path = pool.laptop.folder / re.match(r"# ~/(\S+)", config)[1]
    path.parent.mkdir(parents=True)
    path.write_text(config)
    told = pool.laptop.call("sh", "-ec", use).stdout
    assert "on 2 hosts" in told and "NVIDIA-SMI" in told
    pool.laptop.call("sh", "-ec", limit)


@follows(LAB, "Share a machine without root")
def test_sharing_without_root(bare, steps):
    daemon, variable = steps
    own_file = "# ~/.config/gpuyard/gpuyard.toml\n"
    bare.configure(f'{own_file}[gpus]\nsimulate = "2x16GiB"\n', "alice")
    bare.run("chmod 755 ~", "alice")
    bare.start(daemon, "alice")
    eventually(lambda: "exit 0" in bare.run(f"{variable}gpuyard run --gpus 2 -- true", "bob", status=None))
    bare.configure(f"{own_file}[limits]\nmax_gpus = 1\n", "alice")
    bare.run(f"{variable}gpuyard reload", "alice")
    assert "exit 0" not in bare.run(f"{variable}gpuyard run --gpus 2 -- true", "bob", status=None)


@follows(LAB, "Move from Genv")
def test_moving_from_genv(lab, steps):
    take_the_name, config = steps
    lab.run("rm /usr/bin/genv")
    assert "ENV ID" in lab.run(take_the_name)
    reconfigure(lab, config)
    assert [may_book(lab, user, "--gpus 3") for user in ("alice", "bob")] == [True, False]


@follows(LAB, "Move from nvitop-exporter")
def test_moving_from_nvitop_exporter(lab, steps):
    [config] = steps
    reconfigure(lab, config)
    eventually(lambda: "\ngpu_utilization_Percentage{" in lab.run("curl -s http://127.0.0.1:9847/metrics"))


# Upkeep.


@follows(UPKEEP, "Change a setting")
def test_a_reload_of_a_file_with_a_mistake_changes_nothing(lab, steps):
    [reload] = steps
    lab.write("/etc/gpuyard/gpuyard.toml", "[limits]\nmax_gpus = 1\n")
    lab.run(reload)
    lab.write("/etc/gpuyard/gpuyard.toml", "[limits]\nmax_gups = 2\n")
    assert "line 2" in lab.run(reload, status=1)
    assert not may_book(lab, "bob", "--gpus 2")


@follows(UPKEEP, "Upgrade")
def test_a_job_outlives_the_restart_of_an_upgrade(lab, steps):
    [restart] = steps
    lab.start("gpuyard run -- sleep 100", "bob")
    eventually(lambda: jobs_of(lab))
    before = lab.run("cat /run/units/gpuyard.pid")
    lab.run(restart)
    assert lab.run("cat /run/units/gpuyard.pid") != before
    assert [job["state"] for job in jobs_of(lab)] == ["running"]


# The test of the cluster runs the blocks of these three sections that are for a cluster view.
SECTIONS_RUN += [(UPKEEP, heading) for heading in ("Back up", "Restore", "Erase a user")]


def test_a_backup_brings_back_an_erased_user_and_leaves_a_running_job_its_gpu(lab):
    back_up, nightly, _for_a_view = runnable(UPKEEP, "Back up")
    erase, _on_a_view = runnable(UPKEEP, "Erase a user")
    [restore] = runnable(UPKEEP, "Restore")
    lab.run(back_up)
    lab.run("gpuyard run -- true", "alice")
    lab.run(cron_command(nightly))
    lab.run(changed(erase, "forget", "forget --yes"))
    lab.start("gpuyard run -- sleep 100", "bob")
    eventually(lambda: [job["user"] for job in jobs_of(lab)] == ["bob"])
    lab.run(restore)
    assert {job["user"]: job["state"] for job in jobs_of(lab)} == {"alice": "succeeded", "bob": "running"}
    assert not may_book(lab, "carol", "--gpus 4")


@follows(UPKEEP, "Troubleshoot")
def test_an_unfit_gpu_is_reset_cleared_and_excluded(lab, steps):
    reset, clear, exclude = steps
    settings = "/var/lib/gpuyard/simulation/settings"
    lab.write("/usr/local/bin/nvidia-smi", f'#!/bin/sh\necho "gpu$3.ecc_uncorrected = 0" >>{settings}\n', mode=755)
    for fault, remedy in ("ecc_uncorrected = 2", reset), ("xids = 94", clear):
        eventually(lambda: "are fit" in lab.run("gpuyard health", status=None))
        lab.run(f"echo 'gpu1.{fault}' >>{settings}")
        eventually(lambda: "GPU 1 is unfit" in lab.run("gpuyard health", status=None))
        assert "are fit" in lab.run(remedy)
    reconfigure(lab, exclude)
    assert [may_book(lab, "bob", f"--index {index}") for index in (0, 1)] == [True, False]


# A cluster. Each step's function takes the section's blocks as its arguments.


def give_passwords(host, command, *users):
    for user in users:
        host.run(changed(command, "alice", user), feed=f"{PASSWORD}\n" * 2)


def signed_in(host, user):
    return host.run(f"curl -fsS --user {user}:{PASSWORD} https://gpus.example.org/api/v1/jobs")


class Site:
    """The head machine is also the controller. node01 and node02 are two names of the one node."""

    def __init__(self, cluster, installed, mails):
        self.mails = mails
        self.head = Host(cluster, installed)
        self.node = Host(cluster.others[0], installed, "3x16GiB")
        self.login = Host(cluster.others[1], installed)
        self.head.add_names("gpus.example.org", "node01", "node02")
        self.head.run("scontrol update NodeName=node1,node3 State=DRAIN Reason=runs-no-jobs")

    def change_slurm(self, block):
        self.head.configure(block)
        self.head.run("scontrol reconfigure")

    def submit_secret_job(self):
        return self.head.run("sbatch --parsable -J secret -p gpu --gres=gpu:1 --wrap 'sleep 300'", "alice").strip()

    def leaks(self):
        """The ways in which bob learns the name of alice's job, or a secret that would show it to him."""
        pages = [f"http://{host}:{port}" for host in ("127.0.0.1", OUTSIDE) for port in (9847, 9848)]
        pages.append("https://gpus.example.org")
        urls = " ".join(f"{page}{route}" for page in pages for route in ("/api/v1/jobs", "/metrics"))
        files = "/etc/gpuyard/*token /etc/prometheus/*token /etc/gpuyard/mail/netrc /etc/nginx/*.htpasswd"
        histories = "/var/lib/gpuyard*/history.db*"
        curl = "curl -s -H 'X-Remote-User: carol'"
        on_each_machine = {
            "commands": f"gpuyard jobs; gpuyard gpus; {VIEW} jobs; {VIEW} gpus",
            "nginx's socket": f"{curl} --unix-socket /run/gpuyard-view/web.sock localhost/api/v1/jobs",
            "files": f'for file in {files} {histories}; do test -r "$file" && echo secret; done',
        }
        over_the_network = {
            "no login": f"{curl} {urls}",
            "his login": f"{curl} --user bob:{PASSWORD} {urls}",
            "Prometheus": f"{curl} http://{OUTSIDE}:9090/api/v1/query?query=gpuyard_job_info",
        }
        tries = [(host, way) for host in (self.node, self.head, self.login) for way in on_each_machine.items()]
        tries += [(self.login, way) for way in over_the_network.items()]
        return {name for host, (name, script) in tries if "secret" in host.run(f"set +e; {script}", "bob", status=None)}


CLUSTER_STEPS = {}


def step(heading):
    SECTIONS_RUN.append((CLUSTER, heading))
    return lambda function: CLUSTER_STEPS.setdefault(heading, function)


@step("1. Start a private daemon on each node")
def start_daemons(site, config, start, check):
    site.submit_secret_job()
    site.node.configure(config)
    site.node.run(start)
    for user in ("root", "alice"):
        eventually(lambda user=user: "secret" in site.node.run(check, user))


@step("2. Add Slurm's hooks")
def add_hooks(site, hooks, doctor, job, no_report):
    assert "FIX" in site.node.run(doctor, status=1)
    site.change_slurm(hooks)
    site.node.run(doctor)
    site.link = re.search(r"https://gpus.example.org/job/\S+", site.head.run(job, "alice"))[0]
    reconfigure(site.node, no_report)
    assert "gpuyard" not in site.head.run("srun -p debug true", "alice")


@step("3. Open the metrics, with a token")
def open_metrics(site, make_token, config, restart, check):
    site.head.run(make_token)
    site.node.write("/etc/gpuyard/metrics.token", site.head.run("cat /etc/gpuyard/metrics.token"), mode=600)
    site.node.configure(config)
    site.node.run(restart)
    assert site.head.run(check) == "403\n200\n"


@step("4. Let Prometheus scrape the nodes")
def start_prometheus(site, move_to_loopback, config, reload, check):
    site.head.run(move_to_loopback)
    site.head.configure(changed(config, "15s", "1s"))
    site.head.run(reload)
    expected = {"node01": "1", "node02": "1", "127.0.0.1": "0"}
    eventually(lambda: dict(re.findall(r'instance="(.*):.* => (\d)', site.head.run(check))) == expected, 60)
    assert "GpuyardDown" in site.head.run("curl -s http://127.0.0.1:9090/api/v1/rules")


@step("5. Start the cluster view")
def start_view(site, config, start, check):
    site.head.configure(config)
    site.head.run(start)
    eventually(lambda: re.search(r"ok +view .*secret.*\n403\n", site.head.run(check, status=None), re.DOTALL), 60)
    eventually(lambda: len(jobs_of(site.head, program=VIEW)) >= 2, 60)
    up = "promtool query instant http://127.0.0.1:9090 'min(up)'"
    eventually(lambda: "=> 1" in site.head.run(up))


@step("6. Put nginx and a login in front")
def start_nginx(site, copy, password, config, restart, check):
    site.head.run(copy)
    site.head.get_certificate()
    give_passwords(site.head, password, "alice", "bob", "carol", "slurm")
    site.head.configure(config)
    site.head.run(restart)
    told = site.head.run(changed(check, "--user alice", f"--user alice:{PASSWORD}"))
    assert told.startswith("401\n") and "secret" in told
    assert "secret" in signed_in(site.head, "carol")
    behind_the_link = site.link.replace("/job/", "/api/v1/jobs/")
    assert '"sleep"' in site.head.run(f"curl -fsS --user alice:{PASSWORD} '{behind_the_link}'")


@step("7. Point login nodes at the view")
def set_up_login_node(site, config, netrc, check):
    site.login.configure(config)
    for user in ("alice", "bob"):
        site.login.write("~/.netrc", changed(netrc, "PASSWORD", PASSWORD).replace("alice", user), user, mode=600)
    assert "secret" in site.login.run(check, "alice")


@step("8. Add Grafana, for admins")
def provision_grafana(site, copy):
    site.head.run(copy)
    provisioning = site.head.run("cat /etc/grafana/provisioning/*/gpuyard.yaml")
    prometheus, dashboards = (re.search(rf"{key}: (\S+)", provisioning)[1] for key in ("url", "path"))
    assert "secret" in site.head.run(f"curl -fsS {prometheus}/api/v1/query?query=gpuyard_job_info")
    assert site.head.run(f"ls {dashboards}").split() == ["gpuyard-gpus.json", "gpuyard-jobs.json"]


@step("9. Add Slurm's accounting")
def add_accounting(site, count_gpus, make_operator, check):
    site.change_slurm(count_gpus)
    site.head.run(make_operator)
    eventually(lambda: re.search(r"ok +sacct .*alice", site.head.run(check, status=None), re.DOTALL))
    eventually(lambda: "succeeded" in [job["state"] for job in jobs_of(site.login, "alice")])


@step("10. Send reports by mail")
def send_mail(site, admins, store_password, config, mail_program, job, preview, weekly):
    site.head.configure(admins)
    site.head.run("systemctl reload gpuyard-view")
    site.head.run(changed(store_password, "PASSWORD", PASSWORD))
    site.head.configure(config)
    site.change_slurm(mail_program)
    site.head.run(job, "alice")
    [mail] = eventually(lambda: site.mails, 60)
    assert mail["To"] == "alice@example.org" and "https://gpus.example.org/job/" in mail.get_content()
    assert "To: alice" in site.head.run(changed(preview, "--min-hours 10", "--min-hours 0"))
    assert len(site.mails) == 1
    site.head.run(changed(cron_command(weekly), "--min-hours 10", "--min-hours 0"))
    assert "GPU-hours idle" in site.mails[1]["Subject"]


@step("11. Warn and cancel idle jobs")
def cancel_idle_jobs(site, config, reload, check):
    site.head.configure(changed(changed(config, '"1h"', '"1s"'), '"2h"', '"2s"'))
    site.head.run(reload)
    eventually(lambda: re.search(r"alice.*cancel", site.head.run(check)), 60)
    assert "secret" in site.head.run("squeue --states=RUNNING") and len(site.mails) == 2
    site.head.run(f"sed -i /^dry_run/d /etc/gpuyard/view.toml\n{reload}")
    eventually(lambda: "secret" not in site.head.run("squeue --states=RUNNING"), 60)
    assert site.mails[2]["To"] == "alice@example.org"


@step("12. Drain nodes with an unfit GPU")
def check_health(site, script, settings):
    """test_health.py has these drain a node."""
    site.node.write("/etc/slurm/gpu-health", script, mode=755)
    site.change_slurm(settings)
    site.node.run("SLURMD_NODENAME=node2 /etc/slurm/gpu-health")
    assert "node2" not in site.head.run("sinfo -R")


def keep_up_the_view(site):
    *_, back_up = runnable(UPKEEP, "Back up")
    _, erase = runnable(UPKEEP, "Erase a user")
    [restore] = runnable(UPKEEP, "Restore")
    eventually(lambda: all(job["end"] for job in jobs_of(site.head, program=VIEW)))
    site.head.run(f"mkdir /srv/backups\n{back_up}")
    site.head.run(changed(erase, "forget", "forget --yes"))
    assert jobs_of(site.login, "alice") == []
    restore = re.sub(r"(st\w+ |/var/lib/)gpuyard", r"\1gpuyard-view", restore).replace("gpuyard.db", "view.db")
    restore = changed(restore, "gpuyard jobs", f"{VIEW} jobs")
    assert "secret" in site.head.run(changed(restore, "install", "install -o gpuyard-view"))


SECTIONS_RUN += [(CLUSTER, "If everyone may see every job"), (CLUSTER, "Back out")]


def show_everything(site, config):
    reconfigure(site.node, config)
    assert "https://grafana.example.org/d/gpuyard-jobs?" in site.head.run("srun true", "alice")
    assert re.search(r"^job_link = .*", config, re.MULTILINE)[0] in (DOCS / "reference/metrics.md").read_text()


def back_out(site, on_the_head, on_a_node):
    job = site.submit_secret_job()
    eventually(lambda: "secret" in site.head.run("squeue --states=RUNNING"))
    site.head.run("sed -i '/gpuyard\\|gpu-health/d' /etc/slurm/slurm.conf; scontrol reconfigure")
    site.head.run(on_the_head)
    site.node.run(on_a_node)
    assert "gpuyard daemon" not in site.head.run("ps -e -o args")
    assert site.head.run("srun echo works", "alice") == "works\n"
    assert site.head.run(f"squeue --noheader --jobs {job} --format %T") == "RUNNING\n"


@pytest.mark.timeout(300)
def test_a_cluster_is_private_after_every_step_of_its_roll_out(programs, installed):
    assert list(CLUSTER_STEPS) == re.findall(r"^## (\d.*)", (DOCS / CLUSTER).read_text(), re.MULTILINE)
    slurm = {"hooks": False, "nodes": 3, "accounting": True, "slurm_conf": "PartitionName=debug Nodes=ALL\n"}
    with Cluster.running(programs, **slurm) as cluster, mail_server() as mails:
        site = Site(cluster, installed, mails)
        for heading, follow in CLUSTER_STEPS.items():
            follow(site, *runnable(CLUSTER, heading))
            assert site.leaks() == set(), heading
        keep_up_the_view(site)
        show_everything(site, *runnable(CLUSTER, "If everyone may see every job"))
        # This also shows that `leaks` can find one.
        assert site.leaks() == {"commands", "no login", "his login"}
        back_out(site, *runnable(CLUSTER, "Back out"))


def test_every_block_of_the_guides_is_run_or_named():
    for page in (f"admin/{path.name}" for path in (DOCS / "admin").glob("*.md")):
        run = [block for where, heading in SECTIONS_RUN if where == page for block in runnable(page, heading)]
        named = [block_with(*named) for named in NOT_RUN_HERE if named[0] == page]
        assert Counter(blocks(page)) == Counter(run + named), page
