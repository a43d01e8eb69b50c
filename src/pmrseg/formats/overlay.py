"""A picture of a mask on its image, to look at or to put in a report."""

import numpy as np
from PIL import ImageColor
from skimage.segmentation import find_boundaries
from skimage.util import montage

from pmrseg.core.display import LABEL_COLOURS, display_range
from pmrseg.core.scan import Index, Scan

_MAX_SLICES = 36
_FILL_OPACITY = 0.3
_COLOURS = np.array([ImageColor.getrgb(colour) for colour in LABEL_COLOURS], np.uint8)


def overlay(labels: np.ndarray, scan: Scan) -> np.ndarray:
    """(H, W, 3) uint8. A volume gives a contact sheet of slices spread over its mask."""
    planes = [plane for plane in scan.planes() if labels[plane].any()] or list(scan.planes())
    chosen = np.linspace(0, len(planes) - 1, min(len(planes), _MAX_SLICES)).round().astype(int)
    window = display_range(scan)
    tiles = [_draw(labels, scan, planes[number], window) for number in chosen]
    return np.asarray(montage(np.stack(tiles), fill=(0, 0, 0), channel_axis=-1))


def _draw(labels: np.ndarray, scan: Scan, plane: Index, window: tuple[float, float]) -> np.ndarray:
    low, high = (-window[1], -window[0]) if scan.invert_for_display else window
    shade = (np.nan_to_num(scan.picture(plane).astype(np.float32)) - low) * (255 / (high - low))
    mask = labels[plane]
    picture = np.broadcast_to(np.atleast_3d(shade.clip(0, 255)), (*mask.shape, 3)).astype(np.uint8)
    inside = mask > 0
    opacity = np.where(find_boundaries(mask, mode="inner")[inside], 1, _FILL_OPACITY)[:, None]
    colours = _COLOURS[(mask[inside] - 1) % len(_COLOURS)]
    picture[inside] = picture[inside] * (1 - opacity) + colours * opacity
    return picture
