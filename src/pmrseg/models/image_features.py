"""A few numbers that say what kind of picture this is, whatever its size or bit depth."""

import numpy as np
import scipy

from pmrseg.imaging.hounsfield import AIR
from pmrseg.imaging.intensity import robust_range
from pmrseg.imaging.margins import inside_margins
from pmrseg.imaging.units import Units

# How much each feature varies with the light and the camera alone. Cards store features, so
# neither their order nor their meaning may change.
LEAST_DEVIATION = np.array([0.025] * 2 + [0.0075] * 2 + [0.03] * 6 + [0.025, 0.02, 0.015] * 3)

_SIDE = 96
_DETAIL_SCALES = (0.7, 2, 6)
_RADIUS = np.hypot(*np.ogrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j])
_MIDDLE, _RIM, _CORNERS = _RADIUS < 0.4, abs(_RADIUS - 0.8) < 0.1, _RADIUS > 1.25


def image_features(picture: np.ndarray, units: Units) -> np.ndarray:
    """Describe the colour, tones, layout and texture of an (H, W) or (H, W, 3) picture."""
    if units.name == "HU":
        picture = units.to_hounsfield(picture)
    colour = _thumbnail(picture[inside_margins(picture)])
    grey = colour.mean(2)
    lit = grey >= min(0.1, np.median(grey))
    shares = (colour[lit] + 0.03) / (colour[lit] + 0.03).sum(1, keepdims=True)
    red_green, green_blue = shares[:, 0] - shares[:, 1], shares[:, 1] - shares[:, 2]
    features = [red_green.mean(), green_blue.mean(), red_green.std(), green_blue.std()]
    features += [*np.quantile(grey, (0.1, 0.5, 0.9))]
    features += [grey[part].mean() for part in (_MIDDLE, _RIM, _CORNERS)]
    # The field's own edge would drown the texture inside it.
    inside = _RADIUS < 0.8
    for scale in _DETAIL_SCALES:
        blurred = scipy.ndimage.gaussian_filter(grey, scale)
        low, lower, upper, high = np.quantile((grey - blurred)[inside], (0.02, 0.25, 0.75, 0.98))
        span = high - low + 0.003
        features += [np.log(span) / 5, (high + low) / span / 2, (upper - lower) / span]
        grey = blurred
    return np.array(features)


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    """Shrink a picture to (side, side, 3), from black at 0 to the brightest at 1."""
    rows, columns = (
        np.linspace(0, n - 1, 3 * _SIDE).round().astype(int) for n in picture.shape[:2]
    )
    values = np.atleast_3d(picture[rows][:, columns]).astype(np.float32)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    small = np.mean([values[row::3, column::3] for row, column in np.ndindex(3, 3)], axis=0)
    low, high = robust_range(small)
    if low < AIR / 2 < 0 < high:  # CT, whose padding and bone vary widely
        low, high = AIR, -AIR / 2
    low = min(low, 0)
    return np.broadcast_to(((small - low) / (high - low)).clip(0, 1), (_SIDE, _SIDE, 3))
