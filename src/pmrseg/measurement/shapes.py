"""Lengths of shapes on a grid whose spacing may differ from axis to axis."""

import itertools
import math
from functools import lru_cache

import numpy as np
import scipy
import skimage

type Spacing = tuple[float, ...]

_FEW_POINTS = 200


def boundary_sizes(objects: np.ndarray, spacing: Spacing) -> np.ndarray:
    """The perimeter, or in 3D the surface, of objects 1, 2, ..., by Crofton's formula.

    Counting the crossings along lines in many directions avoids the staircase's extra length.
    """
    padded, sizes = np.pad(objects, 2), np.zeros(int(objects.max()) + 1)
    for offset, weight in _directions(spacing):
        here = padded[tuple(slice(max(-n, 0), -n if n > 0 else None) for n in offset)]
        there = padded[tuple(slice(max(n, 0), n if n < 0 else None) for n in offset)]
        crossed = here != there
        for side in (here, there):
            sizes += weight * np.bincount(side[crossed], minlength=len(sizes))
    return sizes[1:] * math.prod(spacing)


@lru_cache(maxsize=32)
def _directions(spacing: Spacing) -> list[tuple[tuple[int, ...], float]]:
    """Steps on the grid, weighted so that a flat boundary measures the same at any angle."""
    reach = range(-2, 3) if len(spacing) == 2 else range(-1, 2)
    steps = itertools.product(reach, repeat=len(spacing))
    offsets = [step for step in steps if step > (0,) * len(step) and math.gcd(*step) == 1]
    normals = np.random.default_rng(0).standard_normal((4000, len(spacing)))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    crossings = abs(normals @ np.multiply(offsets, spacing).T)
    weights, _ = scipy.optimize.nnls(crossings, np.ones(len(normals)))
    return [(offset, weight) for offset, weight in zip(offsets, weights, strict=True) if weight]


def longest_diameter(inside: np.ndarray, spacing: Spacing) -> float:
    """Each pixel reaches half the finest spacing from its centre: more would stretch a ball."""
    lines = np.argwhere(inside.any(-1))
    rows = inside[*lines.T]
    ends = (rows.argmax(-1), inside.shape[-1] - 1 - rows[:, ::-1].argmax(-1))
    pixels = np.vstack([np.column_stack([lines, end]) for end in ends])
    faces = np.vstack([np.eye(inside.ndim), -np.eye(inside.ndim)]) * min(spacing) / 2
    points = (pixels[:, None] * spacing + faces).reshape(-1, inside.ndim)
    if len(points) > _FEW_POINTS:
        points = points[scipy.spatial.ConvexHull(points).vertices]
    return float(scipy.spatial.distance.pdist(points).max())


def centre_line_lengths(objects: np.ndarray, spacing: Spacing) -> np.ndarray:
    """Of the skeletons of (H, W) objects 1, 2, ..., branches included."""
    skeleton = skimage.morphology.skeletonize(objects > 0)
    points = np.argwhere(skeleton)
    one, other = scipy.spatial.KDTree(points).query_pairs(1.5, output_type="ndarray").T
    # A diagonal step counts only where it does not cut the corner of two straight ones.
    corners = [skeleton[points[a, 0], points[b, 1]] for a, b in ((one, other), (other, one))]
    linked = (points[one] == points[other]).any(1) | ~(corners[0] | corners[1])
    one, other = one[linked], other[linked]
    links = scipy.sparse.coo_array((np.ones(len(one)), (one, other)), shape=(len(points),) * 2)
    neighbours = (links + links.T + scipy.sparse.eye_array(len(points))).tocsr()
    places = points * np.array(spacing)
    for _ in range(2):  # which takes the staircase out
        places = neighbours @ places / neighbours.sum(1)[:, None]
    steps = np.linalg.norm(places[one] - places[other], axis=1)
    lengths = np.bincount(objects[*points[one].T], steps, int(objects.max()) + 1)
    return lengths[1:]


def inner_point(inside: np.ndarray) -> tuple[int, ...]:
    """A pixel of the object, in the middle of it as far as that is possible."""
    point: tuple[int, ...] = ()
    while inside.ndim:
        held = np.flatnonzero(inside.reshape(len(inside), -1).any(1))
        point, inside = (*point, int(held[len(held) // 2])), inside[held[len(held) // 2]]
    return point
