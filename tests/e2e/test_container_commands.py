"""What the wrappers of docker and podman, and genv-docker, tell an engine that only prints its arguments."""

import json
import re
import shutil
import signal
import subprocess

import pytest
from harness import PYTHON

PRINTER = f"""#!{PYTHON}
import json, os, sys
print(json.dumps([sys.argv[1:], os.environ.get("GPUYARD_CONTAINER_TICKET")]))
"""


@pytest.fixture
def lab(node):
    (node.folder / "bin").mkdir()
    for engine in ("docker", "podman"):
        (node.folder / "bin" / engine).write_text(PRINTER)
        (node.folder / "bin" / engine).chmod(0o755)
    node.env["PATH"] = f"{node.folder}/bin:{node.env['PATH']}"
    return node


def inside(lab, *command, flags=("--index", "1"), **options):
    return lab.gpuyard("run", *flags, "--", *command, **options)


def told(ran):
    """Without the file by which a daemon that is not root's learns a container's id."""
    words = json.loads(ran.stdout)[0]
    at = words.index("--cidfile") if "--cidfile" in words else len(words)
    return re.sub(r"(GENV_ENVIRONMENT_ID=)\d+", r"\1PID", " ".join(words[:at] + words[at + 2 :]))


def test_docker_gets_the_environments_gpus_and_a_ticket_that_ps_does_not_show(lab):
    ran = inside(lab, "docker", "run", "--gpus", "all", "img", "python", "train.py", "--gpus", "2")
    added = "-e GENV_ENVIRONMENT_ID=PID -e GPUYARD_CONTAINER_TICKET"
    assert told(ran) == f'run --gpus "device=1" {added} img python train.py --gpus 2'
    assert re.fullmatch("[0-9a-f]{32}", json.loads(ran.stdout)[1])
    assert told(inside(lab, "podman", "run", "--gpus=1", "img")) == f"run --device nvidia.com/gpu=1 {added} img"


def test_a_fractions_settings_go_into_the_container_unless_the_user_has_their_own(lab):
    command = ["docker", "run", "-e", "TF_FORCE_GPU_ALLOW_GROWTH=false", "--gpus", "all", "img"]
    words = told(inside(lab, *command, flags=["--gpu-memory", "4g"]))
    assert "-e XLA_PYTHON_CLIENT_PREALLOCATE=false" in words
    assert "GROWTH=true" not in words


@pytest.mark.parametrize("name", ["PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"])
@pytest.mark.parametrize("value", ["", "=expandable_segments:True", "=$NAME"])
def test_pytorchs_limit_joins_the_options_that_go_into_the_container(lab, name, value):
    command = ["sh", "-c", f"docker run -e {name}{value.replace('NAME', name)} --gpus all img"]
    words = told(inside(lab, *command, flags=["--gpu-memory", "4GiB"], env={name: "expandable_segments:True"}))
    assert re.findall(r"PYTORCH\S+", words) == [
        "PYTORCH_ALLOC_CONF=expandable_segments:True,per_process_memory_fraction:0.214"
    ]


def test_variables_in_a_file_count_as_the_others(lab):
    lines = ["# notes", "CUDA_VISIBLE_DEVICES=1", "PYTORCH_CUDA_ALLOC_CONF=a:1", "TF_FORCE_GPU_ALLOW_GROWTH=false"]
    (lab.folder / "variables").write_text("\r\n".join(lines))
    flags = ["--index", "1", "--gpu-memory", "4GiB"]
    words = told(inside(lab, "docker", "run", "--env-file", "variables", "--gpus", "all", "img", flags=flags))
    assert set(re.findall(r"-e ((?:PYTORCH|CUDA_V|TF_)\S+)", words)) == {
        "PYTORCH_ALLOC_CONF=a:1,per_process_memory_fraction:0.214",
        "PYTORCH_CUDA_ALLOC_CONF",
        "CUDA_VISIBLE_DEVICES=0",
    }


def test_cuda_in_a_container_is_told_the_containers_names_for_the_gpus(lab):
    def cudas(*options):
        return re.findall(r"CUDA_VISIBLE_DEVICES\S*", told(inside(lab, "docker", "run", *options, "img")))

    assert cudas("--gpus", "all", "-e", "CUDA_VISIBLE_DEVICES") == ["CUDA_VISIBLE_DEVICES=0"]
    assert cudas("--gpus", "all", "--privileged") == cudas("--privileged") == ["CUDA_VISIBLE_DEVICES=1"]


def test_shims_go_before_the_path_of_an_image_that_is_fetched_first(lab):
    (lab.folder / "bin/docker").write_text(
        "#!/bin/sh\ncase $1 in\n"
        "image) test -e fetched && echo A=1 && echo PATH=/opt/conda/bin:/bin ;;\n"
        'pull) test "$3" = img && touch fetched || { echo denied >&2; exit 1; } ;;\n*) echo "$@" ;;\nesac'
    )
    assert "engine says: denied" in lab.call("genv-docker", "run", "--shims", "other", status=1).stderr
    assert " PATH=/opt/genv/shims:/opt/conda/bin:/bin " in lab.call("genv-docker", "run", "--shims", "img").stdout
    own = lab.call("genv-docker", "run", "--shims", "-e", "PATH=/own", "img").stdout
    assert re.findall(r"PATH\S+", own) == ["PATH=/opt/genv/shims:/own"]


