"""gpuyard is never more open than Slurm, and says who can see what. Ports open only in the cluster's own network."""

import re

import pytest
from cluster import Cluster
from harness import eventually, fetch

pytestmark = pytest.mark.root

HIDING = {"slurm_conf": "Include /run/sandbox/%c.conf\n", "files": {"sandbox.conf": "privatedata=usage,Jobs\n"}}
EVERY_JOB = "anyone who can reach port 9900 of this machine can see every job's owner, name and figures, with no login"
NO_JOB = "anyone who can reach port 9900 of this machine can see that gpuyard runs there, and nothing of any job"


def seen_by(cluster, user):
    return [job["id"] for job in cluster.json("jobs", user=user)["jobs"]]


def access_checks(cluster, **options):
    return re.findall(r"^(\w+) +access +(.*)", cluster.gpuyard("doctor", status=None, **options).stdout, re.MULTILINE)


def test_what_squeue_hides_is_hidden_unless_the_admin_says_otherwise(programs):
    with Cluster.running(programs, **HIDING) as cluster:
        cluster.start_daemon()
        job = cluster.submit("sleep 100", user="bob")
        cluster.wait_until_started(job)
        assert cluster.call("squeue", "--noheader", user="alice").stdout == ""
        eventually(lambda: seen_by(cluster, "bob") == [job])
        assert seen_by(cluster, "alice") == []
        assert [fetch(cluster.url + path)[0] for path in ("/api/v1/jobs", "/metrics")] == [403, 403]
        assert "PrivateData in /etc/slurm/slurm.conf" in cluster.log.read_text()
        assert access_checks(cluster) == [("ok", "Slurm hides other users' jobs, and so does gpuyard")]
        assert "gpuyard: job" in cluster.call("srun", "true", user="alice").stderr

        cluster.stop_daemon()
        cluster.start_daemon(config="[web]\nprivate = false\n")
        assert job in seen_by(cluster, "alice")
        ((verdict, finding),) = access_checks(cluster)
        assert (verdict, "shows them to every user" in finding) == ("advice", True)


def test_a_daemon_that_learns_of_it_from_the_prolog_turns_private_and_stays_so_after_a_boot(programs):
    with Cluster.running(programs, **HIDING) as cluster:
        unaware = {"SLURM_CONF": "/nowhere/slurm.conf"}
        cluster.start_daemon(env=unaware)
        assert access_checks(cluster)[0][0] == "FIX"
        job = cluster.submit("sleep 100", user="bob")
        eventually(lambda: cluster.log.read_text().count("pages at") == 2, 60)
        eventually(lambda: seen_by(cluster, "bob") == [job])
        assert seen_by(cluster, "alice") == []
        assert cluster.stop_daemon() == 0
        cluster.call("rm", "-r", "/run/gpuyard")
        cluster.start_daemon(env=unaware)
        assert seen_by(cluster, "alice") == []


def start_server(cluster, *words, **options):
    """Gives its log, once it serves."""
    path = cluster.folder / "server.log"
    with path.open("w") as log:
        server = cluster.start(*words, stderr=log, **options)
    eventually(lambda: server.poll() is not None or re.search(r"(pages|metrics) at", path.read_text()))
    assert server.poll() is None, path.read_text()
    return path.read_text()


@pytest.mark.parametrize("hides", [True, False])
def test_a_view_beside_slurm_follows_it_too(programs, hides):
    with Cluster.running(programs, **(HIDING if hides else {})) as cluster:
        socket = {"GPUYARD_SOCKET": str(cluster.folder / "view.sock")}
        flags = ["--config", "/dev/null", "--prometheus", "http://127.0.0.1:9", "--listen", "0.0.0.0:9900"]
        log = start_server(cluster, "gpuyard", "daemon", *flags, user="alice", env=socket)
        said = NO_JOB if hides else f"{EVERY_JOB}: on the pages"
        assert f"{said}\n" in log
        assert access_checks(cluster, env=socket)[0] == ("ok" if hides else "advice", said)
        assert fetch("http://127.0.0.2:9900/api/v1/jobs")[0] == (403 if hides else 200)


def test_the_log_and_doctor_say_who_can_see_what(programs):
    with Cluster.running(programs) as cluster:
        (cluster.folder / "token").write_text("0123456789abcdef")
        token = f'[metrics]\ntoken_file = "{cluster.folder}/token"\n'
        for config, verdict, said in [
            ("", "advice", f"{EVERY_JOB}: on the pages and in /metrics"),
            (token, "advice", f"{EVERY_JOB}: on the pages"),
            (
                "[web]\nmetrics_only = true\n",
                "advice",
                f"{EVERY_JOB}: in /metrics, though the pages are closed to them",
            ),
            ("[web]\nmetrics_only = true\n" + token, "ok", NO_JOB),
            ("[web]\nprivate = true\n", "ok", NO_JOB),
        ]:
            cluster.start_daemon("--listen", "0.0.0.0:9900", config=config)
            assert f"{said}\n" in cluster.log.read_text()
            assert access_checks(cluster) == [(verdict, said)]
            cluster.stop_daemon()
        cluster.start_daemon()
        assert ("anyone" in cluster.log.read_text(), access_checks(cluster)) == (False, [])

        for program in (["nvitop-exporter", "--bind-address", "0.0.0.0"], ["gpuyard", "monitor", "--listen", ":8001"]):
            assert "can see the GPUs' readings and which users are on them" in start_server(cluster, *program)
