"""Where an image's voxels lie in the patient.

Positions are in RAS millimetres: x runs to the patient's right, y to the front and z to the head.
A voxel's index is (column, row, slice) here, which is the reverse of an array's order.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

type Spacing = tuple[float | None, ...]

OPPOSITE = dict(zip("LRAPSI", "RLPAIS", strict=True))
# DICOM, NRRD and STL count towards the left and the back. The same signs convert either way.
LPS = np.array([-1.0, -1.0, 1.0])
# Scanners often round positions to a tenth of a millimetre, so even slices stray a little.
_EVEN_WITHIN_GAPS = 0.15
_MM_PER_UNIT = {
    "å": 1e-7, "angstrom": 1e-7, "nm": 1e-6, "nanometer": 1e-6, "μm": 1e-3, "um": 1e-3,
    "\\u00b5m": 1e-3, "\\u03bcm": 1e-3, "micron": 1e-3, "micrometer": 1e-3, "mm": 1,
    "millimeter": 1, "cm": 10, "centimeter": 10, "m": 1e3, "meter": 1e3,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Geometry:
    """The place of a stack of parallel slices, which may be tilted, oblique or unevenly spaced.

    Attributes
    ----------
    affine : (4, 4) ndarray
        From (column, row, slice) to RAS millimetres. With uneven gaps, it has their mean.
    slices : int
        The number of slices.
    uneven_origins : (slices, 3) ndarray or None
        The centre of each slice's first pixel, where the affine cannot give it.
    """

    affine: np.ndarray
    slices: int
    uneven_origins: np.ndarray | None = None

    @classmethod
    def of_slices(cls, across: np.ndarray, down: np.ndarray, origins: np.ndarray) -> Self:
        """Make the geometry from the steps to the next column and row, and each slice's origin."""
        normal = unit(np.cross(across, down))
        count = len(origins)
        step = (origins[-1] - origins[0]) / (count - 1) if count > 1 else normal
        affine = np.eye(4)
        affine[:3] = np.column_stack([across, down, step, origins[0]])
        return cls(affine, count, None if evenly_spaced(origins, normal) else origins)

    @cached_property
    def normal(self) -> np.ndarray:
        """The unit vector at right angles to the slices, towards the later ones."""
        normal = unit(np.cross(self.affine[:3, 0], self.affine[:3, 1]))
        return normal if normal @ self.affine[:3, 2] >= 0 else -normal

    @cached_property
    def origins(self) -> np.ndarray:
        """The (slices, 3) centres of each slice's first pixel."""
        if self.uneven_origins is not None:
            return self.uneven_origins
        return self.affine[:3, 3] + np.outer(np.arange(self.slices), self.affine[:3, 2])

    @property
    def depths(self) -> np.ndarray:
        """How far along the normal each slice lies, in rising order."""
        return self.origins @ self.normal

    @property
    def steps(self) -> np.ndarray:
        """The (slices, 3) vectors through each slice, which reaches halfway to its neighbours."""
        if self.uneven_origins is None:
            return np.tile(self.affine[:3, 2], (self.slices, 1))
        return np.gradient(self.uneven_origins, axis=0)

    @property
    def voxel_size(self) -> tuple[float, float, float]:
        """The mean distance between slices, and the distances between rows and between columns."""
        across, down, step = self.affine[:3, :3].T
        return float(step @ self.normal), math.hypot(*down), math.hypot(*across)

    @property
    def spacing_mm(self) -> Spacing:
        """The voxel size, with None for the distance between slices if it varies."""
        gap, *in_plane = self.voxel_size
        return (gap if self.uneven_origins is None else None, *in_plane)

    @property
    def directions(self) -> tuple[str, ...]:
        """The sides of the patient towards which the columns, the rows and the slices run."""
        return tuple(side_of(axis) for axis in self.affine[:3, :3].T)

    @property
    def is_tilted(self) -> bool:
        """Whether the axes are not at right angles, as with a tilted gantry."""
        axes = self.affine[:3, :3] / np.linalg.norm(self.affine[:3, :3], axis=0)
        return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)

    @property
    def untilted_affine(self) -> np.ndarray:
        """The affine with its slices stacked squarely, which is how ITK reads a tilted series."""
        affine = self.affine.copy()
        across, down, step = self.affine[:3, :3].T
        square_down = unit(np.cross(np.cross(across, down), across))
        affine[:3, 1] = square_down * np.linalg.norm(down)
        affine[:3, 2] = self.normal * np.linalg.norm(step)
        return affine

    def to_patient(self, voxels: np.ndarray) -> np.ndarray:
        """Give the positions of (n, 3) voxel indices, which may be fractions or lie outside."""
        in_plane = voxels[:, :2] @ self.affine[:3, :2].T
        below = np.floor(voxels[:, 2]).astype(int).clip(0, max(self.slices - 2, 0))
        gaps = np.diff(self.origins, axis=0) if self.slices > 1 else self.steps
        return in_plane + self.origins[below] + (voxels[:, 2] - below)[:, None] * gaps[below]

    def to_voxels(self, points: np.ndarray) -> np.ndarray:
        """Give the (n, 3) fractional voxel indices of positions in the patient."""
        depths, wanted = self.depths, points @ self.normal
        below = (np.searchsorted(depths, wanted) - 1).clip(0, max(self.slices - 2, 0))
        gaps = np.diff(depths) if self.slices > 1 else self.steps @ self.normal
        voxels = np.zeros(points.shape)
        voxels[:, 2] = below + (wanted - depths[below]) / gaps[below]
        voxels[:, :2] = (points - self.to_patient(voxels)) @ np.linalg.pinv(self.affine[:3, :2]).T
        return voxels


def unit(vector: np.ndarray) -> np.ndarray:
    """Scale a vector to a length of 1."""
    return vector / np.linalg.norm(vector)


def side_of(vector: np.ndarray) -> str:
    """Name the side of the patient towards which a RAS vector points most."""
    axis = int(np.abs(vector).argmax())
    return "RAS"[axis] if vector[axis] > 0 else "LPI"[axis]


def evenly_spaced(origins: np.ndarray, normal: np.ndarray) -> bool:
    """Say whether (n, 3) slice origins follow one another in equal steps."""
    if len(origins) < 3:
        return True
    even = np.linspace(origins[0], origins[-1], len(origins))
    drift = np.linalg.norm(origins - even, axis=1).max()
    return bool(drift < _EVEN_WITHIN_GAPS * abs((even[1] - even[0]) @ normal))


def is_usable(affine: np.ndarray) -> bool:
    """Say whether an affine is finite, and gives its voxels some volume."""
    if not (np.abs(affine) < 1e9).all():
        return False
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    return bool(lengths.min() > 1e-9 and abs(np.linalg.det(affine[:3, :3] / lengths)) > 1e-3)


def known_spacing(*millimetres: float | None) -> Spacing | None:
    """Make a spacing in which zero, a negative number or NaN counts as unknown."""
    spacing = tuple(float(mm) if mm and 0 < mm < math.inf else None for mm in millimetres)
    return spacing if all(spacing[-2:]) else None


def mm_per_unit(name: object) -> float:
    """Give a unit's length, however it is spelled, or 0 if it is none. An inch is for printing."""
    spelling = str(name).strip().casefold().replace("metre", "meter").removesuffix("s")
    return _MM_PER_UNIT.get(spelling, 0)
