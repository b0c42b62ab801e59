"""Jobs that run without their owner: submit, logs, wait, cancel and rerun."""

import json
import os
import re
import shutil
import signal
import sqlite3
import stat
from pathlib import Path

import pexpect
import pytest
from harness import ADA, BEN, eventually, is_running

# It ends when the test says so, or when the test's folder has gone.
HOLD = 'echo "$GPUYARD_JOB_ID" >>ran; while [ ! -e go ] && [ -e ran ]; do sleep 0.05; done'


def submit(machine, *words, **options):
    return machine.gpuyard("submit", *words, **options).stdout.removesuffix("\n")


def ran(machine):
    path = machine.folder / "ran"
    return path.read_text().split() if path.exists() else []


def helpers(machine, kind="internal-"):
    """The runners and starters that were started from this machine's folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
            is_ours = len(words) > 1 and re.fullmatch(rb"internal-(runner|starter)", words[1])
            if is_ours and kind.encode() in words[1] and bytes(machine.folder) in (process / "environ").read_bytes():
                found += [int(process.name)] if (process / "comm").read_text() == "gpuyard\n" else []
        except OSError:
            continue
    return found


@pytest.fixture(autouse=True)
def no_helper_is_left(machine):
    yield
    for pid in helpers(machine, "runner") + helpers(machine):
        if is_running(pid):
            os.kill(pid, signal.SIGKILL)


def home_of(machine, user):
    home = machine.folder / f"home-{user}"
    home.mkdir()
    os.chown(home, user, user)
    return {"user": user, "env": {"HOME": str(home)}}


def test_a_sweep_from_submission_to_rerun(node):
    script = "echo seed {task} of $GPUYARD_ARRAY_ID, $GPUYARD_TASK_ID; test {task} != 4 -o -e mended"
    assert submit(node, "--name", "lr", "--array", "1-6", "--", "sh", "-c", script) == "e1"
    assert node.gpuyard("wait", "e1", status=1).stdout == "array e1 (lr): 5 succeeded, 1 failed\n"
    assert re.search(r"\Ae1 +lr .* 5 succeeded, 1 failed  -\n\Z", node.gpuyard("jobs").stdout.partition("\n")[2])
    assert [job["id"] for job in node.json("jobs", "--name", "lr", "--state", "failed")["jobs"]] == ["e1_4"]
    assert node.json("jobs", "--name", "other")["jobs"] == []
    array = node.report("e1")
    assert (array["id"], array["state"], array["array_summary"]["tasks"]) == ("e1", "failed", 6)
    assert [(group["state"], group["tasks"]) for group in array["task_states"]] == [
        ("succeeded", "1-3,5-6"),
        ("failed", "4"),
    ]
    log = node.gpuyard("logs", "E1_4").stdout
    assert log.startswith("seed 4 of e1, 4\ngpuyard: job e1_4 (lr) ended after")
    assert log.endswith("/job/e1_4\n")
    assert node.gpuyard("logs", "e1").stdout.count("==> e1_") == 6

    (node.folder / "mended").touch()
    assert node.gpuyard("rerun", "--failed", "e1").stdout == "e2\n"
    assert node.json("wait", "last")["jobs"][0]["task_states"] == [{"state": "succeeded", "count": 1, "tasks": "4"}]
    assert node.gpuyard("rerun", "e1_2").stdout == "e3_2\n"
    assert node.gpuyard("logs", "-f", "last").stdout.startswith("seed 2 of e3, 2\n")
    eventually(lambda: not helpers(node))


def test_a_job_runs_as_it_was_submitted(node):
    (node.folder / "a place").mkdir()
    first = submit(node, "--gpus", 2, "sh", "-c", HOLD, env={"ONLY_FIRST": "1"})
    show = 'pwd; umask; ulimit -n; nice; echo "${ONLY_FIRST-unset} $ODD|$1|$GPUYARD_JOB_URL"; cat; touch made'
    line = "cd 'a place'; umask 027; ulimit -Sn 321; ODD=$(printf 'x\\n\\377') "
    line += "nice -n 3 gpuyard submit --json sh -c \"$0\" sh '{task} $x'"
    job = json.loads(node.call("sh", "-c", line, show).stdout)
    assert node.report(job["id"])["state"] == "waiting"
    (node.folder / "go").touch()
    node.gpuyard("wait", first, job["id"])
    log = Path(job["log"])
    expected = f"{node.folder}/a place\n0027\n321\n{os.nice(0) + 3}\nunset x\n\xff|{{task}} $x|{job['url']}\n"
    assert log.read_bytes().startswith(expected.encode("latin-1"))
    assert stat.S_IMODE((node.folder / "a place/made").stat().st_mode) == 0o640
    assert [stat.S_IMODE(path.stat().st_mode) for path in (log, log.parent)] == [0o600, 0o700]


def test_jobs_outlive_the_login_the_daemon_and_the_runner(node):
    login = pexpect.spawn("sh", env=node.env, cwd=node.folder, timeout=20)
    login.sendline(f"gpuyard submit --array 1-12 -- sh -c '{HOLD}'")
    login.expect("submitted 12 jobs: http")
    login.close(force=True)
    eventually(lambda: len(ran(node)) == 2)
    os.kill(helpers(node, "runner")[0], signal.SIGKILL)
    node.stop_daemon(signal.SIGKILL)
    (node.folder / "go").touch()
    node.start_daemon("--simulate", "2x16GiB")
    # No command is given meanwhile, so the jobs themselves must bring the runner back.
    eventually(lambda: len(ran(node)) == 12)
    assert node.gpuyard("wait", "e1").stdout == "array e1 (sh): 12 succeeded\n"
    assert sorted(ran(node)) == sorted(f"e1_{task}" for task in range(1, 13))


def test_jobs_outlive_an_upgrade(node):
    installed = node.folder / "installed"
    shutil.copytree(node.programs.parent, installed, symlinks=True)
    program = installed / "bin/gpuyard"
    node.call(program, "submit", "--array", "1-9", "--", "sh", "-c", HOLD)
    eventually(lambda: len(ran(node)) == 2)
    shutil.copy(program, installed / "bin/new")
    (installed / "bin/new").rename(program)
    node.stop_daemon()
    node.start_daemon("--simulate", "2x16GiB")
    (node.folder / "go").touch()
    assert node.gpuyard("wait", "e1").stdout == "array e1 (sh): 9 succeeded\n"


def test_after_a_reboot_waiting_jobs_go_on_with_the_next_command(node):
    submit(node, "--array", "1-8", "--", "sh", "-c", f"echo $$ >>pids; {HOLD}")
    eventually(lambda: len(ran(node)) == 2)
    node.stop_daemon(signal.SIGKILL)
    for pid in helpers(node, "runner") + helpers(node, "starter") + (node.folder / "pids").read_text().split():
        os.kill(int(pid), signal.SIGKILL)
    with sqlite3.connect(node.state / "history.db") as history:
        history.execute("UPDATE running SET resume_state = json_set(resume_state, '$.boot', 'earlier')")
    history.close()
    (node.folder / "go").touch()
    node.start_daemon("--simulate", "2x16GiB")
    assert [waiter["tasks"] for waiter in node.ask({"op": "sharing"})["queue"]] == [6]
    node.gpuyard("gpus")
    eventually(lambda: len(ran(node)) == 8)
    array = json.loads(node.gpuyard("wait", "e1", "--json", status=1).stdout)["jobs"][0]
    assert array["task_states"][0] == {"state": "succeeded", "count": 6, "tasks": "3-8"}
    assert node.report("e1_1")["outcome"] == "the machine restarted"
    assert "the machine restarted" in node.gpuyard("logs", "e1_1").stderr
    assert len(ran(node)) == 8


def test_it_needs_no_set_up_and_no_root(machine, newcomers):
    user = newcomers()
    job = user.gpuyard("submit", "--gpus", 0, "--", "sh", "-c", HOLD).stdout.strip()
    later = user.gpuyard("submit", "--gpus", 0, "--after", "last", "--", "echo", "later").stdout.strip()
    eventually(lambda: ran(machine) == [job])
    user.stop_daemons(signal.SIGKILL)
    (machine.folder / "go").touch()
    assert user.gpuyard("logs", "-f", later).stdout.startswith("later\n")
    user.gpuyard("wait", job, later)
    eventually(lambda: not helpers(machine))


def test_ten_thousand_waiting_jobs_are_records(node):
    submit(node, "--array", "1-10000", "--", "sh", "-c", HOLD)
    eventually(lambda: len(node.json("queue")["queue"]) == 5 and len(ran(node)) == 2)
    assert len(helpers(node)) == 1 + 2 + 4
    assert re.search(r"e1 +sh .* 9998 waiting  -\n", node.gpuyard("jobs", "--state", "waiting").stdout)
    assert "the limit is 25000" in node.gpuyard("submit", "--array", "1-20000", "true", status=1).stderr
    assert node.json("cancel", "e1_9000") == {"cancelled": ["e1_9000"], "waiting": 1, "running": 0}
    assert node.gpuyard("cancel", "--all").stdout == "Cancelled 2 running jobs and 9997 waiting jobs: e1.\n"
    assert node.gpuyard("wait", "e1", status=1).stdout == "array e1 (sh): 10000 cancelled\n"
    assert len(ran(node)) == 2


def test_after_waits_for_success_and_says_when_that_cannot_come(node):
    run = node.start_job("sh", "-c", f"{HOLD}; exit 3")
    doomed = submit(node, "--after", run.id, "touch", "never")
    assert node.report(doomed)["waits_because"] == f"it starts when {run.id} has succeeded"
    assert "1 submitted job is waiting" in node.gpuyard("jobs").stderr
    assert "has not started" in node.gpuyard("logs", doomed).stderr
    assert "is waiting" in node.gpuyard("wait", "--timeout", "100ms", doomed, status=124).stdout
    (node.folder / "go").touch()
    assert f"job {run.id}, which it waited for, did not succeed" in node.gpuyard("wait", doomed, status=1).stdout
    assert not (node.folder / "never").exists()
    assert node.gpuyard("rerun", doomed).stdout == "e3\n"
    node.gpuyard("wait", "e3")


def test_jobs_that_are_rerun_together_keep_their_order(node):
    first = submit(node, "sh", "-c", "sleep 0.5; echo prepare >>ran; test -e mended")
    second = submit(node, "--after", first, "sh", "-c", "echo train >>ran")
    node.gpuyard("wait", first, second, status=1)
    (node.folder / "mended").touch()
    node.gpuyard("wait", *node.gpuyard("rerun", second, first).stdout.split())
    assert ran(node) == ["prepare", "prepare", "train"]


def test_two_state_folders_of_one_user_keep_their_jobs_apart(node):
    first = submit(node, "--array", "1-8", "--", "sh", "-c", HOLD)
    second = submit(node, "--array", "1-8", "--", "true", env={"XDG_STATE_HOME": str(node.folder / "other")})
    (node.folder / "go").touch()
    node.gpuyard("wait", first, second)


def test_the_jobs_of_a_deleted_state_folder_fail_and_say_why(node):
    submit(node, "--array", "1-10", "--", "sh", "-c", HOLD)
    eventually(lambda: len(node.json("queue")["queue"]) == 5 and len(ran(node)) == 2)
    shutil.rmtree(node.folder / ".local")
    (node.folder / "go").touch()
    assert node.gpuyard("wait", "e1", status=1).stdout == "array e1 (sh): 2 succeeded, 8 failed\n"
    assert "no longer in its owner's state folder" in node.report("e1_10")["outcome"]


@pytest.mark.root
def test_a_job_does_not_inherit_the_limits_of_the_shell_that_started_the_runner(node):
    ada = home_of(node, ADA)
    node.call("sh", "-c", 'ulimit -n 100; nice -n 9 gpuyard submit --array 1-9 sh -c "$0"', HOLD, **ada)
    eventually(lambda: len(ran(node)) == 2)
    show = ("sh", "-c", "ulimit -n; nice")
    job = submit(node, "--gpus", 0, *show, **ada)
    assert node.gpuyard("logs", "-f", job, **ada).stdout.startswith(node.call(*show, **ada).stdout)
    (node.folder / "go").touch()
    node.gpuyard("wait", "e1", **ada)


def test_tasks_can_share_one_log_or_have_a_folder_each(node):
    node.gpuyard("wait", submit(node, "--array", "1-3", "--log", "all.log", "echo", "task {task}"))
    assert node.gpuyard("logs", "last").stdout == (node.folder / "all.log").read_text()
    node.gpuyard("wait", submit(node, "--array", "1-2", "--log", "{task}/out", "echo", "task {task}"))
    assert (node.folder / "2/out").read_text().startswith("task 2\n")


def test_cancel_ends_runs_too_and_kills_what_ignores_sigterm(node):
    polite = node.start_job("sh", "-c", "trap 'echo saved; exit 0' TERM; echo; sleep 100 & wait", gpus=1)
    polite.stdout.readline()
    stubborn = submit(node, "sh", "-c", f"trap '' TERM; setsid sleep 100 & echo $! >left; {HOLD}")
    eventually(lambda: ran(node))
    waiter = node.start("gpuyard", "run", "--wait", "--name", "patient", "true")
    eventually(lambda: node.json("queue")["queue"])
    node.gpuyard("cancel", "--name", "patient")
    assert waiter.wait(20) == 125
    node.gpuyard("cancel", polite.id, stubborn)
    assert polite.communicate(timeout=20)[0] == "saved\n"
    assert node.report(polite.id)["state"] == "cancelled"
    assert node.report(stubborn)["state"] == "running"
    assert re.search("cancelled after .*, killed by SIGKILL", node.gpuyard("wait", stubborn, status=1).stdout)
    assert not is_running(int((node.folder / "left").read_text()))
    assert "Nothing to cancel" in node.gpuyard("cancel", stubborn).stdout


def test_cancel_ends_reservations(node):
    first = node.gpuyard("reserve", "--gpus", 1, "--from", "+2h", "--for", "1h").stdout.strip()
    second = node.gpuyard("reserve", "--gpus", 1, "--from", "+2h", "--for", "1h").stdout.strip()
    assert "no reservation 'r9'" in node.gpuyard("cancel", first, "r9", status=1).stderr
    assert node.json("cancel", first)["cancelled"] == [first]
    assert node.json("cancel", "--all")["cancelled"] == [second]


def test_a_job_that_submits_another_neither_lends_to_it_nor_lives_on_for_it(node):
    script = f"gpuyard submit --gpus 2 -- sh -c '{HOLD}' >inner; sleep 1"
    outer = node.start_job("sh", "-c", script, gpus=1)
    assert "left running" not in outer.communicate(timeout=20)[1]
    eventually(lambda: ran(node) == ["e2"])
    assert node.report(outer.id)["state"] == "succeeded"
    (node.folder / "go").touch()
    node.gpuyard("wait", "e2")


@pytest.mark.root
def test_a_job_runs_as_its_owner_who_alone_reads_and_ends_it(node):
    ada, ben = home_of(node, ADA), home_of(node, BEN)
    job = submit(node, "sh", "-c", f"id -u; {HOLD}", **ada)
    eventually(lambda: node.gpuyard("logs", job, **ada).stdout == f"{ADA}\n")
    for command in ("logs", "cancel", "wait", "rerun"):
        assert "no job 'e1' of yours" in node.gpuyard(command, job, status=1, **ben).stderr
    assert "only they read" in node.gpuyard("logs", job, status=1).stderr
    assert "you have none" in node.gpuyard("report", "last", status=1, **ben).stderr
    node.gpuyard("cancel", "--all", **ben)
    assert node.report(job)["state"] == "running"
    node.gpuyard("cancel", job)
    node.gpuyard("wait", job, status=1, **ada)
    assert "cancelled by root" in node.gpuyard("report", job).stdout


@pytest.mark.root
def test_under_a_colleagues_daemon_cancel_signals_for_itself(machine):
    machine.start_daemon("--simulate", "2x16GiB", user=BEN)
    ada = home_of(machine, ADA)
    job = submit(machine, "sh", "-c", HOLD, **ada)
    eventually(lambda: ran(machine))
    machine.gpuyard("cancel", job, **ada)
    assert "killed by SIGTERM" in machine.gpuyard("wait", job, status=1, **ada).stdout


def test_bad_input_gets_one_line(node):
    run = node.run_job("true")["id"]
    for words, status, cause in [
        (("submit", "--array", "5-1", "true"), 2, "cannot read the tasks"),
        (("submit", "--after", "e2", "true"), 1, "no job 'e2'"),
        (("submit", "--log", "nowhere/log", "true"), 2, "cannot write the log"),
        (("submit", "python train.py"), 2, "Leave out the quotes"),
        (("logs", run), 2, "has no log"),
        (("rerun", run), 2, "was not submitted"),
        (("wait", run, "e99"), 1, "no job 'e99'"),
        (("wait",), 2, "ID is required"),
        (("cancel",), 2, "say what to cancel"),
        (("cancel", "--name", "nobody"), 1, "no job of yours named"),
    ]:
        failed = node.gpuyard(*words, status=status)
        assert cause in failed.stderr
        assert (failed.stdout, failed.stderr.count("\n")) == ("", 1), failed.stderr
        assert (
            cause in json.loads(node.gpuyard(words[0], "--json", *words[1:], status=status).stdout)["error"]["message"]
        )
    assert "only 2 GPUs" in node.gpuyard("submit", "--gpus", 3, "true", status=1).stderr
    assert list(node.folder.glob(".local/state/gpuyard/*/submitted*/jobs/*")) == []


def test_a_folder_or_a_log_that_has_gone_fails_only_that_job(node):
    first = submit(node, "--gpus", 2, "sh", "-c", HOLD)
    for name in ("work", "logs"):
        (node.folder / name).mkdir()
    homeless = node.call("sh", "-c", "cd work; gpuyard submit true").stdout.strip()
    logless = submit(node, "--log", "logs/out", "true")
    fine = submit(node, "--array", "7", "--log", "{id}-{task}.txt", "echo", "fine")
    for name in ("work", "logs"):
        shutil.rmtree(node.folder / name)
    (node.folder / "go").touch()
    lines = node.gpuyard("wait", first, homeless, logless, fine, status=1).stdout.splitlines()
    assert "never started: cannot enter the folder" in lines[1]
    assert "never started: cannot write its log" in lines[2]
    assert f"cannot enter {node.folder}/work" in node.gpuyard("logs", homeless).stdout
    assert node.report(homeless)["state"] == "failed"
    assert (node.folder / f"{fine}_7-7.txt").read_text().startswith("fine\n")
    assert node.gpuyard("logs", fine).stdout.startswith("fine\n")


@pytest.mark.root
def test_a_full_home_refuses_a_job_and_loses_no_other(node):
    home = node.folder / "small"
    home.mkdir()
    node.call("mount", "-t", "tmpfs", "-o", "size=256k", "none", home)
    try:
        env = {"HOME": str(home)}
        submit(node, "--array", "1-12", "--", "sh", "-c", HOLD, env=env)
        node.call("dd", "if=/dev/zero", f"of={home}/ballast", "bs=1k", status=1)
        refusal = node.gpuyard("submit", "true", status=1, env=env).stderr
        assert re.fullmatch(r"gpuyard: nothing was submitted: .*No space left.*\n", refusal)
        (node.folder / "go").touch()
        eventually(lambda: "logs is full" in node.report("e1").get("waits_because", ""))
        (home / "ballast").unlink()
        assert node.gpuyard("wait", "e1", env=env).stdout == "array e1 (sh): 12 succeeded\n"
    finally:
        node.call("umount", "--lazy", home)


def test_logs_are_pruned_with_their_jobs(machine):
    machine.start_daemon("--simulate", "1x16GiB", config='[history]\nkeep_series = "1s"\nkeep_jobs = "1s"\n')
    old = json.loads(submit(machine, "--json", "true"))
    kept = json.loads(submit(machine, "--json", "sh", "-c", HOLD))
    eventually(lambda: "error" in machine.ask({"op": "report", "id": old["id"]}), seconds=40)
    folder = Path(old["log"]).parent
    os.utime(folder.parents[1] / "pruned", (0, 0))
    machine.gpuyard("gpus")
    eventually(lambda: not folder.exists())
    assert Path(kept["log"]).exists()


def test_last_is_the_job_that_was_submitted_or_started_last(node):
    first = submit(node, "--gpus", 2, "--time", "01:30:00", "sh", "-c", HOLD)
    eventually(lambda: ran(node))
    assert node.json("extend", "last", "1h")["seconds_left"] == pytest.approx(9000, abs=60)
    node.gpuyard("mark", "--job", "last", "here")
    second = submit(node, "true")
    assert node.report("last")["id"] == second
    run = node.run_job("true")["id"]
    (node.folder / "go").touch()
    node.gpuyard("wait", first, second)
    assert node.report("last")["id"] == run
    assert node.gpuyard("export", "last").stdout.startswith("time,")


def test_run_tells_its_link_at_the_start_on_a_terminal_unless_quiet(node):
    def on_terminal(*flags):
        words = ["run", *flags, "sh", "-c", "echo url $GPUYARD_JOB_URL"]
        return pexpect.spawn(str(node.programs / "gpuyard"), words, env=node.env, encoding="utf-8").read()

    assert on_terminal().startswith(f"gpuyard: job e1 starts: {node.url}/job/e1\r\nurl {node.url}/job/e1\r\n")
    assert on_terminal("--quiet") == f"url {node.url}/job/e2\r\n"
    ran_with_json = node.gpuyard("run", "--json", "echo", "--json")
    assert (ran_with_json.stdout, json.loads(ran_with_json.stderr)["state"]) == ("--json\n", "succeeded")
