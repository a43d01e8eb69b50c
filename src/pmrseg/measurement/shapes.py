"""Lengths of shapes on a grid whose steps may differ in length and need not be at right angles."""

import itertools
import math
from functools import lru_cache

import numpy as np
import scipy

from pmrseg.measurement.ruler import Ruler

_FEW_POINTS = 200


def boundary_sizes(objects: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Measure the perimeter, or in 3D the surface, of objects 1, 2, ... by Crofton's formula.

    Counting the crossings along lines in many directions avoids the staircase's extra length.
    `steps` are the ruler's for the slices that `objects` covers.
    """
    padded, sizes = np.pad(objects, 2), np.zeros(int(objects.max()) + 1)
    weights = np.array([_weights(tuple(each.round(9).flat)) for each in steps])
    is_even = (weights == weights[0]).all()
    for offset, by_slice in zip(_offsets(objects.ndim), weights.T, strict=True):
        if not by_slice.any():
            continue
        here = tuple(slice(max(-n, 0), -n if n > 0 else None) for n in offset)
        there = tuple(slice(max(n, 0), n if n < 0 else None) for n in offset)
        crossed = padded[here] != padded[there]
        for side in (here, there):
            owners = padded[side][crossed]
            if is_even:
                sizes += by_slice[0] * np.bincount(owners, minlength=len(sizes))
            else:
                own = np.repeat(np.pad(by_slice, 2)[side[0]], crossed.sum((1, 2)))
                sizes += np.bincount(owners, own, len(sizes))
    return sizes[1:]


def _offsets(axes: int) -> list[tuple[int, ...]]:
    reach = range(-2, 3) if axes == 2 else range(-1, 2)
    steps = itertools.product(reach, repeat=axes)
    return [step for step in steps if step > (0,) * axes and math.gcd(*step) == 1]


@lru_cache(maxsize=1024)
def _weights(flat_steps: tuple[float, ...]) -> np.ndarray:
    """Weight each offset so that a flat boundary measures the same at any angle."""
    axes = math.isqrt(len(flat_steps))
    steps = np.reshape(flat_steps, (axes, axes))
    steps = np.linalg.cholesky(steps @ steps.T)  # the same grid, however it is turned
    normals = np.random.default_rng(0).standard_normal((4000, axes))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    crossings = abs(normals @ (_offsets(axes) @ steps).T)
    weights, _ = scipy.optimize.nnls(crossings, np.ones(len(normals)))
    return weights * abs(np.linalg.det(steps))


def longest_diameter(inside: np.ndarray, corner: np.ndarray, ruler: Ruler) -> float:
    """Measure the greatest distance across an object, whose box begins at the index `corner`."""
    lines = np.argwhere(inside.any(-1))
    rows = inside[*lines.T]
    ends = (rows.argmax(-1), inside.shape[-1] - 1 - rows[:, ::-1].argmax(-1))
    pixels = np.vstack([np.column_stack([lines, end]) for end in ends])
    # A pixel reaches half the finest step from its centre. In a volume some centre always lies
    # near the tip, and more than a quarter would stretch a ball.
    finest = np.linalg.norm(ruler.steps[0], axis=1).min()
    is_one_row = len(lines) == 1
    reach = finest / 4 if ruler.is_volume and not is_one_row else finest / 2
    faces = np.vstack([np.eye(inside.ndim), -np.eye(inside.ndim)]) * reach
    points = (ruler.positions(pixels + corner)[:, None] + faces).reshape(-1, inside.ndim)
    if len(points) > _FEW_POINTS:
        points = points[scipy.spatial.ConvexHull(points).vertices]
    return float(scipy.spatial.distance.pdist(points).max())


def centre_line_lengths(objects: np.ndarray, ruler: Ruler) -> np.ndarray:
    """Measure the skeletons of (H, W) objects 1, 2, ..., branches included."""
    from skimage.morphology import skeletonize  # slow to import

    skeleton = skeletonize(objects > 0)
    points = np.argwhere(skeleton)
    one, other = scipy.spatial.KDTree(points).query_pairs(1.5, output_type="ndarray").T
    # A diagonal step counts only where it does not cut the corner of two straight ones.
    corners = [skeleton[points[a, 0], points[b, 1]] for a, b in ((one, other), (other, one))]
    linked = (points[one] == points[other]).any(1) | ~(corners[0] | corners[1])
    one, other = one[linked], other[linked]
    links = scipy.sparse.coo_array((np.ones(len(one)), (one, other)), shape=(len(points),) * 2)
    neighbours = (links + links.T + scipy.sparse.eye_array(len(points))).tocsr()
    places = ruler.positions(points)
    for _ in range(2):  # which takes the staircase out
        places = neighbours @ places / neighbours.sum(1)[:, None]
    steps = np.linalg.norm(places[one] - places[other], axis=1)
    lengths = np.bincount(objects[*points[one].T], steps, int(objects.max()) + 1)
    return lengths[1:]


def inner_point(inside: np.ndarray) -> tuple[int, ...]:
    """Find a pixel of the object, in the middle of it as far as that is possible."""
    point: tuple[int, ...] = ()
    while inside.ndim:
        held = np.flatnonzero(inside.reshape(len(inside), -1).any(1))
        point, inside = (*point, int(held[len(held) // 2])), inside[held[len(held) // 2]]
    return point
