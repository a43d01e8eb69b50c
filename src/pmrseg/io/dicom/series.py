"""Which DICOM files belong together, and in what order."""

import functools
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import uid

from pmrseg.core.errors import ImageError, explained
from pmrseg.io.dicom.image import read_header
from pmrseg.io.dicom.peek import peek, text

_ORDER = ("EchoNumbers", "TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber")


@dataclass(frozen=True)
class Instance:
    path: Path
    series_uid: str  # a DICOM-SEG has that of its images
    is_segmentation: bool = False
    series_number: int = 0
    order: tuple[int, ...] = ()  # in which the slices were acquired
    depth: float | None = None  # along the normal; None for what cannot be a slice of a stack
    layout: str = ""  # what the slices of one stack have in common


@dataclass(frozen=True)
class Stack:
    slices: list[Instance]
    key: str


def inspect(path: Path) -> Instance | None:
    """A quick look at the start of a file. None for a report, an index or the like."""
    with explained(ImageError, f"{path.name} could not be read as DICOM"):
        tags = peek(path)
        kind = text(tags.get("SOPClassUID") or tags.get("MediaStorageSOPClassUID"))
        if "Columns" not in tags:
            if not kind or "Image Storage" in uid.UID(kind).name:
                raise ImageError(f"{path.name} is damaged, or is not DICOM.")
            return None
        if kind == uid.SegmentationStorage:
            sources = read_header(path).get("ReferencedSeriesSequence") or [{}]
            return Instance(path, sources[0].get("SeriesInstanceUID", ""), is_segmentation=True)
        series = text(tags.get("SeriesInstanceUID"))
        corner = _numbers(tags.get("ImagePositionPatient"))
        cosines = _numbers(tags.get("ImageOrientationPatient"))
        if _whole(tags.get("NumberOfFrames")) > 1 or (len(corner), len(cosines)) != (3, 6):
            return Instance(path, series)
        normal, turned = _plane(cosines)
        return Instance(
            path,
            series,
            series_number=_whole(tags.get("SeriesNumber")),
            order=tuple(_whole(tags.get(keyword)) for keyword in _ORDER),
            depth=round(float(normal @ corner), 3),
            layout=f"{series} {tags['Rows'].hex()} {tags['Columns'].hex()} {turned}",
        )


def _numbers(value: bytes | None) -> tuple[float, ...]:
    return tuple(float(number) for number in text(value).split("\\") if number.strip())


def _whole(value: bytes | None) -> int:
    return int(number) if (number := text(value)).isdecimal() else 0


@functools.lru_cache(maxsize=64)
def _plane(cosines: tuple[float, ...]) -> tuple[np.ndarray, list[int]]:
    """A slice's normal, and its orientation without the jitter between one series' slices."""
    return np.cross(cosines[:3], cosines[3:]), [round(100 * cosine) for cosine in cosines]


def stacks(instances: Iterable[Instance]) -> list[Stack]:
    """Group one folder's files. Slices at a place already taken (echoes, phases) start anew."""
    alone, series = [], defaultdict(list)
    for instance in instances:
        if instance.depth is None:
            alone.append(Stack([instance], instance.path.name))
        else:
            series[instance.layout].append(instance)
    return alone + [stack for slices in series.values() for stack in _split(slices)]


def _split(slices: list[Instance]) -> list[Stack]:
    if len({instance.depth for instance in slices}) < len(slices):
        slices = sorted(slices, key=lambda instance: instance.order)
    taken: Counter[float | None] = Counter()
    rounds = defaultdict(list)
    for instance in slices:
        rounds[taken[instance.depth]].append(instance)
        taken[instance.depth] += 1
    found = []
    for number, members in rounds.items():
        digest = hashlib.sha256(f"{members[0].layout} {number}".encode()).hexdigest()
        key = f"series-{digest[:12]}" if len(members) > 1 else members[0].path.name
        found.append(Stack(sorted(members, key=lambda instance: instance.depth or 0), key))
    return found
