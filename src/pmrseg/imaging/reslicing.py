"""A volume cut into the anatomical plane that a model expects, and the way back."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import scipy

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import Geometry, unit
from pmrseg.imaging.scan import Scan

type Orientation = Literal["axial", "coronal", "sagittal"]

# The RAS directions of the columns, rows and slices, as a radiologist looks at each plane.
_AXES: dict[Orientation, np.ndarray] = {
    "sagittal": np.array([(0, -1, 0), (0, 0, -1), (1, 0, 0)], float).T,
    "coronal": np.array([(-1, 0, 0), (0, 0, -1), (0, -1, 0)], float).T,
    "axial": np.array([(-1, 0, 0), (0, -1, 0), (0, 0, 1)], float).T,
}
# Up to this slant, the volume's own slices are used, as interpolating would only blur them.
_MOST_SLANT = math.cos(math.radians(15))
_SQUARE_WITHIN = 1.06
_MAX_VOXELS = 2**30


def plane_of(scan: Scan) -> Orientation | None:
    """Name the plane in which a scan is shown, if it says where it lies."""
    if not (scan.geometry and scan.directions):
        return None
    return _plane_across(scan.geometry.normal)


def acquired_plane(scan: Scan) -> Orientation | None:
    """Name the plane in which a volume has its finest pixels."""
    if not (scan.geometry and scan.directions and scan.is_volume):
        return plane_of(scan)
    gap, *in_plane = sizes = scan.geometry.voxel_size
    if max(in_plane) < _SQUARE_WITHIN * gap:
        return plane_of(scan)
    return _plane_across(scan.geometry.affine[:3, 2 - int(np.argmax(sizes))])


def straight_plane(scan: Scan) -> Orientation | None:
    """Name the plane in which a volume was acquired, unless its slices are slanted against it."""
    plane = acquired_plane(scan)
    if not (plane and scan.geometry and scan.is_volume):
        return None
    return plane if _TurnedGrid.of(scan.geometry, scan.mask_shape[-3:], plane) else None


def _plane_across(normal: np.ndarray) -> Orientation:
    return list(_AXES)[int(np.abs(normal).argmax())]


@dataclass(frozen=True)
class Reslicing:
    """A scan in another plane, with square pixels.

    Attributes
    ----------
    scan : Scan
        The resliced scan. It is the source itself where nothing had to change.
    """

    scan: Scan
    _grid: _TurnedGrid | _ObliqueGrid | None = None

    @classmethod
    def of(cls, scan: Scan, plane: Orientation | None) -> Self:
        """Reslice a volume that has a place in the patient, and leave any other scan alone."""
        grid = _grid_for(scan, plane)
        if grid is None:
            return cls(scan)
        if math.prod(grid.shape) > _MAX_VOXELS:
            raise ImageError(f"Cut into {plane} slices, this volume is too large: crop it.")
        pixels = scan.values()
        if pixels.ndim > len(scan.mask_shape):
            pixels = np.moveaxis(grid.forward(np.moveaxis(pixels, -1, 0), smooth=True), 0, -1)
        else:
            pixels = grid.forward(pixels, smooth=True)
        axes = (scan.mask_axes + "S")[: pixels.ndim]
        resliced = replace(scan, pixels=pixels, axes=axes, channel=None, known_units=scan.units)
        return cls(resliced.placed(grid.geometry), grid)

    @staticmethod
    def is_needed(scan: Scan, plane: Orientation | None) -> bool:
        """Say whether `of` would change a scan, without doing the work."""
        return _grid_for(scan, plane) is not None

    @property
    def changed(self) -> bool:
        """Whether the resliced scan has another grid than its source."""
        return self._grid is not None

    def forward(self, mask: np.ndarray) -> np.ndarray:
        """Put a mask of the source on the resliced grid."""
        return self._grid.forward(mask, smooth=False) if self._grid else mask

    def back(self, array: np.ndarray) -> np.ndarray:
        """Put labels or packed probabilities of the resliced scan on the source's grid."""
        return self._grid.back(array) if self._grid else array


