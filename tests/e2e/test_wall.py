"""The wall, with the kernel's own filter, real device files and several users."""

import json
import os
import signal
import subprocess

import pytest
from engine import Engine
from harness import ADA, BEN, PYTHON, REPOSITORY, eventually
from scripts import run_script, start_script
from shells import hold, lines
from walls import Wall

pytestmark = pytest.mark.root

CY = 61103
ALL = [0, 1, 2]
WORK = ["gpuyard-workload", "--gpu-memory", "1GiB"]


@pytest.fixture
def wall(machine):
    made = Wall(machine)
    yield made
    made.clean_up()


def uuid_of(machine, index):
    return machine.json("gpus")["gpus"][index]["uuid"]


def jobs_on(machine):
    return [[process["job_id"] for process in gpu["processes"]] for gpu in machine.json("gpus")["gpus"]]


def wall_checks(machine, **options):
    checks = machine.json("doctor", status=None, **options)["checks"]
    return [check for check in checks if check["subject"] == "wall"]


def test_a_user_opens_only_the_cards_that_they_have_booked(machine, wall):
    machine.simulate("gpu0.minor = 2", "gpu2.minor = 0")
    wall.start_daemon()
    assert (wall.open_to(ADA), wall.open_to(0), wall.open_to(999)) == ([], ALL, ALL)
    shell = hold(machine, "--index 0", user=ADA)
    assert (wall.open_to(ADA), wall.open_to(BEN)) == ([2], [])
    assert wall.open_to(BEN, prefix=["unshare", "--map-root-user"]) == []
    assert wall.open_to(ADA, prefix=["unshare", "--map-root-user"]) == [2]
    # The command is the first thing that follows the grant.
    for _ in range(5):
        assert wall.open_to(BEN, prefix=["gpuyard", "run", "--index", "1", "--"]) == [1]
    assert wall.open_to(BEN) == []

    machine.gpuyard("release", shell.id, user=ADA)
    assert wall.open_to(ADA) == []


def test_it_leaves_the_drivers_own_files_other_devices_and_other_cgroups_alone(machine, wall):
    wall.start_daemon()
    for name, major, minor in ("254", 195, 254), ("255", 195, 255), ("other", 194, 1):
        os.mknod(f"{wall.files}{name}", 0o20666, os.makedev(major, minor))
        os.chmod(f"{wall.files}{name}", 0o666)
    assert machine.call(*wall.opening(0, 254, 255, "other"), user=ADA).stdout.split() == ["254", "255", "other"]
    outside = subprocess.run([*map(str, wall.opening())], user=ADA, capture_output=True, text=True, check=True)
    assert outside.stdout.split() == ["0", "1", "2"]


