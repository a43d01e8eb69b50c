"""Which images a DICOM-SEG or an RTSTRUCT was drawn on."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydicom import Dataset, uid

from pmrseg.io.dicom.header import first_item
from pmrseg.io.dicom.peek import peek, tags_named, text

MASK_CLASSES = {
    uid.SegmentationStorage: "DICOM-SEG",
    "1.2.840.10008.5.1.4.1.1.66.7": "DICOM-SEG",  # a label map
    uid.RTStructureSetStorage: "RTSTRUCT",
}
_IDENTIFIERS = ("SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID")


@dataclass(frozen=True)
class References:
    """The UIDs that an image has, or that a mask mentions. Writers leave out any of them."""

    series: frozenset[str] = frozenset()
    instances: frozenset[str] = frozenset()
    frames_of_reference: frozenset[str] = frozenset()  # name the coordinates of its positions

    @classmethod
    def of_image(cls, files: Iterable[Path]) -> Self:
        """Gather the UIDs of an image's own files."""
        found = [peek(path, tags_named(*_IDENTIFIERS)) for path in files]
        return cls(*(_uids(text(tags.get(name)) for tags in found) for name in _IDENTIFIERS))

    @classmethod
    def of_mask(cls, mask: Dataset) -> Self:
        """Gather the references of a DICOM-SEG or an RTSTRUCT."""
        frames = [mask.get("FrameOfReferenceUID")]
        if mask.SOPClassUID == uid.RTStructureSetStorage:
            series = first_item(
                mask,
                "ReferencedFrameOfReferenceSequence",
                "RTReferencedStudySequence",
                "RTReferencedSeriesSequence",
            )
            images = list(series.get("ContourImageSequence") or [])
            for structure in mask.get("StructureSetROISequence") or []:
                frames.append(structure.get("ReferencedFrameOfReferenceUID"))
            for structure in mask.get("ROIContourSequence") or []:
                images.append(first_item(structure, "ContourSequence", "ContourImageSequence"))
        else:
            series = first_item(mask, "ReferencedSeriesSequence")
            images = list(series.get("ReferencedInstanceSequence") or [])
            images += mask.get("SourceImageSequence") or []
            groups = first_item(mask, "PerFrameFunctionalGroupsSequence")
            images.append(first_item(groups, "DerivationImageSequence", "SourceImageSequence"))
        instances = (image.get("ReferencedSOPInstanceUID") for image in images)
        return cls(_uids([series.get("SeriesInstanceUID")]), _uids(instances), _uids(frames))

    def closeness(self, other: References) -> int:
        """Rate a match from 0 to 3: unrelated, in the same coordinates, series, or instances."""
        if self.instances & other.instances:
            return 3
        if self.series & other.series:
            return 2
        return int(bool(self.frames_of_reference & other.frames_of_reference))


def _uids(values: Iterable[object]) -> frozenset[str]:
    return frozenset(str(value) for value in values if value)