def _grid_for(scan: Scan, plane: Orientation | None) -> _TurnedGrid | _ObliqueGrid | None:
    geometry = scan.geometry
    if plane is None or not (geometry and scan.directions and scan.is_volume):
        return None
    shape = scan.mask_shape[-3:]
    turned = _TurnedGrid.of(geometry, shape, plane)
    if turned is None:
        return _ObliqueGrid.of(geometry, shape, plane)
    return None if turned.changes_nothing else turned


@dataclass(frozen=True)
class _TurnedGrid:
    """The volume's own axes in another order, with the coarser one in the plane made finer."""

    geometry: Geometry
    shape: tuple[int, ...]
    order: tuple[int, ...]  # for the new slices, rows and columns: which of the source's axes
    flipped: tuple[int, ...]  # the new axes that run against the source's, counted from the end
    stretched: dict[int, tuple[np.ndarray, np.ndarray]]  # an axis's old and new places, in mm

    @classmethod
    def of(cls, geometry: Geometry, shape: tuple[int, ...], plane: Orientation) -> Self | None:
        """Give None for a volume that is too slanted for its own axes to serve."""
        own = np.array([unit(axis) for axis in geometry.affine[:3, 2::-1].T])
        wanted = _AXES[plane].T[::-1]
        if abs(geometry.normal @ wanted[0]) > _MOST_SLANT:
            own[0] = geometry.normal  # a tilt between slices does not show within one
        cosines = wanted @ own.T
        if np.abs(cosines).max(1).min() < _MOST_SLANT:
            return None
        order = tuple(np.abs(cosines).argmax(1).tolist())
        along_slices = np.linalg.norm(geometry.origins - geometry.origins[0], axis=1)
        _, down, across = geometry.voxel_size
        places = [along_slices, down * np.arange(shape[1]), across * np.arange(shape[2])]
        steps = np.linalg.norm(geometry.affine[:3, 2::-1], axis=0)
        finest = min(steps[order[1]], steps[order[2]])

        flipped, stretched, indices = [], {}, []
        for axis, source in zip((-3, -2, -1), order, strict=True):
            old = new = places[source]
            uneven = source == 0 and geometry.uneven_origins is not None
            if axis != -3 and (uneven or steps[source] > _SQUARE_WITHIN * finest):
                count = min(round(old[-1] / finest) + 1, 2**15)
                new = np.linspace(0, old[-1], max(count, len(old)))
                stretched[axis] = old, new
            indices.append(np.interp(new, old, np.arange(len(old))))
            if cosines[axis, source] < 0:
                flipped.append(axis)
                indices[-1] = indices[-1][::-1]
        new_geometry = cls._geometry(geometry, order, indices)
        return cls(new_geometry, tuple(map(len, indices)), order, tuple(flipped), stretched)

    @staticmethod
    def _geometry(source: Geometry, order: tuple[int, ...], indices: list[np.ndarray]) -> Geometry:
        """Place the new grid, given the source's index at each step along its three axes."""

        def place(slices: np.ndarray, row: int, column: int) -> np.ndarray:
            voxels = np.empty((len(slices), 3))
            for axis, index in zip(
                order, (slices, indices[1][row], indices[2][column]), strict=True
            ):
                voxels[:, 2 - axis] = index
            return source.to_patient(voxels)

        origins = place(indices[0], 0, 0)
        down = (place(indices[0], -1, 0)[0] - origins[0]) / max(len(indices[1]) - 1, 1)
        across = (place(indices[0], 0, -1)[0] - origins[0]) / max(len(indices[2]) - 1, 1)
        return Geometry.of_slices(across, down, origins)

    @property
    def changes_nothing(self) -> bool:
        """Slices are predicted one by one, so their order does not count as a change."""
        return self.order == (0, 1, 2) and set(self.flipped) <= {-3} and not self.stretched

    def forward(self, array: np.ndarray, smooth: bool) -> np.ndarray:
        array = np.moveaxis(array, [axis - 3 for axis in self.order], (-3, -2, -1))
        for axis, (old, new) in self.stretched.items():
            array = _resampled_along(np.ascontiguousarray(array), axis, old, new, smooth)
        return np.ascontiguousarray(np.flip(array, self.flipped))

    def back(self, array: np.ndarray) -> np.ndarray:
        array = np.flip(array, self.flipped)
        for axis, (old, new) in self.stretched.items():
            array = _resampled_along(array, axis, new, old, smooth=False)
        array = np.moveaxis(array, (-3, -2, -1), [axis - 3 for axis in self.order])
        return np.ascontiguousarray(array)


