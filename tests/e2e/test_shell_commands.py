"""`config`, `status`, `home`, `attach`, `detach` and `lock`."""

import os
import re
import signal
from pathlib import Path
from subprocess import PIPE

import pytest
from harness import ADA, BEN, eventually
from shells import hold, lines, script

STATUS = """Environment is active (21)
{}

Configuration
    Name: {}
    Device count: {}
    GPU memory capacity: {}

"""


def test_status_is_never_stale(node):
    text = """genv status; genv activate --id 21; genv status; genv config name train; genv config gpus 1
        command genv attach --count 2; genv attach --count 1; genv config gpu-memory 4gi; genv status"""
    assert node.call(*script(text)).stdout == (
        "Environment is not active\n"
        + STATUS.format("Detached from GPUs", "N/A", "N/A", "N/A")
        + STATUS.format("Attached to GPUs at indices 0,1", "train", 1, "4gi")
    )


def test_genvs_transcript_of_config(node):
    """Each command of the capture, in one shell. Where Genv failed, we must say something too."""
    capture = Path(os.environ.get("GPUYARD_TEST_CORPUS", "/nonexistent")) / "samples/genv/03-config-and-errors.txt"
    if not capture.exists():
        pytest.skip("needs GPUYARD_TEST_CORPUS")
    steps = re.findall(r"^alice\$ (.*)\n((?:(?:out|err)\|.*\n)*)", capture.read_text(), re.MULTILINE)
    steps = steps[1 : next(at for at, (command, _) in enumerate(steps) if command == "genv detach --index -1")]
    steps = [step for step in steps if "bogus" not in step[0]]
    assert len(steps) > 30
    ran = node.call(*script("".join(f"{command}\necho '<>'; echo '<>' >&2\n" for command, _ in steps)))
    answers = zip(ran.stdout.split("<>\n"), ran.stderr.split("<>\n"), strict=True)
    for (command, theirs), (printed, said) in zip(steps, answers, strict=False):
        out, err = ("".join(re.findall(rf"^{kind}\|(.*\n)", theirs, re.MULTILINE)) for kind in ("out", "err"))
        ours = re.sub(r"active \(\d+\)", "active (147)", printed).replace(str(node.folder), "/home/alice")
        assert (ours.rstrip("\n"), bool(said)) == (out.rstrip("\n"), bool(err)), command
        if "traceback" not in err:
            assert said.partition("\n")[0] == err.partition("\n")[0], command


@pytest.mark.parametrize("size", ["4g", "4G", "4GB", "4 GB", "'4 GB'", "4GiB", "1.5g"])
def test_sizes_as_people_type_them(node, size):
    text = f'genv activate --gpus 1; genv config gpu-memory {size}; genv config gpu-memory; echo "$GENV_GPU_MEMORY"'
    assert lines(node, text) == [size.strip("'")] * 2


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("config gpu-memory 0", "such as 4GiB"),
        ("config gpu-memory -4g", "such as 4GiB"),
        ("config gpu-memory 4 gallons", "such as 4GiB"),
        ("config gpus -1", "whole number"),
        ("config name my project", "put quotes"),
        ("config colour red", "gpu-memory, gpus or name"),
        ("config --clear name x", "takes no value"),
        ("attach --count 2 --index 1", "excludes"),
        ("attach --index 9", "has no GPU"),
        ("detach --index 9", "has no GPU"),
        ("detach --index -1", "has no GPU"),
        ("detach --index ''", "names no GPU"),
    ],
)
def test_bad_input_changes_nothing(node, words, remedy):
    ran = node.call(*script(f'genv activate --gpus 1; genv {words} || genv config; echo "$CUDA_VISIBLE_DEVICES"'))
    assert ran.stdout == "gpus: 1\n0\n"
    assert remedy in ran.stderr


