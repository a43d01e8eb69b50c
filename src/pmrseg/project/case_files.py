"""One case's files in a work folder. See docs/files.md."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
import tifffile

from pmrseg.core.errors import StorageError, explained
from pmrseg.core.files import write_atomically
from pmrseg.io.limits import check_claim
from pmrseg.io.tiff import encode_tiff
from pmrseg.project.record import CaseRecord

Layer = Literal["mask", "corrected", "prediction", "probabilities", "given"]
NUMBERED = "-numbered"  # ends the reason of a version whose numbers count objects
_STAMP = "%Y%m%dT%H%M%S%fZ"


@dataclass(frozen=True)
class Version:
    path: Path
    time: datetime
    reason: str

    @property
    def numbered(self) -> bool:
        return self.reason.endswith(NUMBERED)


@dataclass(frozen=True)
class CaseFiles:
    folder: Path

    def path(self, layer: Layer) -> Path:
        return self.folder / f"{'chances' if layer == 'probabilities' else layer}.tif"

    def record(self) -> CaseRecord:
        """A mask outlives its record: without one it counts as edited, and never as approved."""
        try:
            return CaseRecord.read(self.folder / "case.json")
        except FileNotFoundError, NotADirectoryError, ValueError:
            return CaseRecord(status="edited" if self.path("mask").exists() else "new")

    def write_record(self, record: CaseRecord) -> None:
        write_atomically(self.folder / "case.json", record.model_dump_json(indent=2).encode())

    def read(self, layer: Layer) -> np.ndarray | None:
        return read_labels(self.path(layer)) if self.path(layer).exists() else None

    def read_if_sound(self, layer: Layer, shape: tuple[int, ...]) -> np.ndarray | None:
        """Without these layers more of a mask counts as a person's, which is the safe side."""
        with suppress(StorageError):
            if (labels := self.read(layer)) is not None and labels.shape == shape:
                return labels
        return None

    def write(self, layer: Layer, labels: np.ndarray | None) -> None:
        if labels is None:
            with explained(StorageError, f"{self.path(layer).name} could not be removed"):
                self.path(layer).unlink(missing_ok=True)
        else:
            write_atomically(self.path(layer), encode_tiff(labels))

    def keep_version(self, reason: str) -> None:
        """Copy the saved mask, unless the newest version is the same."""
        if not self.path("mask").exists():
            return
        with explained(StorageError, "The earlier mask could not be kept"):
            content, newest = self.path("mask").read_bytes(), self.versions()[:1]
            if not newest or newest[0].path.read_bytes() != content:
                name = f"{datetime.now(UTC):{_STAMP}}-{reason}.tif"
                write_atomically(self.folder / "versions" / name, content)

    def versions(self) -> list[Version]:
        """Newest first."""
        found = []
        for path in sorted(self.folder.glob("versions/*Z-*.tif"), reverse=True):
            stamp, _, reason = path.stem.partition("-")
            with suppress(ValueError):  # not one of ours
                time = datetime.strptime(stamp, _STAMP).replace(tzinfo=UTC)
                found.append(Version(path, time, reason))
        return found


def read_labels(path: Path) -> np.ndarray:
    with (
        explained(StorageError, f"The saved {path.name} is damaged"),
        tifffile.TiffFile(path) as file,
    ):
        series = file.series[0]
        check_claim(path, 1, 1, series.nbytes)
        labels: np.ndarray = series.asarray()
        return labels.astype(np.min_scalar_type(int(labels.max())), casting="unsafe", copy=False)
