"""The ways to compare one of gpuyard's figures with its reference."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

MIB = 1 << 20
# Readings lag the work by up to a second or two, so this share of each stretch is left out at either end.
MARGIN = 0.2
SMI = "nvidia-smi"


@dataclass
class Check:
    load: str
    figure: str
    ours: float | None
    reference: float | None
    source: str
    allowed: str
    verdict: str  # "pass", "FAIL", or "skipped" if the hardware gives nothing to compare.


def number(cell: object) -> float | None:
    """Nothing for an empty cell, `[N/A]` and the like."""
    try:
        return float(str(cell))
    except ValueError:
        return None


def scaled(value: float | None, unit: float) -> float | None:
    return None if value is None else value / unit


def epoch(cell: object) -> float:
    """From epoch seconds, or RFC 3339 in UTC."""
    stamp = re.fullmatch(r"(.{19})(\.\d+)?Z", str(cell))
    if stamp is None:
        return float(str(cell))
    whole = datetime.strptime(stamp[1], "%Y-%m-%dT%H:%M:%S").replace(tzinfo=timezone.utc)
    return whole.timestamp() + float(stamp[2] or 0)


def mean(rows: list[dict[str, Any]], column: str, start: float, end: float, margin: float = MARGIN) -> float | None:
    trim = (end - start) * margin
    cells = [number(row.get(column)) for row in rows if start + trim <= epoch(row["time"]) <= end - trim]
    values = [cell for cell in cells if cell is not None]
    return sum(values) / len(values) if values else None


class Job:
    """One load's record, and the ways to compare its figures."""

    def __init__(self, name: str, record: dict[str, Any], cards: dict[str, dict[str, str]]) -> None:
        self.name = name
        self.record = record
        self.done: dict[str, float] = record["done"]
        self.gpu: dict[str, Any] = record["report"]["gpus"][0]
        self.series = list(csv.DictReader(record["series"].splitlines()))
        self.card = cards.get(self.gpu["uuid"], {})
        self.samples = [sample for sample in record["samples"] if sample["uuid"] == self.gpu["uuid"]]

    def ours(self, column: str) -> float | None:
        return mean(self.series, column, self.done["start"], self.done["end"])

    def theirs(self, field: str) -> float | None:
        return mean(self.samples, field, self.done["start"], self.done["end"])

    def within(
        self, figure: str, ours: float | None, reference: float | None, source: str, low: float, high: float
    ) -> Check:
        verdict = "pass" if ours is not None and low <= ours <= high else "FAIL"
        return Check(self.name, figure, ours, reference, source, f"{low:.1f} to {high:.1f}", verdict)

    def near(
        self, figure: str, ours: float | None, reference: float | None, source: str, share: float, slack: float
    ) -> Check:
        if reference is None:
            return Check(self.name, figure, ours, None, source, "", "skipped")
        room = reference * share + slack
        return self.within(figure, ours, reference, source, max(reference - room, 0), reference + room)

    def holds(self, claim: str, is_true: bool, source: str) -> Check:
        return Check(self.name, claim, None, None, source, "", "pass" if is_true else "FAIL")

    def like_smi(self, figure: str, column: str, field: str, share: float, slack: float) -> Check:
        return self.near(figure, self.ours(column), self.theirs(field), SMI, share, slack)

    def expected(self, figure: str, column: str, low: float, high: float, given: bool) -> Check:
        """Against what the load is known to do, if this hardware gives the reading at all."""
        if not given:
            return Check(self.name, figure, None, None, "the load", "", "skipped")
        return self.within(figure, self.ours(column), None, "the load", low, high)

    def gpu_load(self, low: float, high: float) -> Iterator[Check]:
        yield self.like_smi("GPU load, %", "gpu_utilization_percent", "utilization.gpu", 0, 5)
        given = self.theirs("utilization.gpu") is not None
        yield self.expected("GPU load, %", "gpu_utilization_percent", low, high, given)
