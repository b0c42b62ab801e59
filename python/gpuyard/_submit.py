"""Jobs that run without this process: submitting them, waiting for them and cancelling them."""

from __future__ import annotations

import os

from ._daemon import Daemon
from ._errors import Invalid
from ._job import say
from ._reports import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from datetime import timedelta


def _duration_text(span: str | float | timedelta | None) -> str | None:
    if span is None or isinstance(span, str):
        return span
    seconds = span if isinstance(span, (int, float)) else span.total_seconds()
    return f"{seconds:f}s"


def _list_text(values: str | int | Iterable[object] | None) -> str | None:
    """One value or several, as a flag takes them."""
    if values is None or isinstance(values, (str, int)):
        return None if values is None else str(values)
    if isinstance(values, range) and values and values.step > 0:
        return f"{values[0]}-{values[-1]}:{values.step}"
    return ",".join(str(value) for value in values)


def _options(**values: object) -> list[str]:
    given = [(name.replace("_", "-"), value) for name, value in values.items() if value is not None]
    return [word for name, value in given for word in (f"--{name}", str(value))]


def _id_words(ids: Iterable[str | Iterable[str]]) -> list[str]:
    return [word for word in map(_list_text, ids) if word]


def submit(
    command: Sequence[str | float | os.PathLike[str]],
    *,
    gpus: int | None = None,
    gpu_memory: str | int | None = None,
    name: str | None = None,
    time: str | float | timedelta | None = None,
    index: int | str | Sequence[int | str] | None = None,
    gpu_type: str | None = None,
    min_memory: str | int | None = None,
    over_subscribe: bool = False,
    after: str | Iterable[str] | None = None,
    array: str | Iterable[int] | None = None,
    log: str | os.PathLike[str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Queues a command with the flags of `gpuyard submit`, and gives its id at once.

    It runs in `cwd` and with `env`, as for `subprocess.run`: by default, this process's.
    """
    if isinstance(command, (str, bytes)):
        raise Invalid('the command is a list of words, such as ["python", "train.py"]', "invalid")
    options = _options(
        gpus=gpus,
        gpu_memory=gpu_memory,
        name=name,
        time=_duration_text(time),
        index=_list_text(index),
        gpu_type=gpu_type,
        min_memory=min_memory,
        after=_list_text(after) or None,
        array=_list_text(array),
        log=None if log is None else os.fspath(log),
    )
    if over_subscribe:
        options.append("--over-subscribe")
    words = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in command]
    submitted, notes = Daemon.chosen().run_for_json("submit", *options, "--", *words, cwd=cwd, env=env)
    for note in notes:
        say(note)
    return str(submitted["id"])


def wait(*ids: str | Iterable[str], timeout: str | float | timedelta | None = None) -> list[Report]:
    """Gives the reports of these jobs or arrays once all have ended, however they did: see each one's "state".

    It raises TimeoutError after `timeout`, and the jobs go on.
    """
    words = _id_words(ids)
    if ids and not words:
        return []
    daemon = Daemon.chosen()
    # No time at all means one look.
    limit = None if timeout is None else _duration_text(timeout or "1ms")
    ended, _ = daemon.run_for_json("wait", *_options(timeout=limit), "--", *words)
    if unfinished := [job["id"] for job in ended["jobs"] if job["state"] in ("waiting", "running")]:
        raise TimeoutError(f"{', '.join(unfinished)} did not end in time")
    return [Report(job, daemon, local=True) for job in ended["jobs"]]


def cancel(*ids: str | Iterable[str], name: str | None = None, all: bool = False, kill: bool = False) -> list[str]:
    """Ends your jobs, waiting or running: these, those of a name, or all. Gives the ids of those that it ended."""
    words = _id_words(ids)
    if ids and not words and name is None and not all:
        return []
    flags = [flag for flag, wanted in (("--all", all), ("--kill", kill)) if wanted]
    cancelled, _ = Daemon.chosen().run_for_json("cancel", *flags, *_options(name=name), "--", *words)
    return list(cancelled["cancelled"])
