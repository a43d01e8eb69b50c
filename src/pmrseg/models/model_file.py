"""Reading a model file's card, and checking that the file is whole, without torch."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open

from pmrseg.core.checksum import array_checksum
from pmrseg.core.errors import ModelError, explained
from pmrseg.models.card import FORMAT_VERSION, OWN_DATA, ModelCard

SUFFIX = ".safetensors"
CARD_KEY = "pmrseg.card"
CHECKSUM_KEY = "pmrseg.checksum"
STATE_DICTS = (".pt", ".pth")
_EMPTY_SECTOR = bytes(512)


def check_name(path: Path) -> Path:
    """Give back a path that is to be written, if it has a model file's ending."""
    if path.suffix != SUFFIX:
        raise ModelError(f"A model's file name ends in {SUFFIX}, and {path.name} does not.")
    return path


def read_card(path: Path) -> ModelCard:
    """Read a model file's card, in any released format. The weights are not read."""
    if path.suffix.lower() in STATE_DICTS:
        raise ModelError(f"{path.name} is not a PMR Segment model yet: use `pmrseg import` first.")
    with explained(ModelError, f"{path.name} could not be read as a model"):
        fields = json.loads(_metadata(path)[CARD_KEY])
        if fields["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path.name} is from a newer PMR Segment: update to use it.")
        if fields["format_version"] < 3:
            _add_fields_of_format_3(fields)
        return ModelCard.model_validate(fields)


def check_integrity(path: Path) -> bytes:
    """Read a whole model file, and refuse it if it is damaged."""
    with explained(ModelError, f"{path.name} could not be read as a model"):
        metadata, content = _metadata(path), path.read_bytes()
        if CHECKSUM_KEY in metadata:
            whole = metadata[CHECKSUM_KEY] == checksum(metadata[CARD_KEY], content)
        else:
            whole = not _has_wiped_weights(content)
    if not whole:
        raise ModelError(f"{path.name} is damaged, as by an interrupted copy: get it again.")
    return content


def checksum(card_json: str, content: bytes) -> str:
    """Compute the CRC-32 of a card, and that of the tensors in a safetensors file's content."""
    header_bytes = 8 + int.from_bytes(content[:8], "little")
    tensors = np.frombuffer(content, np.uint8, offset=header_bytes)
    return f"{zlib.crc32(card_json.encode()):08x}-{array_checksum(tensors):08x}"


def _metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
    except SafetensorError:
        raise ModelError(
            f"{path.name} is not a PMR Segment model: it is not a whole {SUFFIX} file."
        ) from None
    if CARD_KEY not in metadata:
        raise ModelError(f"{path.name} is not a PMR Segment model: it has no model card.")
    return metadata


def _has_wiped_weights(content: bytes) -> bool:
    """Look for zeros that training never leaves. Formats 1 and 2 have no checksum to go by."""
    for name, tensor in deserialize(content):
        never_zero = len(tensor["shape"]) > 1 or name.endswith("running_var")
        if never_zero and (_EMPTY_SECTOR in tensor["data"] or not any(tensor["data"])):
            return True
    return content.endswith(_EMPTY_SECTOR[:64])


def _add_fields_of_format_3(fields: dict[str, Any]) -> None:
    settings = fields.setdefault("preprocessing", {})
    # These models were trained on planes that were normalised one by one. Only a range means the
    # same for a whole stack.
    settings.setdefault("statistics", "case" if settings.get("intensity") == "range" else "plane")
    sources = fields.get("training_data", ())
    has_own_data = any(source.get("name") == OWN_DATA for source in sources)
    fields.setdefault("has_unlisted_images", has_own_data and not fields.get("learned"))
