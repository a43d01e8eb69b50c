"""Which DICOM files belong together, and in what order."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, uid
from pydicom.filereader import read_partial
from pydicom.tag import BaseTag, Tag

from pmrseg.core.errors import ImageError, explained
from pmrseg.formats import dicom_geometry as geometry

_ORDER = ("EchoNumbers", "TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber")
_TAGS: list[BaseTag | int] = [
    Tag(keyword)
    for keyword in (
        *("SOPClassUID", "ReferencedSeriesSequence", "SeriesInstanceUID", "SeriesNumber", *_ORDER),
        *("ImagePositionPatient", "ImageOrientationPatient", "NumberOfFrames", "Rows", "Columns"),
    )
]
_LAST_TAG = int(max(_TAGS))


@dataclass(frozen=True)
class Instance:
    path: Path
    series_uid: str  # a DICOM-SEG has that of its images
    is_segmentation: bool
    header: Dataset
    depth: float | None = None  # None for what cannot be a slice of a stack
    layout: str = ""  # what the slices of one stack have in common


@dataclass(frozen=True)
class Stack:
    slices: list[Instance]
    key: str


def inspect(path: Path) -> Instance | None:
    """A quick look at the start of a file. None for a report, an index or the like."""
    with explained(ImageError, f"{path.name} could not be read as DICOM"), path.open("rb") as file:
        header = read_partial(
            file, lambda tag, vr, length: int(tag) > _LAST_TAG, force=True, specific_tags=_TAGS
        )
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if "Columns" not in header:
            if not kind or "Image Storage" in kind.name:
                raise ImageError(f"{path.name} is damaged, or is not DICOM.")
            return None
        if kind == uid.SegmentationStorage:
            sources = header.get("ReferencedSeriesSequence") or [Dataset()]
            return Instance(path, sources[0].get("SeriesInstanceUID", ""), True, header)
        series = header.get("SeriesInstanceUID") or ""
        if int(header.get("NumberOfFrames") or 1) > 1 or (depth := geometry.depth(header)) is None:
            return Instance(path, series, False, header)
        turned = [round(float(cosine), 2) + 0.0 for cosine in header.ImageOrientationPatient]
        layout = f"{series} {header.Rows} {header.Columns} {turned}"
        return Instance(path, series, False, header, round(depth, 3), layout)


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
        slices = sorted(slices, key=_acquisition_order)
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


def _acquisition_order(instance: Instance) -> list[int]:
    numbers = (instance.header.get(keyword) for keyword in _ORDER)
    return [number if isinstance(number, int) else 0 for number in numbers]
