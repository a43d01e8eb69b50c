"""Cutting a large image into overlapping tiles."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """A tile along one axis."""

    read: slice  # of the image, margins included
    keep: slice  # of the tile
    write: slice  # of the image


def spans(length: int, stride: int, longest: int, margin: int) -> list[Span]:
    """Equal tiles that start on multiples of `stride`, so that each pools as the whole would."""
    if length <= longest:
        return [Span(*[slice(0, length)] * 3)]
    margin = stride * math.ceil(margin / stride)
    count = math.ceil(length / max(longest - 2 * margin, 2 * margin))
    step = stride * math.ceil(length / count / stride)
    found = []
    for start in range(0, length, step):
        stop, first = min(start + step, length), max(start - margin, 0)
        read = slice(first, min(stop + margin, length))
        found.append(Span(read, slice(start - first, stop - first), slice(start, stop)))
    return found
