"""The source tree stays easy to find one's way in."""

from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ("src", "napari_pmrseg", "benchmarks", "recipes", "scripts", "installer")
MOST_MODULES = 16


def test_no_source_folder_has_more_than_16_modules():
    modules = [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]
    counts = Counter(path.parent for path in modules if path.name != "__init__.py")
    assert counts[ROOT / "src/pmrseg/core"] > 0
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}
