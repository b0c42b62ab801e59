"""A request is not taken for something that its user cannot have meant, and shows others nothing of theirs."""

from harness import fetch
from shells import script


def test_a_size_that_no_program_could_run_in_is_refused_with_its_unit(node):
    for flag, size, meant in [
        ("--gpu-memory", "8", "8GiB"),
        ("--gpu-memory", "8192", "8192MiB"),
        ("--gpu-memory", "8MB", "8GiB"),
        ("--min-memory", "40", "40GiB"),
    ]:
        assert f"did you mean {meant}?" in node.gpuyard("run", flag, size, "--", "true", status=125).stderr
    for line in (
        "genv activate --gpu-memory 8",
        "genv activate; genv config gpu-memory 8",
        "genv activate --gpus 1; genv config gpu-memory 8m",
    ):
        ran = node.call(*script(line), status=None)
        assert ran.returncode != 0 and "did you mean 8GiB?" in ran.stderr, line
    assert "8GiB" in node.ask({"op": "book", "gpu_memory": "8"})["error"]["message"]


def test_fewer_gpus_than_indices_takes_the_first_that_are_free(machine):
    machine.start_daemon("--simulate", "4x16GiB")
    show = ["--", "printenv", "CUDA_VISIBLE_DEVICES"]
    assert machine.gpuyard("run", "--gpus", "1", "--index", "3,2,1", *show).stdout == "3\n"
    machine.start_job("sleep", "60", gpus=1, flags=["--index", "3"])
    assert machine.gpuyard("run", "--gpus", "1", "--index", "3,2,1", *show).stdout == "2\n"
    assert machine.call(*script("genv activate --gpus 2 --index 3,2,1,0; echo $CUDA_VISIBLE_DEVICES")).stdout == "1,2\n"
    assert machine.gpuyard("run", "--index", "1,0", *show).stdout == "0,1\n"
    assert "leave one of the two out" in machine.gpuyard("run", "--gpus", "0", "--index", "1", *show, status=125).stderr


def test_no_argument_gets_into_a_public_name(node):
    assert "put `env` before" in node.gpuyard("run", "--", "TOKEN=hunter2", "python3", "-V", status=127).stderr
    assert "Leave out the quotes" in node.gpuyard("run", "--", "python3 up --token hunter2", status=127).stderr
    node.gpuyard("run", "--", "python3", "tool", "-m", "hunter2", status=2)
    assert [job["name"] for job in node.json("jobs")["jobs"]] == ["python3", "command", "command"]
    for route in ("/metrics", "/api/v1/jobs"):
        page = fetch(node.url + route)[2]
        assert "e3" in page and "hunter2" not in page
