"""What listing needs to know about one DICOM file."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydicom import uid

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import LPS, Spacing, known_spacing
from pmrseg.io.dicom.frames import frame_places
from pmrseg.io.dicom.header import has_pixels, read_header
from pmrseg.io.dicom.peek import peek, tags_named, text
from pmrseg.io.dicom.references import MASK_CLASSES
from pmrseg.io.limits import damage_named

# The tags by which the volumes of one series differ, from the surest sign to the least sure.
VOLUME_TAGS = (
    *("ImageType", "EchoNumbers", "EchoTime", "InversionTime", "FlipAngle", "DiffusionBValue"),
    *("DiffusionGradientOrientation", "TemporalPositionIdentifier", "AcquisitionNumber"),
    *("TriggerTime", "ConvolutionKernel"),
)
_ORDER = ("EchoNumbers", "TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber")
_WANTED = tags_named(
    *VOLUME_TAGS,
    *("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber", "InstanceNumber"),
    *("ImagePositionPatient", "ImageOrientationPatient", "ConcatenationUID"),
    *("NumberOfFrames", "Rows", "Columns", "PixelSpacing"),
)


@dataclass(frozen=True)
class Instance:
    """One DICOM file, with the tags by which it is sorted into a case."""

    path: Path
    is_mask: bool = False
    tags: Mapping[str, bytes] = field(default_factory=dict)
    depth: float | None = None  # along the normal; None for what cannot be a slice of a stack
    cosines: tuple[float, ...] = ()
    layout: str = ""  # what the slices of one stack have in common

    @property
    def series_uid(self) -> str:
        """The SeriesInstanceUID, or an empty string."""
        return text(self.tags.get("SeriesInstanceUID"))

    @property
    def series_number(self) -> int:
        """The SeriesNumber, or 0."""
        return _whole(self.tags.get("SeriesNumber"))

    @property
    def pixel_mm(self) -> Spacing | None:
        """The stated size of a pixel, as (row, column)."""
        try:
            row, column = _numbers(self.tags.get("PixelSpacing"))
        except ValueError:
            return None
        return known_spacing(row, column)

    @property
    def order(self) -> tuple[int, ...]:
        """A key that sorts slices in the order in which they were acquired."""
        return tuple(_whole(self.tags.get(keyword)) for keyword in _ORDER)


def inspect(path: Path) -> Instance | None:
    """Take a quick look at the start of a file. Give None for a report, an index or the like."""
    with damage_named(path.name, "DICOM"):
        tags = peek(path, _WANTED)
        kind = text(tags.get("SOPClassUID") or tags.get("MediaStorageSOPClassUID"))
        if kind in MASK_CLASSES:
            return Instance(path, is_mask=True)
        is_image, is_enhanced = _class_of(kind)
        if len(tags.get("Columns", b"")) != 2:
            if is_image or not kind:
                raise ImageError(f"{path.name} is damaged, or is not DICOM.")
            return None
        # Spectra, and the private files beside a Philips series, have rows but no pixels.
        if kind and not is_image and not has_pixels(read_header(path)):
            return None

        series = text(tags.get("SeriesInstanceUID"))
        corner = _numbers(tags.get("ImagePositionPatient"))
        cosines = _numbers(tags.get("ImageOrientationPatient"))
        if _whole(tags.get("NumberOfFrames")) > 1 or b"MOSAIC" in tags.get("ImageType", b""):
            return Instance(path, tags=tags)
        if is_enhanced and not corner and (places := frame_places(read_header(path))):
            corner = tuple(places[0].origin * LPS)
            cosines = tuple((places[0].axes[:2] * LPS).ravel().tolist())
        if (len(corner), len(cosines)) != (3, 6):
            return Instance(path, tags=tags)
        normal, rounded = _plane(cosines)
        depth = normal[0] * corner[0] + normal[1] * corner[1] + normal[2] * corner[2]
        if not abs(depth) < 1e9:
            return Instance(path, tags=tags)
        layout = f"{series} {tags['Rows'].hex()} {tags['Columns'].hex()} {rounded}"
        return Instance(path, False, tags, round(depth, 3), cosines, layout)


@functools.lru_cache(maxsize=64)
def _class_of(sop_class: str) -> tuple[bool, bool]:
    """Say whether a type of DICOM file is a standard image, and whether an enhanced one."""
    name = uid.UID(sop_class).name
    return "Image Storage" in name, "Enhanced" in name


def _numbers(value: bytes | None) -> tuple[float, ...]:
    return tuple(float(number) for number in text(value).split("\\") if number.strip())


def _whole(value: bytes | None) -> int:
    number = text(value)
    return int(number) if number.isdecimal() else 0


@functools.lru_cache(maxsize=64)
def _plane(cosines: tuple[float, ...]) -> tuple[list[float], list[int]]:
    """Give a slice's normal, and its orientation in whole hundredths."""
    return np.cross(cosines[:3], cosines[3:]).tolist(), [round(100 * each) for each in cosines]
