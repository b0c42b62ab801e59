"""Faults of the history's disk and file, while jobs run."""

import contextlib
import signal
import sqlite3
import time

import pytest
from harness import eventually, fetch
from offenders import Shell
from witnesses import Witnesses


@pytest.fixture
def disk(machine):
    """A small ext4 file system of its own as the state folder. The simulated driver's files lie outside it."""
    image, simulation = machine.folder / "image", machine.state / "simulation"
    machine.state.mkdir()
    machine.call("/usr/sbin/mkfs.ext4", "-q", "-m0", image, "16M")
    machine.call("mount", "-o", "loop", image, machine.state)
    simulation.mkdir()
    machine.call("mount", "-t", "tmpfs", "none", simulation)
    yield machine
    machine.call("/usr/sbin/fsfreeze", "--unfreeze", machine.state, status=None)
    machine.end_processes()
    machine.call("umount", "--lazy", machine.state)


def assert_refuses_bookings_and_still_answers(machine, witnesses, cause):
    refusal = eventually(lambda: (ran := machine.gpuyard("run", "--", "true", status=None)).returncode and ran)
    assert (refusal.returncode, cause in refusal.stderr) == (125, True), refusal.stderr
    eventually(lambda: machine.gpu_states() == ["booked", "free"])
    witnesses.await_samples()


@pytest.mark.root
def test_a_full_disk(disk):
    witnesses = Witnesses(disk)
    disk.call("dd", "if=/dev/zero", f"of={disk.state}/ballast", "bs=1k", "conv=fsync", status=1)
    assert_refuses_bookings_and_still_answers(disk, witnesses, "free some space")
    (disk.state / "ballast").unlink()
    witnesses.check()


@pytest.mark.root
def test_a_disk_that_takes_no_writes(disk):
    witnesses = Witnesses(disk)
    # A file system with open files cannot be remounted read-only and back, but this refuses the same writes.
    files = [disk.state, disk.state / "history.db", disk.state / "history.db-wal"]
    disk.call("chattr", "+i", *files)
    assert_refuses_bookings_and_still_answers(disk, witnesses, "cannot use the history")
    disk.call("chattr", "-i", *files)
    witnesses.check()


@pytest.mark.root
def test_a_file_system_that_hangs(disk):
    witnesses = Witnesses(disk)
    disk.call("/usr/sbin/fsfreeze", "--freeze", disk.state)
    refusal = disk.gpuyard("run", "--", "touch", "ran", status=125)
    assert "its disk hangs" in refusal.stderr
    assert disk.gpu_states()[0] == "booked"
    assert f'job_id="{witnesses.job.id}"' in fetch(f"{disk.url}/metrics")[2]
    disk.call("/usr/sbin/fsfreeze", "--unfreeze", disk.state)
    eventually(lambda: disk.gpu_states() == ["booked", "free"])
    assert "nothing was sampled for 1" not in witnesses.check()
    assert not (disk.folder / "ran").exists()


def page_of(path, table):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]).fetchone()[0]


@pytest.mark.parametrize("part", ["running", "jobs_by_id", "header", "everything"])
def test_a_damaged_history_is_set_aside_and_no_booking_lost(machine, part):
    witnesses = Witnesses(machine)
    began = time.monotonic()
    machine.stop_daemon()
    path = machine.state / "history.db"
    damaged = bytearray(path.read_bytes())
    from_the_start = {"header": 100, "everything": len(damaged)}.get(part)
    start, size = (0, from_the_start) if from_the_start else ((page_of(path, part) - 1) * 4096, 4096)
    damaged[start : start + size] = b"x" * size
    path.write_bytes(damaged)
    (machine.state / "history.db.damaged-1").write_text("an earlier one")
    witnesses.start_daemon()
    machine.gpuyard("report", "e1", status=None)
    assert "history.db.damaged-2" in machine.log.read_text()
    assert (machine.state / "history.db.damaged-1").read_text() == "an earlier one"
    aside = (machine.state / "history.db.damaged-2").read_bytes()
    assert aside == damaged
    if part == "everything":
        assert "it was found damaged" in machine.gpuyard("report", "e1", status=1).stderr
    told = witnesses.check(time.monotonic() - began, finished_is_kept=part != "everything")
    assert ("the history was damaged" in told) == (part in ("running", "everything"))


@pytest.mark.root
def test_a_damaged_history_without_room_to_salvage_it_is_left_as_it_is(disk):
    disk.start_daemon()
    disk.run_job("true")
    disk.stop_daemon()
    with (disk.state / "history.db").open("r+b") as history:
        history.write(b"X")
    disk.call("dd", "if=/dev/zero", f"of={disk.state}/ballast", "bs=1k", "conv=fsync", status=1)
    assert "free that much" in disk.call(*disk.daemon_command(), status=1).stderr
    assert [file.name for file in disk.state.glob("history.db.*")] == []
    (disk.state / "ballast").unlink()
    disk.start_daemon()
    assert disk.report("e1")["outcome"] == "exit 0"


def test_a_holder_that_joined_later_keeps_a_booking_that_the_history_lost(node):
    first, second = (Shell(node).activate(eid="ours") for _ in range(2))
    first.process.kill()
    node.stop_daemon(signal.SIGKILL)
    for file in node.state.glob("history.db*"):
        file.unlink()
    node.start_daemon("--simulate", "2x16GiB")
    eventually(lambda: [one["holders"] for one in node.json("envs")["environments"]] == [[second.process.pid]])


def test_a_history_that_is_deleted_costs_no_booking_and_no_id(machine):
    witnesses = Witnesses(machine)
    newest = machine.run_job("true")["id"]
    began = time.monotonic()
    machine.stop_daemon(signal.SIGKILL)
    for file in machine.state.glob("history.db*"):
        file.unlink()
    witnesses.start_daemon()
    assert int(machine.run_job("true")["id"][1:]) > int(newest[1:])
    witnesses.check(time.monotonic() - began, finished_is_kept=False)
    assert len(list((machine.state / "bookings").iterdir())) == 1
