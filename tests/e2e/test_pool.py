"""`remote` reaches hosts through real sshds, whatever state they are in."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import zlib
from pathlib import Path

import pytest
from harness import children_of, eventually, is_running

HEADING = "HOST                     TOTAL    AVAILABLE\n"


def devices(pool, *flags, **options):
    return json.loads(pool.remote(*flags, "devices", "--json", **options).stdout)


def test_the_table_is_genvs_from_a_flag_a_file_or_the_configuration(pool):
    pool.add("gpu-server-1", "1x16GiB")
    second = pool.add("gpu-server-2")
    laptop = pool.laptop
    table = (
        f"{HEADING}gpu-server-1             1        1\ngpu-server-2             2        2\n"
        "\nTotal 3 devices with 3 available on 2 hosts\n"
    )
    (laptop.folder / "hostfile.txt").write_text("\ufeffgpu-server-1 slots=4\r\ngpu-server-2 # big\r\ngpu-server-1\r\n")
    for flags in (
        ["--hostfile", "hostfile.txt"],
        ["-hostfile", "hostfile.txt"],
        ["-host", "gpu-server-1,gpu-server-2"],
    ):
        ran = laptop.call("genv", "remote", *flags, "devices")
        assert (ran.stdout, ran.stderr) == (table, "")

    assert "[remote] hosts" in laptop.gpuyard("remote", "devices", status=2).stderr
    config = laptop.folder / ".config/gpuyard/gpuyard.toml"
    config.parent.mkdir(parents=True)
    config.write_text('[remote]\nhosts = ["gpu-server-1", "gpu-server-2"]\n')
    assert laptop.gpuyard("remote", "devices").stdout == table

    second.start_job("sleep", "60", gpus=1)
    second.start_unbooked(1)
    eventually(lambda: second.gpu_states() == ["booked", "in-use"])
    assert devices(pool, hosts=f"127.0.0.1:{second.port}")["hosts"] == [
        {"host": f"127.0.0.1:{second.port}", "total": 2, "available": 0, "simulated": True}
    ]


def test_each_kind_of_broken_host_costs_one_line(pool):
    pool.add("good")
    pool.add("password", None, sshd=["PubkeyAuthentication=no"])
    pool.add("stranger", None)
    pool.alias("stranger", "HostKeyAlias other")
    pool.add("bare", None, env={"PATH": "/usr/bin:/bin"})
    pool.add("stopped", None)
    (pool.add("flood", None).folder / ".bashrc").write_text("yes\n")
    ran = pool.remote("devices", hosts="down," + ",".join(pool.hosts))
    assert (
        ran.stdout == f"{HEADING}good                     2        2\n\nTotal 2 devices with 2 available on 1 hosts\n"
    )
    causes = {
        "down": "Connection refused",
        "password": "ssh-copy-id",
        "stranger": "host key is not known",
        "bare": "install gpuyard",
        "stopped": "daemon",
        "flood": "sent over 16",
    }
    for line, (host, cause) in zip(ran.stderr.splitlines(), causes.items(), strict=True):
        assert re.fullmatch(rf"Failed running SSH command on {host} \(.*{cause}.*\)", line)

    assert pool.remote("-e", "devices", hosts="good,down", status=1).stdout == ""
    assert pool.remote("-q", "devices", hosts="down", status=1).stderr == ""
    assert [failed["host"] for failed in devices(pool, hosts="good,down")["failed"]] == ["down"]


def test_a_silent_host_meets_the_deadline_and_the_fan_out_is_kept(pool):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        pool.alias("hung*", f"Port {silent.getsockname()[1]}")
        assert "no answer within 0.3 s" in pool.remote("-t", "0.3", "devices", hosts="hung", status=1).stderr
        asking = pool.laptop.start("gpuyard", "remote", "-H", "hung1,hung2,hung3", "--fan-out", "2", "devices")
        children = Path(f"/proc/{asking.pid}/task/{asking.pid}/children")
        eventually(
            lambda: len(children.read_text().split()) == 2 and "poll" in Path(f"/proc/{asking.pid}/wchan").read_text()
        )
        assert len(children.read_text().split()) == 2


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_neither_ssh_nor_its_proxy_outlives_the_command(pool, how):
    pool.alias("hung", "ProxyCommand sleep 100")
    asking = pool.laptop.start("gpuyard", "remote", "-H", "hung", "devices")
    ssh = eventually(lambda: children_of(asking.pid).get("ssh"))
    proxy = eventually(lambda: children_of(ssh).get("sleep"))
    asking.send_signal(how)
    assert asking.wait() == -how
    eventually(lambda: not is_running(ssh) and not is_running(proxy))


SHELLS = {
    "bash": (".bashrc", ".bash_profile", "export PATH={}:$PATH"),
    "zsh": (".zshenv", ".zprofile", "export PATH={}:$PATH"),
    "fish": (".config/fish/config.fish", ".config/fish/config.fish", "status is-login; and set -x PATH {} $PATH"),
    "tcsh": (".tcshrc", ".login", "setenv PATH {}:$PATH"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_any_login_shell_may_chatter_and_may_alone_know_the_path(pool, shell):
    host = pool.add("gpu", shell=shutil.which(shell), env={"PATH": "/usr/bin:/bin"})
    always, login, setting = SHELLS[shell]
    noise = """printf '{"gpus": ['; sh -c 'echo welcome >&2; (sleep 0.1; echo late; sleep 5) &'"""
    (host.folder / ".config/fish").mkdir(parents=True)
    for file, line in ((always, noise), (login, setting.format(host.programs))):
        with (host.folder / file).open("a") as script:
            script.write(line + "\n")
    host.run_job("true")
    ran = pool.remote("devices", "--format", "csv", "--no-header", "--no-summary")
    assert (ran.stdout, ran.stderr) == ("gpu,2,2\n", "")
    odd = "a'b\"c\\\\ !1 $(touch ran) %s é\n`touch ran`"
    assert json.loads(pool.remote("jobs", "--json", "--user", odd).stdout) == {"jobs": [], "failed": []}
    assert not (host.folder / "ran").exists()


def test_a_host_without_a_daemon_starts_a_personal_one(pool):
    host = pool.add("gpu", None, env={"GPUYARD_SOCKET": ""})
    config = host.folder / ".config/gpuyard/gpuyard.toml"
    config.parent.mkdir(parents=True)
    config.write_text('[gpus]\nsimulate = "3x16GiB"\n')
    try:
        assert devices(pool)["hosts"][0]["total"] == 3
    finally:
        # Its socket is named after its state folder, which is this host's alone.
        for state in host.folder.glob(".local/state/gpuyard/*"):
            path = Path(f"/tmp/gpuyard-{os.geteuid()}/{zlib.crc32(bytes(state)):08x}.sock")
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(path))
                pid = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            os.kill(pid, signal.SIGTERM)
            eventually(lambda pid=pid: not is_running(pid))


def test_a_host_or_user_that_looks_like_an_option_is_refused(pool):
    for flags in (["--host=-oProxyCommand=false"], ["-H", "me@-v"], ["-H", "gpu", "--username=-v"]):
        assert re.search(
            "is not a (host|login name)", pool.laptop.gpuyard("remote", *flags, "devices", status=2).stderr
        )
