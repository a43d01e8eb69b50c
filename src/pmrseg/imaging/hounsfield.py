"""CT slices on one scale, whatever the scanner or the export did to their numbers."""

import numpy as np

from pmrseg.imaging.intensity import robust_range, sample_stride

AIR = -1000.0
DENSEST = 500.0  # bone is clipped here: its detail says nothing about soft tissue


def as_hounsfield(picture: np.ndarray) -> np.ndarray:
    """An (H, W) or (H, W, 3) slice as (H, W) float32 between air and dense bone."""
    values = np.atleast_3d(picture).mean(2, dtype=np.float32)
    known = np.isfinite(values)
    known &= ~_padding(values)
    if known.any() and values[known].min() >= 0:
        values = _calibrated(values, known)
    return np.where(known, values, np.float32(AIR)).clip(AIR, DENSEST)


def _padding(values: np.ndarray) -> np.ndarray:
    """The corners that a scanner fills with one number, where that is not air's or below."""
    corners = values[[0, 0, -1, -1], [0, -1, 0, -1]]
    if not (corners == corners[0]).all() or corners[0] <= max(AIR, np.nanmin(values)):
        return np.zeros(values.shape, bool)
    same = values == corners[0]
    from_left = np.logical_and.accumulate(same, axis=1)
    return from_left | np.logical_and.accumulate(same[:, ::-1], axis=1)[:, ::-1]


def _calibrated(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A slice with no negative number has lost its units: its darkest is air, its body water."""
    stride = sample_stride(*values.shape)
    sample = np.where(known, values, np.nan)[::stride, ::stride]
    low, high = robust_range(sample)
    body = sample[sample > low + 0.25 * (high - low)]
    water = float(np.median(body)) if body.size else high
    return np.asarray((values - water) * (AIR / (low - water)))
