"""A mask's outline or surface as small pieces, each with a place and a size.

A piece lies at a corner where marked and unmarked pixels meet. Its size is that of the lines or the
triangles that marching squares or marching cubes would draw there.
"""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
import skimage

from pmrseg.masks.morphology import bounds
from pmrseg.measurement.ruler import Ruler


@dataclass(frozen=True)
class Surface:
    """Its figures are in the unit of the ruler that it was made with."""

    places: np.ndarray  # (pieces, axes)
    sizes: np.ndarray  # (pieces,) lengths in a picture, and areas in a volume

    @classmethod
    def of(cls, marked: np.ndarray, ruler: Ruler) -> Self:
        """Find the surface of a boolean (H, W) or (D, H, W) mask that is not empty."""
        box = bounds(marked)
        padded = np.pad(marked[box], 1).view(np.uint8)
        # Each corner's code has one bit for each of the pixels around it.
        codes = np.zeros(np.subtract(padded.shape, 1), np.uint8)
        for bit, offset in enumerate(np.ndindex((2,) * marked.ndim)):
            window = tuple(slice(o, o + n) for o, n in zip(offset, codes.shape, strict=True))
            codes |= padded[window] << bit
        size_of_code = _piece_sizes(ruler.steps.mean(0))
        corners = np.argwhere((codes != 0) & (codes != len(size_of_code) - 1))
        indices = corners + [axis.start for axis in box] - 0.5
        return cls(ruler.positions(indices), size_of_code[codes[*corners.T]])

    def distances_to(self, other: Surface) -> np.ndarray:
        """Return how far each piece is from the nearest piece of another surface."""
        return np.asarray(scipy.spatial.KDTree(other.places).query(self.places)[0])


def _piece_sizes(steps: np.ndarray) -> np.ndarray:
    """Return the size for each code, given the vector of one step along each axis."""
    codes, simplices = _simplices(len(steps))
    edges = (simplices[:, 1:] - simplices[:, :1]) @ steps
    if len(steps) == 2:
        sizes = np.linalg.norm(edges[:, 0], axis=1)
    else:
        sizes = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
    return np.bincount(codes, sizes, minlength=2**2 ** len(steps))


@functools.cache
def _simplices(axes: int) -> tuple[np.ndarray, np.ndarray]:
    """List the lines or triangles of every code, as their codes and their vertices."""
    codes, simplices = [], []
    for code in range(1, 2**2**axes - 1):
        cell = (code >> np.arange(2**axes) & 1).reshape((2,) * axes)
        if 2 * cell.sum() > cell.size:  # a mask and its inverse have the same surface
            cell = 1 - cell
        if axes == 2:
            found = skimage.measure.find_contours(cell, 0.5)
        else:
            vertices, faces, _, _ = skimage.measure.marching_cubes(cell, 0.5, method="lorensen")
            found = vertices[faces]
        codes += [code] * len(found)
        simplices += list(found)
    return np.array(codes), np.array(simplices, float)
