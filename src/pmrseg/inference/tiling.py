"""Cutting a large image into overlapping tiles, for sliding-window prediction."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

TILE_PX = 1024
# Each tile is read with an overlap on every side, and only its middle is kept.
_OVERLAP_PX = 64
_OVERLAP_STRIDES = 2  # a network with a coarser stride needs more


@dataclass(frozen=True)
class Span:
    """The extent of a tile along one axis."""

    read: slice  # of the image, overlap included
    keep: slice  # of the tile
    write: slice  # of the image


type Tile = tuple[Span, Span]  # rows and columns


def tiles_by_shape(height: int, width: int, stride: int) -> dict[tuple[int, int], list[Tile]]:
    """Cover an image with tiles, grouped by shape so that each group can be batched."""
    overlap = max(_OVERLAP_PX, _OVERLAP_STRIDES * stride)
    down, across = spans(height, stride, TILE_PX, overlap), spans(width, stride, TILE_PX, overlap)
    groups = defaultdict(list)
    for rows, columns in itertools.product(down, across):
        shape = (rows.read.stop - rows.read.start, columns.read.stop - columns.read.start)
        groups[shape].append((rows, columns))
    return groups


def spans(length: int, stride: int, longest: int, overlap: int) -> list[Span]:
    """Cut an axis into equal spans.

    They start on multiples of `stride`, so that each pools just as the whole image would.
    """
    if length <= longest:
        whole = slice(0, length)
        return [Span(whole, whole, whole)]
    overlap = stride * math.ceil(overlap / stride)
    count = math.ceil(length / max(longest - 2 * overlap, 2 * overlap))
    step = stride * math.ceil(length / count / stride)
    found = []
    for start in range(0, length, step):
        stop, first = min(start + step, length), max(start - overlap, 0)
        read = slice(first, min(stop + overlap, length))
        found.append(Span(read, slice(start - first, stop - first), slice(start, stop)))
    return found
