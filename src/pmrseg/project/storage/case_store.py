"""One case's files, which change together or not at all.

A commit first writes the changed arrays beside the old ones, and then replaces case.json, which has
each array's checksum. That one step decides: a reader takes whichever file has the stated checksum.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pmrseg.core.backed_up import (
    backup_path,
    copy_to_damaged_folder,
    read_with_backup,
    write_with_backup,
)
from pmrseg.core.errors import StorageError, explained
from pmrseg.core.files import move_file, remove_file, remove_partial_files, write_durably
from pmrseg.project.record import CaseRecord
from pmrseg.project.storage import migration
from pmrseg.project.storage.planes import PackedPlanes
from pmrseg.project.storage.versions import Versions
from pmrseg.project.storage.work_folder import WorkFolder

CASES_FOLDER = "cases"
_RECORD_FILE = "case.json"


class StoredArray(StrEnum):
    """The arrays that a case stores. Each value is a file's name, less its ending."""

    MASK = "mask"
    PROVENANCE = "provenance"
    PREDICTION = "prediction"
    PROBABILITIES = "chances"


type StoredArrays = Mapping[StoredArray, PackedPlanes]


class Commit(CaseRecord):
    """What case.json holds. Its classes are the keys that `WorkFolder.class_key` gives."""

    format_version: Literal[4]
    checksums: dict[StoredArray, int]
    newest_version: int  # every approved pixel is in that version
    saved_at: float


@dataclass
class StoredCase:
    """A case as it was read, with whatever was damaged recovered as far as possible."""

    record: CaseRecord
    arrays: dict[StoredArray, PackedPlanes] = field(default_factory=dict)
    damaged: list[Path] = field(default_factory=list)
    loss: str = ""  # a sentence, if a person's work could not all be recovered


@dataclass(eq=False)
class CaseStore:
    """The folder for one case within a work folder, which must be held while this is written."""

    folder: WorkFolder
    key: str

    @property
    def path(self) -> Path:
        return self.folder.path.joinpath(CASES_FOLDER, self.key)

    @property
    def versions(self) -> Versions:
        return Versions(self.path / "versions")

    def array_path(self, kind: StoredArray) -> Path:
        return self.path / f"{kind}.tif"

    def last_commit(self, check_backup: bool = False) -> tuple[Commit | None, list[Path]]:
        """Return what case.json or else its backup holds, and which of the two are damaged."""
        return read_with_backup(Commit, self.path / _RECORD_FILE, check_backup=check_backup)

    def read_record(self, check_backup: bool = False) -> tuple[CaseRecord, list[Path]]:
        """Return the record in any format, and the files that were found damaged."""
        commit, damaged = self.last_commit(check_backup)
        if commit:
            return self.record_of(commit), damaged
        path = self.path / _RECORD_FILE
        record, whole = migration.read_old_record(path, self.folder.old_classes)
        if record:
            record = record.renamed(self.folder.record.renamed)
            return record, ([] if whole else damaged)
        # A mask outlives its record. It then counts as edited, and never as approved.
        if self.array_path(StoredArray.MASK).exists():
            return CaseRecord(status="edited"), damaged or [path]
        return CaseRecord(), damaged

    def record_of(self, commit: Commit) -> CaseRecord:
        """Return a commit's record, with its classes under their present names."""
        fields = {name: getattr(commit, name) for name in CaseRecord.model_fields}
        return CaseRecord.model_construct(**fields).renamed(self.folder.record.renamed)

    def saved_at(self) -> float:
        """Return when this case was last saved, in seconds since 1970, or 0 if it never was."""
        commit, _ = self.last_commit()
        if commit:
            return commit.saved_at
        return max((path.stat().st_mtime for path in self.path.glob("*.*")), default=0)

    def read_array(self, kind: StoredArray, checksum: int) -> PackedPlanes | None:
        """Return an array from whichever of its files has this checksum, if one has."""
        # A commit in another process may rename the staged file at any moment.
        for path in (self._staged_path(kind), self.array_path(kind)):
            if planes := _read_if_whole(path, checksum):
                return planes
        return None

    def commit(
        self, record: CaseRecord, arrays: StoredArrays, saved_at: float | None = None
    ) -> None:
        """Make this the stored case. If that fails or is cut off, it stays as it was."""
        self.folder.relocate_if_moved()
        with explained(StorageError, "The mask could not be saved"):
            # Nothing above the work folder is made, or a moved folder would get a ghost.
            self.path.parent.mkdir(exist_ok=True)
            self.path.mkdir(exist_ok=True)
            on_disk = self._finish_commit()
        checksums = {kind: planes.checksum for kind, planes in arrays.items()}
        keys = {label: self.folder.class_key(name) for label, name in record.classes.items()}
        commit = Commit.model_construct(
            **dict(record.model_copy(update={"classes": keys})),
            format_version=4,
            checksums=checksums,
            newest_version=self.versions.newest_number(),
            saved_at=saved_at or time.time(),
        )
        for kind, planes in arrays.items():
            path = self.array_path(kind)
            if on_disk.get(kind) != planes.checksum or not path.exists():
                with explained(StorageError, f"{path.name} could not be saved"):
                    write_durably(self._staged_path(kind), planes.to_tiff())
        write_with_backup(self.path / _RECORD_FILE, commit)
        with explained(StorageError, "The mask could not be saved"):
            self._put_in_place(checksums, verify=False)

    def repair(self, stored: StoredCase) -> None:
        """Clear up after a kill. Set damaged files aside, and store what was recovered."""
        if not self.path.is_dir():
            return
        with explained(StorageError, "The saved work could not be repaired"):
            remove_partial_files(self.path)
            remove_partial_files(self.versions.folder)
            copy_to_damaged_folder(stored.damaged, self.path)
            self._finish_commit()
            # A file that is gone is written again. Without its commit, it is the only evidence.
            has_commit = self.last_commit()[0] is not None
            for path in stored.damaged:
                if has_commit and path.suffix == ".tif":
                    remove_file(path)
        if stored.damaged:
            self.commit(stored.record, stored.arrays, self.saved_at())

    def _staged_path(self, kind: StoredArray) -> Path:
        return self.path / f"{kind}.new"

    def _finish_commit(self) -> dict[StoredArray, int]:
        """Complete or discard a commit that was cut off, and return the stored checksums."""
        commit, _ = self.last_commit()
        if commit is None:
            for kind in StoredArray:
                remove_file(self._staged_path(kind))
            return {}
        record_path = self.path / _RECORD_FILE
        if any(self._staged_path(kind).exists() for kind in StoredArray):
            write_with_backup(record_path, commit)  # the backup may still name the old arrays
            self._put_in_place(commit.checksums, verify=True)
        elif not backup_path(record_path).exists():
            write_with_backup(record_path, commit)
        return commit.checksums

    def _put_in_place(self, checksums: dict[StoredArray, int], verify: bool) -> None:
        for kind in StoredArray:
            staged = self._staged_path(kind)
            if kind not in checksums:
                remove_file(self.array_path(kind))
            elif staged.exists() and (not verify or _read_if_whole(staged, checksums[kind])):
                move_file(staged, self.array_path(kind))
            remove_file(staged)
        for name in migration.OBSOLETE_FILES:
            remove_file(self.path / name)


def _read_if_whole(path: Path, checksum: int) -> PackedPlanes | None:
    with explained(StorageError, f"{path} could not be read"):
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return None
    with suppress(StorageError), explained(StorageError, path.name):
        planes = PackedPlanes.from_tiff(content)
        if planes.checksum == checksum:
            return planes
    return None
