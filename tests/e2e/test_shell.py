"""`activate` and `deactivate` through the hook, in scripts."""

import collections
import json
import os
import shutil
import signal
from subprocess import PIPE

import pytest
from harness import ADA, BEN, PYTHON, eventually
from shells import INIT, hold, lines, script

SH_FAMILY = ["bash", "zsh", "dash"]
ALL_SHELLS = [*SH_FAMILY, "fish"]
DUMP = f"{PYTHON} -c 'import json, os; print(json.dumps(dict(os.environ)))'"
AWKWARD_NAMES = [
    "my project",
    "x;touch ran",
    "bob's",
    "$(touch ran)`touch ran`",
    "a\\'b\\",
    "=ls",
    "[a,b]",
    "*",
    "a\n\nb\n",
]


def variables(line):
    return {name: value for name, value in json.loads(line).items() if name not in ("_", "SHLVL")}


@pytest.mark.parametrize("shell", ALL_SHELLS)
@pytest.mark.parametrize("own", [{}, {"CUDA_VISIBLE_DEVICES": "", "CUDA_DEVICE_ORDER": "it's\n3:mine,"}])
def test_deactivate_restores_every_variable(node, shell, own):
    steps = ["true", "genv activate --name n --gpus 1 --gpu-memory 4g", "gpuyard attach --count 2", "genv detach"]
    text = "".join(f"{step}\n{DUMP}\n" for step in [*steps, "gpuyard deactivate"])
    before, active, grown, detached, after = map(variables, lines(node, text, shell, env=own))
    expected = {
        "CUDA_VISIBLE_DEVICES": "0",
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "GENV_ENVIRONMENT_NAME": "n",
        "GENV_GPUS": "1",
        "GENV_GPU_MEMORY": "4g",
        "GENV_SHELL": "1",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    }
    assert expected.items() <= active.items()
    assert active["PATH"].endswith(f"/shims:{before['PATH']}")
    assert (grown["CUDA_VISIBLE_DEVICES"], detached["CUDA_VISIBLE_DEVICES"]) == ("0,1", "")
    assert "TF_FORCE_GPU_ALLOW_GROWTH" not in detached
    assert after == before
    assert node.report("e1")["end"]


@pytest.mark.parametrize("shell", ALL_SHELLS)
def test_names_stay_text(node, shell):
    env = {f"N{at}": name for at, name in enumerate(AWKWARD_NAMES)}
    steps = f'genv activate --name "$N"; {DUMP}; genv config name x; genv config name "$N"; {DUMP}; genv deactivate\n'
    text = "".join(steps.replace("$N", f"${key}") for key in env)
    names = [variables(line)["GENV_ENVIRONMENT_NAME"] for line in lines(node, text, shell, env=env)]
    assert names == [name for name in AWKWARD_NAMES for _ in range(2)]
    assert not (node.folder / "ran").exists()


@pytest.mark.parametrize("shell", ALL_SHELLS)
def test_failures_are_passed_on(node, shell):
    status = "$status" if shell == "fish" else "$?"
    steps = {
        "genv attach": 1,
        "genv detach": 1,
        "genv config": 1,
        "genv deactivate": 1,
        "genv bogus": 2,
        "genv lock sh -c 'exit 7'": 7,
        "genv activate --gpus 9": 1,
        "genv activate --gpus -1": 2,
        "genv activate --gpus 1 --gpu-memory 999g -o": 1,
        "genv activate --gpus 1 --gpu-memory much": 2,
        "genv activate --help": 0,
        "genv activate": 0,
        "gpuyard activate": 1,
    }
    ran = node.call(*script("".join(f"{step}\necho {status}\n" for step in steps), shell))
    assert ran.stdout.split() == [str(code) for code in steps.values()]
    assert ran.stderr.startswith("Not running in an active environment\n" * 4)
    assert "\nNo available devices\n" in ran.stderr
    assert ran.stderr.endswith("\nAlready running in an active environment\n")
    assert len(node.json("jobs")["jobs"]) == 1, "a refusal leaves no environment behind"


@pytest.mark.parametrize("shell", SH_FAMILY)
def test_strict_scripts_work_and_stop_at_a_refusal(node, shell):
    text = f"""{INIT}; genv >/dev/null; genv activate --gpus 1; genv config -q; genv detach; genv deactivate
        echo reached; genv activate --gpus 9; echo still running"""
    assert lines(node, text, shell, ["-eu"], status=1) == ["reached"]


def test_without_the_hook_it_says_what_to_type(node):
    assert INIT in node.call("genv", "activate", status=1).stderr
    assert INIT in node.call("genv", "shell").stdout
    assert "shell --init | source" in node.call("fish", "-Nc", "genv shell").stdout
    assert "has the hook" in lines(node, "genv shell")[0]
    assert "write bash, zsh, fish or sh" in node.call("genv", "shell", "--init", "tcsh", status=2).stderr
    assert node.json("jobs")["jobs"] == []


