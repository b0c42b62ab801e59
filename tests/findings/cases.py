"""A log with the right answer to it."""

import csv
import enum
import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

MIB, GIB = 1 << 20, 1 << 30
# Stands for the code of a report that has no finding.
NOTHING = "nothing"
LOAD = "gpu_utilization_percent"

Row = dict[str, float | str | None]


class Health(enum.Enum):
    HEALTHY = "must get no warning"
    TROUBLED = "its cause must come first"
    UNCLEAR = "the readings allow either verdict, so it counts in neither share"


@dataclass(frozen=True)
class Label:
    health: Health
    # Each is a right first finding. Recall is counted under the one that leads.
    accepted: tuple[str, ...]


def healthy(*others: str) -> Label:
    return Label(Health.HEALTHY, ("healthy", *others))


def troubled(*accepted: str) -> Label:
    return Label(Health.TROUBLED, accepted)


def unclear(*accepted: str) -> Label:
    return Label(Health.UNCLEAR, accepted)


@dataclass(frozen=True)
class Case:
    name: str
    story: str
    label: Label
    text: str
    mean_gpu_load: float | None
    flags: tuple[str, ...] = ()


def series_case(name: str, story: str, label: Label, rows: Sequence[Row], without: Collection[str] = ()) -> Case:
    columns = [column for column in {key: None for row in rows for key in row} if column not in without]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([cell(row, column) for column in columns] for row in rows)
    loads = [float(load) for row in rows if (load := row.get(LOAD)) is not None]
    return Case(name, story, label, text.getvalue(), sum(loads) / len(loads) if loads else None)


def cell(row: Mapping[str, float | str | None], column: str) -> str:
    value = row.get(column)
    if isinstance(value, float):
        return f"{value:.0f}" if "bytes" in column else f"{value:.2f}"
    return "" if value is None else str(value)
