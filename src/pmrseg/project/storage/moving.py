"""Moving and copying stored work, so that it is whole in one place or the other at every moment."""

import secrets
import shutil
from pathlib import Path

from pmrseg.core.errors import StorageError, explained
from pmrseg.core.files import move_file, write_atomically
from pmrseg.project.storage.case_store import CASES_FOLDER, CaseStore
from pmrseg.project.storage.loading import load_case
from pmrseg.project.storage.work_folder import LOG_FILE, WorkFolder

MODELS_FOLDER = "models"
_REPLACED_FOLDER = "replaced"
_TEMPORARY_KEY = ".new"


def stores_in(folder: WorkFolder) -> list[CaseStore]:
    """Return the stores of all the cases that have work in a folder."""
    paths = sorted((folder.path / CASES_FOLDER).glob("[!.]*/"))
    return [CaseStore(folder, path.name) for path in paths]


def spare_key() -> str:
    """Return a key that no image has. Work under it is found again by its image's content."""
    return f"~{secrets.token_hex(4)}"


def move_case(source: CaseStore, target: CaseStore) -> None:
    """Move a case's work to a store that has none."""
    with (
        source.folder.held(),
        target.folder.held(),
        explained(StorageError, "The work could not follow its image"),
    ):
        if source.folder is target.folder:
            move_file(source.path, target.path)
            return
        _copy_case(source, target)
        move_file(source.path, _temporary(source.folder).path)
        _temporary(source.folder)


def copy_work(source: WorkFolder, target: WorkFolder) -> None:
    """Copy a folder's work into another. Where both have a case, the newer work counts."""
    with target.held(), explained(StorageError, f"The work could not be copied to {target.path}"):
        for store in stores_in(source):
            copy = CaseStore(target, store.key)
            if store.saved_at() > copy.saved_at():
                _copy_case(store, copy)
        if source.record.saved_at >= target.record.saved_at or not target.record.classes:
            target.update(classes=source.record.classes)
        choices = [choice for choice in (source.record.model, target.record.model) if choice]
        target.update(model=max(choices, key=lambda choice: choice.chosen_at, default=None))
        for model in (source.path / MODELS_FOLDER).glob("[!.]*"):
            write_atomically(target.path / MODELS_FOLDER / model.name, model.read_bytes())
        _merge_logs(source.path / LOG_FILE, target.path / LOG_FILE)


def _copy_case(source: CaseStore, target: CaseStore) -> None:
    """Classes have other keys in the target's folder, so the copy is committed there anew."""
    stored, copy = load_case(source), _temporary(target.folder)
    copy.path.parent.mkdir(exist_ok=True)
    source.path.copy(copy.path)
    stored.damaged = [copy.path / path.relative_to(source.path) for path in stored.damaged]
    copy.repair(stored)
    copy.commit(stored.record, stored.arrays, source.saved_at())
    if target.path.exists():
        (target.folder.path / _REPLACED_FOLDER).mkdir(exist_ok=True)
        move_file(target.path, target.folder.path / _REPLACED_FOLDER / spare_key())
    move_file(copy.path, target.path)


def _temporary(folder: WorkFolder) -> CaseStore:
    """Return a hidden store, less whatever an earlier use left in it."""
    store = CaseStore(folder, _TEMPORARY_KEY)
    shutil.rmtree(store.path, ignore_errors=True)
    return store


def _merge_logs(source: Path, target: Path) -> None:
    if source.exists():
        lines = target.read_bytes().splitlines() if target.exists() else []
        known = set(lines)
        lines += [line for line in source.read_bytes().splitlines() if line not in known]
        write_atomically(target, b"".join(line + b"\n" for line in lines))
