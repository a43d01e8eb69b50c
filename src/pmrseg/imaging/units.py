"""Whether an image's values are CT numbers, and how they become Hounsfield units (HU)."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from pmrseg.imaging.hounsfield import AIR
from pmrseg.imaging.intensity import robust_range

# Scanners store HU + 1024, and programs without signed numbers store HU + 32768.
_STORED_OFFSETS = (1024, 32768)
_AIR_BAND = (-1100, -700)
_BETWEEN_BAND = (-600, -300)  # next to nothing in a body has this density
_TISSUE_BAND = (-200, 150)
_DENSE_BAND = (300, 4000)


@dataclass(frozen=True)
class Units:
    """The unit of an image's values.

    Attributes
    ----------
    name : {"HU", "unknown"}
        "HU" is for a CT whose values are Hounsfield units, or differ from them by a known offset.
    water, per_hounsfield : float
        The value that water has, and the step in value that 1 HU makes. For unknown units they
        are an estimate, which matters only if the image is given to a model for CT.
    """

    name: Literal["HU", "unknown"] = "unknown"
    water: float = 0.0
    per_hounsfield: float = 1.0

    @classmethod
    def of(cls, sample: np.ndarray, corners: np.ndarray, modality: str) -> Self:
        """Settle the units from a sample of a case's values, and those at its corners."""
        shades_only = sample.dtype.itemsize == 1
        values = sample[np.isfinite(sample)].astype(np.float32)
        if not values.size:
            return cls()
        if not shades_only and modality in ("CT", ""):
            waters = [0, *_STORED_OFFSETS]
            if _has_fat_and_muscle(values - 1024):
                waters.insert(0, 1024)  # a padding of -2000 HU is stored as -976, much like air
            for water in waters:
                hounsfield = _without_padding(values - water, corners - np.float32(water))
                if not _has_air_and_tissue(hounsfield):
                    continue
                # An MR image may well be dark around a body of about 1024.
                sure = modality == "CT" or water != 1024 or _has_fat_and_muscle(hounsfield)
                return cls("HU" if sure else "unknown", water)
            if modality == "CT":
                return cls("HU")
        return cls._estimated(_without_padding(values, corners))

    @classmethod
    def _estimated(cls, values: np.ndarray) -> Self:
        """Take the darkest value for air and the body's median for water."""
        low, high = robust_range(values)
        if low < 0 and _share(values, _TISSUE_BAND) > 0.3 and high - low > 50:
            return cls()  # perhaps a CT that was cropped or clipped until no air was left
        body = values[values > low + 0.25 * (high - low)]
        water = float(np.median(body)) if body.size else high
        return cls("unknown", water, (low - water) / AIR)

    def to_hounsfield(self, values: np.ndarray) -> np.ndarray:
        """Convert an image's values to float32 Hounsfield units."""
        hounsfield = np.subtract(values, self.water, dtype=np.float32)
        hounsfield /= self.per_hounsfield
        return hounsfield

    def from_hounsfield(self, window: tuple[float, float]) -> tuple[float, float]:
        """Convert a range of Hounsfield units to the image's own values."""
        low, high = (self.water + self.per_hounsfield * each for each in window)
        return low, high


def _without_padding(values: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Leave out the one value with which a scanner fills the corners, unless it is air's."""
    padding = corners.flat[0]
    is_air = _AIR_BAND[0] <= padding <= _AIR_BAND[1] or padding == values.min()
    if is_air or not (corners == padding).all():
        return values
    rest = values[values != padding]
    return rest if rest.size else values


def _share(values: np.ndarray, band: tuple[int, int]) -> float:
    return np.count_nonzero((values >= band[0]) & (values <= band[1])) / max(values.size, 1)


def _has_air_and_tissue(hounsfield: np.ndarray) -> bool:
    """Say whether most values gather at air and at water, with a valley between the two."""
    seen = hounsfield[hounsfield >= _AIR_BAND[0]]
    air, between, tissue, dense = (
        _share(seen, band) for band in (_AIR_BAND, _BETWEEN_BAND, _TISSUE_BAND, _DENSE_BAND)
    )
    return (
        air + tissue > 0.6
        and min(air, tissue) > 0.005
        and between < min(air, 0.4 * tissue)
        and dense < 1.5 * tissue
    )


def _has_fat_and_muscle(hounsfield: np.ndarray) -> bool:
    """Say whether the body has the two narrow peaks that only CT puts at these values."""
    body = hounsfield[hounsfield > _BETWEEN_BAND[0]]
    fat, valley, muscle = (_share(body, band) for band in ((-130, -71), (-60, -1), (10, 69)))
    return fat + valley + muscle > 0.5 and valley < min(fat, muscle)
