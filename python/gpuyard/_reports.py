"""What the daemon knows of GPUs and jobs."""

from __future__ import annotations

import json

from ._daemon import Daemon

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import date
    from typing import Any

JOBS_ON_A_PAGE = 1000
TEXT_COLUMNS = ("node", "gpu", "gpu_uuid", "gpu_name", "gpu_label", "gpu_booking", "job_kind")
FRAME_STYLE = "width: 100%; height: 900px; border: 1px solid #8884; border-radius: 8px; resize: vertical"


class Report(dict[str, "Any"]):
    """A job as `gpuyard report --json` gives it. It prints as the command does, and in Jupyter shows its page."""

    def __init__(self, fields: dict[str, Any], daemon: Daemon, local: bool) -> None:
        super().__init__(fields)
        self._daemon = daemon
        self._words = ["report", *_job_words(self["id"], self["start"], self["cluster"], local)]

    def html(self) -> str:
        """Its page with the charts, as one document that needs no daemon."""
        return self._daemon.run(self._words[0], "--html=/dev/stdout", *self._words[1:])

    def __str__(self) -> str:
        return self._daemon.run(*self._words).rstrip("\n")

    def __repr__(self) -> str:
        return f"<gpuyard report of job {self['id']}: {self['name']!r} of {self['user']}, started {self['start']}>"

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        # The full text runs the command, which a list of jobs would do for each.
        is_nested = len(printer.stack) > 1
        printer.text(repr(self) if is_nested else str(self))

    def _repr_html_(self) -> str:
        from html import escape

        # The frame keeps the page's styles and script apart from the notebook's.
        title = escape(f"gpuyard job {self['id']}")
        page = escape(self.html())
        return f'<iframe title="{title}" sandbox="allow-scripts" style="{FRAME_STYLE}" srcdoc="{page}"></iframe>'


def _time_text(time: date | float | str | None) -> str | None:
    if isinstance(time, (int, float)):
        return f"{time:.6f}"
    # Text, or a date without a time of day.
    if time is None or not hasattr(time, "timestamp"):
        return None if time is None else str(time)
    return f"{time.timestamp():.6f}"


def _flags(**values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value is not None]


def _job_words(job: str, at: str | None, cluster: str | None, local: bool) -> list[str]:
    return [*_flags(at=at, cluster=cluster), *(["--local"] if local else []), "--", job]


def _asks_command(daemon: Daemon, local: bool) -> bool:
    """A machine without a daemon may be a login node, and only the command knows its `[client] url`."""
    return daemon.personal and not local


def read_report(
    daemon: Daemon, job: str, at: str | None = None, cluster: str | None = None, local: bool = False
) -> Report:
    if _asks_command(daemon, local):
        return Report(json.loads(daemon.run("report", "--json", *_job_words(job, at, cluster, local))), daemon, local)
    return Report(daemon.ask("report", id=job, at=at, cluster=cluster), daemon, local=True)


def _cell(column: str, text: str) -> object:
    if not text or column in TEXT_COLUMNS:
        return text or None
    if column == "time":
        from datetime import datetime

        return datetime.fromisoformat(text.replace("Z", "+00:00"))
    if text in ("true", "false"):
        return text == "true"
    try:
        return float(text)
    except ValueError:
        return text


def read_series(
    daemon: Daemon, job: str, at: str | None = None, cluster: str | None = None, local: bool = False
) -> dict[str, list[Any]]:
    import csv

    if _asks_command(daemon, local):
        text = daemon.run("export", *_job_words(job, at, cluster, local))
    else:
        text = daemon.ask("export", id=job, at=at, cluster=cluster)["csv"]
    header, *rows = csv.reader(text.splitlines())
    return {column: [_cell(column, row[place]) for row in rows] for place, column in enumerate(header)}


def devices() -> list[dict[str, Any]]:
    """This machine's GPUs with their readings and holders, as `gpuyard gpus --json` lists them."""
    return list(Daemon.chosen().ask("node")["gpus"])


def jobs(
    *,
    user: str | None = None,
    partition: str | None = None,
    since: date | float | str | None = None,
    until: date | float | str | None = None,
    limit: int = JOBS_ON_A_PAGE,
) -> list[Report]:
    """The jobs that ran in that range, newest first. A time may be text such as "2h" or "yesterday"."""
    daemon = Daemon.chosen()
    wanted = {"user": user, "partition": partition, "since": _time_text(since), "until": _time_text(until)}
    found: list[Report] = []
    cursor = None
    while len(found) < limit:
        paging = {"limit": min(limit - len(found), JOBS_ON_A_PAGE), "cursor": cursor}
        if _asks_command(daemon, local=False):
            page = json.loads(daemon.run("jobs", "--json", *_flags(**wanted, **paging)))
        else:
            page = daemon.ask("jobs", **wanted, **paging)
        found += [Report(fields, daemon, local=not daemon.personal) for fields in page["jobs"]]
        if (cursor := page["next"]) is None:
            break
    return found


def report(id: str | int, *, at: date | float | str | None = None, cluster: str | None = None) -> Report:
    """The newest job of that id, or the one that ran `at` that time."""
    return read_report(Daemon.chosen(), str(id), _time_text(at), cluster)


def series(id: str | int, *, at: date | float | str | None = None, cluster: str | None = None) -> dict[str, list[Any]]:
    """The columns of `gpuyard export`, which `pandas.DataFrame` accepts. A missing reading is None."""
    return read_series(Daemon.chosen(), str(id), _time_text(at), cluster)
