"""`remote run` and `remote activate`, through real sshds."""

import json
import os
import random
import re
import shlex
import signal
import subprocess
from urllib.parse import urlsplit

import pexpect
import pytest
from harness import PYTHON, children_of, eventually, fetch, is_running
from pool import free_port, listening

WHERE = ["sh", "-c", 'echo "${HOME##*/} $CUDA_VISIBLE_DEVICES"']
HOLD = ["sh", "-c", 'echo "$$"; exec sleep 600']

# What conda's installer and a careless user put into each shell's files.
NOISE = "echo Welcome; echo Beware >&2\n"
SETTINGS = "export PATH=$HOME/conda:$PATH CUDA_VISIBLE_DEVICES=7\numask 027\n"
START_UP = {
    "/bin/bash": {".profile": ". ~/.bashrc\n", ".bashrc": f"{NOISE}case $- in *i*) ;; *) return ;; esac\n{SETTINGS}"},
    "/bin/zsh": {".zshenv": NOISE, ".zshrc": SETTINGS},
    "/bin/dash": {".profile": NOISE + SETTINGS},
    "/usr/bin/fish": {
        ".config/fish/config.fish": f"{NOISE}if status is-interactive\n"
        "set -gx PATH ~/conda $PATH; set -gx CUDA_VISIBLE_DEVICES 7; umask 027\nend\n"
    },
    "/bin/tcsh": {
        ".cshrc": "echo Welcome\n",
        ".login": "setenv PATH ~/conda:${PATH}\nsetenv CUDA_VISIBLE_DEVICES 7\numask 027\n",
    },
}


