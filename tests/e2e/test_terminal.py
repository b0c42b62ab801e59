"""What a newcomer meets in a terminal: the help, suggestions, and output that fits."""

import re
import shlex

import pexpect
import pytest
from harness import eventually
from help_pages import HIDDEN, every_help, help_of
from shells import Terminal, lines

LONG_NAME = "finetune-llama-70b-with-a-name-that-goes-on-and-on"


def on_terminal(machine, columns, command):
    shown = pexpect.spawn(
        "sh", ["-c", command], env=machine.env, cwd=machine.folder, dimensions=(50, columns), encoding="utf-8"
    )
    with shown:
        return shown.read().replace("\r\n", "\n")


def too_wide(text, columns):
    """But for what is there to be copied: a link, a command, or doctor's lines."""
    to_copy = re.compile(r"\s*(>\s)?(\S*/\S*|\$ .*|\S*`.*`\S*)")
    return [line for line in text.splitlines() if len(line) > columns and not to_copy.fullmatch(line)]


def test_the_help_has_groups_and_hides_other_spellings(machine):
    groups = dict(re.findall(r"^(\S.*):\n((?:  [a-z].*\n)+)", help_of(machine), re.MULTILINE))
    names = {heading: re.findall(r"^  (\S+)", rows, re.MULTILINE) for heading, rows in groups.items()}
    assert names["Run jobs"][:2] == ["run", "submit"]
    assert {"envs", "devices", "usage"} <= set(names["For Genv's scripts and editor plugins"])
    assert max(map(len, names.values())) < 10
    assert not {words for words, _ in every_help(machine)} & set(HIDDEN)
    for words in HIDDEN:
        assert "Another name for" in help_of(machine, *words)


def test_every_help_fits_and_has_an_example_whose_options_exist(machine):
    helps = dict(every_help(machine)) | {words: help_of(machine, *words) for words in HIDDEN}
    for words, text in helps.items():
        assert [line for line in text.splitlines() if len(line) > 80] == []
        examples = re.findall(r"^  \$ .*?gpuyard (.*)", text, re.MULTILINE)
        assert examples, words
        for example in examples:
            typed = shlex.split(re.split(r' -- |\)"| #', example)[0])
            known = "".join(other for path, other in helps.items() if set(path) <= set(typed))
            assert words in HIDDEN or set(words) <= set(typed), example
            for option in (word for word in typed if re.match(r"--?\w", word)):
                assert re.search(rf"^  (\S+,)?{option}[ ,]", known, re.MULTILINE), example


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("kill", "`gpuyard cancel`"),
        ("stop", "`gpuyard cancel`"),
        ("ps", "`gpuyard jobs`"),
        ("ls", "`gpuyard jobs`"),
        ("sbatch", "`gpuyard submit`"),
        ("cancle", "`gpuyard cancel`"),
        ("deact", "`gpuyard deactivate`"),
        ("python train.py", "`gpuyard run -- COMMAND`"),
        ("--gpus 1 run true", "Options go after the command"),
        ("remote kill", "did you mean cancel?"),
        ("envs ls", "did you mean ps?"),
        ("run --gpu-memroy 4GiB -- true", "did you mean --gpu-memory?"),
        ("make", None),
        ("foo", None),
        ("x", None),
        ("install", None),
        ("jobs --verbose", None),
    ],
)
def test_a_suggestion_is_made_only_if_it_is_likely(machine, typed, meant):
    ran = machine.gpuyard(*typed.split(), status=None)
    assert ran.returncode in (2, 125)
    assert meant in ran.stderr if meant else "you mean" not in ran.stderr


def test_nothing_is_wider_than_the_terminal(machine):
    machine.start_daemon("--simulate", "2x16GiB")
    fraction = ["--gpu-memory", "4GB", "--time", "8h", "--name", LONG_NAME]
    for _ in range(3):
        machine.start_job("gpuyard-workload", "--gpu-memory", "5GB", gpus=1, flags=fraction)
    machine.start_unbooked(1)
    machine.gpuyard("reserve", "--from", "+9h", "--for", "1h", "--name", LONG_NAME)
    machine.gpuyard("submit", "--gpus", 2, "--array", "1-3", "--name", LONG_NAME, "--", "true")
    eventually(lambda: "warned" in machine.gpuyard("enforce", "--log").stdout)
    commands = ["gpus", "queue", "jobs", "report e1", "report e4", "waste", "enforce --log", "enforce --dry-run"]
    commands += ["health", "doctor", "--help", "submit --help", "run --gpus 2 -- true", "run --gpus 0 -- false", "ps"]
    for columns in (40, 60, 80, 120):
        for command in commands:
            text = on_terminal(machine, columns, f"gpuyard {command}")
            assert text, command
            assert too_wide(text, columns) == [], text
    gpus = " ".join(on_terminal(machine, 80, "gpuyard gpus").split())
    assert gpus.count("4 GB (3.7 GiB) held by") == 3
    assert "These GPUs are simulated" in gpus


def test_jobs_shows_the_first_finding(node):
    failed = node.run_job("false", status=1)
    for text in (node.gpuyard("jobs").stdout, on_terminal(node, 60, "gpuyard jobs")):
        headings, row = (line.split() for line in text.splitlines())
        assert (headings[-1], row[0], row[-1]) == ("FINDING", failed["id"], "failed")


def test_jobs_calls_a_cancelled_job_so_and_tells_of_the_tasks_that_wait(node):
    node.gpuyard("submit", "--array", "1-3", "--", "sleep", 60)
    eventually(lambda: node.gpu_states() == ["booked", "booked"])
    assert "1 submitted job is waiting" in node.gpuyard("jobs", "--tasks").stderr
    node.gpuyard("cancel", "e1")
    eventually(lambda: on_terminal(node, 80, "gpuyard jobs --tasks").count(" cancelled ") == 3)


def test_activate_says_when_it_booked_nothing_and_status_names_the_job(node):
    with Terminal(node) as terminal:
        said = " ".join(terminal.type("genv activate").split())
        assert "no GPU was booked for job e1" in said
        assert "this environment is job e1" in terminal.type("genv status")
        assert terminal.type(re.search("`(.*?)`", said)[1]) == ""
        assert node.gpu_states() == ["booked", "free"]
        assert "`gpuyard attach --count N`" in terminal.type("genv activate --gpus 2")
        assert terminal.type("genv attach --gpus 2") == ""
        assert node.gpu_states() == ["booked", "booked"]
    assert "no GPU was booked" in lines(node, "gpuyard activate 2>&1")[0]
    assert lines(node, "genv activate 2>&1") == []
