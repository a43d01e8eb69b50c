"""One way out for every mask format."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.classes import MAX_PROJECT_CLASSES, Classes, unnamed_class
from pmrseg.core.errors import ImageError, StorageError, explained
from pmrseg.core.files import FileSet, PathLike, refuse_existing, write_atomically
from pmrseg.imaging.scan import Scan
from pmrseg.io.kinds import split_name
from pmrseg.io.masks.formats import FORMATS
from pmrseg.io.masks.meaning import Meaning, StatedClass
from pmrseg.masks.labels import check_mask, values_in

_LONGEST_NAME = 255  # bytes
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]')


def refuse_source(path: Path, sources: FileSet) -> None:
    """Raise StorageError if writing to a path would replace an image."""
    if path in sources:
        raise StorageError(f"{path} is one of the images, which are never replaced.")


def check_format(format: str | None) -> None:
    """Raise ImageError for the name of a format that we do not write."""
    if format is not None and format not in FORMATS:
        raise ImageError(f"There is no format '{format}': choose {', '.join(FORMATS)}.")


def mask_path(folder: Path, case: Case, scan: Scan, format: str | None) -> Path:
    """Name a case's mask. By default a picture gets PNG, NRRD gets NRRD, and the rest NIfTI."""
    if format is None and scan.kind == "nrrd":
        format = "nrrd"
    elif format is None:
        format = "png" if len(scan.mask_shape) == 2 and scan.kind != "nifti" else "nifti"
    return _named(folder / case.stem, FORMATS[format].ending)


def possible_paths(folder: Path, case: Case, format: str | None) -> list[Path]:
    """List what `mask_path` may give, without reading the image."""
    formats = [format] if format else ["png", "nifti", "nrrd"]
    return [_named(folder / case.stem, FORMATS[each].ending) for each in formats]


def _named(stem: Path, ending: str) -> Path:
    """Add an ending. A name that would be too long is cut, and a checksum keeps it unique."""
    name, room = os.fsencode(stem.name), _LONGEST_NAME - len(os.fsencode(ending))
    if len(name) <= room:
        return stem.with_name(stem.name + ending)
    checksum = hashlib.sha256(name).hexdigest()[:8]
    return stem.with_name(f"{name[: room - 9].decode(errors='ignore')}~{checksum}{ending}")


def write_mask(
    path: PathLike,
    mask: np.ndarray,
    scan: Scan,
    *,
    format: str | None = None,
    classes: Sequence[str] = (),
    colours: Sequence[str] = (),
    instances: bool | None = None,
    reviewed: bool = False,
    overwrite: bool = False,
) -> list[str]:
    """Write a mask on its scan's own grid, with what its numbers mean.

    Parameters
    ----------
    path : str or path
        The file to write.
    mask : ndarray
        Whole numbers of the shape `scan.mask_shape`, with 0 for the background.
    scan : Scan
        The mask's image.
    format : str, optional
        "png", "tiff", "nifti", "nrrd", "dicom-seg", "rtstruct", "stl" or "overlay". By default
        the extension says. ".dcm" is DICOM-SEG, unless the name ends in "rtstruct.dcm".
    classes, colours : sequence of str, optional
        The names of labels 1, 2, ..., and their colours as "#rrggbb".
    instances : bool, optional
        Whether the numbers count objects, which are all of the first class.
    reviewed : bool, optional
        Whether a person worked on the mask, which the DICOM formats record.
    overwrite : bool, optional
        Replace the file if it exists. An image is never replaced.

    Returns
    -------
    list of str
        What the user should know about the file, such as what its format cannot hold.
    """
    path = Path(path)
    check_format(format)
    format = format or _format_of(path)
    mask = np.asarray(mask)
    check_mask(mask, scan.mask_shape)
    sources = FileSet(scan.files)
    refuse_source(path, sources)
    refuse_existing(path, overwrite)
    labels = mask.astype(np.min_scalar_type(int(mask.max())), copy=False)
    with explained(ImageError, f"{path.name} could not be made"):
        meaning = _meaning(labels, classes, colours, instances)
        if format == "stl":
            files, remarks = _surface_files(path, labels, scan, meaning)
        else:
            files = {path: _encode(labels, scan, format, path, meaning, reviewed)}
            remarks = _remarks(scan, format)
    for each in files:
        refuse_source(each, sources)
        refuse_existing(each, overwrite)
    for each, content in reversed(files.items()):  # `path` comes last, as the sign that all is done
        write_atomically(each, content)
    return remarks


