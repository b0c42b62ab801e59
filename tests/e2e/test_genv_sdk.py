"""`genv.sdk` and `genv.ray`."""

import os

import pytest
from harness import eventually
from scripts import run_script, start_script

RAY_PYTHON = os.environ.get("GPUYARD_TEST_RAY_PYTHON")


def test_the_process_is_in_its_environment_though_its_first_variables_lack_the_id(node):
    ran = run_script(
        node,
        """
        import genv
        with genv.sdk.activate(config=genv.sdk.Env.Config(name="x", gpus=1, gpu_memory="2g")):
            print(genv.sdk.eid() == str(os.getpid()), genv.sdk.attached(), genv.sdk.configuration())
            print(genv.Process.eid(os.getpid()) == genv.sdk.eid(), os.environ["GENV_PYTHON"])
        print(os.environ.get("CUDA_VISIBLE_DEVICES"), genv.sdk.active(), genv.sdk.eid())
        """,
    )
    assert ran.stdout == "True [0] Env.Config(name='x', gpu_memory='2g', gpus=1)\nTrue 1\nNone False None\n"


def test_attaching_configuring_and_the_genv_folder(node):
    (node.folder / ".genv").mkdir()
    (node.folder / ".genv/gpus").write_text("2\r\n", "utf-16")
    run_script(
        node,
        """
        from genv import sdk
        before = dict(os.environ)
        with sdk.activate(eid="mine"):
            assert (sdk.eid(), sdk.attached(), os.environ["CUDA_VISIBLE_DEVICES"]) == ("mine", [], "")
            assert sdk.attach(index=1) == [1]
            assert (sdk.attach(gpus=2), sdk.detach(1), sdk.attached(), sdk.detach()) == ([0, 1], [0], [0], [])
            assert sdk.load_configuration() == sdk.configuration() == sdk.Env.Config(gpus=2)
            assert sdk.refresh_configuration() == sdk.configuration() == sdk.Env.Config()
            sdk.configure(sdk.Env.Config(name="fit", gpu_memory="1g"))
            sdk.save_configuration()
            assert {file.name: file.read_text() for file in sdk.home().iterdir()} == {"name": "fit", "gpu-memory": "1g"}
            subprocess.run("gpuyard devices attach --eid mine --index 1".split(), check=True, capture_output=True)
            assert (sdk.attached(), sdk.refresh_attached(), os.environ["CUDA_VISIBLE_DEVICES"]) == ([], [1], "1")
        assert dict(os.environ) == before
        """,
    )


def test_refusals_are_in_genvs_words(node):
    node.start_job("sleep", "100", gpus=2)
    ran = run_script(
        node,
        """
        from genv import sdk
        def show(attempt):
            try:
                attempt()
            except (RuntimeError, ValueError) as error:
                print(isinstance(error, RuntimeError), error)
        show(sdk.attach)
        show(sdk.activate(config=sdk.Env.Config(gpus=1)).__enter__)
        with sdk.activate():
            show(sdk.activate().__enter__)
            show(lambda: sdk.attach(index=0))
            show(lambda: sdk.attach(index=0, gpus=1))
        """,
    )
    assert ran.stdout.splitlines() == [
        "True Not running in an active environment",
        "True No available devices",
        "True Already running in an active environment",
        "True Device 0 is not available",
        "False give either index or gpus, not both",
    ]


def test_its_lock_is_the_commands(node):
    script = """
        from genv import sdk
        with sdk.lock(), sdk.activate(config=sdk.Env.Config(gpus=1)):
            with sdk.lock():
                locker = subprocess.Popen(["gpuyard", "lock", "touch", "locked"])
                input("held\\n")
                assert locker.poll() is None
            locker.wait()
    """
    holder = start_script(node, script)
    assert holder.stdout.readline() == "held\n"
    eventually(lambda: len(node.rows("e1")) > 2)
    assert not (node.folder / "locked").exists()
    assert holder.communicate("\n") == ("", "")
    assert (node.folder / "locked").exists()


@pytest.mark.root
@pytest.mark.skipif(not RAY_PYTHON, reason="GPUYARD_TEST_RAY_PYTHON names no Python with Ray")
def test_each_call_of_a_ray_function_has_an_environment(node):
    script = """
        import genv.ray, ray
        ray.init(num_cpus=2, num_gpus=2, include_dashboard=False, _node_ip_address="127.0.0.1",
                 _temp_dir=os.getcwd() + "/r", object_store_memory=80 << 20)

        @genv.ray.remote(num_gpus=0.5)
        def half(text):
            import genv.sdk, gpuyard
            while len(gpuyard.jobs()) < 2:
                time.sleep(0.1)
            config = genv.sdk.configuration()
            assert config.name == f"ray/{os.getpid()}"
            assert genv.sdk.attached() == [int(gpu) for gpu in ray.get_gpu_ids()]
            return text, config.gpus, config.gpu_memory

        halves = ray.get([half.remote("a"), half.remote("b")])
        print(*halves, ray.get(half.options(num_gpus=2).remote("c")), sep="\\n")
        try:
            genv.ray.remote(num_cpus=1)
        except ValueError as error:
            print(error)
    """
    # Ray listens on every interface, so it gets a network of its own.
    python = node.folder / "python-alone"
    python.write_text(f'#!/bin/sh\nexec unshare --net sh -c \'ip link set lo up; exec {RAY_PYTHON} "$@"\' - "$@"\n')
    python.chmod(0o755)
    ran = run_script(node, script, python, env={"RAY_USAGE_STATS_ENABLED": "0"})
    half = node.json("gpus")["gpus"][0]["memory_limit_bytes"] // 2
    assert f"('a', 1, '{half}')\n('b', 1, '{half}')\n('c', 2, None)\ngenv.ray.remote needs num_gpus" in ran.stdout
    assert [job["outcome"] for job in node.json("jobs")["jobs"]] == ["deactivated"] * 3
