"""The source tree stays easy to find one's way in."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ("src", "napari_pmrseg", "benchmarks", "recipes", "scripts", "installer")
MOST_MODULES = 16


def test_no_source_folder_has_more_than_16_modules():
    modules = [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]
    counts = Counter(path.parent for path in modules if path.name != "__init__.py")
    assert counts[ROOT / "src/pmrseg/core"] > 0
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_every_file_that_a_contributor_is_sent_to_exists(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w/]+\.(?:py|yaml|toml))`", text))
    files = [path for folder in (*SOURCE, "tests") for path in (ROOT / folder).rglob("*")]
    files += ROOT.iterdir()
    assert named
    assert [name for name in named if not any(path.match(name) for path in files)] == []
