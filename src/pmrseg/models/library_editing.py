"""Renaming, deleting and exporting the library's models."""

import re
from pathlib import Path

from pmrseg.core.errors import ModelError, explained
from pmrseg.core.files import FileSet, move_file, remove_file, write_atomically
from pmrseg.models.library import ModelEntry, history_path, list_models
from pmrseg.models.model_file import SUFFIX, check_integrity

_FILE_NAME = re.compile(r'(?!\.)[^/\\:*?"<>|\x00-\x1f]{1,80}')  # on every system


def rename_model(model: ModelEntry, name: str) -> None:
    """Rename one of the user's models, together with its history."""
    _require_own(model)
    if not _FILE_NAME.fullmatch(name):
        raise ModelError(
            'A name has 1 to 80 characters, no dot in front, and none of / \\ : * ? " < > |.'
        )
    path = model.path.with_name(name + SUFFIX)
    taken = {other.name.casefold() for other in list_models() if other.path != model.path}
    with explained(ModelError, f"{model.name} could not be renamed"):
        if name.casefold() in taken or (path.exists() and not path.samefile(model.path)):
            raise ModelError(f"There is a model named {name} already.")
        move_file(model.path, path)
        if history_path(model.path).exists():
            move_file(history_path(model.path), history_path(path))


def delete_model(model: ModelEntry) -> None:
    """Delete one of the user's models, together with its history."""
    _require_own(model)
    with explained(ModelError, f"{model.name} could not be deleted"):
        remove_file(history_path(model.path))
        remove_file(model.path)


def export_model(model: ModelEntry, path: Path) -> None:
    """Copy a model file out of the library. Its history, which names cases, stays behind."""
    if path in FileSet(other.path for other in list_models()):
        raise ModelError(f"{path.name} is in the library, where no model is ever replaced.")
    write_atomically(path, check_integrity(model.path))


def _require_own(model: ModelEntry) -> None:
    if model.bundled:
        raise ModelError(f"{model.name} comes with PMR Segment, and stays as it is.")
