"""The manual stays short, names every command, key, operation and route, and its links lead somewhere."""

import os
import re

from harness import REPOSITORY
from help_pages import every_help, help_of

DOCS = REPOSITORY / "docs"
PAGES = {page: page.read_text() for page in sorted(DOCS.rglob("*.md"))}
MADE_FROM_HELP = "<!-- The rest of this page is made from the program's help. -->\n"


def in_source(pattern, *places):
    files = [file for place in places for file in REPOSITORY.glob(place)]
    found = {name for file in files for name in re.findall(pattern, file.read_text())}
    assert len(found) > 5
    return found


def missing_from(text, names):
    return sorted(name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))


def test_it_is_short_and_the_readme_leads_to_every_page():
    assert len(PAGES) <= 30
    assert {page.parent.name for page in PAGES} == {"guide", "admin", "reference", "dev"}
    assert sum(len(text.split()) for page, text in PAGES.items() if page.parent.name in ("guide", "admin")) < 14_000
    readme = (REPOSITORY / "README.md").read_text()
    assert [page for page in PAGES if f"({page.relative_to(REPOSITORY)})" not in readme] == []


def test_the_page_of_commands_is_the_programs_help(machine):
    page = DOCS / "reference/commands.md"
    made = f"\n## Every command\n\n```text\n{help_of(machine)}```\n"
    for words, text in every_help(machine):
        made += f"\n{'###' if len(words) == 1 else '####'} gpuyard {' '.join(words)}\n\n```text\n{text}```\n"
    for program in ("genv-docker", "nvitop-exporter"):
        made += f"\n### {program}\n\n```text\n{machine.call(program, '--help').stdout}```\n"
    wanted = PAGES[page].partition(MADE_FROM_HELP)[0] + MADE_FROM_HELP + made
    if os.environ.get("GPUYARD_UPDATE_DOCS"):
        page.write_text(wanted)
    assert page.read_text() == wanted, "run GPUYARD_UPDATE_DOCS=1 ./dev test e2e tests/e2e/test_manual.py"


def test_every_key_operation_and_route():
    keys = in_source(r'\{"(?:\w+\.)*(\w+)",', "src/formats/config_keys.cpp")
    assert missing_from(PAGES[DOCS / "reference/configuration.md"], keys) == []
    api = PAGES[DOCS / "reference/api.md"]
    assert missing_from(api, in_source(r'kOp = "(\S+)"', "src/api/*.h")) == []
    routes = {route.replace("*", "ID") for route in in_source(r'\.is\("(/[^"]+)"', "src/web/routes.cpp")}
    assert missing_from(api, routes) == []


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", text, flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link():
    broken = []
    for page in [*PAGES, REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target.read_text())):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_pages_that_the_source_names_exist():
    named = in_source(r"docs/[\w/-]+\.md", "src/**/*.cpp", "src/**/*.h", "bench/*.py", "deploy/*/*.conf")
    assert [name for name in named if REPOSITORY / name not in PAGES] == []