def test_a_new_size_books_again_or_is_refused(node):
    hold(node, "--index 0 --gpu-memory 8g")
    text = """genv activate --index 0 --gpu-memory 4g; genv config gpu-memory 16g; echo "$? $GENV_GPU_MEMORY"
        genv config gpu-memory 8g; echo "$? $GENV_GPU_MEMORY"; (genv activate --index 0 --gpu-memory 4g); echo $?"""
    assert lines(node, text) == ["1 4g", "0 8g", "1"]


def test_settings_are_saved_and_loaded(node):
    folder = node.folder / "project/.genv"
    folder.mkdir(parents=True)
    (folder / "gpu-memory").write_text("1g")
    text = """cd project; genv home; genv activate --name vision; genv config --save gpus 2; genv config --clear
        genv config; genv config gpu-memory 2g; genv config --load; genv config --load name other; genv config"""
    assert lines(node, text) == [str(folder), "gpus: 2", "name: vision", "gpus: 2", "name: other"]
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"name": "vision", "gpus": "2"}


def test_home_is_here_or_in_the_home_folder(node):
    assert "mkdir .genv" in node.call("genv", "home", status=1).stderr
    assert node.call("genv", "home", "-q").stdout == ""
    assert "nothing is saved" in node.call(*script("genv activate; genv config --save")).stderr
    (node.folder / ".genv").mkdir()
    assert lines(node, "cd /usr; genv home") == [f"{node.folder}/.genv"]


def test_files_from_other_editors_read_like_clean_ones(node):
    folder = node.folder / ".genv"
    folder.mkdir()
    (folder / "name").write_bytes(b"\xef\xbb\xbf x;touch ran\r\n\r\n")
    (folder / "gpus").write_bytes(b"\n\t1 \r\n")
    (folder / "gpu-memory").write_bytes(b"\xef\xbb\xbf\r\n")
    assert lines(node, "genv activate; genv config --load") == ["gpus: 1", "name: x;touch ran"]
    assert not (node.folder / "ran").exists()


@pytest.mark.parametrize(
    "making", ["echo two >gpus", "echo 1e >gpu-memory", "seq 2 >name", "truncate -s 1G name", "mkfifo name"]
)
def test_a_file_that_cannot_be_read_is_named(node, making):
    text = f"mkdir .genv; (cd .genv; {making}); genv activate --name kept; genv config --load || genv config"
    ran = node.call(*script(text))
    assert ran.stdout == "name: kept\n"
    assert f"{node.folder}/.genv/" in ran.stderr


def locking(node, flags, **options):
    """Prints its PID once it has the lock, and keeps that until its stdin is closed."""
    return node.start(*script(f"genv activate {flags} && genv lock sh -c 'echo $$; exec cat'"), stdin=PIPE, **options)


def waits_for_a_lock(shell):
    def polling(pid):
        return (
            "lock" in Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            and "poll" in Path(f"/proc/{pid}/wchan").read_text()
        )

    try:
        return any(map(polling, Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().split()))
    except OSError:
        return False


@pytest.mark.parametrize("users", [(None, None), pytest.param((ADA, BEN), marks=pytest.mark.root)])
def test_a_lock_is_exclusive_and_ends_with_its_command(node, users):
    first = locking(node, "--index 1 --gpu-memory 1g", user=users[0])
    command = int(first.stdout.readline())
    assert lines(node, "genv activate --index 0; genv lock echo another card") == ["another card"]
    text = f"genv activate --gpus 2 --gpu-memory 1g --wait && genv lock test ! -e /proc/{command}/fd/0; echo $?"
    second = node.start(*script(text), user=users[1])
    eventually(lambda: waits_for_a_lock(second))
    os.kill(command, signal.SIGKILL)
    assert second.communicate(timeout=20)[0] == "0\n"


def test_lock_runs_its_command_as_typed(node):
    assert lines(node, "genv activate --gpus 1; genv lock; genv lock printf '%s\\n' 'a b' --help") == ["a b", "--help"]
    assert "cannot run 'nothing'" in node.call("genv", "lock", "nothing", status=127).stderr