def test_everything_else_passes_unchanged(lab):
    for words in ("run img python train.py --gpus 1", "ps --all", "exec box train --gpus all", "--version"):
        assert told(inside(lab, "docker", *words.split())) == words
    assert told(inside(lab, "env", "GENV_BYPASS=1", "docker", "run", "--gpus", "2", "img")) == "run --gpus 2 img"


def test_refusals_are_in_genvs_words(lab):
    def refusal(value):
        return inside(lab, "docker", "run", "--gpus", value, "img", status=1).stderr.splitlines()[0]

    assert refusal("2") == "Requested 2 devices but only 1 are attached to environment"
    assert refusal("device=0") == "Unsupported value for '--gpus' (device=0)"


def test_an_engine_that_is_not_installed_has_no_wrapper(node):
    (node.folder / "sh").symlink_to("/bin/sh")
    path = {"PATH": f"{node.programs}:{node.folder}"}
    assert inside(node, "sh", "-c", "command -v docker || command -v podman || echo none", env=path).stdout == "none\n"


def test_a_container_keeps_to_the_booking_while_the_daemon_is_away(lab):
    script = "read -r _; exec docker run --gpus all img"
    job = lab.start_job("sh", "-c", script, gpus=1, flags=["--index", "1"], stdin=subprocess.PIPE)
    lab.stop_daemon(signal.SIGKILL)
    output, errors = job.communicate("\n")
    assert json.loads(output)[0] == ["run", "--gpus", '"device=1"', "img"]
    assert "will not be charged" in errors


@pytest.mark.parametrize("engine", filter(None, ["/usr/bin/podman", shutil.which("docker")]))
def test_every_option_in_the_engines_own_help_is_read_as_it_reads_it(lab, engine):
    """A switch must not swallow the word after it, and any other option must."""

    def options(*command):
        help_text = subprocess.run([engine, *command, "--help"], capture_output=True, text=True, check=True).stdout
        rows = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( \S+)?", help_text, re.MULTILINE)
        named = [(name, value) for short, long, value in rows for name in (short, long) if name and long != "--gpus"]
        return [word for name, value in named for word in ([name, "x"] if value else [name])]

    own, of_run = options(), options("run")
    assert len(of_run) > 150
    words = told(inside(lab, "docker", *own, "run", *of_run, "--gpus", "all", "img", "--gpus", "9"))
    assert '--gpus "device=1" -e' in words
    assert words.endswith("img --gpus 9")


def test_genv_docker_takes_genvs_flags_among_dockers(lab):
    flags = ["--gpus", "1", "--gpu-memory", "4gi", "--eid", "box", "--over-subscribe", "--no-shims", "--rm", "img"]
    dry = lab.call("genv-docker", "run", "--dry-run", *flags, "echo", "a b")
    assert dry.stdout == "docker run --gpus 1 -e GENV_ENVIRONMENT_ID=box --rm img echo 'a b'\n"
    assert lab.json("jobs")["jobs"] == []
    words = told(lab.call("genv-docker", "run", *flags, "--gpus", "5"))
    assert re.fullmatch(r'run --gpus "device=0" -e GENV_ENVIRONMENT_ID=box -e GPUYARD_CONT.* --rm img --gpus 5', words)
    assert lab.report("e1")["gpus"][0]["memory_limit_bytes"] == 4 << 30
    assert "nvidia.com/gpu=" in told(lab.call("genv-docker", "run", "--gpus=1", "img", env={"GENV_DOCKER": "podman"}))
    assert told(lab.call("genv-docker", "ps", "-a")) == "ps -a"


def test_genv_docker_without_a_booking_of_its_own(lab):
    assert "NVIDIA_VISIBLE_DEVICES=void" in told(lab.call("genv-docker", "run", "--gpus", "1", "--no-attach", "img"))
    assert '"device=1"' in told(inside(lab, "genv-docker", "run", "--no-activate", "img"))
    assert "--eid" in lab.call("genv-docker", "run", "--no-activate", "--gpus", "1", "img", status=2).stderr


@pytest.mark.parametrize("words", ["--gpus many img", "--gpu-memory 4parsecs img", "--gpus 1", "--gpus"])
def test_genv_docker_refuses_bad_flags_before_it_books(lab, words):
    assert lab.call("genv-docker", "run", *words.split(), status=2).stdout == ""
    assert lab.json("jobs")["jobs"] == []


def test_genv_docker_tells_dockers_attach_from_genvs(lab):
    words = "--attach stdout --no-attach --attach=stdin --attach STDERR --gpus 1 img --attach stdin"
    dry = lab.call("genv-docker", "run", "--dry-run", *words.split()).stdout
    assert dry == "docker run --attach=stdout --attach=stdin --attach=STDERR img --attach stdin\n"
    assert (
        lab.call("genv-docker", "run", "--dry-run", "--gpus", "1", "--attach", "img").stdout
        == "docker run --gpus 1 img\n"
    )
