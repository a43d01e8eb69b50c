"""The public data sets, which are not ours to distribute."""

import os
from pathlib import Path

from pmrseg.io.dataset import Dataset
from pmrseg.io.listing import list_cases

SHARED = Path(os.environ.get("PMRSEG_SHARED", Path(__file__).parents[2] / "shared"))


def dataset(name: str, split: str) -> Dataset:
    root = SHARED / "data" / name / split
    return Dataset.open(list_cases([root / "images"]), [root / "masks"])
