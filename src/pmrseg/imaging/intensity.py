"""Statistics of a picture that do not depend on its bit depth."""

import math

import numpy as np

SAMPLE_PIXELS = 2**16
ROBUST_SHARES = (0.001, 0.999)
LIT = 0.12  # of the way from darkest to brightest


def sample_stride(height: int, width: int) -> int:
    """Give the step that thins a picture to enough pixels for its statistics."""
    return max(1, math.isqrt(height * width // SAMPLE_PIXELS))


def robust_range(values: np.ndarray) -> tuple[float, float]:
    """Find the darkest and the brightest value, less a few outliers. The two always differ."""
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values.ravel()
    if not finite.size:
        return 0.0, 1.0
    ordered = np.sort(finite.astype(np.result_type(finite, np.float32)))  # faster than percentile
    places = np.array(ROBUST_SHARES) * (finite.size - 1)
    below, above = (ordered[rank.astype(int)].astype(float) for rank in (places, np.ceil(places)))
    low, high = below + (above - below) * (places % 1)
    if low == high:
        low, high = ordered[[0, -1]].astype(float)
    return float(low), float(high if high > low else low + 1)


def lit_field(brightness: np.ndarray) -> np.ndarray:
    """Mark what is not the black surround of a fundus camera or an endoscope in (H, W) pixels."""
    low, high = robust_range(brightness)
    lit = brightness > low + LIT * (high - low)
    return lit if lit.mean() > 0.05 else np.ones_like(lit)


def longer_side(field: np.ndarray) -> int:
    """Measure the longer side of a field's bounding box. Specks and burnt-in text do not count."""
    sides = []
    for axis in (0, 1):
        counts = field.sum(axis)
        inside = np.flatnonzero(counts >= 0.1 * counts.max())
        sides.append(int(inside[-1] - inside[0]) + 1)
    return max(sides)


def is_bright_field(values: np.ndarray) -> bool:
    """Say whether (channels, n) values show dark objects on a light ground, not glowing ones."""
    brightness = values.mean(0)
    low, high = robust_range(brightness)
    middle = (np.median(brightness) - low) / (high - low)
    if not 0.25 < middle < 0.5:
        return bool(middle >= 0.5)
    # Packed tissue leaves little ground. A stain is coloured where it is dense and white in the
    # gaps, while fluorescence is most coloured where it is brightest.
    colour = np.ptp(values, axis=0)
    gaps = brightness >= np.percentile(brightness, 98)
    return bool(colour.mean() > max(colour[gaps].mean(), 0.05 * (high - low)))
