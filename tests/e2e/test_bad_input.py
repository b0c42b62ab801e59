"""Bad input gets one clear line and a non-zero exit, and loses nothing."""

import contextlib
import os
import sqlite3
from urllib.parse import urlsplit

import pytest
from harness import ADA


def refusal(machine, *words, **options):
    ran = machine.call(*words, status=None, **options)
    assert ran.returncode > 0
    assert ran.stdout == ""
    (line,) = ran.stderr.splitlines()
    assert line.startswith("gpuyard: ")
    return line


def test_commands(node):
    node.run_job("true")
    for words, cause in [
        (["report", "e99"], "there is no job 'e99'"),
        (["export", "\x1b[2J"], "there is no job"),
        (["report"], "ID is required"),
        (["report", "e1", "--html", "missing/page.html"], "cannot write missing/page.html"),
        (["jobs", "--since", "soon"], "cannot read the time 'soon'"),
        (["jobs", "--limit", "many"], "cannot read --limit 'many'"),
        (["jobs", "--cursor", "x"], "cannot read the cursor"),
        (["jobs", "--colour"], "--colour"),
        (["rnu"], "Did you mean `gpuyard run`?"),
        (["run"], "a command to run is required"),
        (["run", "--gpus", "-1", "--", "true"], "cannot read --gpus '-1'"),
    ]:
        assert cause in refusal(node, "gpuyard", *words)
    assert "cannot write the output" in refusal(node, "sh", "-c", "gpuyard export e1 >/dev/full")


def test_no_daemon_at_the_socket(machine):
    assert "unset GPUYARD_SOCKET" in refusal(machine, "gpuyard", "jobs")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--interval", "fast"], "cannot read the duration 'fast'"),
        (["--simulate", "2xbig"], "2xbig"),
        (["--listen", "9847"], "write HOST:PORT"),
        (["--config", "missing.toml"], "cannot read the configuration missing.toml"),
        (["--config", "/dev/zero"], "too large for a configuration file"),
        (["--socket", "x" * 120], "a socket's path must have"),
        (["--state-dir", "/etc/passwd"], "Not a directory"),
    ],
)
def test_daemon_flags(machine, flags, cause):
    assert cause in refusal(machine, *machine.daemon_command(*flags))


def test_a_file_in_the_sockets_place_is_kept(machine):
    machine.socket.write_text("notes")
    assert "is not a socket" in refusal(machine, *machine.daemon_command())
    assert machine.socket.read_text() == "notes"


def test_a_second_daemon_disturbs_nothing(node):
    elsewhere = ["--socket", "other.sock", "--state-dir", "other"]
    assert "is locked by another" in refusal(node, *node.daemon_command(*elsewhere[:2]))
    assert "is locked by another" in refusal(node, *node.daemon_command(*elsewhere[2:]))
    assert "already in use" in refusal(node, *node.daemon_command(*elsewhere, "--listen", urlsplit(node.url).netloc))
    assert node.run_job("true", gpus=1)["exit_code"] == 0


def test_a_read_only_state_folder(machine):
    machine.state.mkdir(mode=0o555)
    user = ADA if os.geteuid() == 0 else None
    assert "cannot write to the state folder" in refusal(machine, *machine.daemon_command(), user=user)


def test_a_history_that_is_newer_or_locked_is_left_as_it_is(node):
    node.run_job("true")
    node.stop_daemon()
    path = node.state / "history.db"
    whole = path.read_bytes()
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("BEGIN EXCLUSIVE")
        assert "close the other program" in refusal(node, *node.daemon_command())
        database.execute("PRAGMA user_version = 99")
        database.execute("COMMIT")
    newer = path.read_bytes()
    assert "from a newer version" in refusal(node, *node.daemon_command())
    assert path.read_bytes() == newer
    path.write_bytes(whole)
    node.start_daemon()
    assert node.report("e1")["exit_code"] == 0
