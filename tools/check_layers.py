"""Fails if a source file includes a header of a folder that the table in docs/dev/architecture.md does not allow it."""

import re
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]


def allowed_uses() -> dict[str, set[str]]:
    table = (REPOSITORY / "docs/dev/architecture.md").read_text()
    rows = re.findall(r"^\| `src/(\w+)` \|.*\| (.*) \|$", table, re.MULTILINE)
    uses = {folder: {folder, *re.findall(r"`(\w+)`", named)} for folder, named in rows}
    for _ in uses:
        uses = {folder: set().union(*(uses[used] for used in direct)) for folder, direct in uses.items()}
    return uses


def problems() -> list[str]:
    uses = allowed_uses()
    found = []
    for folder in filter(Path.is_dir, sorted((REPOSITORY / "src").iterdir())):
        if folder.name not in uses:
            found.append(f"src/{folder.name} has no row in docs/dev/architecture.md")
            continue
        for file in [*folder.rglob("*.h"), *folder.rglob("*.cpp")]:
            included = set(re.findall(r'^#include "([\w.]+)/', file.read_text(), re.MULTILINE))
            found += [f"{file.relative_to(REPOSITORY)} may not use src/{used}" for used in included - uses[folder.name]]
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
