"""The manual's examples run, with their training cut short, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pmrseg.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("*.md")]
}


def examples(language):
    found = {}
    for path, text in PAGES.items():
        code = "".join(re.findall(f"```{language}\n(.*?)```", text, re.DOTALL))
        found[path.name] = re.sub(r"(seconds[= ])\d+", r"\g<1>0.3", code)
    return {name: code for name, code in found.items() if code}


COMMANDS = [
    line
    for code in examples("sh").values()
    for line in code.splitlines()
    if line.startswith("pmrseg ") and not line.endswith("...")
]


@pytest.mark.parametrize("line", COMMANDS)
def test_commands(line, cells, monkeypatch):
    monkeypatch.chdir(cells)
    result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:])
    assert (result.exit_code, bool(result.output)) == (0, True), result.output


@pytest.mark.parametrize("page", examples("python"))
def test_python(page, cells, monkeypatch):
    monkeypatch.chdir(cells)
    exec(examples("python")[page], names := {})
    assert "pmrseg" in names


def test_links():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall("^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert not anchor or anchor in slugs, (page.name, anchor)
