"""A picture of a mask on its image, to look at or to put in a report."""

import math

import numpy as np
import skimage
from PIL import ImageColor

from pmrseg.core.classes import MAX_CLASSES, Classes
from pmrseg.imaging.display import shown
from pmrseg.imaging.scan import Scan

_MAX_SLICES = 36
_FILL_OPACITY = 0.3


def overlay(
    labels: np.ndarray, scan: Scan, classes: Classes, longest: float = math.inf
) -> np.ndarray:
    """(H, W, 3) uint8, thinned to between one and two times `longest`.

    A volume gives a contact sheet of slices spread over its mask.
    """
    planes = [plane for plane in scan.planes() if labels[plane].any()] or list(scan.planes())
    chosen = np.linspace(0, len(planes) - 1, min(len(planes), _MAX_SLICES)).round().astype(int)
    step = max(1, int(max(labels.shape[-2:]) * math.sqrt(len(chosen)) / longest))
    colours = np.array([ImageColor.getrgb(classes.colour(n + 1)) for n in range(MAX_CLASSES)])
    tiles = [
        _drawn(labels[planes[n]][::step, ::step], shown(scan, planes[n], step), colours)
        for n in chosen
    ]
    return np.asarray(skimage.util.montage(np.stack(tiles), fill=(0, 0, 0), channel_axis=-1))


def _drawn(mask: np.ndarray, picture: np.ndarray, colours: np.ndarray) -> np.ndarray:
    inside = mask > 0
    opacity = np.where(
        skimage.segmentation.find_boundaries(mask, mode="inner")[inside], 1, _FILL_OPACITY
    )[:, None]
    own = colours[(mask[inside] - 1) % len(colours)]
    picture[inside] = picture[inside] * (1 - opacity) + own * opacity
    return picture
