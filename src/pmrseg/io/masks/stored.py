"""One way in for every mask format: a file's own numbers, on the grid of its image."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.imaging.scan import Scan
from pmrseg.io.kinds import FORMAT_NAMES
from pmrseg.io.limits import damage_named
from pmrseg.io.masks.formats.pictures import from_colours, read_picture_mask
from pmrseg.io.masks.formats.placing import Placer
from pmrseg.io.masks.meaning import Encoding, Meaning, StoredMask
from pmrseg.io.reading import format_of, read_case

_RESAMPLED = "The mask has other voxels than its image, so it was resampled by position."


def read_stored_mask(mask: Case, image: Scan, leave_out: Collection[str] = ()) -> StoredMask:
    """Read a mask as whole numbers. Segments named in `leave_out` take no voxel from others."""
    kind, path = format_of(mask), mask.files[0]
    # Each format's library is imported on first use, as together they take seconds.
    with damage_named(mask.name, FORMAT_NAMES[kind]):
        match kind:
            case "picture":
                stored = read_picture_mask(path)
            case "tiff":
                from pmrseg.io.tiff import read_tiff, tiff_comment

                meaning = Meaning.from_comment(tiff_comment(path))
                stored = _from_scan(read_tiff(path, as_mask=True), meaning, image, mask.name)
            case "nifti":
                stored = _from_scan(read_case(mask), _nifti_meaning(path), image, mask.name)
            case "nrrd":
                stored = _from_nrrd(mask, image, leave_out)
            case "dicom":
                stored = _from_dicom(mask, image, leave_out)
    values = stored.values
    if values.shape != image.mask_shape:
        found, wanted = ("x".join(map(str, s[::-1])) for s in (values.shape, image.mask_shape))
        raise ImageError(f"{mask.name} is {found}, but its image is {wanted}.")
    return _as_whole_numbers(stored, mask.name)


def _nifti_meaning(path: Path) -> Meaning | None:
    from pmrseg.io.nifti import nifti_comments

    return next(filter(None, map(Meaning.from_comment, nifti_comments(path))), None)


def _from_nrrd(mask: Case, image: Scan, leave_out: Collection[str]) -> StoredMask:
    from pmrseg.io.masks.formats import slicer
    from pmrseg.io.nrrd import read_nrrd_header

    header, scan = read_nrrd_header(mask.files[0]), read_case(mask)
    if slicer.has_segments(header):
        return slicer.read_segmentation(header, scan, image, mask.name, leave_out)
    meaning = Meaning.from_comment(header.get(slicer.MEANING_KEY, ""))
    return _from_scan(scan, meaning, image, mask.name)


def _from_dicom(mask: Case, image: Scan, leave_out: Collection[str]) -> StoredMask:
    from pmrseg.io.dicom.header import read_header
    from pmrseg.io.dicom.references import MASK_CLASSES
    from pmrseg.io.masks.formats.dicom_seg import read_dicom_seg
    from pmrseg.io.masks.formats.rtstruct import read_rtstruct

    path = mask.files[0]
    dataset = read_header(path)
    if dataset.SOPClassUID not in MASK_CLASSES:
        return _from_scan(read_case(mask), None, image, mask.name)
    format = MASK_CLASSES[dataset.SOPClassUID]
    with damage_named(mask.name, format):
        read = read_rtstruct if format == "RTSTRUCT" else read_dicom_seg
        return read(dataset, path, image, leave_out)


def _from_scan(mask: Scan, meaning: Meaning | None, image: Scan, name: str) -> StoredMask:
    """Take the pixels of a mask that was read like an image."""
    if "C" in mask.axes and mask.pixels.shape != image.mask_shape:
        raise ImageError(f"{name} has {mask.channels} channels, and a mask has one.")
    if "S" in mask.axes:
        stored = from_colours(mask.pixels)
    else:
        stored = StoredMask(mask.pixels, Encoding(meaning))
    is_voxel_file = mask.stored_turn is not None
    if mask.geometry and image.geometry:
        return _by_position(stored, mask, image, name)
    if is_voxel_file and image.stored_turn is not None and (mask.geometry or image.geometry):
        raise ImageError(f"Only one of {name} and its image says which way up it is.")
    if is_voxel_file and mask.geometry:  # a place means nothing beside an image that has none
        from pmrseg.io.voxels import stored_voxels

        stored = replace(stored, values=stored_voxels(stored.values, mask).T)
    if stored.values.squeeze().shape == tuple(n for n in image.mask_shape if n > 1):
        return replace(stored, values=stored.values.reshape(image.mask_shape))
    return stored


def _by_position(stored: StoredMask, mask: Scan, image: Scan, name: str) -> StoredMask:
    assert mask.geometry and image.geometry
    values = np.zeros(image.mask_shape, stored.values.dtype)
    source, target = mask.as_volumes(stored.values), image.as_volumes(values)
    if source.shape[:-3] != target.shape[:-3]:
        return stored
    placer, warnings = Placer.of(image), []
    if not placer.shares_grid(source.shape[-3:], mask.geometry):
        warnings.append(_RESAMPLED)
    covered = 0
    for volume in np.ndindex(source.shape[:-3]):
        for piece in placer.place_volume(source[volume], mask.geometry):
            target[volume][piece.box] = piece.values
            covered += piece.values.size
    # A mask of the image's very size was meant for its grid, so it is the header that is wrong.
    if sorted(source.shape) == sorted(target.shape) and (warnings or covered < values.size):
        raise ImageError(f"{name} does not lie on its image: their affines differ.")
    return replace(stored, values=values, warnings=(*warnings, *placer.warnings(name)))


def _as_whole_numbers(stored: StoredMask, name: str) -> StoredMask:
    values, encoding = stored.values, stored.encoding
    if values.dtype.kind not in "buif":
        raise ImageError(f"{name} holds no real numbers.")
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        is_fraction = np.abs(values - values.round()) > 0.01
        # Resizing may overshoot a little.
        if is_fraction.any() and values.min() > -0.3 and values.max() < 1.3:
            values, encoding = values.clip(0, 1) * 255, replace(encoding, has_fractions=True)
        elif is_fraction.mean() > 0.5 or np.abs(values).max() > 2**53:
            raise ImageError(f"{name} holds fractions, not labels: threshold it first.")
        elif is_fraction.any():
            values = values.clip(0, 255 if values.max() < 1.3 * 255 else None)
        values = values.round()
    lowest, highest = int(values.min()), int(values.max())
    if lowest >= 0:
        dtype = np.min_scalar_type(highest)
    elif values[values < 0].max() == lowest:  # one negative number marks what is to be ignored
        dtype = np.min_scalar_type(min(lowest, -highest - 1))
    else:
        raise ImageError(f"{name} holds several negative numbers, which are not labels.")
    return replace(stored, values=values.astype(dtype, copy=False), encoding=encoding)
