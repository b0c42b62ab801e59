"""Reads the fenced code blocks of the manual, so that tests can run the very text that a reader pastes."""

import re
import textwrap
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page: str, heading: str | None = None, language: str | None = None) -> list[str]:
    """The fenced blocks of `page` (a path under docs/) in order, each without its fences and ending in a newline.

    `heading` (its text, without the # signs) keeps those in that section and its subsections, and `language` those
    whose fence names it. A heading that the page lacks is an error, so that renaming one cannot empty a test.
    """
    found, above, seen = [], {}, set()
    lines = iter((DOCS / page).read_text().splitlines(keepends=True))
    for line in lines:
        if fence := re.match(r"\s*(`{3,})(\S*)", line):
            body = []
            for inner in lines:
                if inner.strip() == fence[1]:
                    break
                body.append(inner)
            else:
                raise ValueError(f"{page} ends inside a fenced block")
            if language in (None, fence[2]) and heading in (None, *above.values()):
                found.append(textwrap.dedent("".join(body)))
        elif title := re.match(r"(#+) (.+)", line):
            level = len(title[1])
            above = {n: text for n, text in above.items() if n < level} | {level: title[2].strip()}
            seen.add(above[level])
    if heading is not None and heading not in seen:
        raise LookupError(f"{page} has no heading {heading!r}")
    return found
