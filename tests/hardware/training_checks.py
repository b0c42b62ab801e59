"""Compares gpuyard's figures for the training script with the script's own account."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from comparing import MIB, SMI, Check, Job, epoch, number, scaled
from plan import FRACTION_BYTES, INTRUDER_BYTES, LOADER_WORKERS, TRAINING_CASES

SCRIPT = "the script"
LOAD_SLACK_PERCENT = 10
MEMORY_SLACK_MIB = 16
# The interpreter's exit comes after the script has written its account.
EXIT_CPU_SECONDS = 3
LOAD_SPOTS = {"process-list", "pids", "process-load", "mps-load"}
MEMORY_SPOTS = {"process-list", "pids", "process-memory"}


def smi_processes(answer: dict[str, Any]) -> dict[int, float | None]:
    """MiB by PID."""
    rows = [line.split(",") for line in answer["output"].splitlines()]
    return {int(row[0]): number(row[1]) for row in rows if len(row) == 2 and row[0].isdigit()}


def mean_if_mostly_known(values: list[float | None]) -> float | None:
    """Where processes cannot be told apart, load is known only in the pauses between steps, whose mean is 0."""
    known = [value for value in values if value is not None]
    return fmean(known) if 2 * len(known) > len(values) else None


class Training:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.case = TRAINING_CASES[job.name]
        self.record = job.record
        self.account: dict[str, Any] = job.record["done"]
        self.report: dict[str, Any] = job.record["report"]
        self.window: tuple[float, float] = (job.record["watched_from"], job.record["watched_to"])
        spots = {spot for status in job.record["statuses"] for spot in status["blind_spots"]}
        self.tells_load, self.tells_memory = not spots & LOAD_SPOTS, not spots & MEMORY_SPOTS

    def load_range(self, start: float, end: float) -> tuple[float, float, float]:
        """The load by the script's timing of its steps, and the least and the most that a right figure can be."""
        steps = [busy for time, busy in self.account["progress"] if start <= time <= end]
        timed = 100 * (steps[-1] - steps[0]) / (end - start)
        # Beside an intruder, a real GPU's timing includes the other's turns, so the steps' length alone sets the least.
        alone = 100 * (len(steps) - 1) * self.account["step_seconds"] / (end - start)
        return timed, max(min(timed, alone) - LOAD_SLACK_PERCENT, 1), timed + LOAD_SLACK_PERCENT

    def memory_range(self) -> tuple[float, float, float]:
        allocated = self.account["memory_bytes"] / MIB
        least, most = (allocated + context / MIB for context in self.account["context_bytes"])
        return allocated, least - MEMORY_SLACK_MIB, most + MEMORY_SLACK_MIB

    def own(self, figure: str, ours: float | None, expected: tuple[float, float, float], told: bool) -> Check:
        """Where the driver does not tell processes apart, a figure may be missing or marked, but never wrong."""
        reference, low, high = expected
        is_the_cards = self.job.gpu["card_figures"] and self.case.intruder and not self.tells_load
        if is_the_cards or (ours is None and not told):
            return Check(self.job.name, figure, ours, reference, "the driver does not tell", "", "skipped")
        return self.job.within(figure, ours, reference, SCRIPT, low, high)

    def figures(self) -> Iterator[Check]:
        job, account = self.job, self.account
        rows = [row for row in job.series if self.window[0] <= epoch(row["time"]) <= self.window[1]]
        load = mean_if_mostly_known([number(row.get("gpu_utilization_percent")) for row in rows])
        yield self.own("GPU load, %", load, self.load_range(*self.window), self.tells_load)
        began, ended = self.record["began"], self.record["ended"]
        timed = self.load_range(began, ended)
        yield self.own("mean load in the report, %", job.gpu["mean_utilization_percent"], timed, self.tells_load)
        peak = scaled(job.gpu["peak_memory_bytes"], MIB)
        yield self.own("peak GPU memory, MiB", peak, self.memory_range(), self.tells_memory)
        if self.case.fraction:
            limit = scaled(job.gpu["memory_limit_bytes"], MIB)
            yield job.near("memory limit, MiB", limit, FRACTION_BYTES / MIB, "the booking", 0, 0)
        cpu = account["cpu_seconds"]
        yield job.within("CPU time, s", self.report["cpu"]["seconds"], cpu, SCRIPT, cpu * 0.95, cpu + EXIT_CPU_SECONDS)
        # The script's own peak has its libraries' pages, and lacks its workers'.
        resident = account["peak_resident_bytes"] / MIB
        ram = scaled(self.report["memory"]["peak_bytes"], MIB)
        yield job.within("peak RAM, MiB", ram, resident, SCRIPT, resident / 4, resident * (1 + LOADER_WORKERS))

    def verdicts(self) -> Iterator[Check]:
        job, case = self.job, self.case
        codes = [finding["code"] for finding in self.report["findings"]]
        yield job.holds("its state", self.report["state"] == ("failed" if case.crash else "succeeded"), SCRIPT)
        yield job.holds("`failed` first, only for a crash", (codes[:1] == ["failed"]) == case.crash, SCRIPT)
        if case.crash or case.intruder:
            yield job.holds("no praise", "healthy" not in codes, "the case")
        if self.tells_memory or not case.intruder:
            yield job.holds("`gpu-contended` only if it was", ("gpu-contended" in codes) == case.intruder, "the case")

    def process_figure(self, pid: int, key: str) -> float | None:
        uses = [use for status in self.record["statuses"] for use in status["processes"] if use["pid"] == pid]
        return mean_if_mostly_known([use[key] for use in uses])

    def processes(self) -> Iterator[Check]:
        pid, intruder = self.account["pid"], self.record["intruder_pid"]
        load = self.process_figure(pid, "utilization_percent")
        yield self.own("its process's load, %", load, self.load_range(*self.window), self.tells_load)
        memory = scaled(self.process_figure(pid, "memory_bytes"), MIB)
        by_smi = smi_processes(self.record["smi"]["real"]["processes"]).get(pid) if self.tells_memory else None
        yield self.job.near("its process's memory, MiB", memory, by_smi, SMI, 0, MEMORY_SLACK_MIB)
        if intruder and self.tells_memory:
            held = scaled(self.process_figure(intruder, "memory_bytes"), MIB)
            least, most = INTRUDER_BYTES / MIB, (INTRUDER_BYTES + self.account["context_bytes"][1]) / MIB
            yield self.job.within("the intruder's memory, MiB", held, least, "bytes allocated", least, most)
            unbooked = [use["pid"] for use in self.record["statuses"][-1]["unbooked_processes"]]
            yield self.job.holds("only the intruder is unbooked", unbooked == [intruder], "the case")

    def view(self) -> Iterator[Check]:
        job, view, real = self.job, self.record["smi"]["view"], self.record["smi"]["real"]
        answers = all(view[question]["status"] == real[question]["status"] == 0 for question in view)
        yield job.holds("view: answers in every format", answers, SMI)
        rows = [[cell.strip() for cell in line.split(",")] for line in view["gpus"]["output"].splitlines()]
        shows_it = [row[0] for row in rows] == [job.gpu["uuid"]]
        yield job.holds("view: shows the job's GPU alone", shows_it, "the booking")
        if not shows_it:
            return
        shown = smi_processes(view["processes"])
        own = {self.account["pid"]}
        yield job.holds(
            "view: the job's process alone", set(shown) == own if self.tells_memory else set(shown) <= own, SMI
        )
        if self.case.fraction:
            used, total = number(rows[0][1]), number(rows[0][2])
            yield job.near("view: total memory, MiB", total, FRACTION_BYTES / MIB, "the booking", 0, 0)
            yield self.own("view: used memory, MiB", used, self.memory_range(), self.tells_memory)
            spellings = {"table": "{}MiB", "details": ": {} MiB", "xml": "<total>{} MiB<"}
            agree = all(text.format(rows[0][2]) in view[name]["output"] for name, text in spellings.items())
            yield job.holds("view: every format has that total", agree, "the booking")


def training(job: Job) -> Iterator[Check]:
    case = Training(job)
    for checks in (case.figures, case.verdicts, case.processes, case.view):
        yield from checks()
