"""The manual's links lead somewhere, and it names every task, variable and key."""

import re
from copy import deepcopy

import tomli
from workspace import CHECKOUT

from lanes.config.schema import LaneSettings, SuiteSettings, Tool
from lanes.tasks import ns

PAGES = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("examples/*/README.md")]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_flags_in_its_commands_exist():
    flags = {task.name: task.flags for task in deepcopy(ns).to_contexts()}
    unknown = [
        f"{page.name}: {task} {flag}"
        for page in PAGES
        for task, rest in re.findall(r"\b(?:inv|crosslane) ([a-z][\w.]*) ([^`#|&;\n]*)", page.read_text())
        for flag in re.findall(r"(?<!\S)--[a-z][\w-]*", rest)
        if task in flags and flag not in (*flags[task], "--help", "--list")
    ]
    assert unknown == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_every_task_and_variable_is_listed():
    commands = (CHECKOUT / "docs/commands.md").read_text()
    source = "".join(path.read_text() for path in CHECKOUT.glob("lanes/**/*.py"))
    names = {*ns.task_names, *re.findall(r'"(LANES_[A-Z_]+)"', source)}
    assert sorted(name for name in names if f"`{name}" not in commands) == []


def test_every_key_of_a_tool_suite_and_lane_is_listed():
    page = (CHECKOUT / "docs/configuration.md").read_text()
    for heading, table in (("Tools", Tool), ("Suites", SuiteSettings), ("Lanes", LaneSettings)):
        section = page.partition(f"\n## {heading}")[2].partition("\n## ")[0]
        listed = "".join(re.findall(r"(?m)^\|[^|]*", section))
        assert [key for key in table.__struct_fields__ if f"`{key}`" not in listed] == []


def test_its_toml_examples_parse():
    broken = []
    for page in PAGES:
        for example in re.findall(r"(?s)```toml\n(.*?)```", page.read_text()):
            try:
                tomli.loads(example)
            except tomli.TOMLDecodeError as error:
                broken.append(f"{page.name}: {error}")
    assert broken == []
