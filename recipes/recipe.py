"""What a task's .toml file says."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from close_ups import close_ups
from lung_variants import lung_variants
from teacher import Teacher

from pmrseg.core.record import Record
from pmrseg.io.dataset import Dataset
from pmrseg.io.listing import list_cases
from pmrseg.masks.example import Example
from pmrseg.models.card import DataSource, ModelCard, Preprocessing
from pmrseg.training.options import TrainingOptions

_BRIGHT_MEDIAN = 100


def _favour_bright_field(example: Example, rng: np.random.Generator) -> Iterator[Example]:
    """Draw bright-field images more often, as they are the minority and would be lost."""
    bright = np.median(example.picture) > _BRIGHT_MEDIAN
    yield replace(example, weight=1.7) if bright else example


_VARIANTS = {
    "none": lambda example, rng: [example],
    "bright-field": _favour_bright_field,
    "close-ups": close_ups,
    "lungs": lung_variants,
}


class DataSet(Record):
    """A public set that a model learns from, with its credit."""

    folder: str
    weight: float = 1
    name: str
    credit: str
    terms: str

    def open(self, data: Path, split: str) -> Dataset:
        root = data / self.folder / split
        return Dataset.open(list_cases([root / "images"]), [root / "masks"])


class Finish(Record):
    """A shorter second run at a finer scale, which would be too slow for all of the training."""

    field_px: int
    options: dict[str, Any]  # those that differ from the first run's


class Recipe(Record):
    """All that is needed to train a task's two bundled models."""

    purpose: str
    classes: tuple[str, ...]
    terms: str
    drops_specks: bool = False
    variants: str = "none"  # what else is made of each training image
    teacher: Teacher | None = None
    networks: dict[str, dict[str, int]] = {}  # noqa: RUF012 - pydantic copies it
    steps: dict[str, int] = {}  # noqa: RUF012 - for a network that takes more than `options` says
    finish: dict[str, Finish] = {}  # noqa: RUF012
    preprocessing: Preprocessing
    options: TrainingOptions
    data: list[DataSet]

    @classmethod
    def of(cls, task: str) -> Self:
        text = (Path(__file__).parent / f"{task}.toml").read_text(encoding="utf-8")
        return cls.model_validate(tomllib.loads(text))

    def options_for(self, kind: str) -> TrainingOptions:
        return self.options.model_copy(update={"steps": self.steps.get(kind, self.options.steps)})

    def start(self, kind: str, data: Path) -> tuple[ModelCard, list[Example]]:
        """Give the card of an untrained "pmrnet" or "polyresnet", and what it is to learn from."""
        fields = self.model_dump(
            include={"purpose", "classes", "terms", "preprocessing", "drops_specks"}
        )
        network = {"kind": kind, **self.networks.get(kind, {})}
        card, examples = ModelCard.model_validate(fields | {"network": network}), []
        for source in self.data:
            dataset = source.open(data, "train")
            credit = source.model_dump(include={"name", "credit", "terms"})
            card = card.with_training_data(DataSource(images=len(dataset), **credit))
            for number, example in enumerate(dataset.examples()):
                rng = np.random.default_rng([self.options.seed, number])
                for variant in _VARIANTS[self.variants](example, rng):
                    examples.append(replace(variant, weight=source.weight * variant.weight))
        return card, examples
