"""One way out for every mask format."""

import os
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError, StorageError, explained
from pmrseg.core.files import refuse_existing, write_atomically
from pmrseg.imaging.scan import Scan
from pmrseg.io.kinds import split_name
from pmrseg.masks.labels import check_mask

ENDINGS = {
    "png": ".png",
    "tiff": ".tif",
    "nifti": ".nii.gz",
    "dicom-seg": ".dcm",
    "overlay": "_overlay.png",
}
_FORMAT_OF = {
    ".png": "png", ".tif": "tiff", ".tiff": "tiff", ".ome.tif": "tiff", ".ome.tiff": "tiff",
    ".nii": "nifti", ".nii.gz": "nifti", ".dcm": "dicom-seg",
}  # fmt: skip


def check_format(format: str | None) -> None:
    if format is not None and format not in ENDINGS:
        raise ImageError(f"There is no format '{format}': choose {', '.join(ENDINGS)}.")


def mask_path(folder: Path, case: Case, scan: Scan, format: str | None) -> Path:
    """By default PNG for a picture, and NIfTI for a volume or what came as NIfTI."""
    flat = len(scan.mask_shape) == 2 and scan.kind != "nifti"
    return folder / (case.stem + ENDINGS[format or ("png" if flat else "nifti")])


def possible_paths(folder: Path, case: Case, format: str | None) -> list[Path]:
    """What `mask_path` may give, without reading the image."""
    return [
        folder / (case.stem + ENDINGS[each]) for each in ([format] if format else ["png", "nifti"])
    ]


def refuse_source(path: Path, sources: Container[Path]) -> None:
    """`sources` are resolved paths."""
    if path.resolve() in sources:
        raise StorageError(f"{path} is one of the images, which are never replaced.")


def write_mask(
    path: str | os.PathLike[str],
    mask: np.ndarray,
    scan: Scan,
    *,
    format: str | None = None,
    classes: Sequence[str] = (),
    colours: Sequence[str] = (),
    instances: bool = False,
    reviewed: bool = False,
    overwrite: bool = False,
) -> None:
    """Write a mask on its scan's own grid, in the format that its extension names.

    `classes` names labels 1, 2, ..., and `colours` draws them in an overlay. With `instances`, the
    numbers count objects. `reviewed` says that a person worked on the mask.
    """
    path = Path(path)
    check_format(format)
    if not (format := format or _FORMAT_OF.get(split_name(path.name)[1])):
        raise ImageError(f"{path.name} should end in .png, .tif, .nii.gz or .dcm.")
    check_mask(mask, scan.mask_shape)
    refuse_source(path, {source.resolve() for source in scan.files})
    refuse_existing(path, overwrite)
    labels = mask.astype(np.min_scalar_type(int(mask.max())), copy=False)
    if instances:
        classes = [f"{[*classes, 'object'][0]} {n + 1}" for n in range(labels.max())]
    elif format in ("png", "tiff") and len(classes) <= 1 and labels.max() <= 1:
        labels = labels * np.uint8(255)  # as 0 and 1 it would look black
    named = Classes.model_construct(names=tuple(classes), colours=tuple(colours))
    with explained(ImageError, f"{path.name} could not be made"):
        content = _encode(labels, scan, format, path, named, reviewed)
    write_atomically(path, content)


def _encode(
    labels: np.ndarray, scan: Scan, format: str, path: Path, classes: Classes, reviewed: bool
) -> bytes:
    # Each format's library is imported on first use, as together they take seconds.
    if format == "nifti":
        from pmrseg.io.nifti import encode_nifti

        return encode_nifti(labels, scan, compress=path.suffix.lower() == ".gz")
    if format == "dicom-seg":
        from pmrseg.io.dicom.seg import encode_dicom_seg

        return encode_dicom_seg(labels, scan, classes.names, reviewed)
    from pmrseg.io.picture import encode_png

    if format == "overlay":
        from pmrseg.io.overlay import overlay

        return encode_png(overlay(labels, scan, classes))
    if format == "tiff":
        from pmrseg.io.tiff import encode_tiff

        return encode_tiff(labels, scan.mask_axes, scan.mask_spacing_mm)
    if labels.ndim > 2 or labels.dtype.itemsize > 2:
        raise ImageError("PNG holds one plane of labels up to 65,535: choose TIFF or NIfTI.")
    return encode_png(labels)
