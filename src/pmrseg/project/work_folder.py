"""The work that is kept beside one folder of images. See docs/files.md.

Each folder has its own, so the work is found whichever folder above it is opened, and it moves
with its images.
"""

import getpass
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from pmrseg.core.case import Case
from pmrseg.core.errors import ReadOnlyError, StorageError, cause, explained
from pmrseg.core.files import require_writable, write_atomically
from pmrseg.core.settings import load_settings, remember
from pmrseg.io.listing import WORK_FOLDER

FORMAT_VERSION = 3


class Places:
    """Where the work on any folder of images lives."""

    def __init__(self) -> None:
        self._homes = load_settings().work_homes

    def work_folder(self, images: Path) -> Path:
        for folder in (images, *images.parents) if self._homes else ():
            if folder in self._homes:
                return self._homes[folder] / images.relative_to(folder) / WORK_FOLDER
        return images / WORK_FOLDER

    def case_folder(self, case: Case) -> Path:
        return self.work_folder(case.folder).joinpath("cases", case.key)


def move_work(root: Path, folders: Iterable[Path], home: Path) -> None:
    """Keep the work on the images below `root` in `home` from now on, and copy what there is."""
    before, homes = Places(), load_settings().work_homes
    for other, other_home in homes.items():
        if other_home == home and other != root and other.exists():
            raise StorageError(f"{home} holds the work on {other}: choose another folder.")
    require_writable(home)
    with explained(StorageError, f"The work could not be copied to {home}"):
        for folder in folders:
            old, new = before.work_folder(folder), home / folder.relative_to(root) / WORK_FOLDER
            if old.is_dir() and not new.exists():
                _copy_tree(old, new)
    remember(work_homes={k: v for k, v in homes.items() if root not in k.parents} | {root: home})


def _copy_tree(old: Path, new: Path) -> None:
    """Whole or not at all, and without the read-only bits that shutil.copytree would bring."""
    partial = new.with_name(f".{new.name}.partial")
    partial.mkdir(parents=True, exist_ok=True)
    for source in old.rglob("[!.]*"):
        if source.is_file():
            target = partial / source.relative_to(old)
            target.parent.mkdir(parents=True, exist_ok=True)
            source.copy(target)
    partial.rename(new)


class WorkFolder:
    """Held by one window at a time. The system frees the lock if that window's process dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / ".lock", timeout=0, mode=0o666, thread_local=False)
        try:
            # An administrator could write here anyway, but the folder's owner said not to.
            nearest = next(folder for folder in (path, *path.parents) if folder.exists())
            if not nearest.stat().st_mode & 0o222:
                raise PermissionError("it is read-only")
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise StorageError(
                "This folder is open in another window, so its masks cannot be changed here."
            ) from None
        except OSError as error:
            raise ReadOnlyError(
                f"Masks cannot be saved in {path.parent} ({cause(error)}): "
                "choose a folder for your work."
            ) from None
        try:
            self._check_version()
        except StorageError:
            self.release()
            raise

    def release(self) -> None:
        self._lock.release()

    def log(self, event: str, case: Case, **details: object) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with explained(StorageError, "The log could not be written"):
            entry = {"time": now, "user": getpass.getuser(), "event": event, "case": case.key}
            line = json.dumps(entry | details, ensure_ascii=False).encode(errors="replace")
            with (self.path / "log.jsonl").open("ab+") as file:
                file.seek(max(file.tell() - 1, 0))
                cut_short = file.read(1) not in (b"", b"\n")
                file.write(b"\n" * cut_short + line + b"\n")
                file.flush()
                os.fsync(file.fileno())

    def _check_version(self) -> None:
        path = self.path / "project.json"
        # Nothing else depends on this file, so a damaged one is simply written again.
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (version := json.loads(path.read_bytes())["format_version"]) > FORMAT_VERSION:
                raise StorageError("This folder's work is from a newer PMR Segment: update first.")
            if version == FORMAT_VERSION:
                return
        write_atomically(path, json.dumps({"format_version": FORMAT_VERSION}).encode())
