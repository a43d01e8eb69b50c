"""A case as it was last saved, checked against its image."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError, StorageError
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.imaging.scan import Scan
from pmrseg.io.reading import read_case
from pmrseg.masks.labels import counts_objects
from pmrseg.project.case_files import CaseFiles
from pmrseg.project.record import CaseRecord, Fingerprint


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


@dataclass(frozen=True)
class Saved:
    scan: Scan  # with the user's choice of axes and channel
    record: CaseRecord
    mask: np.ndarray | None
    trouble: str  # why the saved work can no longer be trusted, if that is so

    @classmethod
    def read(cls, source: Source, files: CaseFiles) -> Self:
        """Changes nothing on disk. Whatever is in doubt comes back as not approved."""
        name, trouble = source.case.name, ""
        # Mask before record: an edit takes approval back before it writes the mask, so a reader
        # in another process never pairs an edited mask with its old approval.
        try:
            mask = files.read("mask")
        except StorageError:
            mask, trouble = None, f"The mask of {name} is damaged: restore an earlier version."
        record = files.record()
        scan = _reading(source.scan, record, mask)
        if mask is None:
            if record.teaches and not trouble:
                trouble = f"The mask of {name} is missing: restore an earlier version."
        elif mask.shape != scan.mask_shape:
            mask = None
            trouble = f"{name} has changed size, so its old mask is kept but cannot be shown."
        elif record.image and not record.image.matches(source.fingerprint):
            trouble = f"{name} has changed since its mask was made: check the mask."
        planes = range(math.prod(scan.mask_shape[:-2]))
        if not trouble and {*record.approved, *(part.plane for part in record.parts)} - {*planes}:
            trouble = f"The record of {name} approves slices that it does not have: check the mask."
        if mask is not None and counts_objects(mask):
            record = record.model_copy(update={"numbered": True})
        if trouble:
            status = "new" if mask is None else "edited"
            record = record.model_copy(update={"approved": (), "parts": (), "status": status})
        return cls(scan, record, mask, trouble)

    @classmethod
    def with_sound_mask(cls, case: Case, files: CaseFiles) -> tuple[Self, np.ndarray]:
        saved = cls.read(Source.read(case), files)
        if saved.mask is None or saved.trouble:
            raise ImageError(saved.trouble or "Its mask is missing: restore an earlier version.")
        return saved, saved.mask


def _reading(scan: Scan, record: CaseRecord, mask: np.ndarray | None) -> Scan:
    """The user's reading of the axes or, if the record of it is lost, one that fits the mask."""
    with suppress(ImageError):
        if record.axes or record.channel is not None:
            return scan.read_as(record.axes, record.channel)
    readings = (scan.read_as(axes) for axes in scan.possible_axes())
    return next((r for r in readings if mask is not None and r.mask_shape == mask.shape), scan)
