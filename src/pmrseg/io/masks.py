"""Masks as people save them, read as whole numbers with 0 for the background."""

from pathlib import Path

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.classes import MAX_CLASSES
from pmrseg.core.errors import ImageError, explained
from pmrseg.imaging.scan import Scan
from pmrseg.io.kinds import kind_of
from pmrseg.io.limits import check_file
from pmrseg.io.picture import (
    is_grey,
    open_picture,
    orientation_of,
    palette_colours,
    read_picture,
    upright,
)
from pmrseg.io.reading import read_case
from pmrseg.io.tiff import read_tiff


def read_mask(mask: Case, image: Scan) -> np.ndarray:
    """The stored numbers on the image's grid. A colour is red + 256 green + 65536 blue."""
    with explained(ImageError, f"{mask.name} could not be read as a mask"):
        values = _whole_numbers(_stored_values(mask, image), mask.name)
    if values.shape != image.mask_shape:
        found, wanted = ("x".join(map(str, s[::-1])) for s in (values.shape, image.mask_shape))
        raise ImageError(f"{mask.name} is {found}, but its image is {wanted}.")
    return values


def _stored_values(mask: Case, image: Scan) -> np.ndarray:
    path = mask.files[0]
    check_file(path)
    kind = kind_of(path)
    if kind == "picture":
        return _from_picture(path)
    if kind == "dicom":
        from pmrseg.io.dicom.seg import is_segmentation, read_dicom_seg  # slow to import

        if is_segmentation(path):
            return read_dicom_seg(path, image)
    scan = read_tiff(path, expand_palette=False) if kind == "tiff" else read_case(mask)
    if "S" in scan.axes:
        return _from_colours(scan.pixels)
    if scan.affine is not None and image.affine is not None:
        from pmrseg.io.nifti import turned_onto

        if (turned := turned_onto(scan, image)) is None:
            raise ImageError(f"{mask.name} does not lie on its image: their affines differ.")
        return turned
    if scan.kind == image.kind == "nifti" and (scan.affine is None) != (image.affine is None):
        raise ImageError(f"Only one of {mask.name} and its image says which way up it is.")
    return scan.pixels


def _from_picture(path: Path) -> np.ndarray:
    with open_picture(path) as picture:
        orientation = orientation_of(picture)
        if picture.format in ("JPEG", "MPO"):
            return _from_jpeg(read_picture(path).pixels, path.name)
        if picture.mode == "P":
            indices, colours = np.array(picture), palette_colours(picture)
            black = colours.max(-1) == 0
            # Indices are classes, unless an encoder chose them: for greys, or with black not 0.
            chosen = is_grey(colours) or (black.any() and not black[indices == 0].any())
            return upright(_from_colours(colours) if chosen else indices, orientation)
        opaque = None
        if picture.mode in ("LA", "RGBA"):
            alpha = upright(np.array(picture.getchannel("A")), orientation)
            opaque = alpha > alpha.max() // 2
    pixels = read_picture(path).pixels
    values = _from_colours(pixels) if pixels.ndim == 3 else pixels
    if opaque is None or opaque.all():
        return values
    # Painted on a transparent layer, perhaps in black.
    return np.asarray(values * opaque if values[opaque].any() else opaque * np.uint8(255))


def _from_colours(pixels: np.ndarray) -> np.ndarray:
    if is_grey(pixels):
        return pixels[..., 0]
    levels = pixels >> 8 if pixels.dtype == np.uint16 else pixels
    return np.asarray(levels.astype(np.uint32) @ np.array([1, 2**8, 2**16], np.uint32))


def _from_jpeg(pixels: np.ndarray, name: str) -> np.ndarray:
    """JPEG rings around edges, so only two levels can be told apart."""
    channels = np.atleast_3d(pixels)
    level = channels.max(-1)
    inside = level >= 128
    from scipy.ndimage import binary_erosion  # slow to import, and seldom needed

    greys = binary_erosion(
        (level > 48) & (level < 208), np.ones((3, 3), bool)
    ).sum()  # not mere edges
    hues = np.bincount(np.packbits(channels[inside] >= 128, axis=-1).ravel(), minlength=2)
    if max(greys, np.sort(hues)[-2]) > 0.03 * inside.sum() or (level.any() and not inside.any()):
        raise ImageError(f"{name} is a JPEG that is not plain black and white: save it as PNG.")
    return np.asarray(inside * np.uint8(255))


def _whole_numbers(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "f":
        rounded = np.nan_to_num(values).round()
        if np.abs(np.nan_to_num(values) - rounded).max() > 0.01:
            raise ImageError(f"{name} holds fractions, not labels: threshold it first.")
        values = rounded
    if values.min() < 0:
        raise ImageError(f"{name} holds negative numbers, which are not labels.")
    values = values.astype(np.min_scalar_type(int(values.max())), copy=False)
    if values.dtype == np.uint8 and values.max() == 255:
        counts = np.bincount(values.ravel())[1:]
        # A binary mask that was resized or drawn with a soft brush, not 255 objects.
        if np.count_nonzero(counts) > MAX_CLASSES and counts[-1] > 0.1 * counts.sum():
            return (values >= 128) * np.uint8(255)
    return values