def test_programs_land_on_their_own_card_though_the_cards_are_numbered_anew(machine, wall):
    wall.start_daemon()
    script = 'read -r _; nvidia-smi -L; nvidia-smi -i 0 --query-gpu=uuid --format=csv,noheader; exec "$@"'
    high = machine.start_job(
        "sh", "-c", script, "sh", *WORK, gpus=1, flags=["--index", "2"], user=ADA, stdin=subprocess.PIPE
    )
    # Her second booking shifts the number of her first, whose program has yet to start.
    low = machine.start_job(*WORK, gpus=1, flags=["--index", "1"], user=ADA)
    first = machine.start_job("sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES"; exec "$@"', "sh", *WORK, gpus=1, user=BEN)
    high.stdin.write("\n")
    high.stdin.flush()
    assert high.stdout.readline() == f"GPU 1: Simulated GPU (UUID: {uuid_of(machine, 2)})\n"
    assert high.stdout.readline().strip() == uuid_of(machine, 2)
    assert first.stdout.readline() == "0\n"
    eventually(lambda: jobs_on(machine) == [[first.id], [low.id], [high.id]])

    forgetful = machine.start_unbooked(0, user=CY)
    assert forgetful.wait(20) == 1
    assert len(machine.json("gpus", user=CY)["gpus"]) == 3
    assert "0 of 3 GPUs free" in machine.gpuyard("top", user=CY).stdout


def test_python_and_containers_name_the_right_card(machine, wall):
    wall.start_daemon()
    uuid = uuid_of(machine, 2)
    text = """
        import genv.sdk
        with gpuyard.activate(index=2) as job:
            shown = subprocess.getoutput("nvidia-smi -i 2 --query-gpu=uuid --format=csv,noheader")
            print(job.gpus, genv.sdk.attached(), shown)
    """
    assert run_script(machine, text, python=PYTHON, user=ADA).stdout == f"[2] [2] {uuid}\n"

    (machine.folder / "bin").mkdir()
    for engine in "docker", "podman":
        (machine.folder / "bin" / engine).symlink_to("/bin/echo")
    machine.env["PATH"] = f"{machine.folder}/bin:{machine.env['PATH']}"
    asked = "docker run --privileged --gpus device=2 img; podman run --gpus all -e CUDA_VISIBLE_DEVICES img"
    docker, podman = lines(machine, f"genv activate --index 2; {asked}", user=ADA)
    assert f'--gpus "device={uuid}"' in docker and f"CUDA_VISIBLE_DEVICES={uuid} " in docker
    assert "nvidia.com/gpu=2 " in podman and "CUDA_VISIBLE_DEVICES=0 " in podman


def test_a_container_of_another_user_opens_its_jobs_card_from_its_start_to_its_end(machine, wall):
    engine = Engine(machine, gpus=3)
    try:
        # The engine's cgroup has the same name as the wall's.
        wall.start_daemon()
        go = machine.state / "simulation/go"
        script = f'"$@"; until test -e {go}; do sleep 0.1; done; "$@"'
        container = [f"--user={CY}", "--privileged", *engine.image, "sh", "-c", script, "sh", *wall.opening()]
        job = machine.start_job(
            "docker", "run", "--device=nvidia.com/gpu=all", *container, gpus=1, flags=["--index", "1"], user=ADA
        )
        eventually(lambda: engine.podman("ps", "-q").stdout or job.poll() is not None)
        assert job.poll() is None, job.communicate()
        assert wall.open_to(CY) == []
        (wall.cgroup / "login").mkdir()
        in_new_login = ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', wall.cgroup / "login"]
        as_ben = [*in_new_login, "setpriv", "--reuid", BEN]
        eventually(lambda: wall.open_to(None, prefix=as_ben) == [])
        go.touch()
        assert job.communicate()[0].split() == ["1", "1"]
    finally:
        machine.end_processes()
        engine.podman("rm", "--all", "--force", "--time=0")
        wall.clean_up()
        engine.clean_up()


def test_subordinate_users_exempt_users_and_displays_pass(machine, wall):
    (machine.folder / "subuid").write_text(f"{ADA}:700000:1000\n")
    (machine.folder / "group").write_text("root:x:0:\nnogroup:x:65534:\nadmins:x:61200:nobody\n")
    own_files = 'mount --bind subuid /etc/subuid && mount --bind group /etc/group && exec "$@"'
    machine.simulate("gpu1.headless = yes")
    config = wall.config(f'[enforce]\nexempt_users = ["{CY}"]\nexempt_groups = ["admins"]')
    machine.start_daemon("--simulate", "3x16GiB", config=config, prefix=["unshare", "-m", "sh", "-c", own_files, "sh"])
    hold(machine, "--index 0", user=ADA)
    eventually(lambda: (wall.open_to(700999), wall.open_to(701000)) == ([0], []))
    assert (wall.open_to(CY), wall.open_to(65534)) == (ALL, ALL)
    machine.start_unbooked("1,2", "--display", "--gpu-memory", "4MiB")
    eventually(lambda: wall.open_to(BEN) == [2])
    assert "GPU 2 is open to all: it drives a display" in str(wall_checks(machine))


def test_a_program_from_before_the_wall_goes_on_and_can_open_its_card_again(machine, wall):
    text = f"""
        use_gpu(1, 1 << 30)
        print(flush=True)
        sys.stdin.readline()
        sys.argv = ["", "{wall.files}", "0", "1", "2"]
        exec({wall.opening()[2]!r})
    """
    variables = {"GPUYARD_SIMULATION": str(machine.state / "simulation")}
    machine.start_daemon("--simulate", "3x16GiB")
    program = start_script(machine, text, python=PYTHON, user=ADA, env=variables)
    program.stdout.readline()
    machine.stop_daemon()
    wall.start_daemon()
    assert wall.open_to(ADA) == []
    assert program.communicate("\n")[0].split() == ["1"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_it_opens_with_the_daemons_end_and_comes_back_with_the_bookings(machine, wall, how):
    wall.start_daemon()
    hold(machine, "--index 1", user=ADA)
    machine.stop_daemon(how)
    assert wall.open_to(BEN) == ALL
    wall.start_daemon()
    assert (wall.open_to(ADA), wall.open_to(BEN)) == ([1], [])


def test_it_opens_while_the_daemon_hangs_and_at_a_reload(machine, wall):
    wall.start_daemon('open_after = "3s"')
    machine.daemon.send_signal(signal.SIGSTOP)
    eventually(lambda: wall.open_to(BEN) == ALL)
    machine.daemon.send_signal(signal.SIGCONT)
    eventually(lambda: wall.open_to(BEN) == [])
    (machine.folder / "gpuyard.toml").write_text(wall.config().replace("true", "false"))
    assert "restart" not in machine.gpuyard("reload").stdout
    assert (wall.open_to(BEN), wall_checks(machine)) == (ALL, [])


def test_a_plan_that_does_not_fit_opens_it(machine, wall):
    wall.start_daemon()
    many = json.dumps([str(uid) for uid in range(100_000, 102_100)])
    (machine.folder / "gpuyard.toml").write_text(wall.config(f"[enforce]\nexempt_users = {many}"))
    machine.gpuyard("reload")
    eventually(lambda: wall.open_to(BEN) == ALL)
    assert "exempt fewer users" in wall_checks(machine)[0]["finding"]
    (machine.folder / "gpuyard.toml").write_text(wall.config())
    machine.gpuyard("reload")
    eventually(lambda: wall.open_to(BEN) == [])


def test_doctor_tries_it(machine, wall):
    wall.start_daemon()
    hold(machine, "--index 1", user=ADA)
    tried = ["a user without a booking cannot open GPU 0, 1, 2", f"uid {ADA} can open GPU 1, and cannot open GPU 0, 2"]
    [check, *_] = wall_checks(machine)
    assert (check["verdict"], check["details"]) == ("ok", tried)
    assert wall_checks(machine, user=BEN)[0]["details"] == ["you cannot open GPU 0, 1, 2"]
    # From outside the cgroup, root can still try.
    outside = subprocess.run(["gpuyard", "doctor"], env=machine.env, capture_output=True, text=True, check=False)
    assert tried[1] in outside.stdout

    os.unlink(f"{wall.files}2")
    os.mknod(f"{wall.files}2", 0o20666, os.makedev(195, 40))
    [check, *_] = wall_checks(machine)
    assert check["verdict"] == "fix"
    assert f"GPU 2 ({wall.files}2) is open to a user without a booking" in check["details"][0]


@pytest.mark.parametrize(
    ("prefix", "cgroup", "cause"),
    [
        (["setpriv", "--bounding-set=-bpf,-sys_admin,-net_admin"], None, "Operation not permitted"),
        (["setpriv", "--reuid", ADA], None, "only root can raise it"),
        ([], "/tmp", "is not a folder of cgroup v2"),
    ],
)
def test_a_daemon_that_cannot_raise_it_says_so_and_books_as_without(machine, wall, prefix, cgroup, cause):
    config = wall.config().replace(str(wall.cgroup), str(cgroup or wall.cgroup))
    machine.start_daemon("--simulate", "3x16GiB", config=config, prefix=prefix)
    [check] = wall_checks(machine)
    assert (check["verdict"], cause in check["finding"]) == ("fix", True)
    assert cause in machine.log.read_text()
    assert lines(machine, "genv activate --index 1; echo $CUDA_VISIBLE_DEVICES", user=ADA) == ["1"]


def test_turning_it_on_takes_a_restart_and_doctor_says_so(machine, wall):
    machine.start_daemon("--simulate", "3x16GiB", config="")
    (machine.folder / "gpuyard.toml").write_text(wall.config())
    assert "[wall] enabled" in machine.gpuyard("reload").stdout
    [check] = wall_checks(machine)
    assert (check["verdict"], "restart" in check["finding"]) == ("fix", True)


def test_a_second_daemon_raises_no_second_wall(machine, wall):
    wall.start_daemon()
    flags = ["--config", machine.folder / "gpuyard.toml", "--simulate", "3x16GiB"]
    second = machine.start(*machine.daemon_command(*flags, "--socket", "second", "--state-dir", "second-state"))
    assert any("has a wall on" in line for line in second.stderr)
    hold(machine, "--index 1", user=ADA)
    assert wall.open_to(ADA) == [1]


def test_a_slurm_node_is_left_alone(machine, wall):
    (machine.folder / "slurm.conf").write_text(f"ClusterName=c\nNodeName={os.uname().nodename.partition('.')[0]}\n")
    variables = {"SLURM_CONF": str(machine.folder / "slurm.conf")}
    machine.start_daemon("--simulate", "3x16GiB", config=wall.config(), env=variables)
    [check] = wall_checks(machine)
    assert (check["verdict"], "Slurm node" in check["finding"]) == ("advice", True)
    assert wall.open_to(BEN) == ALL


@pytest.mark.parametrize("shell", ["sh -u", "bash --norc -u", "zsh -f", "fish -N"])
def test_a_login_and_nvidia_smi_tell_how_to_book(machine, wall, shell):
    name = "gpuyard-wall.fish" if "fish" in shell else "gpuyard-wall.sh"
    (machine.folder / name).write_text((REPOSITORY / "deploy/login" / name).read_text())

    def login(text, user, *flags):
        text = f"{'source' if 'fish' in shell else '.'} ./{name}; {text}"
        variables = {"GPUYARD_SIMULATION": str(machine.state / "simulation")}
        return machine.call(*shell.split(), *flags, "-c", text, user=user, env=variables, status=None)

    assert login("printenv PATH", ADA, "-i").stdout == machine.env["PATH"] + "\n"
    wall.start_daemon()
    assert "gpuyard activate --gpus 1" in login("true", ADA, "-i").stderr
    assert "gpuyard" not in login("true", ADA).stderr + login("nvidia-smi", None, "-i").stderr
    asked = login("nvidia-smi", ADA)
    assert (asked.returncode, asked.stdout) == (6, "No devices were found\n")
    assert "`gpuyard run -- COMMAND`" in asked.stderr
    assert "gpuyard attach" in login("gpuyard run --gpus 0 -- nvidia-smi", ADA).stderr
    assert "opens only" not in login("gpuyard run -- nvidia-smi", ADA).stderr

    machine.stop_daemon(signal.SIGKILL)
    after = login("nvidia-smi -L", ADA, "-i")
    assert ("opens only" in after.stderr, after.stdout.count("GPU ")) == (False, 6)