def _format_of(path: Path) -> str:
    for name, format in reversed(FORMATS.items()):
        if path.name.lower().endswith(format.extensions):
            return name
    raise ImageError(f"{path.name} should end in .png, .tif, .nii.gz, .nrrd, .dcm or .stl.")


def _meaning(
    labels: np.ndarray, names: Sequence[str], colours: Sequence[str], instances: bool | None
) -> Meaning:
    palette = Classes(colours=tuple(colours))
    unnamed = set() if instances else values_in(labels) - set(range(1, len(names) + 1))
    if instances or len(unnamed) > MAX_PROJECT_CLASSES:
        name = names[0] if names else unnamed_class(1)
        only = StatedClass(value=1, name=name, colour=palette.colour(1))
        return Meaning(kind="instances", classes=(only,))
    named = dict(enumerate(names, start=1))
    named |= {value: unnamed_class(value) for value in sorted(unnamed)}
    stated = [
        StatedClass(value=value, name=name, colour=palette.colour(value))
        for value, name in (named or {1: unnamed_class(1)}).items()
    ]
    is_sure = instances is False or (bool(names) and not unnamed)
    return Meaning(kind="classes" if is_sure else None, classes=tuple(stated))


def _encode(
    labels: np.ndarray, scan: Scan, format: str, path: Path, meaning: Meaning, reviewed: bool
) -> bytes:
    # Each format's library is imported on first use, as together they take seconds.
    match format:
        case "nifti":
            from pmrseg.io.nifti import encode_nifti

            compress = split_name(path.name)[1] == ".nii.gz"
            return encode_nifti(labels, scan, meaning.as_comment(), compress)
        case "nrrd":
            from pmrseg.io.masks.formats.slicer import encode_segmentation

            return encode_segmentation(labels, scan, meaning)
        case "dicom-seg":
            from pmrseg.io.masks.formats.dicom_seg_writing import encode_dicom_seg

            return encode_dicom_seg(labels, scan, meaning, reviewed)
        case "rtstruct":
            from pmrseg.io.masks.formats.rtstruct import encode_rtstruct

            return encode_rtstruct(labels, scan, meaning, reviewed)
        case "tiff":
            from pmrseg.io.tiff import encode_tiff

            labels, meaning = _visible(labels, meaning)
            return encode_tiff(labels, scan.mask_axes, scan.mask_spacing_mm, meaning.as_comment())
    from pmrseg.io.picture import encode_png

    if format == "overlay":
        from pmrseg.io.overlay import overlay

        colours = [each.colour for each in meaning.classes if each.colour]
        return encode_png(overlay(labels, scan, Classes(colours=tuple(colours))))
    if labels.ndim > 2 or labels.dtype.itemsize > 2:
        raise ImageError("PNG holds one plane of labels up to 65,535: choose TIFF or NIfTI.")
    labels, meaning = _visible(labels, meaning)
    return encode_png(labels, meaning.as_comment())


def _visible(labels: np.ndarray, meaning: Meaning) -> tuple[np.ndarray, Meaning]:
    """Store a mask's only class as 255, since 1 would look black in a picture viewer."""
    first, *others = meaning.classes
    # Stray labels do not count, so that one export gives its class one value in every file.
    has_strays_only = first.name != unnamed_class(1) and meaning.kind is None
    has_one_class = not others or (has_strays_only and others[0].name.startswith("class "))
    if meaning.kind == "instances" or first.value != 1 or not has_one_class or labels.max() >= 255:
        return labels, meaning
    classes = (first.model_copy(update={"value": 255}), *others)
    white = np.where(labels == 1, np.uint8(255), labels)
    return white, meaning.model_copy(update={"classes": classes})


def _surface_files(
    path: Path, labels: np.ndarray, scan: Scan, meaning: Meaning
) -> tuple[dict[Path, bytes], list[str]]:
    from pmrseg.io.masks.formats.stl import encode_stl

    surfaces = encode_stl(labels, scan, meaning)
    files = {path: surfaces.pop("")}
    for number, (name, content) in enumerate(surfaces.items(), start=1):
        safe = _NOT_IN_A_NAME.sub("_", name)[:40]
        files[_named(path.with_suffix(""), f".{number} {safe}.stl")] = content
    if not surfaces:
        return files, []
    return files, ["STL cannot name its parts, so each class is also in a file of its own."]


def _remarks(scan: Scan, format: str) -> list[str]:
    if format not in ("nifti", "nrrd"):
        return []
    from pmrseg.io.voxels import remarks_on_affine

    return remarks_on_affine(scan)
