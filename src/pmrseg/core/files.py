"""Writing a file safely: a crash leaves the old one or the new one, and no input is replaced."""

import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

from pmrseg.core.errors import StorageError, explained

type PathLike = str | os.PathLike[str]

_PARTIAL = ".partial"
_BUSY_SECONDS = 5

# Windows refuses to replace or remove a file while a virus scanner or another reader has it open.
_once_not_busy = retry(
    retry=retry_if_exception_type(PermissionError),
    wait=wait_exponential(0.01, max=0.2),
    stop=stop_after_delay(_BUSY_SECONDS),
    reraise=True,
)


class FileSet:
    """Files that are known under any name: `scan.PNG` is `scan.png` on macOS and Windows."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files = list(files)

    def __contains__(self, path: Path) -> bool:
        return bool(self._identities) and _identity(path) in self._identities

    @cached_property
    def _identities(self) -> set[object]:
        return {_identity(file) for file in self._files} - {None}


@_once_not_busy
def move_file(source: Path, target: Path) -> None:
    """Rename a file or a folder, replacing a file that is at `target`."""
    source.replace(target)


@_once_not_busy
def remove_file(path: Path) -> None:
    """Remove a file, if it exists."""
    path.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes) -> None:
    """Write a file in place, and wait until the disk has it."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes, *, make_folder: bool = True) -> None:
    """Write a file under another name, and then put it in place in one step."""
    partial = _partial_path(path.parent)
    with explained(StorageError, f"{path.name} could not be saved"):
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_durably(partial, content)
            move_file(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Remove what killed writes left in a folder that nothing is writing to now."""
    for path in folder.glob(f".*{_PARTIAL}"):
        with suppress(OSError):
            path.unlink()


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Raise StorageError if something is at `path`, unless it may be overwritten."""
    if os.path.lexists(path) and not overwrite:
        raise StorageError(f"{path} exists already: choose another name, or ask to overwrite.")


def require_writable(folder: Path) -> None:
    """Make a folder, and find out now rather than later whether it takes files."""
    with explained(StorageError, f"Nothing can be saved in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        # On Windows, tempfile would try two billion names before it gave up.
        probe = _partial_path(folder)
        probe.touch()
        remove_file(probe)


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    # Some network drives number no file.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path).casefold()


def _partial_path(folder: Path) -> Path:
    # The name is short, as Windows limits a path to 259 characters.
    return folder / f".{secrets.token_hex(4)}{_PARTIAL}"
