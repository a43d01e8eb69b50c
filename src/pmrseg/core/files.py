"""Writing a file so that a crash leaves the old one or the new one, whole."""

import os
import tempfile
from pathlib import Path
from uuid import uuid4

from pmrseg.core.errors import StorageError, explained

type PathLike = str | os.PathLike[str]


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{uuid4().hex}.partial")
    with explained(StorageError, f"{path.name} could not be saved"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise StorageError(f"{path} exists already: choose another name, or ask to overwrite.")


def require_writable(folder: Path) -> None:
    """Make a folder, and find out now rather than later whether it takes files."""
    with explained(StorageError, f"Nothing can be saved in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
