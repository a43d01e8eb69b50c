"""Train a bundled model from its recipe: python recipes/train.py pmrnet-vessels --data DIR

DIR holds <set>/train and <set>/test, each with images/ and masks/. The test split is only scored,
once, for the card. Run the same command again to resume.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.progress import Progress

from pmrseg.core.card import DataSource, ModelCard, Preprocessing, Score
from pmrseg.core.example import Example
from pmrseg.core.options import TrainingOptions
from pmrseg.core.progress import ignore_progress
from pmrseg.core.record import Record
from pmrseg.engine.device import pick_device
from pmrseg.engine.evaluate import score
from pmrseg.engine.lineage import new_network
from pmrseg.engine.predict import Model
from pmrseg.engine.train import fit
from pmrseg.engine.weights import load_network, save_network
from pmrseg.formats.dataset import Dataset
from pmrseg.formats.listing import list_cases
from pmrseg.store.library import BUNDLED, ModelEntry
from pmrseg.store.settings import home

_BRIGHT_MEDIAN = 100


class DataSet(Record):
    folder: str
    weight: float = 1
    name: str
    credit: str
    terms: str

    def open(self, data: Path, split: str) -> Dataset:
        root = data / self.folder / split
        return Dataset.open(list_cases([root / "images"]), [root / "masks"])


class Recipe(Record):
    purpose: str
    classes: tuple[str, ...]
    terms: str
    bright_weight: float = 1
    preprocessing: Preprocessing
    options: TrainingOptions
    data: list[DataSet]

    def examples(self, sets: list[Dataset]) -> Iterator[Example]:
        for source, dataset in zip(self.data, sets, strict=True):
            for example in dataset.examples():
                bright = np.median(example.picture) > _BRIGHT_MEDIAN
                yield replace(example, weight=source.weight * (self.bright_weight if bright else 1))


def main(
    name: str,
    data: Annotated[Path, typer.Option()],
    checkpoints: Path = home() / "checkpoints",  # noqa: B008
    out: Path = BUNDLED,
    device: str = "auto",
) -> None:
    network_kind, task = name.split("-")
    text = (Path(__file__).parent / f"{task}.toml").read_text(encoding="utf-8")
    recipe, where = Recipe.model_validate(tomllib.loads(text)), pick_device(device)
    sets = [source.open(data, "train") for source in recipe.data]
    sources = [
        DataSource(images=len(dataset), **source.model_dump(include={"name", "credit", "terms"}))
        for source, dataset in zip(recipe.data, sets, strict=True)
    ]
    card = ModelCard.model_validate(
        recipe.model_dump(include={"purpose", "classes", "terms", "preprocessing"})
        | {"network": {"kind": network_kind}, "training_data": sources}
    )
    network, file = new_network(card, recipe.options.seed), f"{name}.safetensors"
    with Progress() as bar:
        row = bar.add_task(name, total=1)
        card = fit(
            network, card, recipe.examples(sets), recipe.options, where, checkpoints / file,
            lambda progress: bar.update(row, completed=progress.fraction),
        )  # fmt: skip

    # The scores are those of the weights as they are stored, in float16.
    save_network(out / file, network, card)
    model = Model(load_network(ModelEntry(out / file, card)), card, where)
    scores = []
    for source in recipe.data:
        result = score(model, source.open(data, "test"), ignore_progress)
        print(source.name, result.mean)
        dice, iou = result.mean.dice, result.mean.iou
        scores.append(Score(test_set=source.name, images=len(result.cases), dice=dice, iou=iou))
    save_network(out / file, network, card.model_copy(update={"scores": tuple(scores)}))


if __name__ == "__main__":
    typer.run(main)
