"""What the daemon does by itself about breaches of [enforce], and at the end of a --time."""

import os
import shutil
import signal

import pytest
from harness import ADA, BEN, REPOSITORY, eventually, is_running
from offenders import IGNORING_SIGTERM, Shell, Terminal, incidents, record, start_enforcing
from shells import INIT


def test_the_owner_is_warned_everywhere_and_then_the_newest_process_is_stopped(machine):
    notes = machine.folder / "notes"
    note = 'echo "$GPUYARD_NOTIFY_ACTION $GPUYARD_NOTIFY_JOB $GPUYARD_NOTIFY_TEXT" >> "$0"'
    start_enforcing(machine, f"env_memory = 'stop'\ngrace = '500ms'\nnotify = ['/bin/sh', '-c', '{note}', '{notes}']")
    shell = Shell(machine).activate(memory="4GiB")
    older = shell.start(0, "3GiB")
    newer = shell.start(0, "2GiB", prefix=IGNORING_SIGTERM)

    eventually(lambda: not is_running(newer))
    assert is_running(older)
    why = f"job {shell.id} uses 5.0 GiB on GPU 0, which is 1.0 GiB over the 4.0 GiB that it booked"
    assert shell.terminal.shows(f"warning: {why}; if that lasts 0.5 s, process {newer} (gpuyard-workloa) will be")
    assert shell.terminal.shows(f"sent SIGKILL to process {newer}")
    actions = ["warned", "terminated", "killed"]
    assert record(machine) == [("env_memory", action) for action in actions]
    assert [event["kind"] for event in machine.report(shell.id)["events"] if why in event["text"]] == actions
    assert machine.log.read_text().count(why) == 3
    eventually(lambda: notes.exists() and notes.read_text().count(f" {shell.id} ") >= 3)
    assert all(why in line for line in notes.read_text().splitlines())

    machine.stop_daemon(signal.SIGKILL)
    start_enforcing(machine)
    assert machine.gpuyard("enforce", "--log").stdout.count(why) == 3


@pytest.mark.root
def test_an_intruder_and_the_holder_are_told_and_each_sees_only_their_own_record(node):
    ada = Shell(node, ADA).activate()
    ben = Shell(node, BEN)
    stray = ben.start(0, "1GiB")
    assert ben.terminal.shows(f"is on GPU 0 without a booking; it is held by {ADA}")
    assert ada.terminal.shows(f"job {ada.id} shares GPU 0 with a process that has no booking: process {stray}")
    assert record(node, user=ADA) == [("non_env_processes", "told-holder")]
    assert record(node, user=BEN) == [("non_env_processes", "warned")]
    assert len(record(node)) == 2
    assert is_running(stray)


@pytest.mark.root
def test_nothing_is_written_to_a_terminal_that_is_not_the_offenders(node):
    adas = Terminal(ADA)
    node.start_unbooked(0, user=BEN, **adas.as_controlling())
    assert eventually(lambda: incidents(node))[0]["on_terminal"] is False
    assert adas.text() == ""


def test_display_servers_and_exempt_programs_are_never_signalled(machine):
    for name in ("Xorg", "ollama", "served", "other"):
        shutil.copy(machine.programs / "gpuyard-workload", machine.folder / name)
    exempt = f"exempt_programs = ['ollama', '{machine.folder}/served', '/opt/other']"
    start_enforcing(machine, f"non_env_processes = 'stop'\ngrace = '500ms'\n{exempt}")
    # Root's display server is not even reported.
    shell = Shell(machine, None if os.geteuid() else ADA)
    spared = [shell.start(0, "5GiB", program=f"./{name}") for name in ("Xorg", "ollama", "served")]
    spared.append(shell.start(0, "100MiB", "--display"))
    assert shell.terminal.shows("gpuyard stops nothing that looks like a display or MPS server")
    other = shell.start(0, "100MiB", program="./other")
    eventually(lambda: not is_running(other))
    assert all(map(is_running, spared))
    assert [one["pids"] for one in incidents(machine) if one["action"] != "warned"] == [[other]]


def test_a_program_that_is_exempt_by_a_link_stays_so_through_an_upgrade(machine):
    link = machine.folder / "server"
    for name in ("server-1", "server-2"):
        shutil.copy(machine.programs / "gpuyard-workload", machine.folder / name)
    link.symlink_to("server-1")
    start_enforcing(machine, f"non_env_processes = 'stop'\ngrace = '500ms'\nexempt_programs = ['{link}']")
    shell = Shell(machine)
    old = shell.start(0, "1GiB", program="./server")
    link.unlink()
    link.symlink_to("server-2")
    new = shell.start(0, "1GiB", program="./server")
    other = shell.start(0, "1GiB")
    eventually(lambda: not is_running(other))
    assert is_running(old)
    assert is_running(new)


def test_an_exemption_that_could_match_nothing_is_refused(machine):
    config = machine.folder / "gpuyard.toml"
    config.write_text("[enforce]\nexempt_programs = ['bin/ollama']")
    assert "write a full path" in machine.call(*machine.daemon_command("--config", config), status=2).stderr


def test_a_job_that_attaches_again_gets_the_card_that_it_is_still_on(node):
    shell = Shell(node).activate()
    shell.start(0, "1GiB")
    advice = f"devices attach --job {shell.id} --index 0"
    for attach in (f"devices attach --job {shell.id}", advice):
        node.gpuyard("devices", "detach", "--job", shell.id)
        assert shell.terminal.shows(f"Book it with `gpuyard {advice}`")
        assert node.gpuyard(*attach.split()).stdout == "0\n"
        assert "configuration find nothing" in node.gpuyard("enforce", "--dry-run").stdout


