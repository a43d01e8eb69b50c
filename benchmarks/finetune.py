"""A minute of fine-tuning against two baselines: python benchmarks/finetune.py [ROW...]

Each method gets the same images and the same time, and is scored on the whole test split. With
`--tuning`, other training images take the test split's place.
"""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import typer
from baselines import forest, unet
from data import dataset
from PIL import Image
from timing import machine

import pmrseg
from pmrseg.masks.example import IGNORE_LABEL
from pmrseg.training.options import FINETUNE

_FOREST_PX = 500  # at 1000 px a forest takes longer to predict a test set than to train


@dataclass(frozen=True)
class Row:
    start: str
    data: str
    images: int
    measures: dict[str, tuple[int, ...]]  # the labels that each Dice is about
    classes: tuple[str, ...] = ()
    baseline_px: int = 1000  # the baselines' working scale
    region: float = 1  # the share of each image that is approved


NUCLEI = Row("polyresnet-nuclei", "monuseg", 5, {"nuclei": (1,)})
ROWS = {
    "nuclei": NUCLEI,
    "cells": Row(
        "polyresnet-nuclei",
        "wbc_tecom",
        10,
        {"cytoplasm": (1,), "nucleus": (2,)},
        ("cytoplasm", "nucleus"),
    ),
    "discs": Row(
        "polyresnet-vessels", "drishti_gs", 10, {"disc": (1, 2), "cup": (2,)}, ("rim", "cup"), 320
    ),
    "regions": replace(NUCLEI, region=0.15),
}


def with_regions(example, share, rng):
    """Keep the labels of only three boxes, which together cover `share` of the image."""
    labels, (height, width) = np.full_like(example.labels, IGNORE_LABEL), example.labels.shape
    rows, columns = (round(length * (share / 3) ** 0.5) for length in (height, width))
    for third in range(3):
        top = third * height // 3 + rng.integers(height // 3 - rows)
        left = rng.integers(width - columns)
        box = np.s_[top : top + rows, left : left + columns]
        labels[box] = example.labels[box]
    return replace(example, labels=labels)


def draw(row, number, tuning):
    rng, train = np.random.default_rng(number), list(dataset(row.data, "train").examples())
    order = [train[index] for index in rng.permutation(len(train))]
    chosen, others = order[: row.images], order[row.images :]
    if row.region < 1:
        chosen = [with_regions(example, row.region, rng) for example in chosen]
    return chosen, others[:20] if tuning else list(dataset(row.data, "test").examples())


def ours(row, examples, options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, example in enumerate(examples):
            known = example.labels != IGNORE_LABEL
            files = {"images": example.picture, "masks": example.labels * known, "regions": known}
            for kind, pixels in files.items():
                (folder / kind).mkdir(exist_ok=True)
                Image.fromarray(pixels).save(folder / kind / f"{number}.png", compress_level=1)
        trained = pmrseg.finetune(
            row.start, folder / "images", folder / "masks", folder / "new.safetensors",
            options=options, classes=row.classes, regions=folder / "regions",
        )  # fmt: skip
        print(f"    {trained.card.training.steps} steps. {trained.verdict.describe()}")
        return predictor(trained.path)


def predictor(name):
    model = pmrseg.load_model(name)
    return lambda picture: model.segment(pmrseg.Scan.from_array(picture))


def scores(row, predict, examples):
    found = [(predict(example.picture), example.labels) for example in examples]
    means = []
    for labels in row.measures.values():
        masks = [(np.isin(one, labels), np.isin(other, labels)) for one, other in found]
        means.append(np.mean([2 * (a & b).sum() / max(1, a.sum() + b.sum()) for a, b in masks]))
    return np.array(means)


def main(
    rows: list[str] = typer.Argument(None),  # noqa: B008
    methods: str = "before,ours,forest,unet",
    start: str = "",
    draws: int = 3,
    seconds: float = 60,
    tuning: bool = False,
) -> None:
    print(machine())
    trainers = {
        "before": lambda row, _: predictor(row.start),
        "ours": lambda row, examples: ours(row, examples, FINETUNE.lasting(seconds)),
        "forest": lambda row, examples: forest(examples, seconds, min(_FOREST_PX, row.baseline_px)),
        "unet": lambda row, examples: unet(examples, seconds, row.baseline_px),
    }
    for name in rows or ROWS:
        row = replace(ROWS[name], start=start or ROWS[name].start)
        drawn = [draw(row, number, tuning) for number in range(draws)]
        print(f"{name}, from {row.start}: Dice of {', '.join(row.measures)}")
        for method in methods.split(","):
            each = [scores(row, trainers[method](row, train), test) for train, test in drawn]
            print(
                f"  {method}: {np.mean(each, 0).round(3)}, draws {np.round(each, 3).tolist()}",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
