"""The manual's examples run, and the output that it shows is real."""

import re
import shlex
from pathlib import Path

import pfw
import pytest
from harness import ROOT, run, tables

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture(autouse=True)
def beside_the_examples(in_scratch_folder):
    Path("examples").symlink_to(ROOT / "examples")


def test_the_readme_shows_real_output():
    sessions = [text for block in blocks(PAGES[0], "console") for text in block.split("$ ")[1:]]
    assert sessions
    for session in sessions:
        command, output = session.split("\n", 1)
        assert run(*shlex.split(command)[1:]).stdout == output


@pytest.mark.parametrize("name", ["io.md", "database.md"])
def test_commands_on_the_examples_succeed(name):
    [commands] = blocks(ROOT / "docs" / name, "sh")
    for command in commands.splitlines():
        assert run(*shlex.split(command, comments=True)[1:]).stdout


def test_the_example_preset():
    [preset] = blocks(ROOT / "docs/presets.md", "yaml")
    Path("mine.yaml").write_text(preset)
    trace = pfw.write("t.pfw", [pfw.call(name, 0, 5, fname="/a.h5") for name in ("read", "pread")])
    layers = tables("io", trace, "--preset", "mine.yaml")["layers"]
    assert [(row["layer"], row["count"]) for row in layers] == [("disk", 2), ("input", 1)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
