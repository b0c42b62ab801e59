"""An admin who installs gpuyard and does what `doctor` prints gets a first link."""

import re
import signal
from pathlib import Path

import pytest
from cluster import Cluster
from harness import BUILD, eventually
from proxy import log_in


@pytest.mark.root
def test_from_nothing_to_a_first_link(machine):
    prefix = machine.folder / "installed"
    machine.call("cmake", "--install", BUILD, "--prefix", prefix)
    with Cluster.running(prefix / "bin", hooks=False) as cluster:
        advice = cluster.gpuyard("doctor", status=1).stdout
        assert "systemctl enable --now gpuyard" in advice
        with (cluster.box / "etc/slurm.conf").open("a") as file:
            file.writelines(f"{line}\n" for line in re.findall(r"Put into /etc/slurm/slurm.conf:\n +(.*)", advice))
        cluster.start_daemon()
        cluster.call("scontrol", "reconfigure")

        verdicts = re.findall(r"^(ok|advice|FIX) +(\w+)", cluster.gpuyard("doctor").stdout, re.MULTILINE)
        assert {subject for _, subject in verdicts} == {"socket", "driver", "web", "cgroups", "slurm", "gres", "hooks"}
        assert [subject for verdict, subject in verdicts if verdict != "ok"] == ["web"]
        eventually(lambda: f"{cluster.url}/job/" in cluster.call("srun", "true", user="alice").stderr)


def test_it_names_a_lost_gpu_and_a_daemon_that_is_down(node):
    without_slurm = {"SLURM_CONF": "/dev/null"}
    node.simulate("gpu1.state = lost")
    eventually(
        lambda: re.search(r"FIX +driver +GPU 1 is lost", node.gpuyard("doctor", env=without_slurm, status=1).stdout)
    )
    node.stop_daemon(signal.SIGKILL)
    assert re.search(r"FIX +socket +cannot reach", node.gpuyard("doctor", env=without_slurm, status=1).stdout)


def test_on_a_login_node_it_checks_the_clients_url_and_starts_no_daemon(node):
    def verdicts(env, status):
        text = node.gpuyard("doctor", env=env, status=status).stdout
        return {subject: verdict for verdict, subject in re.findall(r"^(ok|advice|FIX) +(\w+)", text, re.MULTILINE)}

    login = log_in(node, node.url)
    assert verdicts(login, 0) == {"socket": "ok", "client": "ok"}
    assert not Path(login["HOME"], ".local").exists()
    with_daemon = {"HOME": login["HOME"], "SLURM_CONF": "/dev/null"}
    assert verdicts(with_daemon, None).items() >= {("driver", "ok"), ("client", "ok")}
    assert verdicts(log_in(node, node.url + "/elsewhere"), 1)["client"] == "FIX"
    assert verdicts(log_in(node, "no address") | {"GPUYARD_SOCKET": str(node.socket)}, 1)["config"] == "FIX"
    node.stop_daemon()
    assert f"cannot reach {node.url}" in node.gpuyard("doctor", env=log_in(node, node.url), status=1).stdout