def add_lived_in(pool, shell):
    host = pool.add("g1", shell=shell)
    files = START_UP[shell] | {"conda/train": '#!/bin/sh\necho "on $CUDA_VISIBLE_DEVICES with $(umask)"\n'}
    for name, text in files.items():
        (host.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (host.folder / name).write_text(text)
    (host.folder / "conda/train").chmod(0o755)
    # Or fish would first spend many seconds on the machine's manual pages.
    (host.folder / ".local/share/fish/generated_completions").mkdir(parents=True)
    return host


def remote_words(pool, *words):
    return ["gpuyard", "remote", "-H", ",".join(pool.hosts), *words]


def start_holding(pool, *flags):
    """The client, with its command's process as `.job`."""
    client = pool.laptop.start(*remote_words(pool, "run", *flags, "--", *HOLD))
    client.job = int(client.stdout.readline())
    return client


def on_terminal(pool, *words):
    env = pool.laptop.env | {"TERM": "dumb"}
    return pexpect.spawn(
        str(pool.programs / "gpuyard"),
        remote_words(pool, *words)[1:],
        env=env,
        cwd=pool.laptop.folder,
        encoding="utf-8",
        timeout=60,
        dimensions=(30, 200),
    )


def all_free(*hosts):
    return all(state == "free" for host in hosts for state in host.gpu_states())


def queue(host):
    return host.json("queue")["queue"]


@pytest.mark.parametrize("shell", START_UP)
def test_a_command_runs_after_the_login_files_and_exactly_as_typed(pool, shell):
    add_lived_in(pool, shell)
    assert pool.remote("run", "--index", "1", "--", "train").stdout == "on 1 with 0027\n"

    words = [b"", b"a b", b"it's", b'"$HOME"', b"two\nlines", b"!!", b"\\", b"*", b"~", b"%s", b"--help", b"\xff\xfe"]
    ran = pool.remote("run", "--", "printf", "%s\\0", *map(os.fsdecode, words), text=False)
    assert ran.stdout == b"".join(word + b"\0" for word in words)
    assert b"Welcome" not in ran.stderr
    assert b"Beware" not in ran.stderr


@pytest.mark.parametrize("shell", START_UP)
def test_a_shell_has_its_booking_and_the_hook_whatever_its_files_do(pool, shell):
    host = add_lived_in(pool, shell)
    terminal = on_terminal(pool, "activate", "--index", "1", "--name", "it's mine")
    terminal.expect("job e1 is on g1, with GPU 1")
    terminal.expect_exact("(genv) ")
    terminal.sendline("train; pwd")
    terminal.expect(f"on 1 with 0027\\s+{pool.laptop.folder}")
    assert host.report("e1")["name"] == "it's mine"
    if shell != "/bin/tcsh":
        terminal.sendline("genv deactivate")
        terminal.expect("job e1 ended")
    terminal.sendline("exit 3")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 3
    eventually(lambda: all_free(host))


def test_a_shell_books_nothing_unless_asked_and_is_refused_like_a_local_one(pool):
    pool.add("g1")
    ran = pool.remote("activate", "--no-prompt", feed='echo "[${CUDA_VISIBLE_DEVICES-unset}]"\n')
    assert "[]" in ran.stdout
    assert "(genv)" not in ran.stderr
    assert "only 2 GPUs" in pool.remote("activate", "--gpus", 3, status=1).stderr


def test_login_files_that_never_come_back_cost_a_note(pool):
    host = pool.add("g1")
    (host.folder / ".profile").write_text("exit\n")
    pool.laptop.env["SLURM_JOB_ID"] = "7"  # A job here does not limit the GPUs there.
    ran = pool.remote("run", "--", *WHERE)
    assert ran.stdout.split()[1] == "0"
    assert "runs without them" in ran.stderr


def test_streams_stay_apart_and_whole(pool):
    pool.add("g1")
    data = random.Random(1).randbytes(5_000_000) + b"\r\n~.\x03\x04"
    ran = pool.remote("run", "--", "sh", "-c", r"printf 'E\377\r\n' >&2; cat", feed=data, text=False)
    assert ran.stdout == data
    assert b"\nE\xff\r\n" in ran.stderr

    line = shlex.join(remote_words(pool, "run", "--", "yes"))
    assert pool.laptop.call("bash", "-c", f"yes | {line} | head -1; echo ${{PIPESTATUS[1]}}").stdout == "y\n141\n"
    assert "No space left" in pool.laptop.call("sh", "-c", f"{line} hello >/dev/full", status=None).stderr


def test_the_directory_is_the_same_or_else_home(pool):
    host = pool.add("g1")
    assert pool.remote("run", "--", "pwd").stdout == f"{pool.laptop.folder}\n"
    # A path that means another folder to every process.
    line = shlex.join(remote_words(pool, "run", "--", "pwd"))
    ran = pool.laptop.call("sh", "-c", f"exec 9<.; exec env PWD=/proc/self/fd/9 {line}")
    assert ran.stdout == f"{host.folder}\n"
    assert f"so this starts in {host.folder}" in ran.stderr


@pytest.mark.parametrize(("script", "status"), [("exit 125", 125), ("exit 255", 255), ("kill $$", -signal.SIGTERM)])
def test_the_status_comes_back_and_nothing_runs_twice(pool, script, status):
    pool.add("g1")
    pool.add("g2")
    pool.remote("run", "--", "sh", "-c", f"echo ran >>runs; {script}", status=status)
    assert (pool.laptop.folder / "runs").read_text() == "ran\n"


def test_mistakes_start_nothing(pool):
    host = pool.add("g1")
    assert "--gpus" in pool.remote("run", "--gpus", "many", "--", "true", status=125).stderr
    assert "no host answered" in pool.remote("run", "--", "true", hosts="down", status=125).stderr
    assert "command not found" in pool.remote("run", "--detach", "--", "trian", status=125).stderr
    assert "only 2 GPUs" in pool.remote("run", "--wait", "--gpus", 3, "--", "true", status=125).stderr
    assert host.json("jobs")["jobs"] == []
    assert "command not found" in pool.remote("run", "--", "trian", status=127).stderr


def test_the_tightest_host_that_fits_is_chosen(pool):
    big, small, shared = pool.add("big", "4x80GiB"), pool.add("small", "1x16GiB"), pool.add("shared", "2x16GiB")
    shared.start_job("sleep", 600, gpus=1, flags=["--gpu-memory", "4GiB"])

    def chosen(*flags):
        return pool.remote("run", *flags, "--", *WHERE, hosts="down,big,small,shared").stdout.split()

    assert chosen() == [small.folder.name, "0"]
    assert chosen("--gpu-memory", "4GiB") == [shared.folder.name, "0"]
    assert chosen("--gpus", 2) == [big.folder.name, "0,1"]
    assert chosen("--min-memory", "40GiB") == [big.folder.name, "0"]
    assert "in its name" in pool.remote("run", "--gpu-type", "voodoo", "--", "true", status=125).stderr


def test_a_host_where_the_quota_is_spent_is_passed_over(pool):
    strict, other = pool.add("strict", config="[limits]\nmax_gpus = 1\n"), pool.add("other", "4x16GiB")
    strict.start_job("sleep", 600, gpus=1)
    assert pool.remote("run", "--", *WHERE).stdout.split()[0] == other.folder.name


def test_racing_clients_get_a_gpu_each_and_the_rest_are_refused(pool):
    hosts = [pool.add("g1"), pool.add("g2")]
    script = f"{WHERE[2]}; exec sleep 600"
    clients = [pool.laptop.start(*remote_words(pool, "run", "--", "sh", "-c", script)) for _ in range(6)]
    places = [client.stdout.readline() for client in clients]
    assert sorted(filter(None, places)) == sorted(f"{host.folder.name} {gpu}\n" for host in hosts for gpu in (0, 1))
    for client in (client for client, place in zip(clients, places, strict=True) if not place):
        assert client.wait(30) == 125
        assert re.search(r"\[g\d\] cannot book 1 GPU.*\n  GPU 0.*held by", client.stderr.read())


def test_waiting_takes_the_first_host_that_frees_up_and_keeps_its_turn_there(pool):
    first, second = pool.add("g1", "1x16GiB"), pool.add("g2", "1x16GiB")
    first.start_job("sleep", 600, gpus=1)
    holder = second.start_job("sleep", 600, gpus=1)

    def record(name):
        return ["--wait", "--", "sh", "-c", f"echo {name} >>{second.folder}/order"]

    second.start("gpuyard", "run", *record("earlier"))
    eventually(lambda: len(queue(second)) == 1)
    client = pool.laptop.start(*remote_words(pool, "run", *record("remote")))
    eventually(lambda: len(queue(second)) == 2 and len(queue(first)) == 1)
    later = second.start("gpuyard", "run", *record("later"))
    eventually(lambda: len(queue(second)) == 3)
    holder.terminate()

    assert client.wait(60) == later.wait(60) == 0
    assert (second.folder / "order").read_text().split() == ["earlier", "remote", "later"]
    assert "g2: waiting, place 2 of 2" in client.stderr.read()
    eventually(lambda: queue(first) == [])


def test_a_waiting_sweep_runs_each_command_once(pool):
    hosts = [pool.add("g1", "1x16GiB"), pool.add("g2", "1x16GiB")]
    script = 'mkdir "$HOME/busy" && echo "$0" >>runs && sleep 0.3 && rmdir "$HOME/busy"'
    clients = [pool.laptop.start(*remote_words(pool, "run", "--wait", "--", "sh", "-c", script, n)) for n in range(6)]
    assert [client.wait(100) for client in clients] == [0] * 6
    assert sorted((pool.laptop.folder / "runs").read_text().split()) == list("012345")
    eventually(lambda: all_free(*hosts))


def test_ctrl_c_leaves_the_line(pool):
    host = pool.add("g1", "1x16GiB")
    host.start_job("sleep", 600, gpus=1)
    client = pool.laptop.start(*remote_words(pool, "run", "--wait", "--", "true"))
    eventually(lambda: queue(host))
    client.send_signal(signal.SIGINT)
    assert client.wait(20) == -signal.SIGINT
    eventually(lambda: queue(host) == [])


def test_ctrl_c_reaches_a_command_that_reads_none_of_its_input(pool):
    pool.add("g1")
    script = "import time\ntry: print(flush=True); time.sleep(600)\nexcept KeyboardInterrupt: print('saved'); exit(9)"
    with open("/dev/zero") as endless:
        client = pool.laptop.start(*remote_words(pool, "run", "--", PYTHON, "-c", script), stdin=endless)
    client.stdout.readline()
    os.killpg(client.pid, signal.SIGINT)
    assert (client.stdout.read(), client.wait(20)) == ("saved\n", 9)


def test_a_terminal_passes_on_keys_its_size_and_ctrl_c(pool):
    pool.add("g1")
    terminal = on_terminal(pool, "run", "--", "sh", "-c", 'while stty size; do read -r line; echo "got $line"; done')
    terminal.expect("30 200")
    terminal.setwinsize(40, 120)
    terminal.sendline("é")
    terminal.expect("got é\\s+40 120")
    terminal.sendintr()
    terminal.expect("SIGINT")
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert terminal.signalstatus == signal.SIGINT


def test_a_broken_connection_ends_the_job_and_its_booking(pool):
    host = pool.add("g1")
    cut, killed = start_holding(pool), start_holding(pool)
    os.kill(children_of(cut.pid)["ssh"], signal.SIGKILL)
    killed.kill()
    assert cut.wait(20) == 255
    assert "lost g1" in cut.stderr.read()
    eventually(lambda: all_free(host) and not is_running(cut.job) and not is_running(killed.job))


def test_the_printed_tunnel_names_the_host_as_the_user_does_and_reaches_the_page(pool):
    host = pool.add("g1")
    user = subprocess.check_output(["id", "-un"], text=True).strip()
    pool.alias("g1", "User nobody-of-that-name")
    said = pool.laptop.gpuyard("remote", "-H", f"g1:{host.port}", "-l", user, "run", "--", "true").stderr
    port = urlsplit(host.url).port
    tunnel = shlex.split(re.search(r"on your own computer:\s+\$ (.*)", said)[1])
    assert tunnel == ["ssh", "-L", f"{port}:127.0.0.1:{port}", "-p", str(host.port), f"{user}@g1"]

    # Here both ends share one loopback, so the near end needs another port.
    near = free_port()
    pool.laptop.start("ssh", "-N", "-L", f"{near}:127.0.0.1:{port}", *tunnel[3:])
    eventually(lambda: listening(near))
    assert json.loads(fetch(f"http://127.0.0.1:{near}/api/v1/jobs/e1")[2])["name"] == "true"


def test_a_laptop_that_sleeps_in_line_keeps_no_gpu(pool):
    host = pool.add("g1", "1x16GiB")
    holder = host.start_job("sleep", 600, gpus=1)
    client = pool.laptop.start(*remote_words(pool, "run", "--wait", "--", "touch", "ran"))
    eventually(lambda: queue(host))
    client.send_signal(signal.SIGSTOP)
    holder.terminate()
    eventually(lambda: len(host.json("jobs")["jobs"]) == 2)
    eventually(lambda: all_free(host), seconds=40)
    client.send_signal(signal.SIGCONT)
    assert client.wait(30) == 125
    assert "given back" in client.stderr.read()
    assert not (pool.laptop.folder / "ran").exists()
