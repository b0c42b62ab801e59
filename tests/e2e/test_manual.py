"""The manual names every command, flag, key, operation and route, and its links lead somewhere."""

import re

from harness import REPOSITORY

PAGES = {page: page.read_text() for page in [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]}
MANUAL = "\n".join(PAGES.values())


def in_source(pattern, *places):
    files = [file for place in places for file in REPOSITORY.glob(place)]
    found = {name for file in files for name in re.findall(pattern, file.read_text())}
    assert len(found) > 5
    return found


def missing_from(text, names):
    return sorted(name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))


def test_every_command_and_flag(machine):
    def listed(pattern, *words):
        ran = machine.gpuyard(*words, "--help")
        return re.findall(pattern, ran.stdout + ran.stderr, re.MULTILINE)

    commands = listed(r"^  ([a-z]+)  ")
    assert missing_from(PAGES[REPOSITORY / "docs/reference/commands.md"], commands) == []
    paths = [[name] for name in commands]
    paths += [
        [name, inner]
        for name in ("envs", "devices", "usage", "llm", "remote")
        for inner in listed(r"^  ([a-z]+)  ", name)
    ]
    assert missing_from(MANUAL, {flag for words in paths for flag in listed(r"^  (?:-\w,)?(--[a-z-]+)", *words)}) == []


def test_every_key_operation_and_route():
    keys = in_source(r'\{"(?:\w+\.)*(\w+)",', "src/formats/config_keys.cpp")
    assert missing_from(MANUAL, keys) == []
    assert missing_from(PAGES[REPOSITORY / "docs/reference/api.md"], in_source(r'kOp = "(\S+)"', "src/api/*.h")) == []
    routes = {route.replace("*", "ID") for route in in_source(r'\.is\("(/[^"]+)"', "src/web/routes.cpp")}
    assert missing_from(PAGES[REPOSITORY / "docs/reference/api.md"], routes) == []


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link():
    broken = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target.read_text())):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
