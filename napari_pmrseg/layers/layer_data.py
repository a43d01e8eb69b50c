"""A scan as napari's (data, options, type) tuples."""

from typing import Any

import numpy as np

from pmrseg.imaging.display import display_range
from pmrseg.imaging.scan import Scan

type LayerData = tuple[Any, dict[str, Any], str]

# Keys in a layer's metadata, which napari deep-copies when the layer is duplicated.
FILES_KEY = "pmrseg.files"  # that an image was read from
CASE_KEY = "pmrseg.case"  # a function that gives a mask's OpenCase, which cannot be copied
LASTING_KEY = "pmrseg.lasting"  # marks labels over the mask that may serve the next case too

_CHANNEL_COLOURS = ("blue", "magenta", "yellow", "red", "cyan", "gray")


def geometry(scan: Scan) -> dict[str, Any]:
    """Return a layer's scale and units. An axis whose spacing is unknown stays in pixels."""
    is_known = [bool(mm) for mm in scan.mask_spacing_mm]
    if scan.geometry and scan.spacing_mm and "Z" in scan.mask_axes:  # its gaps may be uneven
        is_known[scan.mask_axes.index("Z")] = True
    return {
        "scale": list(scan.display_scale),
        "units": ["mm" if known else "pixel" for known in is_known],
    }


def image_layers(scan: Scan, name: str) -> list[LayerData]:
    """Return one image layer, or one for each channel."""
    options = geometry(scan) | {"rgb": "S" in scan.axes, "metadata": {FILES_KEY: scan.files}}
    if "C" not in scan.axes:
        options |= {"name": name, "contrast_limits": display_range(scan)}
        if "S" not in scan.axes:
            options["colormap"] = "gray_r" if scan.invert_for_display else "gray"
        return [(scan.pixels, options, "image")]
    layers = []
    for number, pixels in enumerate(np.moveaxis(scan.pixels, scan.axes.index("C"), 0)):
        own = {
            "name": f"{name} channel {number}",
            "colormap": _CHANNEL_COLOURS[number % len(_CHANNEL_COLOURS)],
            "blending": "additive",
            "contrast_limits": display_range(Scan(pixels, scan.mask_axes)),
        }
        layers.append((pixels, options | own, "image"))
    return layers
