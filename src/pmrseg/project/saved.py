"""A case as it was last saved, checked against its image."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from pmrseg.core.backed_up import describe_damage
from pmrseg.core.case import Case
from pmrseg.core.classes import Classes, unnamed_class
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.imaging.scan import Index, Scan
from pmrseg.io.export import write_mask
from pmrseg.io.reading import read_case
from pmrseg.measurement.measurements import Measurements, measure
from pmrseg.project.class_list import relabelled, with_names
from pmrseg.project.provenance import Provenance
from pmrseg.project.record import CaseRecord, Fingerprint
from pmrseg.project.storage.case_store import CaseStore, StoredArray, StoredArrays, StoredCase
from pmrseg.project.storage.loading import load_case
from pmrseg.project.storage.planes import PackedPlanes
from pmrseg.project.storage.regridding import on_present_grid


@dataclass(frozen=True)
class Source:
    """A case's image as its file has it."""

    case: Case
    scan: Scan
    fingerprint: Fingerprint

    @classmethod
    def read(cls, case: Case, on_progress: OnProgress = ignore_progress) -> Self:
        scan = read_case(case, on_progress)
        return cls(case, scan, Fingerprint.of(scan))

    def moved_to(self, case: Case) -> Self:
        """Return the same image, whose files now lie elsewhere."""
        files = tuple(case.folder / path.name for path in self.scan.files)
        return replace(self, case=case, scan=replace(self.scan, files=files))


@dataclass(frozen=True)
class Saved:
    """Stored work beside its image. If it no longer fits the image, it counts as not approved."""

    scan: Scan  # with the user's choice of axes and channel
    record: CaseRecord
    arrays: StoredArrays  # none, if they do not fit the image
    stored: StoredCase
    damage: str  # a sentence, if any stored file was damaged
    mismatch: str  # a sentence, if the work no longer fits the image

    @classmethod
    def read(cls, source: Source, store: CaseStore) -> Self:
        """Read the work on an image, and change nothing on disk."""
        stored = on_present_grid(load_case(store), source.scan, source.fingerprint)
        name = source.case.name
        record, arrays, mask = stored.record, stored.arrays, stored.arrays.get(StoredArray.MASK)
        scan = scan_as_chosen(source.scan, record, mask.shape if mask else None)
        approved = {*record.approved, *(roi.plane for roi in record.rois)}
        mismatch = damage = ""
        if mask and mask.shape != scan.mask_shape:
            arrays = {}
            mismatch = f"{name} has changed size, so its old mask is kept but cannot be shown."
        elif mask and record.image and not record.image.matches(source.fingerprint):
            mismatch = f"{name} has changed since its mask was made: check the mask."
        elif not approved <= set(range(math.prod(scan.mask_shape[:-2]))):
            mismatch = f"The record of {name} approves slices that it lacks: check the mask."
        if mismatch:
            status = "edited" if arrays else "new"
            record = record.model_copy(update={"approved": (), "rois": (), "status": status})
        if stored.damaged:
            outcome = stored.loss or "None of your work was lost."
            damage = f"{describe_damage(stored.damaged, name)} {outcome}"
        return cls(scan, record, arrays, stored, damage, mismatch)

    def require_intact(self) -> None:
        """Raise ImageError unless there is a mask that is just as it was left."""
        if self.mismatch or self.stored.loss:
            raise ImageError(self.mismatch or self.damage)
        if StoredArray.MASK not in self.arrays:
            raise ImageError("It has no mask yet.")

    def finished_mask(self, classes: Classes) -> FinishedMask:
        """Return the mask for a table or an export, numbered by the project's classes."""
        self.require_intact()
        mask, provenance = self.arrays[StoredArray.MASK], self.arrays[StoredArray.PROVENANCE]
        return FinishedMask.of(mask.array(), provenance, self.scan, self.record, classes)


@dataclass(frozen=True)
class FinishedMask:
    """A mask as it leaves the project. Its labels are `classes`, or else count their one class."""

    labels: np.ndarray
    scan: Scan
    classes: Classes
    instances: bool
    reviewed: bool  # a person corrected or approved some of it
    spacing_mm: tuple[float, ...] | None = None  # where the user calibrated it
    ignored: np.ndarray | None = None  # the pixels that an imported mask left unlabelled

    @classmethod
    def of(
        cls,
        mask: np.ndarray,
        provenance: PackedPlanes,
        scan: Scan,
        record: CaseRecord,
        classes: Classes,
    ) -> Self:
        """Give a case's labels the numbers that the project's classes have."""
        classes = with_names(classes, record.used_classes())
        if record.import_warnings:
            scan = replace(scan, warnings=scan.warnings + record.import_warnings)
        reviewed = record.status == "edited" or record.has_approval
        if record.instance_label:
            name = record.classes.get(record.instance_label, unnamed_class(record.instance_label))
            classes = Classes(names=(name,), colours=(classes.colour(classes.label_of(name) or 1),))
        else:
            mask = relabelled(mask, record.classes, classes)
        ignored = None
        if Provenance.IGNORED in provenance.values():
            ignored = provenance.array() == Provenance.IGNORED
        instances = bool(record.instance_label)
        return cls(mask, scan, classes, instances, reviewed, record.spacing_mm, ignored)

    def measure(self, on_progress: OnProgress = ignore_progress) -> Measurements:
        """Measure each class and each object."""
        return measure(
            self.scan,
            self.labels,
            classes=self.classes.names,
            instances=self.instances,
            spacing_mm=self.spacing_mm,
            ignored=self.ignored,
            on_progress=on_progress,
        )

    def write(self, path: Path, format: str | None = None, overwrite: bool = False) -> list[str]:
        """Write the mask as `io.export.write_mask` does, and return the remarks on it."""
        remarks = write_mask(
            path,
            self.labels,
            self.scan,
            format=format,
            classes=self.classes.names,
            colours=self.classes.colours,
            instances=self.instances,
            reviewed=self.reviewed,
            overwrite=overwrite,
        )
        if self.ignored is not None:
            remarks.append("The pixels that its import ignored are written as background.")
        return remarks


def scan_as_chosen(scan: Scan, record: CaseRecord, mask_shape: Index | None = None) -> Scan:
    """Apply the user's axes and channel or, if those are lost, axes that fit the mask."""
    with suppress(ImageError):
        if record.axes or record.channel is not None:
            return scan.read_as(record.axes, record.channel)
    if mask_shape is None:
        return scan
    for axes in scan.possible_axes():
        if scan.read_as(axes).mask_shape == mask_shape:
            return scan.read_as(axes)
    return scan
