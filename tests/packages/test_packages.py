"""What `./dev package` has left in dist/, installed as docs/admin/install.md says."""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import REPOSITORY

pytestmark = pytest.mark.timeout(900)

WORK = "gpuyard-workload --gpu-load 90 --gpu-memory 2GiB --memory 50MiB"
CONFIGURE = """mkdir -p /etc/gpuyard; cat >/etc/gpuyard/gpuyard.toml <<END
[gpus]
simulate = "2x16GiB"
[enforce]
env_memory = "stop"
grace = "1s"
END
"""
CONFIGURE_VIEW = """useradd --system gpuyard-view; mkdir -p /etc/gpuyard; cat >/etc/gpuyard/view.toml <<END
[web]
listen = "127.0.0.1:9848"
END
"""
AWAIT = "until gpuyard gpus >/dev/null 2>&1; do sleep 0.1; done"
NEWER = """
dpkg-deb -R /dist/*.deb /tmp/newer && sed -i 's/^Version: .*/&.1/' /tmp/newer/DEBIAN/control
dpkg-deb -b /tmp/newer /tmp/newer.deb && dpkg -i /tmp/newer.deb
"""
PREVIOUS = os.environ.get("GPUYARD_TEST_PREVIOUS_PACKAGE")


def without_additions(now, then):
    if isinstance(then, dict):
        return {name: without_additions(now[name], value) for name, value in then.items()}
    return [without_additions(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now


def start_and_run_the_main_job(debian):
    debian.run(f"{CONFIGURE}\nsystemctl enable --now gpuyard && {AWAIT}")
    told = debian.run(f"gpuyard run --gpus 1 -- {WORK} --seconds 3", "ada")
    link = re.search(r"http\S+", told)[0]
    assert "<title>gpuyard" in debian.run(f"curl -fsS {link}", "ada")
    job = json.loads(debian.run("gpuyard report e1 --json", "ada"))
    assert (job["user"], job["gpus"][0]["peak_memory_bytes"]) == ("ada", 2 << 30)
    assert job["io"]["read_bytes"] > 0


def test_the_deb_is_installed_used_upgraded_and_removed(debian):
    debian.run("echo peer >/usr/bin/nvitop-exporter; apt-get install -y /dist/*.deb")
    assert debian.run("systemctl is-active gpuyard", status=3) == "inactive\n"
    start_and_run_the_main_job(debian)
    assert "\nnobody" in debian.run("ps -o user -C gpuyard-web")
    assert "waste" in debian.run("man gpuyard", "ada")
    shell = 'eval "$(genv shell --init)"; genv activate --gpus 1 --gpu-memory 4g; nvidia-smi'
    assert "3814MiB" in debian.run(shell, "ada")
    # The hardened unit can still reach a user's terminal, and stop their process.
    over = debian.run(f"script -qec 'gpuyard run --gpu-memory 1g -- {WORK} --seconds 60' /dev/null", "ada", status=143)
    assert "warning: job e3 uses 2.0 GiB" in over

    debian.run(f"setsid gpuyard run --name long -- {WORK} --seconds 600 >/dev/null 2>&1 & sleep 1", "ada")
    before = debian.run("systemctl show -P MainPID gpuyard")
    debian.run(f"{NEWER}\n{AWAIT}")
    assert debian.run("systemctl show -P MainPID gpuyard") != before
    assert "held by ada (job e4, long)" in debian.run("genv gpus")

    debian.run("mkdir /etc/slurm; echo Prolog=/usr/libexec/gpuyard/prolog >/etc/slurm/slurm.conf")
    assert "would drain this node" in debian.run("dpkg --remove gpuyard", status=1)
    debian.run("rm -r /etc/slurm; dpkg --purge gpuyard; ! pgrep -f 'gpuyard [d]aemon'; pgrep -f 'gpuyard-[w]orkload'")
    assert debian.run("ls /usr/bin | grep -E 'gpuyard|genv'; cat /usr/bin/nvitop-exporter") == "peer\n"
    debian.run(f"dpkg -i /dist/*.deb; systemctl start gpuyard; {AWAIT}")
    assert "exit 0" in debian.run("gpuyard report e1", "ada")


@pytest.mark.skipif(not PREVIOUS, reason="GPUYARD_TEST_PREVIOUS_PACKAGE names no earlier release's .deb")
def test_the_deb_goes_over_the_previous_release_with_live_jobs_and_a_history(debian):
    def ask(words):
        return json.loads(debian.run(f"gpuyard {words} --json", "ada"))

    shutil.copy(PREVIOUS, debian.root / "root/previous.deb")
    debian.run("apt-get install -y /root/previous.deb")
    start_and_run_the_main_job(debian)
    # Each goes on until its file is there: a whole GPU, a shell with a fraction, and a run that waits for both GPUs.
    debian.run(
        f"""
        echo '{WORK} & until test -e $1; do sleep 0.1; done; kill $!; wait' >until
        setsid sh -c 'gpuyard run --name whole -- sh until end; echo $?' >whole.log 2>&1 & sleep 1
        setsid bash -c 'eval "$(genv shell --init)"; genv activate --gpus 1 --gpu-memory 4g --name shell
            sh until end; genv deactivate; echo $?' >shell.log 2>&1 & sleep 1
        setsid sh -c 'gpuyard run --name waiter --gpus 2 --wait -- true; echo $?' >waiter.log 2>&1 & sleep 3
        """,
        "ada",
    )
    ended, series, version = ask("report e1"), debian.run("gpuyard export e1"), debian.run("gpuyard version")
    workloads = debian.run("pgrep -f '^gpuyard-workload'")

    debian.run(f"apt-get install -y /dist/*.deb && {AWAIT}")
    assert ask("gpus")["version"] == debian.run("gpuyard version").strip() != version.strip()
    assert debian.run("pgrep -f '^gpuyard-workload'") == workloads
    assert [[one["id"] for one in gpu["holders"]] for gpu in ask("gpus")["gpus"]] == [["e2"], ["e3"]]
    debian.run("until gpuyard queue | grep -q waiter; do sleep 0.1; done")
    converted = ask("report e1")
    for name in ("user", "start", "end", "outcome", "cpu", "findings"):
        assert without_additions(converted[name], ended[name]) == ended[name]
    assert debian.run("gpuyard export e1").count("\n") == series.count("\n")

    debian.run("sleep 3; touch end; until tail -n 1 waiter.log | grep -qx '[0-9]*'; do sleep 0.1; done", "ada")
    assert debian.run("tail -qn 1 whole.log shell.log waiter.log", "ada") == "0\n0\n0\n"
    assert "job e2 (whole) ended" in debian.run("cat whole.log", "ada")
    whole = ask("report e2")
    assert whole["state"] == "succeeded"
    assert whole["gpus"][0]["mean_utilization_percent"] > 70
    assert "FIX" not in debian.run("gpuyard doctor")
    assert "succeeded" in debian.run("gpuyard wait $(gpuyard submit -- true)", "ada")


def test_a_login_runs_the_walls_script_while_the_package_is_there(debian):
    debian.run(f"dpkg -i /dist/*.deb; {CONFIGURE}\nsystemctl start gpuyard")
    assert "for-login" not in debian.run("echo $PATH", "ada")
    # A container cannot load a filter, so this stands for a daemon that has.
    debian.run("printf '/usr/libexec/gpuyard/shims/for-login\\n/dev/nvidia\\n' >/run/gpuyard/gpuyard.sock.wall")
    assert debian.run("command -v nvidia-smi", "ada") == "/usr/libexec/gpuyard/shims/for-login/nvidia-smi\n"
    assert "gpuyard" not in debian.run("dpkg --remove gpuyard >/dev/null 2>&1; ls /etc/profile.d")


def test_the_view_starts_every_time_unless_its_file_is_wrong(debian):
    debian.run(f"dpkg -i /dist/*.deb; {CONFIGURE_VIEW}")
    debian.run("for try in $(seq 100); do systemctl restart gpuyard-view || exit; done")
    debian.run("echo wrong >/etc/gpuyard/view.toml; systemctl restart gpuyard-view", status=1)


def test_the_units_reload_and_keep_their_settings_when_the_file_is_wrong(debian):
    debian.run(f"dpkg -i /dist/*.deb; {CONFIGURE_VIEW} systemctl start gpuyard-view")
    start_and_run_the_main_job(debian)
    for unit, file, port in ("gpuyard", "gpuyard.toml", 9847), ("gpuyard-view", "view.toml", 9848):
        process, waste = f"systemctl show -P MainPID {unit}", f"curl -fsS http://127.0.0.1:{port}/api/v1/waste"
        before = debian.run(process)
        debian.run(f"""printf '[rates]\\ngpu_hour = 1\\ncurrency = "EUR"\\n' >>/etc/gpuyard/{file}""")
        debian.run(f"systemctl reload {unit}")
        assert json.loads(debian.run(waste))["currency"] == "EUR"
        debian.run(f"sed -i 's/EUR/CHF/; s/gpu_hour/gpu_huor/' /etc/gpuyard/{file}; systemctl reload {unit}", status=1)
        assert "gpu_huor" in debian.run(f"journalctl --sync; systemctl status --full {unit}")
        assert json.loads(debian.run(waste))["currency"] == "EUR"
        assert debian.run(process) == before


def test_a_backup_of_the_unit_brings_back_a_forgotten_user(debian):
    debian.run("dpkg -i /dist/*.deb")
    start_and_run_the_main_job(debian)
    debian.run("gpuyard backup /root/copy.db && gpuyard forget --user ada --yes")
    debian.run("gpuyard report e1", "ada", status=1)
    debian.run("""set -e; systemctl stop gpuyard; cd /var/lib/gpuyard
        mkdir -p -m 700 replaced && mv history.db* replaced/
        install -m 600 /root/copy.db history.db; systemctl start gpuyard""")
    assert "exit 0" in debian.run("gpuyard report e1", "ada")


def test_the_rpm(debian):
    debian.run("rpm --install --nodeps /dist/*.rpm")
    assert "libnvidia-ml" not in debian.run("rpm --query --provides gpuyard")
    start_and_run_the_main_job(debian)
    debian.run("rpm --reinstall --nodeps /dist/*.rpm; genv version")
    assert debian.run("rpm --erase gpuyard 2>/dev/null; ls /usr/bin | grep -cE 'gpuyard|genv'", status=1) == "0\n"
    debian.run("test -s /var/lib/gpuyard/history.db")


def test_the_archive_for_one_user_and_for_all(debian):
    own = "mkdir -p ~/.local ~/.config/gpuyard; tar -xf /dist/*.tar.gz -C ~/.local --strip-components=1"
    debian.run(f"{own}; printf '[gpus]\\nsimulate = \"1x16GiB\"' >~/.config/gpuyard/gpuyard.toml", "ada")
    assert "GPU 0" in debian.run(f"gpuyard run -- {WORK} --seconds 1", "ada")
    debian.run("pkill -u ada; rm -r ~ada/.local/bin")
    debian.run("tar -xf /dist/*.tar.gz -C /usr/local --strip-components=1 && /usr/local/libexec/gpuyard/link-names")
    start_and_run_the_main_job(debian)


def test_it_runs_on_glibc_2_28(tmp_path):
    [archive] = (REPOSITORY / "dist").glob("*.tar.gz")
    subprocess.run(["tar", "-xf", archive, "-C", tmp_path, "--strip-components=1"], check=True)
    [sysroot] = (REPOSITORY / "build-tools/glibc-2.28").glob("*/sysroot")
    subprocess.run(["cp", "-a", sysroot / "lib64", tmp_path], check=True)
    tmp_path.chmod(0o755)
    for folder in ("proc", "dev", "tmp", "etc"):
        (tmp_path / folder).mkdir()
    (tmp_path / "etc/passwd").write_text("root:x:0:0::/:\nnobody:x:65534:65534::/:\n")
    script = f"""
        ip link set lo up; mount -t proc none proc; mount --rbind /dev dev
        chroot . gpuyard daemon --simulate 1x16GiB &
        until test -S run/gpuyard/gpuyard.sock; do sleep 0.1; done
        chroot . gpuyard run -- {WORK} --seconds 2 && curl -fsS http://127.0.0.1:9847/api/v1/jobs/e1
    """
    command = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec", script]
    ran = subprocess.run(command, cwd=tmp_path, env={"PATH": "/bin:/usr/sbin"}, capture_output=True, timeout=60)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["gpus"][0]["peak_memory_bytes"] == 2 << 30