@pytest.mark.parametrize("shell", ALL_SHELLS)
def test_deinit_removes_the_hook(node, shell):
    deinit = "genv shell --deinit | source" if shell == "fish" else 'eval "$(genv shell --deinit)"'
    ran = node.call(*script(f"{deinit}\ngenv shell; gpuyard shell", shell))
    assert (ran.stdout.count("lacks the hook"), ran.stderr) == (2, "")


@pytest.mark.parametrize("shell", ALL_SHELLS)
def test_preactivation_happens_once(node, shell):
    env = {
        "GENV_PREACTIVATE": "1",
        "GENV_PREACTIVATE_GPUS": "2",
        "GENV_PREACTIVATE_ENVIRONMENT_NAME": "-a b",
        "I": INIT,
    }
    text = """bash -c 'eval "$I"; echo "$GPUYARD_JOB_ID $CUDA_VISIBLE_DEVICES $GENV_ENVIRONMENT_NAME"'; true"""
    assert lines(node, text, shell, env=env) == ["e1 0,1 -a b"]


@pytest.mark.parametrize(("setting", "prompt"), [("1", "(genv) $ "), ("0", "$ ")])
def test_preactivation_may_leave_the_prompt(node, setting, prompt):
    text = f"""PS1='$ ' GENV_PREACTIVATE=1 GENV_PREACTIVATE_PROMPT={setting}; {INIT}; echo "$PS1" """
    assert lines(node, text) == [prompt]


def test_what_the_editor_plugins_type(node):
    hold(node, "--id 77 --name notebook --gpus 1")
    text = """eval "$(genv init -)"; PS1='$ '; genv activate --id 77 --no-load --no-attach --no-prompt
        echo "$PS1$CUDA_VISIBLE_DEVICES $GENV_ENVIRONMENT_NAME"
        command genv attach --count 2; genv attach --refresh; echo "$CUDA_VISIBLE_DEVICES"
        command genv config name other; genv config --refresh; echo "$GENV_ENVIRONMENT_NAME"; genv deactivate"""
    ran = node.call("bash", "-euc", text)
    assert (ran.stdout.splitlines(), ran.stderr) == (["$ 0 notebook", "0,1", "other"], "")
    assert node.gpu_states() == ["booked", "booked"]


@pytest.mark.parametrize(
    ("flags", "devices"),
    [
        ("--index 1", "1"),
        ("--index 0,1", "0,1"),
        ("--min-memory 8g", "0"),
        ("--wait", "0"),
        ("--gpu-memory 4g", ""),
        ("--gpus 1 --no-attach", ""),
    ],
)
def test_how_many_gpus_the_flags_mean(node, flags, devices):
    assert lines(node, f'genv activate {flags} && echo "$CUDA_VISIBLE_DEVICES"') == [devices]


