"""Every command takes --json, and then fails in JSON too."""

import json

import pytest
from help_pages import HIDDEN, every_help
from shells import lines

CODES = {"invalid", "not-found", "forbidden", "refused", "unavailable", "expired", "starting", "pending"}


def listed(machine):
    """Every command and subcommand."""
    for words, text in every_help(machine):
        assert "--json" in text, words
        yield words
    yield from HIDDEN


def error_of(ran):
    [line] = ran.stdout.splitlines()
    error = json.loads(line)["error"]
    assert error["code"] in CODES
    assert ran.returncode != 0
    return error


def test_every_command_tells_a_mistake_in_json_and_as_before(machine):
    commands = list(listed(machine))
    assert {("run",), ("envs", "config", "name"), ("remote", "llm", "serve")} <= set(commands)
    for words in commands:
        plain = machine.gpuyard(*words, "--no-such-flag", status=None)
        assert plain.stdout == ""
        for spelling in ([*words, "--no-such-flag", "--json"], ["--json", *words, "--no-such-flag"]):
            ran = machine.gpuyard(*spelling, status=plain.returncode)
            error = error_of(ran)
            assert error["code"] == "invalid", spelling
            assert ran.stderr == plain.stderr == f"gpuyard: {error['message']}\n"


def test_every_command_answers_in_json_without_a_daemon_or_arguments(machine):
    for words in listed(machine):
        if words[0] in ("daemon", "demo", "monitor") or words[-1] in ("prolog", "epilog", "task-epilog"):
            continue
        ran = machine.gpuyard(*words, "--json", status=None)
        [line] = ran.stdout.splitlines()
        assert ("error" in json.loads(line)) == (ran.returncode != 0 and words != ("doctor",)), words


@pytest.mark.parametrize(
    ("words", "status", "code"),
    [
        ("jbos --json", 2, "invalid"),
        ("envs nothing --json", 2, "invalid"),
        ("remote --wrong jobs --json", 2, "invalid"),
        ("run --wrong 3 --json -- true", 125, "invalid"),
        ("report e99 --js", 1, "not-found"),
        ("mark --job e99 epoch 3 --json", 1, "not-found"),
        ("lock --json no-such-program", 127, "not-found"),
        ("llm attach nothing --json", 1, "not-found"),
        ("daemon --interval never --config /dev/null --json", 2, "invalid"),
        ("monitor --port x --json", 2, "invalid"),
        ("slurm nothing --json", 2, "invalid"),
    ],
)
def test_failures(node, words, status, code):
    assert error_of(node.gpuyard(*words.split(), status=status))["code"] == code


def test_a_pool_that_does_not_answer(pool):
    ran = pool.remote("jobs", "--json", hosts="gone", status=1)
    assert "gone" in error_of(ran)["message"]
    assert [one["host"] for one in json.loads(ran.stdout)["failed"]] == ["gone"]
    assert error_of(pool.remote("-e", "devices", "--json", hosts="gone", status=1))["code"] == "unavailable"
    assert error_of(pool.remote("run", "--json", "true", hosts="gone", status=125))["code"] == "refused"


def test_the_flag_of_a_users_command_is_not_ours(node):
    assert node.gpuyard("run", "echo", "--json").stdout == "--json\n"
    assert node.gpuyard("lock", "echo", "--json").stdout == "--json\n"
    assert node.gpuyard("run", "--gpus", 9, "echo", "--json", status=125).stdout == ""
    assert node.gpuyard("run", "--wrong", "echo", "--json", status=125).stdout == ""


def test_results(node):
    job = node.start_job("sleep", 60, gpus=1)
    assert node.json("version")["version"] == node.gpuyard("version").stdout.strip()
    assert node.json("status") == {"active": False, "environment": None, "url": None}
    assert node.json("mark", "--j", job.id, "epoch", 3) == {"marked": "epoch 3"}
    assert node.gpuyard("mark", "--job", job.id, "--", "about", "--json").stdout == ""
    assert [mark["text"] for mark in node.report(job.id)["marks"]] == ["epoch 3", "about --json"]
    assert node.json("export", job.id).keys() == node.ask({"op": "series", "id": job.id}).keys()
    assert node.json("devices", "find", "--j", job.id)["environment"]["gpus"][0]["index"] == 0
    assert [one["id"] for one in node.json("envs", "query")["environments"]] == [job.id]
    assert len(node.json("devices", "query")["devices"]) == 2
    assert node.json("enforce", "--dry-run")["breaches"] == []
    assert {"verdict": "ok", "subject": "socket"}.items() <= node.json("doctor", status=None)["checks"][0].items()
    assert node.json("home", "--quiet") == {"folder": None}
    (node.folder / ".genv").mkdir()
    assert node.json("home") == {"folder": str(node.folder / ".genv")}
    assert node.json("init", "bash")["code"] == node.gpuyard("init", "bash").stdout
    assert "run" in [command["name"] for command in node.json("help")["commands"]]


@pytest.mark.parametrize("shell", ["bash", "zsh", "dash", "fish"])
def test_the_hook_passes_results_and_failures_on(node, shell):
    name = "it's $(touch x) \\ `touch x`"
    text = """
        gpuyard activate --gpus 9 --json || echo '"failed"'
        gpuyard --json activate --gpus 1 --name "$NAME"
        echo "[$CUDA_VISIBLE_DEVICES]"
        gpuyard attach --count 2 --json
        gpuyard config gpus 1 --json
        gpuyard detach --json
        gpuyard deactivate --json
        gpuyard status --json
    """
    answers = map(json.loads, lines(node, text, shell, env={"NAME": name}))
    refused, failed, activated, visible, attached, configured, detached, left, status = answers
    assert (refused["error"]["code"], failed) == ("refused", "failed")
    assert (activated["environment"]["name"], visible) == (name, [0])
    assert len(attached["environment"]["gpus"]) == 2
    assert configured["environment"]["config"]["gpus"] == 1
    assert detached["environment"]["gpus"] == []
    assert left["environments"][0]["id"] == activated["environment"]["id"]
    assert not status["active"]
    assert not (node.folder / "x").exists()