def _resampled_along(
    array: np.ndarray, axis: int, old: np.ndarray, new: np.ndarray, smooth: bool
) -> np.ndarray:
    """Sample the rows or columns that lie at the places `old` at the places `new`."""
    index = np.interp(new, old, np.arange(len(old)))
    resampled = array.take(index.round().astype(int), axis)
    if smooth:
        below, above = np.floor(index).astype(int), np.ceil(index).astype(int)
        weight = (index - below).astype(np.float32).reshape(-1, *[1] * (-1 - axis))
        for plane in np.ndindex(array.shape[:-2]):
            source = array[plane]
            mixed = source.take(below, axis) * (1 - weight) + source.take(above, axis) * weight
            resampled[plane] = mixed if array.dtype.kind == "f" else mixed.round()
    return resampled


@dataclass(frozen=True)
class _ObliqueGrid:
    """A new grid along the patient's own axes, which holds the whole of a slanted volume."""

    geometry: Geometry
    shape: tuple[int, ...]
    source: Geometry
    source_shape: tuple[int, ...]

    @classmethod
    def of(cls, source: Geometry, shape: tuple[int, ...], plane: Orientation) -> Self:
        axes = _AXES[plane]
        ends = itertools.product(*((0, length - 1) for length in shape[::-1]))
        corners = source.to_patient(np.array(list(ends), float)) @ axes
        pixel = min(source.voxel_size)
        steps = np.array([pixel, pixel, math.cbrt(math.prod(source.voxel_size))])
        lengths = np.ceil(np.ptp(corners, axis=0) / steps).astype(int) + 1
        affine = np.eye(4)
        affine[:3] = np.column_stack([axes * steps, axes @ corners.min(0)])
        return cls(Geometry(affine, int(lengths[2])), tuple(lengths[::-1].tolist()), source, shape)

    def forward(self, array: np.ndarray, smooth: bool) -> np.ndarray:
        return _resampled(array, self.source, self.geometry, self.shape, smooth)

    def back(self, array: np.ndarray) -> np.ndarray:
        return _resampled(array, self.geometry, self.source, self.source_shape, smooth=False)


def _resampled(
    array: np.ndarray, source: Geometry, target: Geometry, shape: tuple[int, ...], smooth: bool
) -> np.ndarray:
    """Sample each volume of an array on another grid. What lies outside it is darkest."""
    resampled = np.empty(array.shape[:-3] + shape, array.dtype)
    rows, columns = np.indices(shape[1:]).reshape(2, -1)
    in_plane = np.column_stack([columns, rows]) @ target.affine[:3, :2].T
    darkest = np.nanmin(array) if smooth else 0
    limits = np.array(array.shape[-3:])[:, None] - 0.5
    for number, origin in enumerate(target.origins):
        voxels = source.to_voxels(origin + in_plane).T[::-1]
        inside = ((voxels >= -0.5) & (voxels <= limits)).all(0)
        for volume in np.ndindex(array.shape[:-3]):
            values = np.full(len(in_plane), darkest, array.dtype)
            values[inside] = scipy.ndimage.map_coordinates(
                array[volume], voxels[:, inside], order=int(smooth), mode="nearest"
            )
            resampled[*volume, number] = values.reshape(shape[1:])
    return resampled