def test_a_slurm_job_keeps_to_its_gpus(node):
    text = f"""genv activate --gpus 1; genv attach --count 2; echo $?; genv detach; genv attach
        {DUMP}; genv deactivate; echo "$CUDA_VISIBLE_DEVICES" """
    refused, dump, after = lines(node, text, env={"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "1"})
    assert variables(dump)["CUDA_VISIBLE_DEVICES"] in ("1", node.json("gpus")["gpus"][1]["uuid"])
    assert (refused, after) == ("1", "1")


def test_later_edits_of_the_path_and_the_prompt_survive(node):
    text = """PS1='$ '; genv activate --gpus 1; PATH=/opt/conda/bin:$PATH:; PS1="(base) $PS1"; echo "$PS1"
        genv deactivate; echo "$PS1$PATH" """
    assert lines(node, text) == ["(base) (genv) $ ", f"(base) $ /opt/conda/bin:{node.env['PATH']}:"]


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.parametrize("entering", [("genv", "micromamba"), ("micromamba", "genv")])
@pytest.mark.parametrize("leaving", [("genv", "micromamba"), ("micromamba", "genv")])
def test_beside_conda_in_any_order(node, shell, entering, leaving):
    (node.folder / "mamba/envs/ml/conda-meta").mkdir(parents=True)
    enter = {"genv": "genv activate --gpus 1", "micromamba": "micromamba activate ml"}
    show = 'echo "$PS1|$PATH"'
    hook = f'compinit() {{ :; }}; eval "$({shutil.which("micromamba")} shell hook -s {shell})"'
    steps = [hook, "PS1='$ '", show, *map(enter.get, entering), show, *(f"{tool} deactivate" for tool in leaving), show]
    before, inside, after = lines(node, "\n".join(steps), shell, env={"MAMBA_ROOT_PREFIX": f"{node.folder}/mamba"})
    assert all(part in inside for part in ("(genv) ", "(ml) ", "/shims:", "/envs/ml/bin:"))
    assert after == before


@pytest.mark.parametrize("shell", SH_FAMILY)
def test_a_subshell_has_a_booking_of_its_own(node, shell):
    text = """genv activate --gpus 1; (genv activate --gpus 1; echo "$CUDA_VISIBLE_DEVICES")
        echo "$CUDA_VISIBLE_DEVICES"; read -r _"""
    process = node.start(*script(text, shell), stdin=PIPE)
    assert [process.stdout.readline() for _ in range(2)] == ["1\n", "0\n"]
    eventually(lambda: node.gpu_states() == ["booked", "free"])


@pytest.mark.parametrize("outer", ["run", "activate"])
def test_a_child_shell_activates_and_comes_back(node, outer):
    inner = f"""{INIT}; {DUMP}; genv activate --gpus 1; echo "$GPUYARD_JOB_ID $CUDA_VISIBLE_DEVICES"; genv deactivate
        {DUMP}; genv deactivate; {DUMP}"""
    start = "gpuyard run --gpu-memory 4g --" if outer == "run" else "genv activate --gpus 1 --gpu-memory 4g;"
    before, own, back, outside = lines(node, f'{start} bash -c "$INNER"; true', env={"INNER": inner})
    assert own == "e2 1"
    assert variables(back) == variables(before)
    left = variables(outside)
    assert not [name for name in left if name.startswith(("GENV", "GPUYARD_JOB", "TF_", "XLA_", "PYTORCH"))]
    assert left.get("OLLAMA_VULKAN") == ("0" if outer == "run" else None)
    assert left.get("CUDA_VISIBLE_DEVICES") == ("" if outer == "run" else None)
    assert left["PATH"] == node.env["PATH"]


def test_a_script_goes_on_after_its_booking_was_released(node):
    text = """genv activate --gpus 1; gpuyard release e1 >/dev/null; genv status; genv config; echo $?
        genv activate --gpus 1; echo "$GPUYARD_JOB_ID"; gpuyard release e2 >/dev/null; genv deactivate; echo $?"""
    assert lines(node, text) == ["Environment is not active", "1", "e2", "0"]


@pytest.mark.parametrize("ending", ["exit", "genv deactivate"])
def test_a_background_job_keeps_the_booking_after_its_shell(node, ending):
    text = f"genv activate --gpus 1; gpuyard-workload --gpu-memory 15GB >/dev/null 2>&1 & echo $!; read -r _; {ending}"
    shell = node.start(*script(text), stdin=PIPE)
    workload = int(shell.stdout.readline())
    eventually(lambda: node.json("gpus")["gpus"][0]["memory_used_bytes"] > 14e9)
    said = shell.communicate("\n")[1]
    assert ("keeps its booking" in said) == (ending != "exit")
    assert node.gpu_states() == ["booked", "free"]
    assert lines(node, 'genv activate --gpus 1; echo "$CUDA_VISIBLE_DEVICES"') == ["1"]
    os.kill(workload, signal.SIGKILL)
    eventually(lambda: node.gpu_states() == ["free", "free"])


def test_deactivate_changes_nothing_while_the_daemon_is_away(node):
    text = 'genv activate --gpus 1; echo; read -r _; genv deactivate; echo "$? $CUDA_VISIBLE_DEVICES"'
    shell = node.start(*script(text), stdin=PIPE)
    shell.stdout.readline()
    node.stop_daemon()
    printed, said = shell.communicate("\n")
    assert printed == "1 0\n"
    assert "cannot reach the daemon" in said


@pytest.mark.parametrize(("flags", "each"), [("", 1), ("--gpu-memory 4g", 4)])
def test_fifty_parallel_activations(machine, flags, each):
    machine.start_daemon("--simulate", "8x16GiB")
    text = f'genv activate --gpus 1 {flags}; echo "$CUDA_VISIBLE_DEVICES"; read -r _'
    shells = [machine.start(*script(text), stdin=PIPE) for _ in range(50)]
    granted = collections.Counter(shell.stdout.readline().strip() for shell in shells)
    assert granted == {str(index): each for index in range(8)} | {"": 50 - 8 * each}


@pytest.mark.root
def test_another_users_id_is_not_theirs_to_join_or_change(node):
    ada = hold(node, "--id 82 --name train --gpus 1", user=ADA)
    text = 'genv activate --id 82; echo "$CUDA_VISIBLE_DEVICES"; genv config gpu-memory 1m; genv deactivate'
    assert lines(node, text, user=BEN) == [""]
    for stolen in (node.naming(ada.id), {"GENV_ENVIRONMENT_ID": "82"}):
        text = "genv status; genv detach; genv config gpu-memory 1m; genv deactivate"
        assert lines(node, text, user=BEN, env=stolen) == ["Environment is not active"]
    refusal = node.call(*script("genv activate --index 0"), user=BEN, status=1).stderr
    assert refusal.startswith("Device 0 is not available\n")
    assert "train" in refusal
    assert node.gpu_states() == ["booked", "free"]
