"""The models that the user can pick: the bundled ones, and their own."""

import functools
import itertools
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pmrseg.core.errors import ModelError, explained
from pmrseg.core.files import write_atomically
from pmrseg.core.settings import home
from pmrseg.imaging.scan import Scan
from pmrseg.models.card import Look, ModelCard
from pmrseg.models.domain_shift import caution
from pmrseg.models.model_file import SUFFIX, read_card

BUNDLED = Path(__file__).parent.parent / "weights"
CLICK_MODEL = BUNDLED / "clicks" / f"pmrnet-clicks{SUFFIX}"  # not one to pick


@dataclass(frozen=True)
class ModelEntry:
    path: Path
    card: ModelCard

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def bundled(self) -> bool:
        return self.path.parent == BUNDLED

    def for_objects_of(self, pixels: float | None) -> ModelEntry:
        return ModelEntry(self.path, self.card.for_objects_of(pixels))


def model_files() -> list[Path]:
    return [path for f in (BUNDLED, home() / "models") for path in sorted(f.glob(f"*{SUFFIX}"))]


def list_models() -> list[ModelEntry]:
    """Bundled models first. A damaged file is left out here, and explained if it is asked for."""
    entries = []
    for path in model_files():
        with suppress(ModelError):
            entries.append(ModelEntry(path, read_card(path)))
    return entries


def caution_for(scan: Scan, card: ModelCard) -> str:
    """A sentence if the image is far from what a model learned from, or else nothing."""
    return caution(scan, card.looks, _bundled_looks())


@functools.cache
def _bundled_looks() -> dict[str, tuple[Look, ...]]:
    return {path.stem: read_card(path).looks for path in sorted(BUNDLED.glob(f"*{SUFFIX}"))}


def find_model(model: str | os.PathLike[str]) -> ModelEntry:
    """By its name, or else as a file."""
    named = {path.stem: path for path in model_files()}
    path = named.get(model, Path(model)) if isinstance(model, str) else Path(model)
    if not path.is_file():
        raise ModelError(f"There is no model or file '{model}': the models are {', '.join(named)}.")
    return ModelEntry(path, read_card(path))


def add_model(path: Path) -> ModelEntry:
    """Copy a model file into the library, unless it is there already."""
    card = read_card(path)
    with explained(ModelError, f"{path.name} could not be read"):
        content = path.read_bytes()
        for entry in list_models():
            if entry.card == card and entry.path.read_bytes() == content:
                return entry
    copy = unused_path(path.stem)
    write_atomically(copy, content)
    return ModelEntry(copy, card)


def history_path(model: Path) -> Path:
    """Return the file beside a fine-tuned model that lists its cases and its verdict."""
    return model.with_suffix(".json")


def path_for_improved(parent: str) -> Path:
    return unused_path(re.sub(r"-improved(-\d+)?$", "", parent) + "-improved")


def unused_path(name: str) -> Path:
    taken = {path.stem.casefold() for path in model_files()}
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return home() / "models" / (next(n for n in names if n.casefold() not in taken) + SUFFIX)
