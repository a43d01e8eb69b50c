"""The models that the user can pick: the bundled ones, and their own."""

import functools
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pmrseg.core.errors import ModelError, explained
from pmrseg.core.files import write_atomically
from pmrseg.core.settings import home
from pmrseg.imaging.reslicing import Reslicing
from pmrseg.imaging.scan import Scan
from pmrseg.models.card import Domain, ModelCard
from pmrseg.models.domain_shift import domain_caution, input_caution
from pmrseg.models.model_file import SUFFIX, check_integrity, read_card

BUNDLED = Path(__file__).parent.parent / "weights"
CLICK_MODEL = BUNDLED / "clicks" / f"pmrnet-clicks{SUFFIX}"  # not one to pick


@dataclass(frozen=True)
class ModelEntry:
    """A model file with its card. The weights are not loaded."""

    path: Path
    card: ModelCard

    @property
    def name(self) -> str:
        """The file's name without its ending, by which the model can be asked for."""
        return self.path.stem

    @property
    def bundled(self) -> bool:
        """Whether the model comes with PMR Segment."""
        return self.path.parent == BUNDLED

    def for_objects_of(self, pixels: float | None) -> ModelEntry:
        """Give the same model, for images whose objects are this many pixels wide."""
        return ModelEntry(self.path, self.card.for_objects_of(pixels))


def model_files() -> list[Path]:
    """List the bundled model files, and then the user's own."""
    return sorted(BUNDLED.glob(f"*{SUFFIX}")) + sorted((home() / "models").glob(f"*{SUFFIX}"))


def list_models() -> list[ModelEntry]:
    """List the bundled models, and then those in the user's library.

    Returns
    -------
    list of ModelEntry
        Each has a `name`, a `path` and a `card`. A file whose card cannot be read is left out
        here, and explained if it is asked for.
    """
    entries = []
    for path in model_files():
        with suppress(ModelError):
            entries.append(ModelEntry(path, read_card(path)))
    return entries


def caution_for(scan: Scan, card: ModelCard) -> str:
    """Give a sentence if the image is far from what a model learned from, or else nothing."""
    as_seen = Reslicing.of(scan, card.preprocessing.plane).scan
    unfamiliar = domain_caution(as_seen, card.domains, _bundled_domains())
    return unfamiliar or input_caution(scan, card.preprocessing)


@functools.cache
def _bundled_domains() -> dict[str, tuple[Domain, ...]]:
    return {path.stem: read_card(path).domains for path in sorted(BUNDLED.glob(f"*{SUFFIX}"))}


def find_model(model: str | os.PathLike[str]) -> ModelEntry:
    """Find a model by its name, or else as a file."""
    named = {path.stem: path for path in model_files()}
    path = named.get(model, Path(model)) if isinstance(model, str) else Path(model)
    if not path.is_file():
        raise ModelError(f"There is no model or file '{model}': the models are {', '.join(named)}.")
    return ModelEntry(path, read_card(path))


def add_model(path: Path) -> ModelEntry:
    """Copy a model file into the library, unless it is there already."""
    card = read_card(path)
    content = check_integrity(path)
    with explained(ModelError, f"{path.name} could not be compared with the library's models"):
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
    """Choose a file in the library for a model that is fine-tuned from the one named."""
    return unused_path(re.sub(r"-improved(-\d+)?$", "", parent) + "-improved")


def unused_path(name: str) -> Path:
    """Choose a file in the library with this name, adding a number if the name is taken."""
    taken = {path.stem.casefold() for path in model_files()}
    free, number = name, 1
    while free.casefold() in taken:
        number += 1
        free = f"{name}-{number}"
    return home() / "models" / (free + SUFFIX)
