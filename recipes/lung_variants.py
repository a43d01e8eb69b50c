"""What the lung slices lack: true Hounsfield units, other scanners, and slices with no lung.

Every slice without lung here is simulated.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from skimage.transform import resize

from pmrseg.imaging.hounsfield import AIR
from pmrseg.masks.example import Example


def lung_variants(example: Example, rng: np.random.Generator) -> Iterator[Example]:
    lung = example.labels > 0
    # The set's air is near -800.
    true = np.maximum(example.picture * rng.uniform(1.15, 1.28), AIR)
    nothing = np.zeros_like(example.labels)
    yield Example(example.picture, example.labels, 1)
    yield Example(true + lung * rng.uniform(-40, 80), example.labels, 0.6)
    yield Example(_abdomen(true, lung, rng), nothing, 0.15)
    yield Example(_head(true, lung, rng), nothing, 0.15)
    tip = _tip(lung, rng)
    yield Example(np.where(tip, true, _filled(true, lung, rng)), tip.astype(np.uint8), 0.1)


def _waves(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> np.ndarray:
    """Make smooth noise of deviation 1."""
    waves = ndimage.gaussian_filter(rng.standard_normal(shape), size)
    return waves / waves.std()


def _filled(slice_: np.ndarray, lung: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Put organs and fat where the lungs were."""
    organs = np.where(
        _waves(lung.shape, rng.uniform(4, 14), rng) > rng.uniform(-1.5, 0.5), 50, -100
    )
    tissue = ndimage.gaussian_filter(organs.astype(float), 1) + rng.normal(0, 12, lung.shape)
    return np.where(ndimage.binary_dilation(lung, iterations=3) & (slice_ < 150), tissue, slice_)


def _with_gas(slice_: np.ndarray, gas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add gas, which is as dark as the air outside, and has no vessels running through it."""
    share = ndimage.gaussian_filter(gas.astype(float), 0.7)
    return slice_ * (1 - share) + share * rng.normal(AIR, rng.uniform(5, 25), gas.shape)


def _abdomen(slice_: np.ndarray, lung: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    room = ndimage.binary_erosion(ndimage.binary_closing(lung, iterations=20), iterations=4)
    bowel = _waves(lung.shape, rng.uniform(3, 10), rng) > rng.uniform(0.8, 2)
    return _with_gas(_filled(slice_, lung, rng), bowel & room, rng)


def _head(slice_: np.ndarray, lung: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a skull or a neck, with sinuses or an airway, on a head rest."""
    shape = lung.shape
    rows, columns = np.indices(shape) / shape[0] - rng.uniform(0.44, 0.56, (2, 1, 1))
    length = rng.uniform(0.18, 0.46)
    radius = np.hypot(rows / length, columns / (length * rng.uniform(0.7, 1)))
    radius += 0.02 * _waves(shape, 14, rng)
    body = resize(_filled(slice_, lung, rng)[64:192, 48:208], shape).clip(-120)
    inner = rng.uniform(0.8, 0.9)
    tissue = np.where(radius < inner, rng.normal(35, 8, shape), 20) if rng.random() < 0.6 else body
    bone = (inner < radius) & (radius < 0.95) & (rng.random() < 0.8)
    cavities = _waves(shape, rng.uniform(2, 9), rng) - rng.uniform(0.3, 2) - 3 * (rows + 0.05)
    near = (radius < 0.92) & (rows < rng.uniform(-0.3, 0.1))
    tissue = np.where(bone | (near & (cavities > -rng.uniform(0, 0.4))), 1200, tissue)
    rest = (abs(radius - rng.uniform(1.05, 1.25)) < rng.uniform(0, 0.03)) & (rows > 0)
    head = np.select([radius < 1, rest], [tissue, rng.uniform(-400, 400)], rng.uniform(AIR, -900))
    head = ndimage.gaussian_filter(head, 0.6)
    return _with_gas(head, near & (cavities > 0), rng)


def _tip(lung: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give what is left of the lungs at their top (their cores) or at their base (their rims)."""
    if rng.random() < 0.5:
        depth = ndimage.distance_transform_edt(lung)
        return depth > rng.uniform(0.35, 0.75) * depth.max()
    chest = ndimage.binary_closing(np.pad(lung, 40), iterations=35)[40:-40, 40:-40]
    back = np.indices(lung.shape)[0] - ndimage.center_of_mass(lung)[0]
    return lung & (ndimage.distance_transform_edt(chest) < rng.uniform(2, 10) + 0.2 * back)
