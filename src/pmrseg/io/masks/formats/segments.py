"""Named segments that may overlap, as DICOM-SEG, RTSTRUCT and 3D Slicer keep them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import scipy

from pmrseg.core.classes import Classes, unnamed_class
from pmrseg.core.errors import ImageError
from pmrseg.imaging.scan import Scan
from pmrseg.io.masks.formats.placing import Piece
from pmrseg.io.masks.meaning import Encoding, Meaning, StatedClass, StoredMask

MAX_SEGMENTS = 2**16 - 1
_OBJECT_NUMBER = re.compile(r" ([1-9][0-9]{0,8})$")
_MOST_OVERLAPS_NAMED = 3


@dataclass(frozen=True)
class Segment:
    """One class, or one object of a class."""

    name: str
    colour: str | None = None
    object_of: str = ""  # the class, if this is one of its numbered objects
    pieces: list[Piece] = field(default_factory=list)  # of bool


def split_into_segments(labels: np.ndarray, meaning: Meaning) -> dict[int, Segment]:
    """Make a segment of each class or object, by its number. One that is there has one piece."""
    present = np.unique(labels[labels != 0])
    if len(present) > MAX_SEGMENTS:
        raise ImageError(f"This format holds at most {MAX_SEGMENTS:,} objects.")
    segments = {}
    if meaning.kind == "instances":
        name = meaning.classes[0].name
        for number in present.tolist():
            segments[number] = Segment(f"{name} {number}", Classes().colour(number), name)
    else:
        segments = {each.value: Segment(each.name, each.colour) for each in meaning.classes}
    for value, piece in pieces_by_value(labels):
        segments[value].pieces.append(piece)
    return segments


def pieces_by_value(values: np.ndarray) -> Iterator[tuple[int, Piece]]:
    """Give each number but 0 in an array, with the box around it and its pixels there."""
    numbers = None
    if values.max(initial=0) > MAX_SEGMENTS:
        numbers = np.unique(values[values != 0])
        values = np.searchsorted(numbers, values, "right")
    for index, box in enumerate(scipy.ndimage.find_objects(values)):
        if box:
            value = index + 1 if numbers is None else int(numbers[index])
            yield value, Piece(box, values[box] == index + 1)


def flatten(
    segments: list[Segment], scan: Scan, leave_out: Collection[str], warnings: tuple[str, ...]
) -> StoredMask:
    """Make one mask of some segments. Where they overlap, the smaller keeps the voxels.

    The segments whose names are in `leave_out` take no voxel from any other.
    """
    if len(segments) > MAX_SEGMENTS:
        raise ImageError(f"The file is over the limit of {MAX_SEGMENTS:,} segments.")
    names = [s.name.strip() or unnamed_class(n) for n, s in enumerate(segments, start=1)]
    numbers, meaning = _numbered(segments, names)
    name_of = dict(zip(numbers, names, strict=True))
    values = np.zeros(scan.mask_shape, np.min_scalar_type(max(numbers, default=0)))
    volumes = scan.as_volumes(values)

    def precedence(index: int) -> tuple[bool, int]:
        size = sum(np.count_nonzero(piece.values) for piece in segments[index].pieces)
        return names[index] not in leave_out, -int(size)

    overlaps: Counter[tuple[str, str]] = Counter()
    parents = {}
    for index in sorted(range(len(segments)), key=precedence):
        covered = _paint(volumes, segments[index], numbers[index])
        for number, count in covered.items():
            loser = name_of.get(number)
            if loser and loser != names[index] and loser not in leave_out:
                overlaps[names[index], loser] += count
                if len(covered) == 1:
                    parents[names[index]] = loser
    return StoredMask(values, Encoding(meaning), warnings + _describe(overlaps), parents)


def _numbered(segments: list[Segment], names: list[str]) -> tuple[list[int], Meaning]:
    numbers = list(range(1, len(segments) + 1))
    hosts = {segment.object_of.strip() for segment in segments}
    if len(hosts) == 1 and "" not in hosts:
        found = (_OBJECT_NUMBER.search(name) for name in names)
        own = [int(match[1]) for match in found if match]
        meaning = Meaning(kind="instances", classes=(StatedClass(value=1, name=hosts.pop()),))
        return own if len(set(own)) == len(numbers) else numbers, meaning
    classes = [
        StatedClass(value=number, name=name, colour=segment.colour)
        for number, name, segment in zip(numbers, names, segments, strict=True)
    ]
    return numbers, Meaning(classes=tuple(classes))


def _paint(volumes: np.ndarray, segment: Segment, number: int) -> Counter[int]:
    """Draw a segment, and count the voxels of each number that it covers, 0 included."""
    covered: Counter[int] = Counter()
    for piece in segment.pieces:
        region = volumes[piece.box]
        inside = np.broadcast_to(piece.values, region.shape)
        under = region[inside]
        taken, counts = np.unique(under[under != 0], return_counts=True)
        covered.update(dict(zip(taken.tolist(), counts.tolist(), strict=True)))
        covered[0] += under.size - int(counts.sum())
        region[inside] = number
    del covered[number]
    return +covered


def _describe(overlaps: Counter[tuple[str, str]]) -> tuple[str, ...]:
    if not overlaps:
        return ()
    largest = overlaps.most_common(_MOST_OVERLAPS_NAMED)
    parts = [f"{keeper} takes {count:,} from {loser}" for (keeper, loser), count in largest]
    if len(overlaps) > len(largest):
        parts.append("and so on")
    return (
        f"Segments overlap in {overlaps.total():,} voxels, which the smaller one keeps: "
        f"{', '.join(parts)}.",
    )
