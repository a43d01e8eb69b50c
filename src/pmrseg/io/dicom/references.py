"""Which images a DICOM-SEG or an RTSTRUCT was drawn on."""

from dataclasses import dataclass
from typing import Self

from pydicom import Dataset, uid

from pmrseg.io.dicom.header import first_item

LABEL_MAP_CLASS = "1.2.840.10008.5.1.4.1.1.66.7"
MASK_CLASSES = (uid.SegmentationStorage, LABEL_MAP_CLASS, uid.RTStructureSetStorage)


@dataclass(frozen=True)
class References:
    """The UIDs that a file mentions. Writers leave out any of them."""

    series: str
    instances: frozenset[str]
    frames_of_reference: frozenset[str]  # name the coordinates that its positions are in

    @classmethod
    def of(cls, mask: Dataset) -> Self:
        """Gather the references of a DICOM-SEG or an RTSTRUCT."""
        frames = {mask.get("FrameOfReferenceUID")}
        if mask.SOPClassUID == uid.RTStructureSetStorage:
            series = first_item(
                mask,
                "ReferencedFrameOfReferenceSequence",
                "RTReferencedStudySequence",
                "RTReferencedSeriesSequence",
            )
            images = list(series.get("ContourImageSequence") or [])
            for structure in mask.get("StructureSetROISequence") or []:
                frames.add(structure.get("ReferencedFrameOfReferenceUID"))
            for structure in mask.get("ROIContourSequence") or []:
                images.append(first_item(structure, "ContourSequence", "ContourImageSequence"))
        else:
            series = first_item(mask, "ReferencedSeriesSequence")
            images = list(series.get("ReferencedInstanceSequence") or [])
            images += mask.get("SourceImageSequence") or []
            groups = first_item(mask, "PerFrameFunctionalGroupsSequence")
            images.append(first_item(groups, "DerivationImageSequence", "SourceImageSequence"))
        instances = {image.get("ReferencedSOPInstanceUID") for image in images}
        return cls(
            str(series.get("SeriesInstanceUID") or ""),
            frozenset(map(str, filter(None, instances))),
            frozenset(map(str, filter(None, frames))),
        )

    def closeness(self, series: str, instances: set[str], frame_of_reference: str) -> int:
        """Rate an image from 0 to 3: unrelated, in the same coordinates, series, or instances."""
        if self.instances & instances:
            return 3
        if series and series == self.series:
            return 2
        return int(frame_of_reference in self.frames_of_reference)
