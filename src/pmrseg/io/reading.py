"""One way in for every image format."""

import os
from dataclasses import replace
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError, explained
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.imaging.scan import Scan
from pmrseg.io.kinds import kind_of
from pmrseg.io.limits import check_file
from pmrseg.io.listing import list_cases


def read_image(
    path: str | os.PathLike[str], *, axes: str | None = None, channel: int | None = None
) -> Scan:
    """Read an image file, or a folder that holds one DICOM series.

    `axes` overrules what the axes were taken for, as in "CYX". `channel` picks the one that a
    model sees, counted from 0.
    """
    listing = list_cases([Path(path)])
    if listing.problems:
        raise ImageError(listing.problems[0])
    if len(listing.cases) != 1:
        raise ImageError(f"{path} holds {len(listing.cases)} images or series, not one.")
    return read_case(listing.cases[0]).read_as(axes, channel)


def read_case(case: Case, on_progress: OnProgress = ignore_progress) -> Scan:
    path = case.files[0]
    # Each format's library is imported on first use, as together they take a second.
    with explained(ImageError, f"{case.name} could not be read"):
        check_file(path)
        kind = kind_of(path) or "picture"
        match kind:
            case "picture":
                from pmrseg.io.picture import read_picture

                scan = read_picture(path)
            case "tiff":
                from pmrseg.io.tiff import read_tiff

                scan = read_tiff(path)
            case "nifti":
                from pmrseg.io.nifti import read_nifti

                scan = read_nifti(path)
            case "dicom":
                from pmrseg.io.dicom.image import read_dicom

                scan = read_dicom(case.files, on_progress)
    if scan.pixels.dtype.kind not in "uif" or not scan.pixels.size:
        raise ImageError(f"{case.name} holds no real numbers to show as an image.")
    return replace(scan, kind=kind, files=case.files)
