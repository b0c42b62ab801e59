"""Python's submit, wait and cancel."""

from scripts import run_script


def test_a_sweep_and_what_comes_after_it(node):
    run_script(
        node,
        """
        from pathlib import Path
        Path("work").mkdir()
        script = 'echo "$WORD $1" > out-{task}'
        sweep = gpuyard.submit(["sh", "-c", script, "sh", 0.5], array=range(1, 6, 2), name="--json", time=90,
                               gpu_memory="1GiB", cwd=Path("work"), env={"WORD": "a b", "PATH": "/usr/bin:/bin"})
        last = gpuyard.submit(["sh", "-c", "cat work/out-*; exit 3"], after=[sweep], gpus=0, log=Path("last.log"))
        first, second = gpuyard.wait([sweep, last])
        assert (first["id"], first["name"], first["state"]) == ("e1", "--json", "succeeded")
        assert (second["state"], second["exit_code"]) == ("failed", 3)
        assert Path("last.log").read_text().startswith("a b 0.5\\n" * 3)
        assert "e1" in str(first) and "exit 3" in str(second)
        assert gpuyard.wait([]) == gpuyard.cancel([]) == []
        """,
    )


def test_timeouts_cancelling_and_mistakes(node):
    run_script(
        node,
        """
        def raises(kind, call, *words, **options):
            try:
                call(*words, **options)
            except kind as error:
                return str(error)
            raise AssertionError(f"no {kind}")

        one, other = (gpuyard.submit(["sleep", 600], name=name, gpus=2) for name in ("one", "other"))
        assert one in raises(TimeoutError, gpuyard.wait, one, timeout=0)
        assert gpuyard.cancel(name="other") == [other]
        assert gpuyard.cancel(one, kill=True) == [one]
        assert [job["state"] for job in gpuyard.wait(one, other, timeout="00:20")] == ["cancelled"] * 2
        assert "list of words" in raises(gpuyard.Invalid, gpuyard.submit, "python train.py")
        assert "command not found" in raises(gpuyard.Invalid, gpuyard.submit, ["trian"])
        assert "only 2 GPUs" in raises(gpuyard.Refused, gpuyard.submit, ["true"], gpus=3)
        raises(gpuyard.Invalid, gpuyard.submit, ["true"], array=[])
        raises(gpuyard.NotFound, gpuyard.wait, "e99")
        raises(gpuyard.Invalid, gpuyard.cancel)
        """,
    )