@pytest.mark.root
@pytest.mark.parametrize("exemption", ["exempt_users = ['root']", "exempt_groups = ['root']", "exempt_groups = [0]"])
def test_an_exempt_user_is_not_even_warned(machine, exemption):
    start_enforcing(machine, f"non_env_processes = 'stop'\ngrace = 0\n{exemption}")
    exempt = Shell(machine).start(0, "1GiB")
    assert machine.start_unbooked(0, user=BEN).wait(20) == -signal.SIGTERM
    assert is_running(exempt)
    assert {one["uid"] for one in incidents(machine)} == {BEN}


def test_a_job_that_its_shell_has_left_is_still_warned_on_the_terminal(machine):
    start_enforcing(machine, "idle_after = '3s'")
    shell = Shell(machine).activate()
    shell.start(0, "1GiB")
    machine.gpuyard("envs", "deactivate", "--pid", shell.process.pid)
    assert shell.terminal.shows(f"warning: job {shell.id} has left its GPU idle")


@pytest.mark.root
def test_a_daemon_without_root_says_what_it_cannot_do(machine):
    start_enforcing(machine, "env_memory = 'stop'\ngrace = 0", "--socket", machine.socket, user=ADA)
    assert "other users' processes cannot be stopped" in machine.log.read_text()
    assert "runs without root" in machine.gpuyard("doctor", status=None, user=BEN).stdout
    ben = Shell(machine, BEN).activate(memory="1GiB")
    over = ben.start(0, "2GiB")
    [warning] = eventually(lambda: incidents(machine, user=BEN))
    assert "cannot stop another user's process (not shown on a terminal" in warning["text"]
    asked = machine.gpuyard("enforce", "--interval", "0", user=BEN)
    assert "Terminating" not in asked.stdout
    assert "without root" in asked.stderr
    assert is_running(over)


def test_a_run_is_warned_and_ended_on_time_whatever_the_rules_and_the_interval(machine):
    start_enforcing(machine, f"grace = '1s'\nexempt_users = [{os.getuid()}]", "--interval", "5m")
    terminal = Terminal()
    command = [*IGNORING_SIGTERM.split(), "sleep", "600"]
    job = machine.start_job(*command, gpus=1, flags=["--time", "4s"], **terminal.as_controlling())
    assert job.wait(20) == -signal.SIGKILL
    assert terminal.shows(f"For more, run `gpuyard extend {job.id} 1h`")
    assert f"the --time of job {job.id} ran out" in job.stderr.read()
    assert record(machine) == [("time", "warned"), ("time", "terminated"), ("time", "killed")], machine.log.read_text()


@pytest.mark.parametrize("booking", ["gpuyard run --", f"{INIT}; genv activate --gpus 1;"])
def test_the_end_of_a_runs_time_reaches_what_has_booked_inside_it_and_no_further(node, booking):
    beside = node.start_job("sleep", "600", gpus=1)
    job = node.start_job("bash", "-c", f"{booking} sh -c 'echo $$; exec sleep 600'; true", flags=["--time", "3s"])
    inner = int(job.stdout.readline())
    assert job.wait(20) == -signal.SIGTERM
    eventually(lambda: not is_running(inner) and node.gpu_states() == ["booked", "free"])
    assert beside.poll() is None


def test_the_end_of_a_runs_time_spares_a_tmux_server_and_its_other_panes(node):
    tmux = f"tmux -f /dev/null -S {node.folder}/tmux"
    job = node.start_job("sh", "-c", f"{tmux} new -d sleep 600; echo; exec sleep 600", gpus=1, flags=["--time", "3s"])
    job.stdout.readline()
    try:
        node.call(*tmux.split(), "new", "-d", "sleep", "600")
        panes = node.call(*tmux.split(), "list-panes", "-a", "-F", "#{pane_pid}").stdout.split()
        assert job.wait(20) == -signal.SIGTERM
        eventually(lambda: node.gpu_states() == ["free", "free"])
        assert [is_running(pane) for pane in panes] == [True, True]
    finally:
        node.call(*tmux.split(), "kill-server", status=None)


@pytest.mark.root
def test_what_a_job_runs_as_another_user_without_its_variables_is_no_intruder(machine):
    """As under sudo."""
    start_enforcing(machine, "non_env_processes = 'stop'\ngrace = 0")
    kept = 'GPUYARD_SIMULATION="$GPUYARD_SIMULATION" CUDA_VISIBLE_DEVICES=0'
    workload = f"{machine.programs}/gpuyard-workload --gpu-memory 1GiB --seconds 2"
    report = machine.run_job("sh", "-c", f"env -i {kept} setpriv --reuid {BEN} {workload}; exit $?", gpus=1)
    assert report["gpus"][0]["peak_memory_bytes"] == 1 << 30
    assert incidents(machine) == []


@pytest.mark.parametrize(
    ("shell", "snippet"), [("sh -u", "sh"), ("bash --norc -u", "sh"), ("zsh -f", "sh"), ("fish -N", "fish")]
)
def test_the_login_snippet_hides_gpus_only_outside_jobs(machine, shell, snippet):
    text = f"{'source' if snippet == 'fish' else '.'} {REPOSITORY}/deploy/login/gpuyard.{snippet}; env"

    def login(*flags, **variables):
        ran = machine.call(*shell.split(), *flags, "-c", text, env=variables)
        return [line for line in ran.stdout.splitlines() if line.startswith("CUDA_")], "gpuyard run" in ran.stderr

    assert login() == (["CUDA_VISIBLE_DEVICES="], False)
    assert login("-i") == (["CUDA_VISIBLE_DEVICES="], True)
    assert login("-i", CUDA_VISIBLE_DEVICES="1", GPUYARD_JOB_ID="e99999") == (["CUDA_VISIBLE_DEVICES=1"], False)
    assert login("-i", SLURM_JOB_ID="7") == ([], False)
