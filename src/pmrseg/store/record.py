"""What is known about a case, besides its mask."""

from typing import Literal, Self

from pmrseg.core.checksum import array_checksum, files_checksum
from pmrseg.core.part import Part
from pmrseg.core.record import Record
from pmrseg.core.scan import Scan
from pmrseg.store.library import ModelEntry

Status = Literal["new", "predicted", "edited", "approved", "skipped"]


class Fingerprint(Record):
    files: int
    pixels: int

    @classmethod
    def of(cls, scan: Scan) -> Self:
        return cls(files=files_checksum(scan.files), pixels=array_checksum(scan.pixels))

    def matches(self, other: Self) -> bool:
        """Editing a tag changes only the file, and a newer JPEG decoder only the pixels."""
        return self.files == other.files or self.pixels == other.pixels


class ModelRef(Record):
    name: str
    id: str
    classes: tuple[str, ...]

    @classmethod
    def of(cls, model: ModelEntry) -> Self:
        return cls(name=model.name, id=model.card.id, classes=model.card.classes)


class CaseRecord(Record):
    status: Status = "new"
    approved: tuple[int, ...] = ()  # plane numbers from 0, in storage order; a picture is plane 0
    parts: tuple[Part, ...] = ()  # approved, of planes that are not approved as a whole
    note: str = ""
    flagged: bool = False  # for a second opinion
    model: ModelRef | None = None  # that made the prediction
    image: Fingerprint | None = None  # that the mask was made on
    axes: str | None = None  # where the user overruled the file
    channel: int | None = None

    @property
    def teaches(self) -> bool:
        return bool(self.approved or self.parts)

    @property
    def untouched(self) -> bool:
        return self.status == "predicted" and not self.teaches
