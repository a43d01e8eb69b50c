"""Earlier states of a case's mask. Each file holds only the planes that differ from the last."""

import io
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from pmrseg.core.errors import StorageError, explained
from pmrseg.core.files import write_atomically
from pmrseg.core.record import Record
from pmrseg.project.storage import migration
from pmrseg.project.storage.planes import PackedPlanes

_HEADER = "version.json"
_UINT8 = np.dtype(np.uint8)


@dataclass(frozen=True)
class MaskState:
    """All that a version holds. One from formats 1 to 3 has no provenance."""

    mask: PackedPlanes
    provenance: PackedPlanes | None
    instance_label: int


@dataclass(frozen=True)
class Version:
    """An entry in the list of a case's versions. One from formats 1 to 3 has the number 0."""

    path: Path
    number: int
    time: datetime
    reason: str


class _Header(Record):
    time: datetime
    reason: str
    base: int  # the version whose planes fill in the rest, or 0 if all are here
    shape: tuple[int, ...]
    dtype: str
    instance_label: int


class DamagedVersionError(StorageError):
    """A version cannot be read, because of the file at `path`."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"That version cannot be restored, as {path.name} is damaged or missing.")
        self.path = path


@dataclass(frozen=True)
class Versions:
    """The versions in one case's folder."""

    folder: Path

    def newest_number(self) -> int:
        """Return the number of the newest version of this format, or 0 if there is none."""
        return max(self._numbers(), default=0)

    def listed(self) -> list[Version]:
        """Return those whose header can be read, newest first."""
        found = []
        for number in sorted(self._numbers(), reverse=True):
            with suppress(DamagedVersionError):
                header, _ = self._read_file(number, with_planes=False)
                found.append(Version(self._path(number), number, header.time, header.reason))
        for path, time, reason in migration.old_versions(self.folder):
            found.append(Version(path, 0, time, reason))
        return found

    def read(self, version: Version) -> MaskState:
        """Return what a version holds, or raise StorageError."""
        if version.number:
            return self._read(version.number)
        mask, instance_label = migration.read_old_version(version.path)
        return MaskState(PackedPlanes.of(mask), None, instance_label)

    def newest(self) -> MaskState | None:
        """Return the newest version of this format, or raise DamagedVersionError."""
        number = self.newest_number()
        return self._read(number) if number else None

    def keep(self, state: MaskState, reason: str, base: MaskState | None) -> None:
        """Add a version, unless it equals `base`, which is the newest one if that can be read."""
        assert state.provenance
        number = self.newest_number()
        if not number:
            base = None  # the folder was deleted
        if state == base:
            return
        planes = _changed_planes(state, base)
        header = _Header(
            time=datetime.now(UTC),
            reason=reason,
            base=0 if len(planes) == len(state.mask.strips) else number,
            shape=state.mask.shape,
            dtype=state.mask.dtype.name,
            instance_label=state.instance_label,
        )
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as file:
            file.writestr(_HEADER, header.as_json())
            for plane in planes:
                file.writestr(f"mask/{plane}", state.mask.strips[plane])
                file.writestr(f"provenance/{plane}", state.provenance.strips[plane])
        with explained(StorageError, "The earlier mask could not be kept"):
            # Nothing above the work folder is made, or a moved folder would get a ghost.
            for folder in (self.folder.parents[1], self.folder.parent, self.folder):
                folder.mkdir(exist_ok=True)
        write_atomically(self._path(number + 1), content.getvalue(), make_folder=False)

    def _numbers(self) -> list[int]:
        return [int(path.stem) for path in self.folder.glob("*.zip") if path.stem.isdecimal()]

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:04}.zip"

    def _read(self, number: int) -> MaskState:
        newest, strips = self._read_file(number)
        header = newest
        while header.base:
            header, older = self._read_file(header.base)
            strips = older | strips
        planes = range(int(np.prod(newest.shape[:-2])))
        try:
            mask = tuple(strips[f"mask/{plane}"] for plane in planes)
            provenance = tuple(strips[f"provenance/{plane}"] for plane in planes)
        except KeyError:
            raise DamagedVersionError(self._path(number)) from None
        return MaskState(
            PackedPlanes(newest.shape, np.dtype(newest.dtype), mask),
            PackedPlanes(newest.shape, _UINT8, provenance),
            newest.instance_label,
        )

    def _read_file(self, number: int, with_planes: bool = True) -> tuple[_Header, dict[str, bytes]]:
        path = self._path(number)
        try:
            with explained(StorageError, path.name), zipfile.ZipFile(path) as file:
                header = _Header.model_validate_json(file.read(_HEADER))
                if header.base >= number:
                    raise ValueError("a version builds on an earlier one")
                names = file.namelist() if with_planes else []
                return header, {name: file.read(name) for name in names}
        except StorageError:
            raise DamagedVersionError(path) from None


def _changed_planes(state: MaskState, base: MaskState | None) -> list[int]:
    planes = range(len(state.mask.strips))
    if base is None or (base.mask.shape, base.mask.dtype) != (state.mask.shape, state.mask.dtype):
        return list(planes)
    assert state.provenance and base.provenance
    return [
        plane
        for plane in planes
        if state.mask.strips[plane] != base.mask.strips[plane]
        or state.provenance.strips[plane] != base.provenance.strips[plane]
    ]
