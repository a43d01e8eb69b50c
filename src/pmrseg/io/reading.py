"""One way in for every image format."""

import os
from dataclasses import replace
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError, explained
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.imaging.scan import Scan
from pmrseg.io.kinds import FORMAT_NAMES, Kind, kind_of
from pmrseg.io.limits import check_file, damage_named
from pmrseg.io.listing import list_cases


def read_image(
    path: str | os.PathLike[str], *, axes: str | None = None, channel: int | None = None
) -> Scan:
    """Read an image file, or a folder that holds one DICOM series.

    Parameters
    ----------
    path : str or path
        The file or the folder.
    axes : str, optional
        A letter for each axis, as in "CYX", where the file leaves room for doubt.
    channel : int, optional
        The channel or colour that a model sees, counted from 0.

    Returns
    -------
    Scan
        The pixels, with their geometry and units.
    """
    return read_case(only_case(Path(path))).read_as(axes, channel)


def only_case(path: Path, *, masks: bool = False) -> Case:
    """List a file or a folder that must hold exactly one case."""
    listing = list_cases([path], masks=masks)
    if listing.problems:
        raise ImageError(listing.problems[0])
    if len(listing.cases) != 1:
        raise ImageError(f"{path} holds {len(listing.cases)} images or series, not one.")
    return listing.cases[0]


def format_of(case: Case) -> Kind:
    """Check that a case's file is there and not too large, and tell its format."""
    with explained(ImageError, f"{case.name} could not be read"):
        check_file(case.files[0])
        return kind_of(case.files[0]) or "picture"


def read_case(case: Case, on_progress: OnProgress = ignore_progress) -> Scan:
    """Read a listed case, or raise ImageError with one sentence about why that fails."""
    path, kind = case.files[0], format_of(case)
    # Each format's library is imported on first use, as together they take a second.
    with damage_named(case.name, FORMAT_NAMES[kind]):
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
            case "nrrd":
                from pmrseg.io.nrrd import read_nrrd

                scan = read_nrrd(path)
            case "dicom":
                from pmrseg.io.dicom.image import read_dicom

                scan = read_dicom(case.files, on_progress)
    if scan.pixels.dtype.kind not in "uif" or not scan.pixels.size:
        raise ImageError(f"{case.name} holds no real numbers to show as an image.")
    return replace(scan, kind=kind, files=case.files)
