"""The classes that the user named for some images, kept with their work."""

from collections.abc import Iterable
from pathlib import Path

from pmrseg.core.classes import Classes
from pmrseg.core.errors import StorageError, explained
from pmrseg.core.files import write_atomically
from pmrseg.project.work_folder import Places, WorkFolder

_FILE = "classes.json"


def read_classes(folders: Iterable[Path]) -> Classes:
    """The newest that were saved for any of these folders of images."""
    places = Places()
    files = [file for folder in folders if (file := places.work_folder(folder) / _FILE).is_file()]
    with explained(StorageError, f"{_FILE} could not be read"):
        return Classes.read(max(files, key=lambda f: f.stat().st_mtime)) if files else Classes()


def write_classes(folder: WorkFolder, classes: Classes) -> None:
    write_atomically(folder.path / _FILE, classes.model_dump_json(indent=2).encode())
