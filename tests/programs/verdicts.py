"""Compares a recorded run with the cases' answers, and writes the result as Markdown."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from catalogue import CASES, VARIANTS, Trial

FASTER = 1.1  # A smaller gain may be noise.
GOAL = 0.9
# A program whose own account of its load is outside these did not run as designed, as on a busy machine.
MOST_FAULTY_LOAD = 55
LEAST_HEALTHY_LOAD = 80
ACCOUNT = re.compile(r"(?P<steps>\d+) steps, (?P<speed>[\d.]+) steps/s, GPU load (?P<load>\d+) %")


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    record: dict[str, Any]
    fixed_record: dict[str, Any] | None

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self.record.get("report", {}).get("findings", []))

    @property
    def first(self) -> dict[str, Any]:
        return self.findings[0] if self.findings else {}

    @property
    def functions(self) -> list[str]:
        """Those of the first finding, without their classes."""
        return [place["function"].rpartition(".")[2] for place in self.first.get("where") or []]

    @property
    def wanted_functions(self) -> list[str]:
        return self.trial.case.functions[self.trial.variant - 1].split("|")

    @property
    def right_kind(self) -> bool:
        return self.first.get("code") in self.trial.case.codes

    @property
    def right_function(self) -> bool:
        return bool(self.functions) and self.functions[0] in self.wanted_functions

    @property
    def function_anywhere(self) -> bool:
        return any(function in self.wanted_functions for function in self.functions)

    @property
    def right_advice(self) -> bool:
        return self.trial.case.advice.lower() in (self.first.get("advice") or "").lower()

    @property
    def warnings(self) -> list[str]:
        return [finding["code"] for finding in self.findings if finding["severity"] in ("warning", "critical")]

    @property
    def load(self) -> int | None:
        account = ACCOUNT.search(self.record.get("output", ""))
        return int(account["load"]) if account else None

    def _speed(self, record: dict[str, Any] | None) -> float | None:
        if record is None or not (account := ACCOUNT.search(record.get("output", ""))):
            return None
        if self.trial.case.idles:
            return int(account["steps"]) / float(record["report"]["elapsed_seconds"])
        return float(account["speed"])

    @property
    def gain(self) -> float | None:
        before, after = self._speed(self.record), self._speed(self.fixed_record)
        return after / before if before and after else None

    @property
    def faster(self) -> bool:
        if self.trial.hangs:
            return self._speed(self.fixed_record) is not None
        return self.gain is not None and self.gain >= FASTER

    @property
    def as_designed(self) -> bool:
        if self.load is None or self.trial.case.idles:
            return True
        return self.load <= MOST_FAULTY_LOAD if self.trial.case.codes else self.load >= LEAST_HEALTHY_LOAD


def outcomes(run: dict[str, Any]) -> list[Outcome]:
    records = run["trials"]
    trials = [Trial(case, variant) for case in CASES.values() for variant in VARIANTS]
    return [
        Outcome(trial, records[trial.name], records.get(Trial(trial.case, trial.variant, fixed=True).name))
        for trial in trials
        if trial.name in records
    ]


def count(marks: Iterable[bool]) -> str:
    listed = list(marks)
    return f"{sum(listed)} of {len(listed)}" if listed else "-"


def share(marks: Iterable[bool]) -> str:
    listed = list(marks)
    return f"{count(listed)} ({100 * sum(listed) / len(listed):.0f} %)" if listed else "-"


def table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]]) if rows else ""


def by_case(results: list[Outcome]) -> list[list[Outcome]]:
    groups = ([result for result in results if result.trial.case is case] for case in CASES.values())
    return [group for group in groups if group]


def loads(group: list[Outcome]) -> str:
    return ", ".join("-" if result.load is None else str(result.load) for result in group)


def gain_text(result: Outcome) -> str:
    if result.trial.hangs and result.faster:
        return "ends"
    return "-" if result.gain is None else f"{result.gain:.1f}"


def totals_table(faults: list[Outcome], healthy: list[Outcome]) -> str:
    advised = [result for result in faults if result.fixed_record is not None]
    gains = [result.gain for result in advised if result.gain is not None]
    rows = [
        ["Right kind first", share(result.right_kind for result in faults)],
        ["Right function first", share(result.right_function for result in faults)],
        ["Both", share(result.right_kind and result.right_function for result in faults)],
        ["Right function anywhere in `where`", share(result.function_anywhere for result in faults)],
        ["Healthy programs warned", share(bool(result.warnings) for result in healthy)],
        ["The advice names the fix", share(result.right_advice for result in faults)],
        ["The fix made it a tenth faster or more", share(result.faster for result in advised)],
        ["Both", share(result.right_advice and result.faster for result in advised)],
        ["Median speed-up", f"{statistics.median(gains):.1f} times" if gains else "-"],
    ]
    return table(["Measure", "Programs"], rows)


def faults_table(faults: list[Outcome]) -> str:
    rows = [
        [
            f"`{group[0].trial.case.name}`",
            " or ".join(f"`{code}`" for code in group[0].trial.case.codes),
            loads(group),
            count(result.right_kind for result in group),
            count(result.right_function for result in group),
            count(result.right_advice for result in group),
            ", ".join(map(gain_text, group)),
        ]
        for group in by_case(faults)
    ]
    return table(
        ["Fault", "Expected", "Load in training, %", "Kind", "Function", "Advice", "Speed-up when fixed"], rows
    )


def healthy_table(healthy: list[Outcome]) -> str:
    rows = [
        [f"`{group[0].trial.case.name}`", loads(group), count(bool(result.warnings) for result in group)]
        for group in by_case(healthy)
    ]
    return table(["Healthy program", "Load in training, %", "Warned"], rows)


def remarks(result: Outcome) -> list[str]:
    if "error" in result.record:
        return ["it did not run"]
    said = [] if result.as_designed else [f"a load of {result.load} % is not as designed"]
    if "error" in (result.fixed_record or {}):
        said.append("its fixed form did not run")
    if not result.trial.case.codes:
        return said + [f"warned of `{code}`" for code in result.warnings]
    if not result.right_kind:
        said.append(f"said `{result.first['code']}`" if result.first else "said nothing")
    if not result.right_function:
        named = f"`{result.functions[0]}`" if result.functions else "no function"
        said.append(f"named {named}, not `{result.wanted_functions[0]}`")
    if not result.right_advice:
        said.append(f'the advice lacks "{result.trial.case.advice}"')
    return said


def judge(run: dict[str, Any]) -> tuple[str, bool]:
    """The tables, and whether the goals were met. A fault that did not run counts as missed."""
    results = outcomes(run)
    faults = [result for result in results if result.trial.case.codes]
    healthy = [result for result in results if not result.trial.case.codes and "error" not in result.record]
    misses = [[f"`{result.trial.name}`", "; ".join(remarks(result))] for result in results if remarks(result)]
    tables = [
        totals_table(faults, healthy),
        faults_table(faults),
        healthy_table(healthy),
        table(["Program", "Miss"], misses),
    ]
    all_ran = bool(results) and not any("error" in record for record in run["trials"].values())
    right = sum(result.right_kind and result.right_function for result in faults)
    met = all_ran and right >= GOAL * len(faults) and not any(result.warnings for result in healthy)
    return "\n\n".join(filter(None, tables)), met
