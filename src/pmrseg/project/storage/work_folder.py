"""The work that is kept for one folder of images.

Each folder has its own, so the work is found whichever folder above it is opened, and it moves
with its images.
"""

import getpass
import json
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import psutil
from filelock import FileLock, Timeout

from pmrseg.core.backed_up import (
    backup_path,
    copy_to_damaged_folder,
    describe_damage,
    read_fields,
    read_with_backup,
    write_with_backup,
)
from pmrseg.core.classes import Classes, Colour
from pmrseg.core.errors import ReadOnlyError, StorageError, cause, explained
from pmrseg.core.files import remove_partial_files
from pmrseg.core.record import Record

FORMAT_VERSION = 4
LOG_FILE = "log.jsonl"
_RECORD_FILE, _LOCK_FILE = "project.json", ".lock"


class ProjectClass(Record):
    name: str
    colour: Colour | None = None
    # A class that only a model brought leaves the project again when no case uses it.
    permanent: bool = False


class ModelChoice(Record):
    name: str
    id: str
    object_size: float | None = None  # where the user overruled the model's own
    chosen_at: float  # in seconds since 1970


class FolderRecord(Record):
    """Each work folder's copy of what its project has chosen."""

    format_version: Literal[4] = 4
    saved_at: float = 0
    classes: tuple[ProjectClass, ...] = ()
    # Cases store a class under its first name. So renaming it changes only this one file.
    renamed: dict[str, str] = {}  # noqa: RUF012
    model: ModelChoice | None = None


