"""The lengths of a scan's grid, from its geometry, its spacing or the user's calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import Geometry
from pmrseg.imaging.scan import MAX_MM, Scan


def checked_spacing(spacing: Sequence[float]) -> tuple[float, ...]:
    """Refuse a spacing that a user gave, unless it is two or three sensible lengths."""
    if len(spacing) not in (2, 3) or not all(0 < mm <= MAX_MM for mm in spacing):
        raise ImageError(f"A pixel's size along each axis is above 0, and up to {MAX_MM} mm.")
    return tuple(map(float, spacing))


def spacing_by_axis(scan: Scan, given: Sequence[float] | None) -> dict[str, float | None]:
    """Give the spacing along X, Y and Z. What is given overrules the file."""
    spacing = dict(zip("XYZ", reversed(scan.spacing_mm or ()), strict=False))
    if given is not None:
        spacing |= zip("XYZ", reversed(checked_spacing(given)), strict=False)
    return spacing


@dataclass(frozen=True)
class Ruler:
    """Where the pixels of one picture or one volume lie, which may be askew or unevenly spaced."""

    geometry: Geometry
    is_volume: bool
    unit: str  # "mm" or "px"

    @classmethod
    def of(cls, scan: Scan, given: Sequence[float] | None) -> Self:
        """Measure in millimetres if every axis has a known length, and otherwise in pixels."""
        own = scan.geometry if scan.spacing_mm else None
        if own and given is None and (own.slices > 1 or not scan.is_volume):
            return cls(own, scan.is_volume, "mm")
        spacing = spacing_by_axis(scan, given)
        across, down, gap = (spacing.get(axis) for axis in "XYZ")
        slices = scan.mask_shape[-3] if scan.is_volume else 1
        depths = np.arange(slices) * (gap or 1.0)
        is_known = bool(gap) or not scan.is_volume
        if not is_known and own and own.slices == slices:  # its gaps are uneven
            depths, is_known = own.depths, True
        unit = "mm"
        if not (across and down and is_known):
            across, down, depths, unit = 1, scan.pixel_aspect, np.arange(slices, dtype=float), "px"
        right, below, beyond = np.eye(3)
        geometry = Geometry.of_slices(right * across, below * down, np.outer(depths, beyond))
        return cls(geometry, scan.is_volume, unit)

    @cached_property
    def steps(self) -> np.ndarray:
        """For each slice, the vectors of one step along each axis of the mask, as rows."""
        across, down = self.geometry.affine[:3, :2].T
        if not self.is_volume:  # laid flat, with the same lengths and the same angle
            in_plane = np.array([down, across])
            return np.linalg.cholesky(in_plane @ in_plane.T)[None]
        return np.array([[step, down, across] for step in self.geometry.steps])

    @cached_property
    def pixel_sizes(self) -> np.ndarray:
        """For each slice, the area of one pixel or the volume of one voxel."""
        if self.is_volume:
            area = np.cross(self.steps[0, 1], self.steps[0, 2])
            return np.abs(self.steps[:, 0] @ area)
        return self.steps[:, 0, 0] * self.steps[:, 1, 1]

    def positions(self, indices: np.ndarray) -> np.ndarray:
        """Give the places of (n, 2) or (n, 3) indices into the mask."""
        if self.is_volume:
            return self.geometry.to_patient(indices[:, ::-1].astype(float))
        return indices @ self.steps[0]
