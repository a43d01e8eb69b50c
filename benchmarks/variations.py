"""Simulated changes of camera, light and file. Each maps (picture, mask) to (picture, mask)."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage


def resized(rows, columns=None):
    def change(picture, mask):
        size = round(mask.shape[1] * (columns or rows)), round(mask.shape[0] * rows)
        shares = Image.fromarray(mask.astype(np.float32)).resize(size, Image.Resampling.BILINEAR)
        pixels = Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC)
        return np.array(pixels), np.array(shares) >= 0.5

    return change


def padded(value):
    def change(picture, mask):
        margins = [(mask.shape[0] // 8, mask.shape[0] // 5), (mask.shape[1] // 2,) * 2]
        return np.pad(picture, [*margins, (0, 0)], constant_values=value), np.pad(mask, margins)

    return change


def _lit(change):
    return lambda picture, mask: ((255 * change(picture / 255)).clip(0, 255).astype(np.uint8), mask)


def _jpeg(picture, mask):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=40)
    return np.array(Image.open(file)), mask


def _scanned(padding):
    """Make a slice like a clinic's: twice the size, with air at -1000 and a round field."""

    def change(picture, mask):
        true = np.maximum(ndimage.zoom(picture * 1.22, 2, order=1), -1024)
        true[np.hypot(*np.ogrid[-1:1:512j, -1:1:512j]) > 1] = padding
        return true.astype(np.int16), mask.repeat(2, 0).repeat(2, 1)

    return change


PHOTOGRAPHS = {
    "0.5x": resized(0.5),
    "8x": resized(8),
    "a third wider": resized(1, 4 / 3),
    "black margins": padded(0),
    "white margins": padded(255),
    "half the light": _lit(lambda x: x / 2),
    "gamma 0.7": _lit(lambda x: x**0.7),
    "blue cast": _lit(lambda x: x * (0.8, 1, 1.2)),
    "uneven light": _lit(lambda x: x * np.linspace(0.7, 1, x.shape[1])[:, None]),
    "blur, 1 px": _lit(lambda x: ndimage.gaussian_filter(x, (1, 1, 0))),
    "JPEG quality 40": _jpeg,
}
CT = {f"true HU, padding {value}": _scanned(value) for value in (-1024, -3024, 0)}
