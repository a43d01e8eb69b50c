"""The manual's examples run, with their training cut short."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from pmrseg.cli import app

PAGE = (Path(__file__).parents[1] / "docs/command-line.md").read_text(encoding="utf-8")


def examples(language):
    code = "".join(re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL))
    return re.sub(r"(seconds[= ])\d+", r"\g<1>0.3", code)


def test_commands(cells, monkeypatch):
    monkeypatch.chdir(cells)
    for line in examples("sh").splitlines():
        assert CliRunner().invoke(app, shlex.split(line)[1:]).exit_code == 0, line
    assert Path("new.safetensors").exists()


def test_python(cells, monkeypatch):
    monkeypatch.chdir(cells)
    exec(examples("python"), {})
    assert all(Path(name).exists() for name in ("cell0_mask.png", "predicted", "new.safetensors"))
