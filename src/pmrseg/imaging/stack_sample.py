"""A few planes that stand for a whole stack, and the test for a plane that shows nothing."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pmrseg.imaging.intensity import robust_range, sample_stride
from pmrseg.imaging.scan import Scan

_MOST_PLANES = 8
_BLOCK_PX = 4  # averaging over squares of this side calms noise, and keeps small objects
_FLAT = 0.05  # of the stack's contrast
_NOISE_WIDTHS = 14  # noise alone spans 8 to 12 times the usual step between neighbours


@dataclass(frozen=True, eq=False)
class StackSample:
    """Thinned copies of the planes of a stack that have most to show.

    Empty planes are left out, so they cannot sway the statistics, however many there are.
    """

    pictures: tuple[np.ndarray, ...]
    contrast: float  # of the plane that has the most, in the scan's own values

    @classmethod
    def of(cls, scan: Scan) -> Self | None:
        """Sample a stack. A single picture needs no sample, and gives None."""
        planes = list(scan.planes())
        if len(planes) == 1:
            return None
        stride = sample_stride(*scan.mask_shape[-2:])
        contrasts = [_contrast(scan.picture(plane)[::stride, ::stride]) for plane in planes]
        most = max(contrasts)
        rich = [plane for plane, own in zip(planes, contrasts, strict=True) if own >= most / 2]
        step = math.ceil(len(rich) / _MOST_PLANES)
        pictures = (scan.picture(plane)[::stride, ::stride].copy() for plane in rich[::step])
        return cls(tuple(pictures), most)


def is_blank(picture: np.ndarray, stack_contrast: float) -> bool:
    """Say whether a plane is nearly flat beside the rest of its stack, or holds only noise."""
    blocks = _block_means(picture)
    span = float(blocks.max())
    if span > stack_contrast / 2:
        return False
    if span <= _FLAT * stack_contrast:
        return True
    steps = np.abs(np.diff(blocks, axis=1))
    return bool(steps.size and span <= _NOISE_WIDTHS * np.median(steps))


def _contrast(picture: np.ndarray) -> float:
    blocks = _block_means(picture)
    if not blocks.any():
        return 0.0
    low, high = robust_range(blocks)
    return high - low


def _block_means(picture: np.ndarray) -> np.ndarray:
    """Shrink an (H, W) or (H, W, 3) picture to (h, w, channels), each channel starting from 0."""
    values = np.atleast_3d(picture)
    if values.dtype.kind == "f":
        known = np.isfinite(values)
        if not known.all():
            values = np.where(known, values, values[known].min() if known.any() else 0)
    side = _BLOCK_PX if min(values.shape[:2]) >= 8 * _BLOCK_PX else 1
    height, width = (length - length % side for length in values.shape[:2])
    dtype = np.result_type(values, np.float32)
    rows = values[:height, :width].reshape(height // side, side, width, -1).sum(1, dtype=dtype)
    blocks = np.mean([rows[:, start::side] for start in range(side)], axis=0) / side
    return blocks - blocks.min((0, 1))
