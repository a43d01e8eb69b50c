"""What is known about a case, besides the pixels of its mask."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field

from pmrseg.core.checksum import array_checksum, files_checksum
from pmrseg.core.classes import Classes
from pmrseg.core.record import Record
from pmrseg.core.roi import Roi
from pmrseg.imaging.scan import MAX_MM, Scan
from pmrseg.models.library import ModelEntry

DEFAULT_THRESHOLD = 0.5

type Status = Literal["new", "predicted", "edited", "approved", "skipped"]
type _Spacing = Annotated[
    tuple[Annotated[float, Field(gt=0, le=MAX_MM)], ...], Field(min_length=2, max_length=3)
]


class FileStamp(Record):
    """What the file system knows of a case's files. Renaming them changes none of it."""

    size: int
    modified_ns: int
    inode: int

    @classmethod
    def of(cls, files: Sequence[Path]) -> Self | None:
        """Return the stamp of some files, or None if one cannot be reached."""
        try:
            stats = [path.stat() for path in files]
        except OSError:
            return None
        return cls(
            size=sum(stat.st_size for stat in stats),
            modified_ns=max(stat.st_mtime_ns for stat in stats),
            inode=stats[0].st_ino,
        )


class Fingerprint(Record):
    """Checksums by which an image is known under any name."""

    files: int
    pixels: int
    stamp: FileStamp | None = None

    @classmethod
    def of(cls, scan: Scan) -> Self:
        return cls(
            files=files_checksum(scan.files),
            pixels=array_checksum(scan.pixels),
            stamp=FileStamp.of(scan.files),
        )

    def matches(self, other: Self) -> bool:
        """Return whether two fingerprints are of the same image.

        Either checksum will do: a tag changes only the file, a new decoder only the pixels.
        """
        return self.files == other.files or self.pixels == other.pixels


class ModelRef(Record):
    """The model that made a prediction."""

    name: str
    id: str
    classes: tuple[str, ...]
    colours: tuple[str, ...] = ()
    object_px: float | None = None
    labels: tuple[int, ...] = ()  # the case's label for each of the model's classes

    @classmethod
    def of(cls, model: ModelEntry) -> Self:
        card = model.card
        return cls(
            name=model.name,
            id=card.id,
            classes=card.classes,
            colours=card.colours,
            object_px=card.object_px,
        )

    def as_classes(self) -> Classes:
        return Classes.model_construct(names=self.classes, colours=self.colours)


class Effort(Record):
    """How much a prediction had to be corrected before it was approved."""

    time: float  # in seconds since 1970
    changed: float  # 1 minus the Dice of the prediction and the approved mask
    model: str


class CaseRecord(Record):
    """A case's status, approvals and settings. Planes are numbered from 0, in storage order."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    status: Status = "new"
    approved: tuple[int, ...] = ()  # planes
    # The approved regions of planes that are not approved as a whole.
    rois: tuple[Roi, ...] = Field(default=(), alias="parts")
    withdrawn_at: float = 0  # when an approval was last taken back, in seconds since 1970
    note: str = ""
    flagged: bool = False  # for a second opinion
    # The class that each label stands for. A label keeps its class for as long as the case lasts,
    # so this serves its prediction and all of its versions too.
    classes: dict[int, str] = {}  # noqa: RUF012
    present: tuple[int, ...] = ()  # the labels that the mask holds now
    # If the mask's numbers count objects, this is the label of their class. Otherwise it is 0.
    instance_label: int = Field(default=0, alias="numbered")
    model: ModelRef | None = None
    threshold: float = Field(default=DEFAULT_THRESHOLD, gt=0, lt=1)
    uncertainty: float | None = Field(default=None, alias="doubt")  # the model's, from 0 to 1
    effort: Effort | None = None
    image: Fingerprint | None = None  # that the mask was made on
    import_warnings: tuple[str, ...] = ()  # such as that segments overlapped
    axes: str | None = None  # where the user overruled the file
    channel: int | None = None
    spacing_mm: _Spacing | None = None  # where the user calibrated it
    spacing_is_shared: bool = False  # it was set for all images at once

    @property
    def has_approval(self) -> bool:
        """Whether any of the mask is approved, and so is trained on."""
        return bool(self.approved or self.rois)

    @property
    def approval(self) -> str:
        """The word for a table's column: yes, partly or no."""
        if self.status == "approved":
            return "yes"
        return "partly" if self.has_approval else "no"

    @property
    def untouched(self) -> bool:
        """Whether the mask is just as a model gave it."""
        as_given = self.status == "predicted" and self.threshold == DEFAULT_THRESHOLD
        return as_given and not self.has_approval

    def needs_prediction_by(self, model: ModelRef) -> bool:
        """Return whether this model's prediction would be new, and would undo no one's work."""
        if self.untouched and self.model:
            return (self.model.id, self.model.object_px) != (model.id, model.object_px)
        return self.status == "new"

    def approved_in_plane(self, number: int, shape: tuple[int, ...]) -> np.ndarray:
        """Return which pixels of one (H, W) plane are approved."""
        approved = np.full(shape, number in self.approved)
        for roi in self.rois:
            if roi.plane == number:
                approved |= roi.inside(shape)
        return approved

    def marked_classes(self) -> list[str]:
        """Return the names of the classes that the mask holds."""
        return [self.classes[label] for label in self.present if label in self.classes]

    def used_classes(self) -> list[str]:
        """Return the names of the classes that the mask holds, or that its model looked for."""
        labels = {*self.present, *(self.model.labels if self.model else ())}
        return [name for label, name in sorted(self.classes.items()) if label in labels]

    def renamed(self, names: dict[str, str]) -> Self:
        """Return this record with some classes under other names."""
        classes = {label: names.get(name, name) for label, name in self.classes.items()}
        return self.model_copy(update={"classes": classes})
