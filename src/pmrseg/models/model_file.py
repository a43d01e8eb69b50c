"""A model file's card, read without torch."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open

from pmrseg.core.errors import ModelError, explained
from pmrseg.models.card import FORMAT_VERSION, ModelCard

SUFFIX = ".safetensors"
CARD_KEY = "pmrseg.card"
STATE_DICTS = (".pt", ".pth")


def check_name(path: Path) -> Path:
    if path.suffix != SUFFIX:
        raise ModelError(f"A model's file name ends in {SUFFIX}, and {path.name} does not.")
    return path


def read_card(path: Path) -> ModelCard:
    if path.suffix.lower() in STATE_DICTS:
        raise ModelError(f"{path.name} is not a PMR Segment model yet: use `pmrseg import` first.")
    with explained(ModelError, f"{path.name} could not be read as a model"):
        try:
            with safe_open(path, "numpy") as file:
                text = (file.metadata() or {}).get(CARD_KEY)
        except SafetensorError:
            raise ModelError(
                f"{path.name} is not a PMR Segment model: it is not a whole {SUFFIX} file."
            ) from None
        if text is None:
            raise ModelError(f"{path.name} is not a PMR Segment model: it has no model card.")
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path.name} is from a newer PMR Segment: update to use it.")
        return ModelCard.model_validate(fields)
