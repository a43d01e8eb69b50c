"""Laying a mask on its image by position, whatever grid the mask was stored on."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Self

import numpy as np

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import Geometry, is_usable, unit
from pmrseg.imaging.scan import Scan
from pmrseg.masks.morphology import bounds

_SAME_VOXEL = 0.45  # in voxels: how far two grids may stray and still be one
_ON_A_SLICE = 0.3  # in slices
_SAME_PLANE_MM = 0.02
# In voxels. It settles which way a centre goes that lies just halfway between two others.
_NUDGE = 0.01


@dataclass(frozen=True)
class Piece:
    """Part of a mask, with its box in the image's slices, rows and columns."""

    box: tuple[EllipsisType | int | slice, ...]
    values: np.ndarray

    @property
    def spans(self) -> list[slice]:
        """The parts of the box that are ranges."""
        return [span for span in self.box if isinstance(span, slice)]


@dataclass(frozen=True, eq=False)
class Frame:
    """The marked pixels of one plane, and where they lie in RAS millimetres."""

    inside: np.ndarray  # (rows, columns) bool
    origin: np.ndarray  # the centre of the first pixel
    across: np.ndarray  # the step to the next column
    down: np.ndarray  # the step to the next row

    def cropped(self) -> Frame:
        """Keep only the box around what is marked."""
        rows, columns = bounds(self.inside)
        origin = self.origin + (rows.start or 0) * self.down + (columns.start or 0) * self.across
        return Frame(self.inside[rows, columns].copy(), origin, self.across, self.down)

    @property
    def normal(self) -> np.ndarray:
        """The unit vector at right angles to the frame."""
        return unit(np.cross(self.across, self.down))

    def slab(self, thickness: float) -> Geometry:
        """Give the frame's geometry as that of one slice."""
        affine = np.eye(4)
        affine[:3] = np.column_stack([self.across, self.down, self.normal * thickness, self.origin])
        return Geometry(affine, 1)


