"""The reader of Python's stacks, on real interpreters. GPUYARD_TEST_PYTHONS names the folder that holds them."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, PYTHON

TARGETS = Path(__file__).parent / "python_targets"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
MOST_FRAMES = 256


def installed(environment, program="python"):
    if not (folder := os.environ.get("GPUYARD_TEST_PYTHONS")):
        pytest.skip("GPUYARD_TEST_PYTHONS is not set")
    return Path(folder, environment, "bin", program).resolve(strict=True)


@pytest.fixture(params=[*VERSIONS, "debian"])
def python(request):
    return PYTHON if request.param == "debian" else installed(request.param)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Reader:
    def __init__(self, process):
        self.process = process
        self.greeting = json.loads(process.stdout.readline())

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def main_thread(self):
        return self.ask("main 1")[0]


@contextlib.contextmanager
def reading(pid):
    with running(BUILD / "tests/python_dump", str(pid)) as process:
        yield Reader(process)


def wait_until_reading(pid):
    deadline = time.monotonic() + 20
    # It may also sleep for a moment on Python's lock, which is a futex.
    while "pipe" not in Path(f"/proc/{pid}/wchan").read_text():
        assert time.monotonic() < deadline, "it never blocked"
        time.sleep(0.001)


def scenes_of(*command, **options):
    """Gives each scene, while the program blocks in it, with a reader that has seen its process's earlier scenes."""
    with running(*command, **options) as target, contextlib.ExitStack() as stack:
        readers = {}
        for line in target.stdout:
            scene = json.loads(line)
            wait_until_reading(scene["pid"])
            if scene["pid"] not in readers:
                readers[scene["pid"]] = stack.enter_context(reading(scene["pid"]))
            yield scene, readers[scene["pid"]]
            print(end="1", file=target.stdin, flush=True)
        assert target.wait() == 0
        assert readers[target.pid].main_thread()["outcome"] == "gone"


def check_scene(scene, reader):
    expected = {"outcome": "read", "frames": scene["frames"][:MOST_FRAMES], "callee": "wait"}
    assert reader.ask("main 2") == [expected, expected], scene["name"]
    if "others" in scene:
        assert [stack["frames"] for stack in reader.ask("others")] == scene["others"]


def test_it_gives_the_frames_that_python_itself_gives(python):
    for scene, reader in scenes_of(python, "-W", "ignore", TARGETS / "scenes.py"):
        check_scene(scene, reader)


@pytest.mark.parametrize("version", VERSIONS)
def test_it_gives_the_frames_that_py_spy_gives(version):
    for scene, reader in scenes_of(installed(version), "-W", "ignore", TARGETS / "scenes.py"):
        assert reader.greeting == {"version": version}
        if scene["name"] in ("generator", "coroutine", "property", "threads"):
            command = [installed("py-spy", "py-spy"), "dump", "--nonblocking", "--json", "--pid", str(scene["pid"])]
            threads = json.loads(subprocess.check_output(command))
            theirs = [[[at["filename"], at["name"], at["line"]] for at in thread["frames"]] for thread in threads]
            ours = [stack["frames"] for stack in (reader.main_thread(), *reader.ask("others"))]
            assert sorted(ours) == sorted(theirs), scene["name"]


def test_it_names_the_c_function_that_is_being_called(python):
    for scene, reader in scenes_of(python, TARGETS / "calls.py"):
        stack = reader.main_thread()
        assert (stack["outcome"], stack["callee"]) == ("read", scene["callee"]), scene["name"]


def test_no_stack_of_a_program_that_only_calls_is_impossible(python):
    source = (TARGETS / "busy.py").read_text().splitlines()
    with running(python, TARGETS / "busy.py") as target:
        target.stdout.readline()
        with reading(target.pid) as reader:
            stacks = reader.ask("main 3000")
    assert {stack["outcome"] for stack in stacks} in ({"read"}, {"read", "torn"})
    for frames in (stack["frames"] for stack in stacks if stack["outcome"] == "read"):
        assert frames[-1][1] == "<module>", frames
        for (_, function, _), (_, _, line) in itertools.pairwise(frames):
            assert source[line - 1].endswith(f"# {function}"), frames


def test_it_reads_a_deleted_program_of_any_name_under_an_unlimited_stack(tmp_path):
    program = shutil.copy(installed("3.12"), tmp_path / "trainer")
    environment = {**os.environ, "PYTHONHOME": str(installed("3.12").parents[1])}
    script = "import os, sys; os.remove(sys.argv[1]); print(flush=True); os.read(0, 1)"
    # That makes the kernel put the libraries below the program.
    command = ["sh", "-c", 'ulimit -s "$(ulimit -Hs)"; exec "$0" -c "$1" "$0"', program, script]
    with running(*command, env=environment) as target:
        target.stdout.readline()
        wait_until_reading(target.pid)
        with reading(target.pid) as reader:
            assert reader.main_thread()["frames"] == [["<string>", "<module>", 1]]


@pytest.mark.parametrize(("version", "hash_style"), [("3.10", "sysv"), ("3.13", "gnu")])
def test_it_reads_a_program_that_embeds_libpython(tmp_path, version, hash_style):
    libraries = installed(version).parents[1] / "lib"
    # Code that is not position-independent gets its own copy of a variable that it uses.
    source = """extern char PyCode_Type[]; int Py_BytesMain(int, char**); char* volatile copied;
                int main(int count, char** words) { copied = PyCode_Type; return Py_BytesMain(count, words); }"""
    options = ["-fno-pic", "-no-pie", f"-Wl,--hash-style={hash_style},-rpath,{libraries}", f"-L{libraries}"]
    command = ["gcc", "-xc", "-", "-o", tmp_path / "server", *options, f"-lpython{version}"]
    subprocess.run(command, input=source, text=True, check=True)
    environment = {**os.environ, "PYTHONHOME": str(libraries.parent)}
    for scene, reader in scenes_of(tmp_path / "server", "-W", "ignore", TARGETS / "scenes.py", env=environment):
        check_scene(scene, reader)


def test_it_says_why_it_does_not_read_a_free_threaded_build():
    with running(installed("3.14t"), "-c", "print(flush=True); input()") as target:
        target.stdout.readline()
        with reading(target.pid) as reader:
            assert "a free-threaded build of Python 3.14" in reader.greeting["error"]


def test_it_finds_no_python_in_another_program():
    with running("cat") as target, reading(target.pid) as reader:
        assert reader.greeting == {"error": "the process does not run CPython"}