class WorkFolder:
    """One `pmrseg-work` folder, with its lock and its record.

    Anyone may read it, but only the window that holds its lock writes to it.

    `old_classes` are those that the user named in formats 1 to 3.
    """

    def __init__(self, path: Path, old_classes: Classes) -> None:
        self.path, self.old_classes = path, old_classes
        self.record = FolderRecord()
        self.damage = ""  # a sentence, if its record was found damaged
        self._damaged: list[Path] = []
        self._is_current = False  # the record is on disk, whole and in this format
        self._lock: FileLock | None = None
        self._lock_stat: os.stat_result | None = None
        self._parent_stat: os.stat_result | None = None
        self._holders = 0
        self._state_lock = threading.RLock()
        self._read()

    def hold(self) -> None:
        """Take the lock, or count one more holder. The system frees it if this process dies."""
        with self._state_lock:
            if not self._holders:
                self._acquire()
            self._holders += 1
            try:
                if self._holders == 1:
                    self._prepare()
            except BaseException:
                self.release()
                raise

    def release(self) -> None:
        """Count one holder less, and free the lock after the last."""
        with self._state_lock:
            self._holders = max(self._holders - 1, 0)
            if not self._holders and self._lock:
                self._lock.release()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Hold the lock for the length of a block."""
        self.hold()
        try:
            yield
        finally:
            self.release()

    def relocate_if_moved(self) -> None:
        """If this folder moved with its images while it was held, make `path` its new place."""
        with self._state_lock:
            if not self._holders or _is_same(self.path / _LOCK_FILE, self._lock_stat):
                return
            if _is_same(self.path.parent, self._parent_stat):  # it alone was deleted
                self._acquire()
                self._prepare()
                return
            # The system knows where an open file has gone.
            for file in psutil.Process().open_files():
                if _is_same(Path(file.path), self._lock_stat):
                    self.path = Path(file.path).parent
                    return
            if not self.path.is_dir():
                raise StorageError(f"{self.path.parent} is gone, so nothing can be saved there.")

    def update(self, **changes: object) -> None:
        """Change fields of the record, on disk too. The folder must be held."""
        with self._state_lock:
            record = self.record.model_copy(update=changes)
            if record != self.record or not self._is_current:
                record = record.model_copy(update={"saved_at": time.time()})
                self.relocate_if_moved()
                try:
                    write_with_backup(self.path / _RECORD_FILE, record)
                finally:
                    self._read()  # if only the backup failed, the change has happened

    def class_name(self, key: str) -> str:
        """Return the present name of a class that a case stores under `key`."""
        return self.record.renamed.get(key, key)

    def class_key(self, name: str) -> str:
        """Return the key under which cases store the class of this name."""
        with self._state_lock:
            for key, present_name in self.record.renamed.items():
                if present_name == name:
                    return key
            if name not in self.record.renamed:
                return name
            key = f"{name} ({secrets.token_hex(3)})"  # the plain one means a renamed class
            self.update(renamed=self.record.renamed | {key: name})
            return key

    def rename_classes(self, names: dict[str, str], classes: tuple[ProjectClass, ...]) -> None:
        """Give some classes other names in all of this folder's cases at once."""
        earlier = {key: names.get(name, name) for key, name in self.record.renamed.items()}
        self.update(renamed=names | earlier, classes=classes)

    def log(self, event: str, key: str, **details: object) -> None:
        """Append a line to the record of who approved what."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with explained(StorageError, "The log could not be written"):
            entry = {"time": now, "user": getpass.getuser(), "event": event, "case": key}
            line = json.dumps(entry | details, ensure_ascii=False).encode(errors="replace")
            with (self.path / LOG_FILE).open("ab+") as file:
                file.seek(max(file.tell() - 1, 0))
                if file.read(1) not in (b"", b"\n"):  # a kill cut the last line short
                    line = b"\n" + line
                file.write(line + b"\n")
                file.flush()
                os.fsync(file.fileno())

    def _read(self) -> None:
        path, version = self.path / _RECORD_FILE, 0
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            version = int(read_fields(path)["format_version"])
        if version > FORMAT_VERSION:
            raise StorageError(f"The work in {self.path.parent} is from a newer PMR Segment.")
        record, self._damaged = read_with_backup(FolderRecord, path)
        if 0 < version < FORMAT_VERSION and not backup_path(path).exists():
            self._damaged = []
        if self._damaged:
            self.damage = describe_damage(self._damaged, f"the work in {self.path.parent.name}")
        self._is_current = bool(record) and not self._damaged and backup_path(path).exists()
        self.record = record or FolderRecord(classes=permanent_classes(self.old_classes))

    def _acquire(self) -> None:
        lock = FileLock(self.path / _LOCK_FILE, timeout=0, mode=0o666, thread_local=False)
        try:
            _refuse_read_only(self.path)
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
            self._lock, self._lock_stat = lock, (self.path / _LOCK_FILE).stat()
            self._parent_stat = self.path.parent.stat()
        except Timeout:
            raise StorageError(
                "This folder is open in another window, so its masks cannot be changed here."
            ) from None
        except OSError as error:
            raise ReadOnlyError(
                f"Masks cannot be saved in {self.path.parent} ({cause(error)}): "
                "choose a folder for your work."
            ) from None

    def _prepare(self) -> None:
        self._read()  # another window may have changed it
        remove_partial_files(self.path)
        copy_to_damaged_folder(self._damaged, self.path)
        self.update()


def _is_same(path: Path, known: os.stat_result | None) -> bool:
    with suppress(OSError):
        return known is not None and os.path.samestat(path.stat(), known)
    return False


def permanent_classes(classes: Classes) -> tuple[ProjectClass, ...]:
    """Return classes that the user named, as a project keeps them."""
    return tuple(
        ProjectClass(name=name, colour=classes.colour(label), permanent=True)
        for label, name in enumerate(classes.names, start=1)
    )


def _refuse_read_only(path: Path) -> None:
    """Raise PermissionError if a folder's permissions let nobody write to it.

    An administrator could write anyway, but the folder's owner said not to.

    Windows marks folders such as Documents as read-only, and means nothing by it.
    """
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    if os.name == "posix" and not nearest.stat().st_mode & 0o222:
        raise PermissionError("it is read-only")
