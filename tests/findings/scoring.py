"""Asks gpuyard about labelled logs, and counts how often it is right."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cases import NOTHING, Case, Health, Label

PROGRAM = Path(os.environ.get("GPUYARD_BIN_DIR", Path(__file__).resolve().parents[2] / "build/bin"), "gpuyard")
# The rule of other tools: a whole-job mean GPU load below this.
PEERS_LOW_LOAD = 25


@dataclass(frozen=True)
class Outcome:
    name: str
    story: str
    label: Label
    first: str
    warned: bool
    peers_warn: bool
    said: str

    @property
    def right(self) -> bool:
        return self.first in self.label.accepted

    @property
    def false_alarm(self) -> bool:
        return self.warned and self.label.health is Health.HEALTHY


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    @staticmethod
    def of(answers: Iterable[bool]) -> "Share":
        listed = list(answers)
        return Share(sum(listed), len(listed))

    @property
    def percent(self) -> float:
        return 100 * self.count / self.total

    def __str__(self) -> str:
        return f"{self.percent:.1f} % ({self.count}/{self.total})" if self.total else "-"


def diagnose(case: Case) -> Outcome:
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as log:
        log.write(case.text)
        log.flush()
        # An empty configuration, so that this machine's thresholds do not apply.
        words = [str(PROGRAM), "report", "--from", log.name, "--json", "--config", os.devnull, *case.flags]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"gpuyard could not read {case.name} ({case.story}): {done.stderr}")
    findings = json.loads(done.stdout)["findings"]
    return Outcome(
        case.name,
        case.story,
        case.label,
        first=findings[0]["code"] if findings else NOTHING,
        warned=any(finding["severity"] in ("warning", "critical") for finding in findings),
        peers_warn=case.mean_gpu_load is not None and case.mean_gpu_load < PEERS_LOW_LOAD,
        said=" ".join(f"[{finding['code']}, {finding['severity']}] {finding['evidence']}" for finding in findings),
    )


def having(health: Health, outcomes: Iterable[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.label.health is health]


def causes_named_first(outcomes: Iterable[Outcome]) -> Share:
    return Share.of(outcome.right for outcome in having(Health.TROUBLED, outcomes))


def healthy_warned(outcomes: Iterable[Outcome]) -> Share:
    return Share.of(outcome.warned for outcome in having(Health.HEALTHY, outcomes))


def table_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def tables(outcomes: Sequence[Outcome]) -> Iterator[str]:
    troubled, healthy = having(Health.TROUBLED, outcomes), having(Health.HEALTHY, outcomes)
    peers = f"Mean GPU load under {PEERS_LOW_LOAD} %"
    yield table_row("", "gpuyard", peers)
    yield "|---|---|---|"
    yield table_row("Causes named first", causes_named_first(outcomes), "names none")
    for title, jobs in (("Troubled jobs warned", troubled), ("Healthy jobs warned", healthy)):
        yield table_row(title, Share.of(job.warned for job in jobs), Share.of(job.peers_warn for job in jobs))
    yield ""
    yield table_row("First finding", "Precision", "Recall", f"{peers} flags")
    yield "|---|---|---|---|"
    for code in sorted({job.first for job in outcomes} | {job.label.accepted[0] for job in troubled + healthy}):
        expected = [job for job in troubled + healthy if job.label.accepted[0] == code]
        yield table_row(
            "none" if code == NOTHING else f"`{code}`",
            Share.of(job.right for job in outcomes if job.first == code),
            Share.of(job.right for job in expected),
            Share.of(job.peers_warn for job in expected),
        )


def misses(outcomes: Iterable[Outcome]) -> Iterator[str]:
    for job in sorted(outcomes, key=lambda job: job.story):
        if job.false_alarm or not job.right:
            wanted = "no warning" if job.false_alarm else " or ".join(job.label.accepted)
            yield f"- {job.name}, {job.story}. Wanted {wanted}; got {job.said or NOTHING}"
