"""A picture of a mask on its image, to look at or to put in a report."""

import math

import numpy as np
import skimage
from PIL import ImageColor

from pmrseg.core.classes import MAX_PROJECT_CLASSES, Classes
from pmrseg.imaging.display import shown
from pmrseg.imaging.scan import Scan

_MAX_SLICES = 36
_FILL_OPACITY = 0.3


def overlay(
    labels: np.ndarray, scan: Scan, classes: Classes, longest: float = math.inf
) -> np.ndarray:
    """Draw a mask on its image as (H, W, 3) uint8, up to twice `longest` pixels wide.

    A volume gives a contact sheet of slices spread over its mask.
    """
    planes = [plane for plane in scan.planes() if labels[plane].any()] or list(scan.planes())
    chosen = np.linspace(0, len(planes) - 1, min(len(planes), _MAX_SLICES)).round().astype(int)
    step = max(1, int(max(labels.shape[-2:]) * math.sqrt(len(chosen)) / longest))
    every_label = range(1, MAX_PROJECT_CLASSES + 1)
    colours = np.array([ImageColor.getrgb(classes.colour(label)) for label in every_label])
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
