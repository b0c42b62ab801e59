"""Fails if two source files define a type of one name. The linker would silently keep one's code for both."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]


def linked_types(text: str) -> Iterator[str]:
    """With their namespaces. Those in an unnamed one are the file's own."""
    namespaces: list[str] = []
    for line in text.splitlines():
        if opened := re.fullmatch(r"namespace ([\w:]*) ?\{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (defined := re.match(r"(?:class|struct|enum class) (\w+)( final)?( : [^;]*| \{.*)$", line)) and all(
            namespaces
        ):
            yield "::".join([*namespaces, defined[1]])


def problems() -> list[str]:
    homes = defaultdict(list)
    for file in sorted([*(REPOSITORY / "src").rglob("*.h"), *(REPOSITORY / "src").rglob("*.cpp")]):
        for name in linked_types(file.read_text()):
            homes[name].append(str(file.relative_to(REPOSITORY)))
    return [f"{name} is defined in {' and '.join(files)}" for name, files in homes.items() if len(files) > 1]


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
