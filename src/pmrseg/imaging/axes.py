"""The letters that name an image's axes, and the order in which a scan keeps them."""

import numpy as np

from pmrseg.core.errors import ImageError


def guess_axes(shape: tuple[int, ...]) -> str:
    """Name the axes of a plain array: a short last one is colour or channels."""
    last = ""
    if len(shape) > 2 and shape[-1] <= 4:
        last = "C" if shape[-1] <= 2 else "S"
    leading = ["", "Z", "TZ", "TZC"][len(shape) - 2 - len(last)]
    return leading + "YX" + last


def arranged(pixels: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Put pixels in native byte order, with no alpha, and with their axes ending in YX or YXS."""
    letters = set(axes)
    valid = len(letters) == len(axes) == pixels.ndim and set("YX") <= letters <= set("TZFCYXS")
    if not valid or set("CS") <= letters:
        raise ImageError(f"The axes '{axes}' do not describe an image of shape {pixels.shape}.")
    if "S" in axes and pixels.shape[axes.index("S")] not in (3, 4):
        raise ImageError(f"A colour axis holds 3 or 4 values, not {pixels.shape[axes.index('S')]}.")
    order = "".join(sorted(axes, key="YXS".find))
    pixels = pixels.transpose([axes.index(axis) for axis in order])
    if "S" in order:
        pixels = pixels[..., :3]
    if "C" in order and pixels.shape[order.index("C")] == 1:
        pixels, order = pixels.squeeze(order.index("C")), order.replace("C", "")
    dtype = np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("=")
    return pixels.astype(dtype, copy=False), order
