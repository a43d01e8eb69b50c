"""The range of Hounsfield units that a model for CT sees."""

import numpy as np

AIR = -1000.0
DENSEST = 500.0  # bone is clipped here: its detail says nothing about soft tissue


def clipped_ct(picture: np.ndarray) -> np.ndarray:
    """Clip an (H, W) or (H, W, 3) slice in HU to (H, W) float32, with its padding as air."""
    values = np.atleast_3d(picture).mean(2, dtype=np.float32)
    known = np.isfinite(values) & ~_padding(values)
    return np.where(known, values, np.float32(AIR)).clip(AIR, DENSEST)


def _padding(values: np.ndarray) -> np.ndarray:
    """Find the corners that a scanner fills with one number, where that is not air's or below."""
    corners = values[[0, 0, -1, -1], [0, -1, 0, -1]]
    if not (corners == corners[0]).all() or corners[0] <= max(AIR, np.nanmin(values)):
        return np.zeros(values.shape, bool)
    same = values == corners[0]
    from_left = np.logical_and.accumulate(same, axis=1)
    return from_left | np.logical_and.accumulate(same[:, ::-1], axis=1)[:, ::-1]