class Placer:
    """Places parts of one mask on one image, and counts the marked voxels that miss it."""

    def __init__(self, target: Geometry, plane_shape: tuple[int, ...], as_itk: np.ndarray) -> None:
        self.shape = (target.slices, *plane_shape)
        self._target = target
        self._as_itk = as_itk  # ITK's programs stack a tilted series squarely, and draw on that
        self._marked = self._outside = 0.0

    @classmethod
    def of(cls, image: Scan) -> Self:
        """Begin to place a mask on an image that has a geometry."""
        target = image.geometry
        assert target
        as_itk = target.untilted_affine
        if image.stored_turn is not None:
            from pmrseg.io.voxels import stored_geometry  # nibabel is slow to import

            stored = stored_geometry(image) or target
            as_itk = stored.untilted_affine @ np.linalg.solve(stored.affine, target.affine)
        return cls(target, image.mask_shape[-2:], as_itk)

    def shares_grid(self, shape: tuple[int, ...], source: Geometry) -> bool:
        """Say whether a volume's voxels are the image's, perhaps turned, cropped or padded."""
        return self._index_map(shape, source) is not None

    def place_volume(self, values: np.ndarray, source: Geometry) -> list[Piece]:
        """Place evenly spaced (slices, rows, columns) values."""
        index_map = self._index_map(values.shape, source)
        if index_map is None:
            return self._sample(values, source)
        return self._copy(values, index_map)

    def place_frames(self, frames: Sequence[Frame], most_gap: float) -> list[list[Piece]]:
        """Place each of some cropped frames, of which the empty ones may have been left out.

        A frame reaches halfway to the next, but is at most `most_gap` mm thick. With 0, it is at
        most as thick as the image's slices.
        """
        if not frames:
            return []
        image_gap = self._target.voxel_size[0]
        gaps = np.diff(np.sort([frame.origin @ frames[0].normal for frame in frames]))
        thickness = gaps[gaps > _SAME_PLANE_MM].min(initial=most_gap or image_gap)
        is_coarser = self._target.uneven_origins is None and thickness > 1.6 * image_gap
        slices = [self._slice_under(frame) for frame in frames]
        on_slices = [index for index in slices if index is not None]
        if is_coarser or len(on_slices) < len(frames):
            return [self._sample(frame.inside[None], frame.slab(thickness)) for frame in frames]
        return [self._on_slice(*pair) for pair in zip(frames, on_slices, strict=True)]

    def warnings(self, name: str) -> tuple[str, ...]:
        """Say how much of the mask missed the image, or refuse a mask that missed it wholly."""
        if self._marked and self._outside >= self._marked:
            raise ImageError(f"{name} does not lie on its image, but elsewhere in the patient.")
        if self._outside > 0.01 * self._marked:
            share = self._outside / self._marked
            return (f"{share:.0%} of the mask lies outside its image, and is left out.",)
        return ()

    def _index_map(self, shape: tuple[int, ...], source: Geometry) -> np.ndarray | None:
        for affine in (self._target.affine, self._as_itk):
            index_map = _whole_index_map(np.linalg.solve(affine, source.affine), shape)
            if index_map is not None:
                return index_map
        return None

    def _slice_under(self, frame: Frame) -> int | None:
        """Find the slice that a frame lies in. It may be one beyond the image's ends."""
        corners = frame.slab(1).to_patient(_corners((1, *frame.inside.shape)))
        depths = self._target.to_voxels(corners)[:, 2]
        if depths.max() < -0.5 or depths.min() > self._target.slices - 0.5:
            return -1
        index = round(depths.mean())
        return index if np.abs(depths - index).max() < _ON_A_SLICE else None

    def _on_slice(self, frame: Frame, index: int) -> list[Piece]:
        if not 0 <= index < self._target.slices:
            self._count(frame.inside, 1)
            return []
        affine = self._target.affine.copy()
        affine[:3, 2:] = np.column_stack([self._target.normal, self._target.origins[index]])
        to_slice = np.linalg.solve(affine, frame.slab(1).affine)
        to_slice[:3, 2], to_slice[2] = (0, 0, 1), (0, 0, 1, 0)
        index_map = _whole_index_map(to_slice, (1, *frame.inside.shape))
        if index_map is None:
            return self._sample(frame.inside[None], Geometry(affine @ to_slice, 1), index)
        index_map[2, 3] = index
        return self._copy(frame.inside[None], index_map)

    def _copy(self, values: np.ndarray, index_map: np.ndarray) -> list[Piece]:
        """Turn and crop values whose voxels are the image's own."""
        steps, starts = index_map[2::-1, 2::-1], index_map[2::-1, 3]
        turned = values.transpose(np.abs(steps).argmax(1))
        box = []
        for axis, (step, start) in enumerate(zip(steps.sum(1), starts, strict=True)):
            length = turned.shape[axis]
            if step < 0:
                turned, start = np.flip(turned, axis), start - length + 1
            first, last = np.clip([start, start + length], 0, self.shape[axis])
            kept = slice(max(first - start, 0), max(last - start, 0))
            turned = turned[(slice(None),) * axis + (kept,)]
            box.append(slice(first, last))
        marked = int(np.count_nonzero(values))
        self._count(values, 1 - np.count_nonzero(turned) / max(marked, 1))
        return [Piece((..., *box), turned)] if turned.size else []

    def _sample(self, values: np.ndarray, source: Geometry, only: int | None = None) -> list[Piece]:
        """Give each of the image's voxels the value that lies at its centre."""
        if not is_usable(source.affine):
            raise ValueError("the mask's voxels have no volume")
        self._count(values, self._share_outside(values, source))
        edges = _corners(tuple(length + 2 for length in values.shape)) - 1
        reach = self._target.to_voxels(source.to_patient(edges))[:, ::-1]
        first = np.clip(np.floor(reach.min(0)), 0, self.shape).astype(int)
        last = np.clip(np.ceil(reach.max(0)) + 1, 0, self.shape).astype(int)
        slices = range(first[0], last[0]) if only is None else [only]
        return list(self._sample_slices(values, source, slices, first[1:], last[1:]))

    def _sample_slices(
        self,
        values: np.ndarray,
        source: Geometry,
        slices: Sequence[int],
        first: np.ndarray,
        last: np.ndarray,
    ) -> Iterator[Piece]:
        to_source = np.linalg.inv(source.affine)[2::-1]
        across, down = (to_source[:, :3] @ self._target.affine[:3, :2]).T
        rows, columns = np.ogrid[first[0] : last[0], first[1] : last[1]]
        in_plane = [rows * down[axis] + columns * across[axis] for axis in range(3)]
        for index in slices:
            start = to_source @ [*self._target.origins[index], 1] + 0.5 + _NUDGE
            inside = np.ones(in_plane[0].shape, bool)
            for along, offset, length in zip(in_plane, start, values.shape, strict=True):
                inside &= (along >= -offset) & (along < length - offset)
            voxels = []
            for along, offset, length in zip(in_plane, start, values.shape, strict=True):
                voxels.append((along[inside] + offset).astype(int).clip(0, length - 1))
            plane = np.zeros(inside.shape, values.dtype)
            plane[inside] = values[*voxels]
            if plane.any():
                own = bounds(plane != 0)
                box = (slice(at + s.start, at + s.stop) for at, s in zip(first, own, strict=True))
                yield Piece((..., index, *box), plane[own].copy())

    def _share_outside(self, values: np.ndarray, source: Geometry) -> float:
        marked = np.flatnonzero(values)
        if not marked.size:
            return 0
        some = np.unravel_index(marked[:: math.ceil(marked.size / 997)], values.shape)
        voxels = self._target.to_voxels(source.to_patient(np.column_stack(some[::-1])))
        inside = (voxels > -1) & (voxels < self.shape[::-1])
        return float(1 - inside.all(1).mean())

    def _count(self, values: np.ndarray, share_outside: float) -> None:
        marked = np.count_nonzero(values)
        self._marked += marked
        self._outside += marked * share_outside


def _whole_index_map(exact: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """Round a map between two grids' voxels, if that makes it a mere turn, flip and shift."""
    if not (np.abs(exact) < 1e9).all():
        return None
    whole = exact.round().astype(int)
    if shape[0] == 1:  # a single slice has no step, so it takes the axis that is left
        whole[:3, 2] = ~whole[:3, :2].any(1)
    steps = np.abs(whole[:3, :3])
    if not ((steps.sum(0) == 1).all() and (steps.sum(1) == 1).all()):
        return None
    error = (exact - whole)[:3]
    drift = _corners(shape) @ error[:, :3].T + error[:, 3]
    return whole if np.abs(drift).max() < _SAME_VOXEL else None


def _corners(shape: tuple[int, ...]) -> np.ndarray:
    """List the (column, row, slice) indices of a volume's corners."""
    return np.array(list(itertools.product(*((0, length - 1) for length in shape[::-1]))), float)
