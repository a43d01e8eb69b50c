"""What is known about a case, besides its mask."""

from typing import Annotated, Literal, Self

from pydantic import Field

from pmrseg.core.checksum import array_checksum, files_checksum
from pmrseg.core.classes import Classes
from pmrseg.core.record import Record
from pmrseg.core.roi import Roi
from pmrseg.imaging.scan import MAX_MM, Scan
from pmrseg.models.library import ModelEntry

type Status = Literal["new", "predicted", "edited", "approved", "skipped"]
type _Spacing = Annotated[
    tuple[Annotated[float, Field(gt=0, le=MAX_MM)], ...], Field(min_length=2, max_length=3)
]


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


class Effort(Record):
    """How much a prediction had to be corrected before it was approved."""

    time: float  # in seconds since 1970
    changed: float  # one less their Dice
    model: str


class CaseRecord(Record):
    status: Status = "new"
    approved: tuple[int, ...] = ()  # plane numbers from 0, in storage order; a picture is plane 0
    parts: tuple[Roi, ...] = ()  # approved, of planes that are not approved as a whole
    note: str = ""
    flagged: bool = False  # for a second opinion
    model: ModelRef | None = None  # that made the prediction
    image: Fingerprint | None = None  # that the mask was made on
    axes: str | None = None  # where the user overruled the file
    channel: int | None = None
    numbered: bool = False  # the mask's numbers count objects of one class
    threshold: float = Field(default=0.5, gt=0, lt=1)  # at which the prediction was taken
    doubt: float | None = None  # the model's, from 0 to 1
    effort: Effort | None = None
    spacing_mm: _Spacing | None = None  # where the user calibrated it

    @property
    def teaches(self) -> bool:
        return bool(self.approved or self.parts)

    @property
    def untouched(self) -> bool:
        return self.status == "predicted" and not self.teaches and self.threshold == 0.5

    def awaits(self, model_id: str) -> bool:
        """Whether that model's prediction would be new, and would undo no one's work."""
        outdated = self.untouched and self.model is not None and self.model.id != model_id
        return outdated or self.status == "new"

    @property
    def approval(self) -> str:
        return "yes" if self.status == "approved" else "partly" if self.teaches else "no"

    def class_names(self, own: Classes) -> tuple[str, ...]:
        """The user's, or else those of the model that made the mask."""
        return own.names or (self.model.classes if self.model else ())
