"""Masks that were saved as pictures: grey, coloured, with a palette, or on a transparent layer."""

from pathlib import Path

import numpy as np
import scipy

from pmrseg.core.errors import ImageError
from pmrseg.io.masks.meaning import Encoding, Meaning, StoredMask, packed
from pmrseg.io.picture import (
    is_grey,
    open_picture,
    orientation_of,
    palette_colours,
    read_picture,
    upright,
)


def read_picture_mask(path: Path) -> StoredMask:
    """Read the numbers or the colours of a PNG, a JPEG or the like."""
    with open_picture(path) as picture:
        orientation = orientation_of(picture)
        if picture.format in ("JPEG", "MPO"):
            return StoredMask(_black_and_white(read_picture(path).pixels, path.name))
        if picture.mode == "P":
            indices = upright(np.array(picture), orientation)
            return _from_palette(indices, upright(palette_colours(picture), orientation))
        alpha = None
        if picture.mode in ("LA", "RGBA"):
            alpha = upright(np.array(picture.getchannel("A")), orientation)
        meaning = Meaning.from_comment(picture.info.get("Comment", ""))
    pixels = read_picture(path).pixels
    if alpha is not None and not alpha.min() > alpha.max() // 2:
        pixels = _without_transparent(pixels, alpha > alpha.max() // 2)
    if pixels.ndim == 3:
        return from_colours(pixels)
    return StoredMask(pixels, Encoding(meaning))


def from_colours(pixels: np.ndarray) -> StoredMask:
    """Make a mask of (..., 3) colours. If they are all grey, it is one of numbers."""
    if is_grey(pixels):
        return StoredMask(pixels[..., 0])
    if pixels.dtype == np.uint16:
        pixels = pixels >> 8
    elif pixels.dtype.kind == "f" and pixels.max() <= 1:
        pixels = (pixels * 255).round()
    return StoredMask(packed(pixels.clip(0, 255)), Encoding(is_colour=True))


def _without_transparent(pixels: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    if not pixels[opaque].any():  # it was painted in black
        return np.asarray(opaque * np.uint8(255))
    pixels = pixels.copy()
    pixels[~opaque] = 0
    return pixels


def _from_palette(indices: np.ndarray, colours: np.ndarray) -> StoredMask:
    """Take the indices for classes, unless the colours are greys or black is not index 0."""
    black = colours.max(-1) == 0
    if is_grey(colours) or (black.any() and not black[indices == 0].any()):
        return from_colours(colours)
    used, first = np.unique(indices, return_index=True)
    palette = packed(colours.reshape(-1, 3)[first])
    return StoredMask(
        indices, Encoding(palette=dict(zip(used.tolist(), palette.tolist(), strict=True)))
    )


def _black_and_white(pixels: np.ndarray, name: str) -> np.ndarray:
    """Cut a JPEG at half brightness. It rings around edges, so it can hold only two levels."""
    channels = np.atleast_3d(pixels)
    level = channels.max(-1)
    inside = level >= 128
    grey = (level > 48) & (level < 208)
    grey_areas = scipy.ndimage.binary_erosion(grey, np.ones((3, 3), bool)).sum()
    hues = np.bincount(np.packbits(channels[inside] >= 128, axis=-1).ravel(), minlength=2)
    second_hue = np.sort(hues)[-2]
    if max(grey_areas, second_hue) > 0.03 * inside.sum() or (level.any() and not inside.any()):
        raise ImageError(f"{name} is a JPEG that is not plain black and white: save it as PNG.")
    return np.asarray(inside * np.uint8(255))
